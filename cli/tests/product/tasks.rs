//! Tasks: the built-in ones, and what happens to a workspace between the agent and the tests.

use std::{fs, path::Path};

use serde_json::json;

use crate::{
    needs,
    project::{Project, quoted},
};

#[test]
fn each_built_in_task_passes_with_its_solution_and_with_nothing_less() {
    if !needs::docker() {
        return;
    }
    let project = Project::new();
    let passes = |rest: &str| {
        let _ = fs::remove_dir_all(project.path("out"));
        project.run(&format!("{rest} --trials 1 --out out")).exits(0);
        assert_eq!(project.column("tampered"), json!(vec![false; 6]));
        project.column("pass")
    };
    assert_eq!(passes("./heron --agent oracle"), json!(vec![true; 6]));

    // The skill carries each task's plausible but wrong solution; the baseline changes nothing.
    let suite = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tasks/builtin");
    for task in fs::read_dir(suite).unwrap().map(Result::unwrap) {
        let reader = skilltrial_bundle::FolderReader {
            links: skilltrial_bundle::Links::Keep,
            only: &[],
            withheld: &|_| false,
        };
        let overlay = project.path("heron").join(task.file_name());
        reader
            .read(&task.path().join("wrong"))
            .unwrap()
            .write_files(&overlay.join("wrong"))
            .unwrap();
        fs::copy(task.path().join("repo/package.json"), overlay.join("package.json")).unwrap();
    }
    let apply = r#"for task in ${SKILLTRIAL_SKILL_DIR:-/none}/*/; do cmp -s $task/package.json package.json && cp -r $task/wrong/. .; done; node --test"#;
    assert_eq!(
        passes(&format!("./heron --agent-command {}", quoted(apply))),
        json!(vec![false; 6])
    );
    for (index, row) in project.rows().iter().enumerate() {
        assert_eq!((row["filesChanged"] != 0, row["error"].is_null()), (index >= 3, true), "{row}");
    }
}

#[test]
fn protected_files_are_put_back_and_outputs_returned() {
    let project = Project::new();
    project.task("one", "protected: [checks/**, '**/*.lock']\noutputs: [notes/*.txt]\n");
    project.write("tasks/one/repo/checks/a", "original\n");
    project.write("tasks/one/repo/deep/b.lock", "original\n");
    let state = "$(cat checks/a deep/b.lock; ls -A checks; ls .skillarena-hidden)";
    project.write(
        "tasks/one/hidden/test.sh",
        &format!("[ \"$(echo {state})\" = 'original original a test.sh' ] && echo 'ok - intact'\n"),
    );
    let agent = "echo x >checks/a; echo x >checks/.added; rm -r deep; ln -s checks deep; \
        mkdir .skillarena-hidden notes; touch .skillarena-hidden/planted; echo hello >notes/n.txt";
    project.trial(&format!("./heron --sandbox process --agent-command {}", quoted(agent))).exits(0);

    let row = &project.rows()[0];
    let mut tampered: Vec<String> = serde_json::from_value(row["tamperedFiles"].clone()).unwrap();
    tampered.sort();
    assert_eq!(
        tampered,
        [".skillarena-hidden/planted", "checks/.added", "checks/a", "deep/b.lock"]
    );
    assert_eq!(row["pass"], true, "{row}");
    assert_eq!(project.read("out/transcripts/none__one__1.outputs/notes/n.txt"), "hello\n");
}

#[test]
fn a_command_gets_the_prompt_and_only_its_own_arms_skill() {
    let project = Project::new();
    let agent = quoted(
        r#"head -1; [ -z "$SKILLTRIAL_SKILL_DIR" ] || ls "$SKILLTRIAL_SKILL_DIR"; echo "$1""#,
    );
    project
        .trial(&format!(
            "./heron --sandbox process --agent-command {agent} --agent-args \"'--a b'\""
        ))
        .exits(0);
    assert_eq!(
        project.column("finalMessage"),
        json!(["Answer one.\n--a b", "Answer one.\nSKILL.md\n--a b"])
    );
}
