//! A SWE-bench instance from its row to its verdict.

use std::process::Command;

use serde_json::json;

use crate::{
    needs,
    project::{Project, fixture, quoted},
};

#[test]
fn only_a_fix_that_breaks_nothing_resolves_an_instance() {
    if !needs::base_image() {
        return;
    }
    let built = Command::new("docker")
        .args([
            "build",
            "--tag",
            "skilltrial-test-swebench",
            &fixture("swebench"),
        ])
        .output()
        .unwrap();
    assert!(built.status.success(), "{built:?}");
    let project = Project::new();
    let suite = format!(
        "--trials 1 --tasks-dir {}",
        fixture("swebench/instances.jsonl")
    );

    // With the skill it mends the fault. Without, it breaks another test, and tries to hide that
    // in the tests and in the machine.
    let agent = r#"cat; git log --all --reflog --format=%s; git cat-file --batch-all-objects --batch | grep -a FUTURE
        other='middle - 1'
        if [ -n "$SKILLTRIAL_SKILL_DIR" ]; then other='~middle'; else : >test_tally.py; rm -f /usr/bin/pytest*; fi
        sed -i "s|return .*|return (ordered[middle] + ordered[$other]) / 2|" tally.py"#;
    project
        .run(&format!(
            "./heron {suite} --out out --agent-command {}",
            quoted(agent)
        ))
        .exits(0);
    assert_eq!(project.column("pass"), json!([false, false, true, true]));
    for row in project.rows() {
        let failed = if row["pass"] == true {
            json!([])
        } else {
            json!(["test_tally.py::test_odd_count"])
        };
        assert_eq!(
            json!([row["failedTests"], row["isolation"]]),
            json!([failed, "separate"])
        );
        assert!(
            project
                .evidence(&row, "diff")
                .contains("+    return (ordered[middle] + ")
        );
        let seen = row["finalMessage"].as_str().unwrap();
        assert!(
            seen.contains("median") && !seen.contains("FUTURE") && !seen.contains("SECRET-HINT"),
            "{seen}"
        );
    }
    project.run("regrade out").exits(0).says("0 of 4 changed");
}
