//! Arms that differ in more than their skills, with the built-in agent.

use serde_json::{Value, json};

use crate::{
    project::{BODY, DESCRIPTION, KEY, Project, quoted},
    provider::Provider,
    services::Service,
};

const LOCAL: &str = "--agent builtin --sandbox process --judge none";
const SMALL: &str = "claude-haiku-4-5";
const LARGE: &str = "claude-sonnet-5-5";
const RULE: &str = "Always leave a file called answer behind you.";

/// A model that solves the task if its request holds that text.
fn solving_on(text: &str) -> Value {
    json!({"rules": [
        {"when": [text], "replies": [{"run": "touch answer"}, {"say": "Done."}]},
        {"replies": [{"say": "No."}]},
    ]})
}

fn scripted(project: &Project, text: &str) -> String {
    project.write("script.json", &solving_on(text).to_string());
    format!("{LOCAL} --provider scripted:script.json")
}

fn arm<'a>(summary: &'a Value, name: &str) -> &'a Value {
    let mut arms = summary["skills"].as_array().unwrap().iter();
    arms.find(|arm| arm["skill"] == name).unwrap()
}

#[test]
fn each_arm_of_a_crossed_design_asks_the_provider_for_its_own_set_up() {
    let provider = Provider::serving(solving_on(DESCRIPTION));
    let project = Project::new().with("ANTHROPIC_API_KEY", KEY);
    let line = format!(
        "./heron {LOCAL} --base-url {} --vary model={SMALL},{LARGE} --vary effort=low,high",
        provider.url
    );
    project.trial(&line).exits(0).says("Skills: heron");

    let mut opened = Vec::new();
    for request in provider.requests() {
        let body: Value = serde_json::from_str(&request).unwrap();
        if body["messages"].as_array().unwrap().len() == 1 {
            let skill = if request.contains(DESCRIPTION) {
                "heron"
            } else {
                "none"
            };
            let model = body["model"].as_str().unwrap();
            let effort = body["output_config"]["effort"].as_str().unwrap();
            opened.push(format!("{skill}/{model}/{effort}"));
        }
    }
    opened.sort();
    assert_eq!(opened.len(), 8);
    assert_eq!(project.column("skill"), json!(opened));
    for row in project.rows() {
        assert_eq!(row["model"], row["setup"]["model"]);
        assert_eq!(row["effort"], row["setup"]["effort"]);
    }
    let summary = project.json("out/summary.json");
    assert_eq!(summary["baseline"], format!("none/{SMALL}/low"));
    assert_eq!(summary["level"], 1.0 - 0.05 / 7.0);
    assert!(!summary["caveats"].to_string().contains("mixed-trials"));
    assert!(!summary["caveats"].to_string().contains("other-models"));

    // Nothing is paid for twice, and nothing else can be added.
    let paid = provider.requests().len();
    project.run("resume out").exits(0);
    project.run(&project.trial_line(&line)).exits(0);
    let other = line.replace("low,high", "low,medium");
    project
        .run(&project.trial_line(&other))
        .exits(2)
        .says("list of arms has changed");
    assert_eq!(provider.requests().len(), paid);
}

#[test]
fn an_address_and_its_key_stay_with_their_own_provider() {
    let anthropic = Provider::serving(solving_on("Answer"));
    let openai = Provider::local(solving_on("Answer"), usize::MAX);
    let project = Project::new()
        .with("ANTHROPIC_API_KEY", KEY)
        .with("OPENAI_BASE_URL", &format!("{}/v1", openai.url));
    let line = format!(
        "{LOCAL} --model {LARGE} --base-url {} --arm other:provider=openai,model=gpt-5.5",
        anthropic.url
    );
    project.trial(&line).exits(0);
    assert_eq!(project.column("model"), json!([LARGE, "gpt-5.5"]));
    assert_eq!(
        [anthropic.requests().len(), openai.requests().len()],
        [2, 2]
    );
    assert!(!format!("{:?}", openai.heads()).contains(KEY));

    let project = project.with("OPENAI_BASE_URL", &format!("{}/v1", anthropic.url));
    project
        .run("resume out")
        .exits(2)
        .says("address of openai has changed");
}

#[test]
fn a_project_names_its_arms_and_a_report_can_take_another_baseline() {
    let project = Project::new();
    project.write("rule.md", RULE);
    project.write(
        "skilltrial.toml",
        "baseline = 'ruled'\n[arms.ruled]\nprompt = 'rule.md'\n",
    );
    let line = format!("{} --trials 6 --json", scripted(&project, RULE));
    let summary = project.trial(&line).exits(0).json();
    assert_eq!(summary["baseline"], "ruled");
    assert_eq!(arm(&summary, "none")["decision"], "drop");

    let turned = project
        .run("report out --baseline none --json")
        .exits(0)
        .json();
    assert_eq!(arm(&turned, "ruled")["delta"]["delta"], 1.0);
    let conclusion = turned["conclusion"].as_str().unwrap();
    assert!(
        conclusion.starts_with("Adopt ruled in place of none: it raises"),
        "{conclusion}"
    );
    project
        .run("report out --baseline nobody")
        .exits(2)
        .says("choose from ruled, none");
    let regraded = project
        .run("regrade out --sandbox process --json")
        .exits(0)
        .json();
    assert_eq!(regraded["baseline"], "ruled");
}

#[test]
fn files_are_taken_out_for_the_agent_and_are_back_for_the_tests() {
    let project = Project::new();
    project.write("tasks/one/repo/CLAUDE.md", RULE);
    project.write("tasks/one/repo/docs/guide.md", "A guide.");
    let test =
        "if [ -f answer -a -f docs/guide.md ]; then echo 'ok - a'; else echo 'not ok - a'; fi\n";
    project.write("tasks/one/hidden/test.sh", test);
    let script = json!({"rules": [
        {"when": [RULE], "replies": [{"run": "touch answer"}, {"say": "With."}]},
        {"replies": [{"run": "cat docs/* CLAUDE.md; git show HEAD:CLAUDE.md || touch answer"}, {"say": "Without."}]},
    ]});
    project.write("script.json", &script.to_string());
    let line = format!("{LOCAL} --provider scripted:script.json --arm lean:without=CLAUDE.md+docs");
    project.trial(&line).exits(0);

    assert_eq!(project.column("finalMessage"), json!(["With.", "Without."]));
    assert_eq!(project.column("pass"), json!([true, true]));
    assert_eq!(project.column("filesChanged"), json!([1, 1]));
    assert!(
        !project
            .evidence(&project.rows()[1], "transcript")
            .contains("A guide.")
    );

    project.write("tasks/one/repo/AGENTS.md", RULE);
    project
        .trial(&line)
        .exits(2)
        .says("without=CLAUDE.md+AGENTS.md");
}

#[test]
fn a_placebo_is_as_long_as_the_skill_and_has_none_of_its_text() {
    let provider = Provider::serving(solving_on(BODY));
    let project = Project::new().with("ANTHROPIC_API_KEY", KEY);
    project.write("rules/CLAUDE.md", &format!("{BODY} ").repeat(40));
    let line = format!(
        "./rules --placebo {LOCAL} --model {LARGE} --base-url {}",
        provider.url
    );
    project.trial(&line).exits(0);
    assert_eq!(project.column("skill"), json!(["none", "placebo", "rules"]));
    assert_eq!(project.column("pass"), json!([false, false, true]));

    let mut lengths = std::collections::BTreeSet::new();
    for request in provider.requests() {
        let body: Value = serde_json::from_str(&request).unwrap();
        lengths.insert(body["system"].as_str().unwrap().len());
    }
    assert_eq!(
        lengths.len(),
        2,
        "the placebo's is the skill's: {lengths:?}"
    );
}

#[test]
fn an_agent_that_asks_for_another_model_than_its_arms_is_stopped_before_it_spends() {
    let project = Project::new();
    let body =
        json!({"model": SMALL, "max_tokens": 1, "messages": [{"role": "user", "content": "Hi"}]});
    let command = format!(
        "curl -s -H \"x-api-key: $ANTHROPIC_API_KEY\" -d '{body}' $ANTHROPIC_BASE_URL/v1/messages; touch answer"
    );
    let line = format!(
        "--agent-command {} --sandbox process --provider scripted --vary model={SMALL},{LARGE}",
        quoted(&command)
    );
    project
        .trial(&line)
        .exits(3)
        .says(&format!("asked for `{SMALL}` in place of `{LARGE}`"));
    assert_eq!(project.column("status"), json!(["passed", "fault"]));
    assert_eq!(project.column("turns"), json!([1, 0]));
}

#[test]
fn a_bad_arm_is_refused_before_anything_runs() {
    let project = Project::new();
    project.write("empty.md", " \n");
    let usual = scripted(&project, RULE);
    for (flags, expected) in [
        ("--arm a:modle=x", "did you mean `model`?"),
        ("--arm a:effort=enormous", "has no effort `enormous`"),
        ("./heron --effort enormous", "has no effort `enormous`"),
        (
            "--arm a:agent=gemini-cli,effort=low",
            "gemini-cli has no effort",
        ),
        ("--arm a:without=*.txt", "`*.txt` matches no file"),
        ("--arm a:without=[", "correct that glob"),
        (
            "--effort max --vary effort=low,enormous",
            "in place of --effort max",
        ),
        ("--arm a:agent=builtin", "`none` and `a` are the same"),
        (
            "./heron --arm a:skills=heron/",
            "`heron` and `a` are the same",
        ),
        ("--arm a:deny-tools=Bash", "can't be given `deny-tools`"),
        ("--arm a:prompt=empty.md", "empty.md: is empty"),
        ("--arm a:prompt=gone.md", "gone.md: is not a file"),
        ("--arm a:model=x --baseline b", "has no arm `b`"),
        ("--arm a:model=x --placebo", "no arm has one"),
        (
            "--arm a:agent=cursor-cli,provider=default",
            "goes around the gateway",
        ),
    ] {
        project
            .trial(&format!("{flags} {usual}"))
            .exits(2)
            .says(expected);
        assert!(!project.path("out").exists(), "{flags}");
    }
    for (arm, expected) in [
        ("prompt = '../rule.md'", "leads outside"),
        ("model = 'x,mcp=/etc/servers.json'", "leads outside"),
        (
            "skills = ['./heron', 'someone/private']",
            "neither a registry id",
        ),
    ] {
        project.write("skilltrial.toml", &format!("[arms.a]\n{arm}\n"));
        project.trial(&usual).exits(2).says(expected);
    }
}

#[test]
fn a_failed_gate_sets_the_exit_code_of_each_command() {
    let project = Project::new();
    let line = format!("./heron {} --trials 3", scripted(&project, DESCRIPTION));
    project
        .trial(&format!("{line} --max-cost-ratio 1.01"))
        .exits(1)
        .says("--max-cost-ratio FAILED");
    assert_eq!(project.json("out/summary.json")["gates"][0]["pass"], false);
    for command in ["report out", "comment out --dry-run", "resume out"] {
        project
            .run(&format!(
                "{command} --min-pass-rate 100% --fail-on-broken-task"
            ))
            .exits(0);
        let failed = project
            .run(&format!("{command} --max-cost-ratio 1.01x --json"))
            .exits(1);
        assert_eq!(failed.json()["gates"][0]["name"], "max-cost-ratio");
    }
    project
        .run("report out --baseline heron --min-pass-rate 10")
        .exits(1);
}

#[test]
fn a_cluster_gives_each_arm_its_own_provider() {
    let anthropic = Provider::serving(solving_on("Answer"));
    let openai = Provider::serving(solving_on("Nothing"));
    let project = Project::new()
        .with("ANTHROPIC_API_KEY", KEY)
        .with("ANTHROPIC_BASE_URL", &anthropic.url)
        .with("OPENAI_API_KEY", KEY)
        .with("OPENAI_BASE_URL", &format!("{}/v1", openai.url));
    let (_coordinator, url) = Service::coordinator(&project, "");
    let _worker = Service::worker(&project, &url, "");
    let line = format!(
        "--coordinator {url} --agent builtin --judge none --model {LARGE} --arm other:provider=openai,model=gpt-5.5"
    );
    project.trial(&line).exits(0);
    assert_eq!(project.column("pass"), json!([true, false]));
    assert_eq!(
        [anthropic.requests().len(), openai.requests().len()],
        [2, 1]
    );
}
