//! The site that `leaderboard` writes. The report crate tests how it ranks.

use std::fs;

use crate::project::Project;

#[test]
fn scripted_runs_need_the_whole_site_marked_as_a_sample() {
    let project = Project::new();
    project.run("demo --sandbox process --trials 1").exits(0);
    project
        .run("leaderboard")
        .exits(2)
        .says("scripted model")
        .says("--sample");
    assert!(!project.path("site").exists());

    project
        .run("leaderboard --sample")
        .exits(0)
        .says("SAMPLE")
        .says("SCRIPTED");
    assert!(project.read("site/index.html").contains("<p>SAMPLE"));
    fs::remove_dir_all(project.path("results")).unwrap();
    project
        .run("leaderboard tasks")
        .exits(2)
        .says("scripted model");
}

#[test]
fn a_site_keeps_its_history_and_serves_nothing_that_an_agent_made() {
    let project = Project::new();
    project.task("one", "outputs: [page.html]\n");
    let line = "./heron --sandbox process --agent-command \
        'echo hi >page.html; [ -z \"$SKILLTRIAL_SKILL_DIR\" ] || touch answer'";
    for runs in 1..=2 {
        project.trial(line).exits(0);
        project.run("leaderboard out").exits(0);
        let site = project
            .run("leaderboard out site/runs --json")
            .exits(0)
            .json();
        let entry = &site["boards"][0]["entries"][0];
        assert_eq!(entry["history"].as_array().unwrap().len(), runs - 1);
        let page = format!("site/{}", entry["href"].as_str().unwrap());
        assert!(project.read(&page).contains("../../index.html"));
        let outputs = "transcripts/heron__one__1.outputs";
        assert!(project.path("out").join(outputs).exists());
        assert!(
            [outputs, "state"]
                .iter()
                .all(|link| !project.path(&page).with_file_name(link).exists())
        );
    }
    project
        .run("leaderboard out --out tasks")
        .exits(2)
        .says("neither empty nor a leaderboard");
    project
        .run("leaderboard tasks --out new")
        .exits(2)
        .says("has a results.jsonl");
    project
        .run("leaderboard missing")
        .exits(2)
        .says("missing: No such file");
}

#[test]
fn a_regrade_takes_the_place_of_its_run_and_is_no_newer() {
    let project = Project::new();
    let agent = format!(
        "--agent-command 'sh {}' --allow-host example.org",
        project.path("agent.sh").display()
    );
    for (out, test) in [("old", "-z"), ("new", "-n")] {
        project.write(
            "agent.sh",
            &format!("[ {test} \"$SKILLTRIAL_SKILL_DIR\" ] || touch answer"),
        );
        project
            .run(&format!(
                "./heron {agent} --sandbox process --tasks-dir tasks --out {out}"
            ))
            .exits(0);
    }
    project
        .run("regrade old --sandbox process --out again")
        .exits(0);
    let site = project
        .run("leaderboard old new again --json")
        .exits(0)
        .json();
    let [board] = &site["boards"].as_array().unwrap()[..] else {
        panic!("{site}")
    };
    let entry = &board["entries"][0];
    assert_eq!(
        (
            &entry["passRate"],
            entry["history"].as_array().unwrap().len()
        ),
        (&"0%".into(), 1)
    );
    assert_eq!(
        entry["history"][0]["gradedAt"],
        project.json("again/meta.json")["finishedAt"]
    );
    project
        .run("compare old again")
        .exits(0)
        .says("the same trials");
}
