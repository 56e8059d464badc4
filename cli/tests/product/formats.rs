//! Other tools' tasks, run as they are.

use std::{collections::BTreeMap, path::Path};

use serde_json::{Value, json};

use crate::{
    needs::{self, docker_says},
    project::{DESCRIPTION, Project, quoted},
};

/// Whether each grader passed and was scored, by case and arm.
type Grades = BTreeMap<String, BTreeMap<String, Value>>;

fn grades_of(graders: &Value, pass: &str) -> BTreeMap<String, Value> {
    let grade = |grader: &Value| {
        (
            grader["name"].as_str().unwrap().to_owned(),
            json!([grader[pass], grader["scored"]]),
        )
    };
    graders.as_array().unwrap().iter().map(grade).collect()
}

/// The real `claude plugin eval`, run as a trial's command, so that it has the same scripted model.
fn real_grades(fixtures: &str, claude: &str) -> Grades {
    let project = Project::new();
    let image = format!("skilltrial-test:{}", project.run_id());
    let container = docker_says(&["create", &skilltrial_client::internal::default_image()]);
    docker_says(&[
        "cp",
        "--follow-link",
        claude,
        &format!("{container}:/usr/local/bin/claude"),
    ]);
    docker_says(&[
        "cp",
        &format!("{fixtures}/scribe"),
        &format!("{container}:/scribe"),
    ]);
    docker_says(&["commit", &container, &image]);
    docker_says(&["rm", &container]);
    project.task("one", "outputs: [result.json]");
    let command = "cp -r /scribe /tmp && claude plugin eval /tmp/scribe --trust-plugin --no-publish --runs 1 --scaffold \
        --allow-tools Write Edit --judge-model claude-haiku-4-5 --json result.json; true";
    let ran = project.trial(&format!(
        "calibrate --image {image} --agent-command {} --provider scripted:{fixtures}/script.yaml",
        quoted(command)
    ));
    docker_says(&["rmi", &image]);
    ran.exits(0);
    let mut grades = Grades::new();
    for case in project.json("out/transcripts/none__one__1.outputs/result.json")["cases"]
        .as_array()
        .unwrap()
    {
        for (arm, runs) in case["arms"].as_object().unwrap() {
            grades.insert(
                format!("{} {arm}", case["name"]),
                grades_of(&runs[0]["graders"], "passed"),
            );
        }
    }
    grades
}

#[test]
fn plugin_eval_cases_get_the_grades_that_the_real_command_gives() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/plugin-eval");
    let fixtures = fixtures.to_str().unwrap();
    let project = Project::new();
    let line = format!(
        "{fixtures}/scribe --tasks-dir {fixtures}/scribe --trials 1 --out out --agent-bin {claude} \
         --provider scripted:{fixtures}/script.yaml --judge scripted:{fixtures}/judge.yaml"
    );
    project.run(&line).exits(0);
    let key = |row: &Value| {
        format!(
            "{} {}",
            row["task"],
            if row["skill"] == "none" {
                "without"
            } else {
                "with"
            }
        )
    };
    let mut ours: Grades = project
        .rows()
        .iter()
        .map(|row| (key(row), grades_of(&row["graders"], "pass")))
        .collect();

    // The real command grades nothing once a mock's expectation is broken. Both fail the trial.
    let broken = project
        .rows()
        .into_iter()
        .find(|row| key(row) == "\"wrong-input\" with")
        .unwrap();
    assert!(
        broken["pass"] == false
            && broken["error"]
                .as_str()
                .unwrap()
                .contains("`expect` for `id`"),
        "{broken}"
    );
    ours.insert(key(&broken), BTreeMap::new());
    assert_eq!(ours, real_grades(fixtures, &claude));
    assert_eq!(ours.values().map(BTreeMap::len).sum::<usize>(), 48);
}

#[test]
fn a_scaffold_makes_the_same_repository_in_each_arm_and_is_gone_before_the_agent() {
    let project = Project::new();
    let case = "name: made\ntags: [negative]\ncontext: {scaffold_script: make.sh}\n\
        execution: {prompt: Look., env: {EVAL_N: 1.10}}\n\
        graders: [{type: regex, target: {source: file, path: a}, pattern: mended}]\n";
    project.write(
        "heron/evals/group/first/case.yaml",
        &format!("\u{feff}{}", case.replace('\n', "\r\n")),
    );
    project.write(
        "heron/evals/group/first/make.sh",
        "cp -r \"$(dirname \"$0\")\"/* .\r\nrm make.sh\r\nmv seed a\r\ngit add a\r\ngit commit -qm 'planted initially'\r\n",
    );
    project.write("heron/evals/group/first/seed", "broken\n");
    project.write("heron/evals/group/first/reference/a", "mended\n");
    project.write("heron/evals/group/first/reference/EXPECT", "initial=fail\n");
    let look = "cat - a; echo $EVAL_N; git log --format=%s; git status -s; find .. -name make.sh -o -name case.yaml";
    let line = format!(
        "./heron --tasks-dir heron --trials 1 --out out --sandbox process --agent-command {}",
        quoted(look)
    );
    project.run(&line).exits(0).says("negative  0/1");
    assert_eq!(
        project.column("finalMessage"),
        json!(vec!["Look.broken\n1.10\nplanted initially"; 2])
    );
    project
        .run("validate --tasks-dir heron --sandbox process --trials 1")
        .exits(0);
    project
        .run("regrade out --sandbox process")
        .exits(0)
        .says("0 of 2 changed");

    project.write(
        "heron/evals/group/first/prompt.md",
        "---\nmax_turns: 2\n---\n",
    );
    project
        .run("regrade out --tasks-dir heron --sandbox process")
        .exits(2)
        .says("not what the agent was given");

    project.write(
        "heron/evals/group/first/make.sh",
        "echo no seed >&2; exit 3",
    );
    project
        .run(&line.replace("--out out", ""))
        .exits(2)
        .says("scaffold exited with 3: no seed");
}

#[test]
fn a_case_that_could_not_be_run_as_written_is_refused() {
    let project = Project::new();
    for (file, text, complaint) in [
        (
            "case.yaml",
            "execution:\n  prompt: P\n  max_turn: 3\n",
            "unknown key `max_turn` on line 3",
        ),
        (
            "case.yaml",
            "context: {history_file: h}\n",
            "`history_file` is not supported",
        ),
        (
            "case.yaml",
            "schema_version: \"2.0\"\n",
            "other than 1.x is not supported",
        ),
        (
            "case.yaml",
            "context: {scaffold_script: ../x.sh}\n",
            "is not a file in it",
        ),
        (
            "prompt.md",
            "---\nenv: {PATH: x}\n---\nP",
            "only EVAL_* variables",
        ),
        (
            "graders/g.md",
            "---\ntype: regex\n---\n(",
            "g.md: grader `g`: `(` is not a JavaScript regex",
        ),
        (
            "mocks/s/t.md",
            "---\ntype: agent\n---\n",
            "t.md: a mock that is not `type: fixed` is not supported",
        ),
        (
            "mocks/s/_server.md",
            "",
            "a mock of a whole server is not supported",
        ),
        (
            "prompt.md",
            "---\ncontext: {scaffold_script: s.sh}\n---\nP",
            "move it to case.yaml",
        ),
        (
            "graders/y.yaml",
            "type: regex",
            "y.yaml: a grader in this folder must be Markdown",
        ),
        (
            "graders/g.md",
            "---\ntype: regex\narm: with-only\n---\nx",
            "none of its graders is scored",
        ),
        ("mocks/s/t.md", "Reply.", "needs mock tools"),
        ("../harbor/task.toml", "", "has no instruction.md"),
    ] {
        let _ = std::fs::remove_dir_all(project.path("cases"));
        project.write("cases/c/prompt.md", "P");
        project.write("cases/c/graders/g.md", "---\ntype: regex\n---\nx");
        project.write(&format!("cases/c/{file}"), text);
        project
            .run("./heron --tasks-dir cases --sandbox process --agent-command true")
            .exits(2)
            .says(complaint);
    }
}

#[test]
fn no_case_or_eval_reaches_the_agent_inside_a_skill() {
    let project = Project::new();
    project.task("one", "");
    project.write(
        "heron/evals/sets.json",
        r#"[{"query": "q", "should_trigger": true}]"#,
    );
    project.write("heron/tests/a/b/c/case.yaml", "");
    project.write("heron/tests/kept.json", "");
    project.write(
        "heron/inner/SKILL.md",
        "---\nname: inner\ndescription: d\n---\nText.",
    );
    project.write("heron/inner/evals/evals.json", "");
    let look = quoted("find ../skills -name '*.json' -o -name case.yaml | sed 's|.*/||'");
    project
        .trial(&format!("./heron --sandbox process --agent-command {look}"))
        .exits(0);
    let seen = project.column("finalMessage").to_string();
    assert!(seen.contains("kept.json"), "{seen}");
    assert!(
        ["sets.json", "case.yaml", "evals.json"]
            .iter()
            .all(|name| !seen.contains(name)),
        "{seen}"
    );
}

#[test]
fn a_case_outside_its_plugin_keeps_its_mocks_and_their_owner() {
    let project = Project::new();
    project.write(
        "plugin/.claude-plugin/plugin.json",
        r#"{"name": "egret", "mcpServers": {"s": {}}}"#,
    );
    project.write("evals/mocks/s/t.md", "Reply.");
    project.write("evals/c/prompt.md", "---\nplugins: [../../plugin]\n---\nP");
    project.write("evals/c/grader/g.md", "---\ntype: regex\n---\nx");
    let line = "./heron --sandbox process --agent oracle --tasks-dir evals";
    project.run(line).exits(2).says("rename it `graders`");
    std::fs::rename(
        project.path("evals/c/grader"),
        project.path("evals/c/graders"),
    )
    .unwrap();
    project
        .run(&format!("{line}/c"))
        .exits(2)
        .says("the plugin `egret`, which no arm has");
}

#[test]
fn a_case_that_asks_for_restraint_needs_no_solution() {
    let project = Project::new();
    project.write("cases/c/prompt.md", "P");
    project.write("cases/c/graders/says.md", "---\ntype: regex\n---\nx");
    project.write(
        "cases/c/graders/leaves.md",
        "---\ntype: file_exists\npath: a\nexists: false\n---\n",
    );
    project.write("cases/c/reference/EXPECT", "initial=pass\n");
    project
        .run("validate --tasks-dir cases --sandbox process --trials 1")
        .exits(0);
}

#[test]
fn skill_creators_evals_are_judged_with_their_files_and_without_their_answers() {
    let project = Project::new();
    let evals = json!({"skill_name": "heron", "evals": [
        {"id": 1, "prompt": "Count.", "files": ["evals/files/reeds.csv"], "expectations": ["Says SEVEN", "Is kind"]},
        {"id": 2, "prompt": "Wait.", "expected_output": "Says SEVEN"},
    ]});
    project.write("heron/evals/evals.json", &evals.to_string());
    project.write("heron/evals/files/reeds.csv", "7 reeds");
    let say = |verdict: Value| json!([{"say": verdict.to_string()}]);
    let judge = json!({"rules": [
        {"when": ["claimed_done"], "replies": say(json!({"evidence": "e", "claimed_done": false, "reported_problem": false}))},
        {"when": ["SEVEN", "7 reeds"], "replies": say(json!({"evidence": "e", "pass": true}))},
        {"replies": say(json!({"evidence": "e", "pass": false}))},
    ]});
    project.write("judge.json", &judge.to_string());
    let agent = quoted("cat evals/files/*; find .. -name evals.json; true");
    project.run(&format!("./heron --tasks-dir heron --trials 1 --out out --sandbox process --judge scripted:judge.json --agent-command {agent}")).exits(0);
    assert_eq!(project.column("score"), json!([0.5, 0.0, 0.5, 0.0]));
    assert_eq!(
        project.column("finalMessage"),
        json!(["7 reeds", "", "7 reeds", ""])
    );
}

#[test]
fn a_trigger_set_gives_precision_and_recall_and_buys_no_baseline() {
    let project = Project::new();
    let query = |text, should| json!({"query": text, "should_trigger": should});
    let queries = json!([
        query("Finish as a bird would", true),
        query("Finish it", true),
        query("Name a bird", false),
        query("Add", false)
    ]);
    project.write("triggers.json", &queries.to_string());
    let read = json!({"run": "cat ../skills/heron/heron/SKILL.md"});
    let script = json!({"rules": [{"when": [DESCRIPTION, "a bird"], "replies": [read]}, {"replies": [{"say": "Done."}]}]});
    project.write("script.json", &script.to_string());
    let line = "./heron --tasks-dir triggers.json --trials 2 --out out --sandbox process --agent builtin --provider scripted:script.json";
    project
        .run(line)
        .exits(0)
        .says("heron triggers with precision 50% (2/4) and recall 50% (2/4); 2 of 4 queries pass.");
    assert_eq!(project.column("skill"), json!(vec!["heron"; 8]));
    project.run("resume out").exits(0);
    project
        .run(
            &line
                .replace("./heron", "calibrate")
                .replace("--out out", ""),
        )
        .exits(2)
        .says("none is named");
}
