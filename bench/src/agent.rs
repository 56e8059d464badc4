//! Real Claude Code under skilltrial, beside the same turns in a container that is running already.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::{
    containers::{time_container, time_run},
    figures::{Series, note, row},
    harness::{Harness, output},
};

/// The word that makes this program the scripted model.
pub const SERVE: &str = "serve-script";

const PORT: u16 = 8080;

const MODEL: &str = "claude-sonnet-4-5";

/// Prints the milliseconds that the CLI took in all. It has the flags that a trial gives it, and as
/// in a trial a new home and repository each time, which are made before the clock starts.
const BARE: &str = r#"
    set -e
    until (: </dev/tcp/127.0.0.1/$PORT) 2>/dev/null; do sleep 0.05; done
    export ANTHROPIC_BASE_URL=http://127.0.0.1:$PORT ANTHROPIC_API_KEY=dummy IS_SANDBOX=1 \
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 CLAUDE_CODE_DISABLE_AUTO_MEMORY=1 DISABLE_AUTOUPDATER=1
    for _ in $(seq "$COUNT"); do
        export HOME=$(mktemp -d) TMPDIR=$(mktemp -d)
        cd "$(mktemp -d)" && echo 'A task.' >README.md
        git init -q && git add -A && git -c user.name=a -c user.email=a@localhost commit -qm First
        start=$(date +%s%3N)
        echo 'Do nothing.' | /claude -p --output-format stream-json --verbose --include-hook-events \
            --dangerously-skip-permissions --disallowedTools WebSearch,WebFetch --model="$MODEL" >"$HOME/log"
        total=$((${total:-0} + $(date +%s%3N) - start))
        grep -q '"num_turns":3' "$HOME/log" && test -f answer
    done
    echo "$total"
"#;

fn script() -> Value {
    json!({"rules": [{"replies": [{"run": "ls"}, {"run": "touch answer"}, {"say": "Done."}]}]})
}

#[tokio::main]
pub async fn serve_script() -> Result<()> {
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", PORT)).await?;
    let router = skilltrial_llm::scripted::router(serde_json::from_value(script())?);
    Ok(axum::serve(listener, router).await?)
}

pub fn claude(harness: &Harness) -> Result<()> {
    const WORK: &str = "Claude Code, three turns of the scripted model";
    let Some(claude) = &harness.claude else {
        note(WORK, "SKIPPED: it needs --claude");
        return Ok(());
    };
    harness.write("script.json", script().to_string())?;
    harness.task("answer", "Do nothing.")?;
    harness.write(
        "answer/hidden/test.sh",
        "test -f answer && echo 'ok - answered'\n",
    )?;
    let path = claude.to_str().context("its path is not text")?;
    let flags = format!(
        "--tasks-dir answer --provider scripted:script.json --model {MODEL} --agent-bin {}",
        shlex::try_quote(path)?
    );
    let count = harness.size(12, 1);
    // The first copies the agent into its volume.
    time_run(harness, &flags, 1, 1)?;
    let mut ours = Series::default();
    let mut start = Series::default();
    let mut bare = Series::default();
    for _ in 0..harness.repeats {
        ours.push(time_run(harness, &flags, count, 1)? / f64::from(count));
        start.push(time_container(harness, count, 1)?);
        bare.push(time_bare(harness, claude, count)?);
    }
    let ratio = ours.over(&start.with(&bare, |start, bare| start + bare));
    let measured = format!(
        "{}: {} a trial against {} + {}",
        ratio.show("×"),
        ours.show(" ms"),
        start.show(" ms"),
        bare.show(" ms")
    );
    row(
        WORK,
        &measured,
        "At most 1.15 × (container + bare CLI)",
        ratio.median() <= 1.15,
    );
    Ok(())
}

/// Milliseconds for each of `count` runs of the CLI in one container.
fn time_bare(harness: &Harness, claude: &Path, count: u32) -> Result<f64> {
    let mut docker = harness.command("docker", "run --rm --init --network none --user 1000");
    let bench = std::env::current_exe()?;
    docker.arg(format!("--volume={}:/claude:ro", claude.display()));
    docker.arg(format!("--volume={}:/bench:ro", bench.display()));
    let steps = format!("PORT={PORT} COUNT={count} MODEL={MODEL}; /bench {SERVE} & {BARE}");
    let total: f64 = output(docker.args([&harness.image, "bash", "-c", &steps]))?
        .trim()
        .parse()?;
    ensure!(total > 0.0, "the bare runs took no time");
    Ok(total / f64::from(count))
}
