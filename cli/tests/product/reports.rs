//! Pages and exports of a run. `report/web/tests` opens the pages in a browser.

use std::{os::unix::fs::symlink, path::Path, process::Command};

use serde_json::json;

use crate::{needs, project::Project};

const DEMO: &str = "demo --sandbox process --trials 1 --out out";

#[test]
fn a_run_is_exported_in_every_format() {
    let project = Project::new();
    project.run(DEMO).exits(0).says("out/index.html");
    assert!(
        project
            .read("out/index.html")
            .contains("while IFS= read -r line")
    );
    project.write("summary", "An earlier step.");
    let flags = "--markdown x/r.md --csv x/r.csv --junit x/r.xml --badge x/r.svg --atif x/atif";
    project
        .run(&format!(
            "report out {flags} --job-summary summary --link https://example.com/r"
        ))
        .exits(0);

    assert_eq!(
        project.read("summary"),
        format!("An earlier step.\n\n{}", project.read("x/r.md"))
    );
    assert_eq!(project.lines_in("x/r.csv"), 9);
    assert!(
        project
            .read("x/r.xml")
            .contains(r#"tests="10" skipped="0" failures="3" errors="0""#)
    );
    assert!(
        project
            .read("x/r.svg")
            .contains("careful-shell: scripted: inconclusive +75 [")
    );
    let row = project.rows().pop().unwrap();
    let trajectory = project.json(&format!(
        "x/atif/careful-shell__{}__1.json",
        row["task"].as_str().unwrap()
    ));
    assert_eq!(
        trajectory["final_metrics"]["total_cost_usd"],
        row["costUsd"]
    );
    assert_eq!(trajectory["steps"][0]["source"], "user");

    let results = project.read("out/results.jsonl");
    project
        .run("report out --csv out/results.jsonl")
        .exits(2)
        .says("holds a run's results");
    project
        .run("compare out out --markdown out/meta.json")
        .exits(2)
        .says("holds a run's results");
    project
        .run("report out --csv out/state/store.sqlite")
        .exits(2)
        .says("holds a run's results");
    assert_eq!(project.read("out/results.jsonl"), results);
}

#[test]
fn a_published_copy_has_the_same_figures_and_no_state() {
    let project = Project::new();
    project.run(DEMO).exits(0);
    let copied = project.run("report out --out copy --json").exits(0).json();
    assert_eq!(copied["skills"], project.json("out/summary.json")["skills"]);
    assert_eq!(
        project.read("copy/index.html"),
        project.read("out/index.html")
    );
    assert!(!project.path("copy/state").exists());
    project
        .run("report out --out copy")
        .exits(2)
        .says("not an empty folder");
    project
        .run("compare out copy")
        .exits(0)
        .says("Nothing in their set-ups is known to differ");

    project
        .run("demo --sandbox process --trials 2 --max-turns 9 --out other")
        .exits(0);
    let differences = project.run("compare out other").exits(0).stdout;
    let lines = differences
        .lines()
        .map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
    let named = lines
        .skip_while(|line| line != "What differs A B")
        .take_while(|line| !line.is_empty());
    assert_eq!(
        Vec::from_iter(named.skip(1)),
        ["Trials of each arm on each task 1 2", "Most turns – 9"]
    );
}

#[test]
fn a_strangers_results_get_no_other_file_into_a_page_or_a_copy() {
    let project = Project::new();
    for path in [".env", "run/state/hidden.diff", "elsewhere/kept"] {
        project.write(path, "the-private-text");
    }
    project.write("run/transcripts/page.html", "<script></script>");
    project.write("run/transcripts/ok.diff", "+fine");
    symlink("../../.env", project.path("run/transcripts/link.diff")).unwrap();
    symlink(
        "../../elsewhere",
        project.path("run/transcripts/ok.outputs"),
    )
    .unwrap();
    project.write("run/meta.json", "{}");
    symlink("../elsewhere", project.path("run/index.files")).unwrap();
    let names = [
        "../.env",
        "state/hidden.diff",
        "transcripts/link.diff",
        "transcripts/page.html",
        "transcripts/ok.diff",
    ];
    let row = |(name, trial)| {
        format!(
            "{}\n",
            json!({"skill": "none", "task": "t", "trial": trial, "pass": true, "diff": name})
        )
    };
    project.write(
        "run/results.jsonl",
        &names.into_iter().zip(1..).map(row).collect::<String>(),
    );

    project.run("report run --out copy").exits(0);
    project.run("report run").exits(0);
    assert!(
        !project.any_file_holds("copy", "the-private-text")
            && !project.any_file_holds("run/index.html", "the-private-text")
    );
    assert_eq!(
        project.path("copy/transcripts").read_dir().unwrap().count(),
        1
    );
    assert!(
        project.read("copy/index.html").contains("+fine")
            && project.path("elsewhere/kept").exists()
    );
}

#[test]
fn results_that_are_cut_short_stay_incomplete_in_a_copy() {
    let project = Project::new();
    project.write(
        "cut.jsonl",
        "{\"skill\":\"none\",\"task\":\"t\",\"trial\":1,\"pass\":true}\n{\"skill\":\"s",
    );
    project.run("report cut.jsonl --out copy").exits(3);
    project.run("report copy").exits(3).says("cut short");
}

#[test]
fn harbor_accepts_our_trajectories() {
    let Some((harbor, claude)) = needs::harbor().zip(needs::claude()) else {
        return;
    };
    let is_accepted = |file: &Path| {
        let mut validator = Command::new("python3");
        validator
            .args(["-m", "harbor.utils.trajectory_validator"])
            .arg(file)
            .env("PYTHONPATH", &harbor);
        validator.output().unwrap().status.success()
    };
    let project = Project::new();
    project.write(
        "script.yaml",
        "rules: [{replies: [{run: touch answer}, {run: exit 1}, {say: Done.}]}]",
    );
    let agents = [
        format!("--agent-bin {claude} --provider scripted:script.yaml"),
        "--agent-command 'echo Done.'".to_owned(),
    ];
    for agent in agents {
        project.trial(&format!("./heron {agent}")).exits(0);
        project.run("report out --atif out/atif").exits(0);
        assert!(
            ["none", "heron"]
                .iter()
                .all(|arm| is_accepted(&project.path(&format!("out/atif/{arm}__one__1.json"))))
        );
    }
    project.write(
        "wrong.json",
        &project
            .read("out/atif/none__one__1.json")
            .replace("\"notes\"", "\"unknown\""),
    );
    assert!(!is_accepted(&project.path("wrong.json")));
}

#[test]
fn a_damaged_meta_file_cannot_make_a_run_look_complete() {
    let project = Project::new();
    project.run(DEMO).exits(0);
    project.write(
        "out/results.jsonl",
        project
            .read("out/results.jsonl")
            .split_once('\n')
            .unwrap()
            .1,
    );
    let meta = project.read("out/meta.json");
    project.write(
        "out/meta.json",
        &format!("\u{feff}{}", meta.replace('\n', "\r\n")),
    );
    project.run("report out").exits(3).says("INCOMPLETE");
    let later = meta.replace("\"formatVersion\": 1", "\"formatVersion\": 2");
    for damaged in ["", &later, &meta.replace("demo", "other")] {
        project.write("out/meta.json", damaged);
        project.run("report out").exits(2).says("out/meta.json: ");
    }
}

#[test]
fn reports_replace_no_file_of_the_users() {
    let project = Project::new();
    project.write(
        "site/results.jsonl",
        r#"{"skill":"none","task":"t","trial":1,"pass":true}"#,
    );
    project.write("site/index.html", "mine");
    project
        .run("report site")
        .exits(0)
        .says("index.html: is not skilltrial's");
    assert_eq!(project.read("site/index.html"), "mine");
    project.run("report site --out copy").exits(0);
    project
        .run("report copy")
        .exits(0)
        .says("the report is copy/index.html");
}
