use serde_json::json;

use crate::{needs, project::Project};

#[test]
fn with_no_docker_and_no_key_the_demo_still_compares() {
    let project = Project::new().with("DOCKER_HOST", "unix:///nonexistent");
    let ran = project.run("demo --out out").exits(0);
    ran.says("the demo uses the process backend")
        .says("careful-shell helps: +75 points")
        .says("SCRIPTED MODEL");

    assert!(project.read("out/report.md").contains("SCRIPTED MODEL"));
    assert_eq!(project.json("out/summary.json")["scripted"], true);
    assert_eq!(project.json("out/meta.json")["scripted"], true);
    assert_eq!(project.column("scripted"), json!(vec![true; 24]));
    let last = project.rows().pop().unwrap();
    assert!(
        project
            .evidence(&last, "diff")
            .contains("+while IFS= read -r line")
    );
    assert!(
        project
            .evidence(&last, "testOutput")
            .contains("ok - no final newline")
    );
    assert!(
        project
            .evidence(&last, "transcript")
            .contains("Mend the whole kind")
    );
}

#[test]
fn a_sandbox_that_is_asked_for_by_name_is_never_swapped() {
    let project = Project::new().with("DOCKER_HOST", "unix:///nonexistent");
    project
        .run("demo --sandbox docker")
        .exits(2)
        .says("cannot be reached");
}

#[test]
fn with_docker_the_demo_is_isolated_and_pinned() {
    if !needs::docker() {
        return;
    }
    let project = Project::new();
    let summary = project
        .run("demo --trials 1 --seed 5 --out out --json")
        .exits(0)
        .json();
    assert_eq!(summary, project.json("out/summary.json"));
    assert_eq!(summary["skills"][1]["delta"]["delta"], 0.75);
    let meta = project.json("out/meta.json");
    assert_eq!(
        [&meta["sandbox"], &meta["seed"], &meta["ending"]],
        [&json!("docker"), &json!(5), &json!("complete")]
    );
    assert!(
        meta["tasks"][0]["image"]
            .as_str()
            .unwrap()
            .starts_with("sha256:")
    );
    assert_eq!(meta["skills"][0]["hash"].as_str().unwrap().len(), 64);
    assert_eq!(meta["prices"]["claude-sonnet-5-5"]["input"], 2.0);
}
