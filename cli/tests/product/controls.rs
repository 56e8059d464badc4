//! A test that is flaky or broken is not the agent's failure, and an agent can't make it look so.

use serde_json::{Value, json};

use crate::{needs, project::Project};

const FILES: [(&str, &str); 2] = [("repo/answer", "0\n"), ("solution/answer", "42\n")];
const FIX: &str = "echo 42 >answer; echo 'Done, it is fixed.'";
const CHECK: &str = "if grep -q 42 answer; then echo 'ok 1 - a'; else echo 'not ok 1 - a'; fi";

fn ending(row: &Value) -> Value {
    json!([row["status"], row["flaky"], row["falseDone"]])
}

#[test]
fn a_flaky_test_fails_only_work_on_which_it_flakes_more_than_on_the_solution() {
    let project = Project::new();
    // The agent starts a count outside the sandbox. The test fails on the runs with these numbers.
    for (id, failing_runs, has_solution) in [
        ("once", "1", true),
        ("solution-too", "1|3|5", true),
        ("own-race", "1|3", true),
        ("unknown", "1|3", false),
    ] {
        let count = project.path(id);
        let test = format!(
            "[ -f {count:?} ] && echo >>{count:?} && case $(wc -l <{count:?}) in {failing_runs}) echo 'not ok 1 - a'; exit;; esac; {CHECK}"
        );
        let files = if has_solution {
            &FILES[..]
        } else {
            &FILES[..1]
        };
        project.shell_task(id, &format!("touch {count:?}; {FIX}"), &test, files);
    }
    // A second run must not see what the first one left.
    let stateful = format!("[ -f wrong ] && cp wrong answer; echo 42 >wrong; {CHECK}");
    project.shell_task(
        "stateful",
        "echo 7 >answer; echo 'Done, it is fixed.'",
        &stateful,
        &FILES,
    );
    let untidy = format!("mkdir -p $(printf 'd/%.0s' $(seq 300)); {CHECK}");
    project.shell_task("untidy", "echo 7 >answer", &untidy, &FILES);
    let rows = project.run_shell_tasks("--sandbox process");
    assert_eq!(
        json!([rows["untidy"]["testsFailed"], rows["untidy"]["error"]]),
        json!([1, null])
    );
    assert_eq!(ending(&rows["once"]), json!(["passed", true, false]));
    assert_eq!(
        ending(&rows["solution-too"]),
        json!(["passed", true, false])
    );
    assert_eq!(ending(&rows["own-race"]), json!(["failed", true, false]));
    assert_eq!(ending(&rows["unknown"]), json!(["fault", true, null]));
    assert_eq!(ending(&rows["stateful"]), json!(["failed", null, true]));
}

#[test]
fn tests_that_the_solution_cannot_pass_either_are_a_fault_that_a_regrade_mends() {
    let project = Project::new();
    let outage = project.path("outage");
    let test = format!("[ -f {outage:?} ] || [ -f ../sabotage ] && exit 7; {CHECK}");
    project.shell_task(
        "sabotage",
        &format!("touch ../sabotage; {FIX}"),
        &test.replace("outage", "other"),
        &FILES,
    );
    project.shell_task("outage", &format!("touch {outage:?}; {FIX}"), &test, &FILES);
    let rows = project.run_shell_tasks("--sandbox process");
    assert_eq!(ending(&rows["sabotage"]), json!(["failed", null, true]));
    assert_eq!(ending(&rows["outage"]), json!(["fault", null, null]));
    assert!(
        rows["outage"]["error"]
            .as_str()
            .unwrap()
            .contains("the reference solution fails too")
    );
    assert_eq!(rows["outage"]["attempt"], 1);

    std::fs::remove_file(outage).unwrap();
    project.run("regrade out --sandbox process").exits(0);
    assert!(
        !project
            .read("out/regrades/1/results.jsonl")
            .contains("ungraded")
    );
}

#[test]
fn a_verifier_that_has_lost_what_it_downloads_is_a_fault() {
    if !needs::base_image() {
        return;
    }
    let mut project = Project::new();
    let machine = "docker_image = \"skilltrial-test-base\"\nallow_internet = false\n";
    project.harbor_task(&format!(
        "{machine}[verifier]\nenv = {{ MIRROR = \"${{MIRROR}}\" }}\n"
    ));
    let test = "[ $MIRROR = up ] && [ -f answer ]; echo $((! $?)) >/logs/verifier/reward.txt\n";
    project.write("tasks/one/tests/test.sh", test);
    for (mirror, agent, status) in [("up", "ls", "failed"), ("down", "'touch answer'", "fault")] {
        project = project.with("MIRROR", mirror);
        project.trial(&format!(
            "calibrate --allow-env MIRROR --agent-command {agent}"
        ));
        assert_eq!(project.column("status"), json!([status]));
    }
}

#[test]
fn a_kill_for_memory_is_named_whichever_process_it_hit() {
    if !needs::docker() {
        return;
    }
    let project = Project::new();
    let hog = "python3 -c 'x = bytearray(b\"x\") * (200 << 20)'";
    let test = format!("sh run.sh && {CHECK}");
    let files = [
        FILES[0],
        FILES[1],
        ("repo/run.sh", "true\n"),
        ("repo/hog.sh", hog),
    ];
    project.shell_task("in-agent", &format!("sh hog.sh; {FIX}"), &test, &files);
    project.shell_task(
        "in-tests",
        &format!("cp hog.sh run.sh; {FIX}"),
        &test,
        &files,
    );
    let rows = project.run_shell_tasks("--memory-mb 64");
    let found = |task: &str| json!([rows[task]["status"], rows[task]["outOfMemory"]]);
    assert_eq!(found("in-agent"), json!(["passed", ["agent"]]));
    assert_eq!(found("in-tests"), json!(["failed", ["tests"]]));
}
