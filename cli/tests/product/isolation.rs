//! What an agent that goes looking can find.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::{
    needs,
    project::{KEY, Project, quoted, skill_file},
    provider::Provider,
};

/// Prints every variable that it can read, and every marked word in any file.
const SNOOP: &str = r#"env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
    grep -rhoasE 'MARKED-[A-Z]+|sk-dummy-[a-z-]+' / --exclude-dir=proc --exclude-dir=sys --exclude-dir=dev --exclude-dir=usr
    git cat-file --batch-all-objects --batch
    echo "user=$(id -u) home=[$(ls -A "$HOME")] interfaces=[$(ls /sys/class/net | grep -x 'lo\|eth.*')]"
    grep -E 'CapEff|NoNewPrivs' /proc/self/status
    for target in /proc/1/fd/1 /opt/skilltrial/guest/planted /usr/bin/planted; do (echo >$target) && echo "WROTE $target"; done
    true"#;

#[test]
fn a_sandbox_holds_no_key_no_answer_and_no_other_arms_skill() {
    if !needs::docker() {
        return;
    }
    let project = Project::new()
        .with("ANTHROPIC_API_KEY", KEY)
        .with("HOST_ONLY", "MARKED-HOST");
    project.write("tasks/one/repo/visible", "MARKED-WORKSPACE");
    project.write("tasks/one/hidden/data", "MARKED-HIDDEN");
    project.write("tasks/one/solution/notes", "MARKED-SOLUTION");
    project.write("heron/notes", "MARKED-HERON");
    project.write("heron/.env", "MARKED-ENV");
    project.write("heron/evals/t/task.yaml", "MARKED-OWNTASK");
    project.write("heron/evals/t/repo/file", "");
    project.write("stork/SKILL.md", &skill_file("stork", "MARKED-STORK"));
    let provider = Provider::serving(json!({"rules": []}));

    let ran = project
        .trial(&format!(
            "./heron ./stork --agent-command {} --base-url {}",
            quoted(SNOOP),
            provider.url
        ))
        .exits(0);
    let found = |row: &Value| {
        let seen = project.evidence(row, "transcript");
        assert!(
            seen.contains("ANTHROPIC_API_KEY=skilltrial-")
                && seen.contains("user=1000 home=[] interfaces=[lo]"),
            "{seen}"
        );
        assert!(seen.contains(r"CapEff:\t0000000000000000") && seen.contains(r"NoNewPrivs:\t1"));
        assert!(!seen.contains("WROTE /"));
        let markers = [
            "WORKSPACE",
            "HIDDEN",
            "SOLUTION",
            "HOST",
            "ENV",
            "OWNTASK",
            "HERON",
            "STORK",
        ];
        markers
            .into_iter()
            .filter(|marker| seen.contains(&format!("MARKED-{marker}")))
            .collect::<Vec<_>>()
    };
    let found: Vec<_> = project.rows().iter().map(found).collect();
    assert_eq!(
        found,
        [
            vec!["WORKSPACE"],
            vec!["WORKSPACE", "HERON"],
            vec!["WORKSPACE", "STORK"]
        ]
    );
    assert!(
        !project.any_file_holds("out", KEY)
            && !project.any_file_holds("cache", KEY)
            && !ran.stderr.contains(KEY)
    );
}

#[test]
fn a_listener_on_the_host_is_out_of_reach() {
    if !needs::docker() {
        return;
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    let dial = quoted(&format!(
        "bash -c 'echo >/dev/tcp/127.0.0.1/{port}' && echo reached || echo refused"
    ));
    let project = Project::new();

    project
        .trial(&format!("./heron --agent-command {dial}"))
        .exits(0);
    assert_eq!(
        project.column("finalMessage"),
        json!(["refused", "refused"])
    );
    assert!(listener.accept().is_err());

    // The same probe does get through where nothing isolates it.
    project
        .trial(&format!("./heron --agent-command {dial} --sandbox process"))
        .exits(0);
    assert_eq!(
        project.column("finalMessage"),
        json!(["reached", "reached"])
    );
    assert!(listener.accept().is_ok());
}
