//! A large workspace is saved once as an image. A trial must not be able to tell.

use serde_json::{Value, json};

use crate::{
    needs,
    project::{Project, quoted},
};

/// It keeps one file's size and time as it edits it, and only touches another.
const AGENT: &str = "git log --format=%H; git status --short; git fsck --no-dangling 2>&1; ls -A; \
    touch data/1; echo b >more/449/file; rm data/2; chmod +x data/4; \
    cp -p data/3 /tmp/old; echo x >data/3; touch -r /tmp/old data/3; touch answer";

/// What each arm's first trial saw and changed.
fn outcome(project: &Project, trials: u32) -> Vec<Value> {
    let line = format!(
        "./CLAUDE.md --trials {trials} --agent-command {}",
        quoted(AGENT)
    );
    project.trial(&line).exits(0);
    let mut outcomes = Vec::new();
    for row in project.rows() {
        let diff = project.evidence(&row, "diff");
        outcomes.push(json!([row["finalMessage"], row["pass"], diff]));
    }
    outcomes.dedup();
    outcomes
}

fn saved_workspaces() -> Vec<String> {
    let listed = needs::docker_says(&["images", "--quiet", "skilltrial-workspace"]);
    listed.lines().map(str::to_owned).collect()
}

#[test]
fn a_saved_workspace_gives_the_same_trial_as_one_that_is_sent() {
    if !needs::docker() {
        return;
    }
    let project = Project::new();
    project.write("CLAUDE.md", "Keep each change small.\n");
    project.write("tasks/one/repo/README.md", &project.run_id());
    for number in 0..450 {
        project.write(&format!("tasks/one/repo/data/{number}"), "a\n");
        project.write(&format!("tasks/one/repo/more/{number}/file"), "a\n");
    }
    let sent = outcome(&project, 1);
    let before = saved_workspaces();
    let saved = outcome(&project, 2);
    assert!(saved_workspaces().iter().any(|id| !before.contains(id)));
    assert_eq!(saved, sent);
    let diff = saved[0][2].as_str().unwrap();
    for (path, has_changed) in [
        ("data/1", false),
        ("data/2", true),
        ("data/3", true),
        ("more/449", true),
    ] {
        assert_eq!(diff.contains(path), has_changed, "{path}");
    }
}
