//! A run in shares, and `report` merging them.

use serde_json::json;

use crate::project::{Project, Ran};

/// Passes with the skill, and without it only on the task `one`.
const AGENT: &str =
    r#"--agent-command 'if [ -n "$SKILLTRIAL_SKILL_DIR" ] || grep -q one; then touch answer; fi'"#;

fn run(project: &Project, out: &str, rest: &str) -> Ran {
    project.run(&format!(
        "./heron {AGENT} --sandbox process --tasks-dir tasks --trials 2 --out {out} {rest}"
    ))
}

fn project_in_three_shards() -> Project {
    let project = Project::new();
    project.task("two", "");
    for index in 1..=3 {
        run(
            &project,
            &format!("s{index}"),
            &format!("--shard {index}/3"),
        )
        .exits(0)
        .says("ONLY SHARD");
    }
    project
}

#[test]
fn merged_shards_give_the_figures_of_the_whole_run() {
    let project = project_in_three_shards();
    assert_eq!(
        [1, 2, 3].map(|index| project.lines_in(&format!("s{index}/results.jsonl"))),
        [4, 2, 2]
    );
    let whole = run(&project, "whole", "--json").exits(0).json();
    let merged = project
        .run("report s3 s1 s2 --out out --json")
        .exits(0)
        .json();
    assert_eq!(merged["skills"][1]["delta"], whole["skills"][1]["delta"]);
    assert_eq!(
        (&merged["taskResults"], &merged["notes"]),
        (&whole["taskResults"], &whole["notes"])
    );
    assert!(
        project
            .evidence(&project.rows()[0], "diff")
            .contains("answer")
    );
    assert!(!project.path("out/state").exists());

    let site = project
        .run("leaderboard out whole s1 --json")
        .exits(0)
        .json();
    assert_eq!(
        site["boards"][0]["entries"][0]["history"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(site["unranked"].as_array().unwrap().len(), 1);
}

#[test]
fn shards_that_do_not_make_one_run_are_refused_or_called_incomplete() {
    let project = project_in_three_shards();
    project
        .run("report s1 s3 --out part")
        .exits(3)
        .says("6 of 8 trials")
        .says("lacks 1 shard of 3: 2");
    project
        .run("report s1 --out lone")
        .exits(3)
        .says("ONLY SHARD 1/3");
    project
        .run("report s1 s1 --out out")
        .exits(2)
        .says("is shard 1/3, and so is s1");
    project
        .run("report s1 part --out out")
        .exits(2)
        .says("is a whole run");
    project.run("report s1 s2").exits(2).says("--out");
    run(&project, "s2", "--shard 1/3").exits(2).says("--shard");

    run(&project, "hasty", "--shard 2/3 --timeout 60").exits(0);
    project
        .run("report s1 hasty --out out")
        .exits(2)
        .says("\"Time limit, seconds\": 60 against 900");
    project.write("heron/more.md", "More.\n");
    run(&project, "edited", "--shard 2/3").exits(0);
    project
        .run("report s1 edited --out out")
        .exits(2)
        .says("Skill heron");
    assert!(!project.path("out").exists());

    project
        .run("regrade s2 --sandbox process --out again")
        .exits(0);
    project
        .run("report s1 again --out out")
        .exits(2)
        .says("Graded again");

    // As a kill leaves it.
    project.write(
        "s3/meta.json",
        &project.read("s3/meta.json").replace("\"complete\"", "null"),
    );
    project.run("report s1 s2 s3 --out killed").exits(3);
    assert_eq!(project.json("killed/meta.json")["spentUsd"], json!(null));
    project
        .run("resume killed")
        .exits(2)
        .says("resume its shards");

    project.write("s2/results.jsonl", "");
    project
        .run("report s1 s2 s3 --out out")
        .exits(3)
        .says("lacks 1 shard of 3: 2");
}

#[test]
fn a_shard_that_could_not_work_is_refused_before_it_runs() {
    let project = Project::new();
    run(&project, "out", "--shard 0/2")
        .exits(2)
        .says("I from 1 to N");
    run(&project, "out", "--shard 1/3")
        .exits(2)
        .says("at most 2");
    run(&project, "out", "--shard 1/2 --until-decided")
        .exits(2)
        .says("cannot be used with");
    let plan = run(&project, "out", "--shard 1/2 --dry-run --json")
        .exits(0)
        .json();
    assert_eq!(
        [&plan["shard"], &plan["trials"]],
        [&json!("1/2"), &json!(2)]
    );
}
