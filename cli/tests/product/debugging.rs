//! What helps whoever looks into a trial: its log, and its workspace.

use crate::project::{KEY, Project};

#[test]
fn the_debug_log_follows_each_trial_and_has_no_key() {
    let project = Project::new()
        .with("RUST_LOG", "debug")
        .with("ANTHROPIC_API_KEY", KEY);
    let ran = project
        .trial("./heron --agent builtin --provider scripted --judge none --sandbox process")
        .exits(0);
    let lines = ran.stderr.lines();
    let own: Vec<_> = lines
        .filter(|line| line.contains(r#"arm="heron" task="one""#))
        .collect();
    let mut rest = own.iter();
    for step in [
        "the job is fetched",
        "the agent starts",
        "request{",
        "the agent has ended",
        "grading the work",
        "a grader has decided",
        "the attempt has ended",
    ] {
        assert!(rest.any(|line| line.contains(step)), "{step} in {own:#?}");
    }
    assert!(!ran.stderr.contains(KEY));
}

#[test]
fn keep_leaves_each_workspace_as_its_agent_left_it() {
    let project = Project::new();
    let agent = r#"--agent-command 'if [ -n "$SKILLTRIAL_SKILL_DIR" ]; then echo 42 >answer; fi'"#;
    let ran = project
        .trial(&format!("./heron {agent} --sandbox process --keep"))
        .exits(0)
        .says("To look into one: cd ")
        .says("kept/none__one__1");
    assert!(!ran.stderr.contains("is ignored"));
    assert_eq!(project.read("out/kept/heron__one__1/answer"), "42\n");
    assert!(
        project
            .path("out/kept/none__one__1/.skillarena-hidden")
            .is_dir()
    );
    assert!(!project.path("out/kept/none__one__1/answer").exists());
}
