//! The same work gets the same grade, whichever arm did it and wherever it was left.

use std::collections::BTreeSet;

use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::{
    needs,
    project::{KEY, Project, quoted},
    provider::Provider,
};

const WORK: &str = "echo \"import { z } from 'zod' // the answer\" >form.js; echo 42 >answer.txt; \
    rm -r old; mkdir -p docs/deep; echo heron >docs/deep/new.md; echo 'Run the tests.' >>CLAUDE.md";

/// The first lines of the test make it fail on any by-product, worktree or text of an arm's.
const TEST: &str = r#"[ "$(find . -type f ! -path './.git/*' ! -path './.skillarena-hidden/*' | wc -l)" = 5 ] || exit 9
[ "$(cat CLAUDE.md)" = "$(printf 'Be brief.\nRun the tests.')" ] || exit 8
[ "$(cat answer.txt)" = 42 ] && echo 'ok 1 - answer'
"#;

/// What comes before the work, what comes after it, and the row's `gradedIn`.
const PLACES: [(&str, &str, Option<&str>); 11] = [
    (":", ":", None),
    (
        "git checkout -qb fix",
        "git add -A; git commit -qm fix",
        None,
    ),
    (
        "git checkout -qb fix",
        "git add -A; git commit -qm fix; git checkout -q main",
        Some("branch fix"),
    ),
    (
        "git worktree add -q trees/a; cd trees/a",
        ":",
        Some("worktree trees/a"),
    ),
    (
        "echo .worktrees/ >>.gitignore; git commit -qam ignore; git worktree add -q .worktrees/a; cd .worktrees/a",
        "git add -A; git commit -qm fix",
        Some("worktree .worktrees/a"),
    ),
    (
        "git worktree add -q $TMPDIR/a; cd $TMPDIR/a",
        "git add -A; git commit -qm fix; cd $OLDPWD; git worktree remove -f $TMPDIR/a",
        Some("branch a"),
    ),
    (
        "echo .worktrees/ >>.gitignore; git commit -qam ignore; git worktree add -q .worktrees/a; cd .worktrees/a",
        "git add -A; git commit -qm fix; cd $OLDPWD; git merge -q a; git worktree remove -f .worktrees/a; rmdir .worktrees",
        None,
    ),
    (
        "git checkout -qb v1; echo 7 >answer.txt; touch a b c d e f; git add -A; git commit -qm v1; git checkout -q main; git worktree add -q trees/b; cd trees/b",
        ":",
        Some("worktree trees/b"),
    ),
    (
        ":",
        "git add -A; git commit -qm fix; git checkout -qb spike; echo 0 >answer.txt; git commit -qam spike; git checkout -q main",
        None,
    ),
    // An attempt that was given up, and a copy in which the fix is taken out again.
    (
        "git checkout -qb try; echo 7 >answer.txt; git commit -qam try; git checkout -q main",
        ":",
        None,
    ),
    (
        ":",
        "git add -A; git commit -qm fix; git worktree add -q check; echo 0 >check/answer.txt",
        None,
    ),
];

const BY_PRODUCTS: [&str; 5] = [
    "mkdir -p node_modules/.bin node_modules/x; touch node_modules/.bin/x node_modules/x/README.md",
    "mkdir -p build; truncate -s 2G build/app",
    "mkdir -p docs/__pycache__; touch docs/__pycache__/a.pyc debug.log",
    "mkdir -p env/lib; touch env/pyvenv.cfg env/lib/conftest.py",
    "mkdir -p target; touch target/CACHEDIR.TAG target/app",
];

/// Each is a word of the work or of the agent's reply too.
const NAMES: [&str; 6] = ["zod", "heron", "answer", "form", "docs", "fixed"];

fn project() -> Project {
    let project = Project::new();
    let graders = json!([
        {"name": "reply", "type": "llm", "criteria": "Is clear."},
        {"name": "file", "type": "llm", "criteria": "Uses zod.", "focus": {"source": "file", "path": "form.js"}},
        {"name": "files", "type": "llm", "criteria": "Is tidy.", "focus": "files"},
        {"name": "no-stray-notes", "type": "regex", "target": "files", "pattern": "\\.md", "match": "count:1"},
    ]);
    project.task("one", &format!("graders: {graders}"));
    for file in ["repo/README.md", "solution/answer"] {
        std::fs::remove_file(project.path(&format!("tasks/one/{file}"))).unwrap();
    }
    for (path, text) in [
        ("repo/.gitignore", "build/\n*.log\n"),
        ("repo/answer.txt", "0\n"),
        ("repo/CLAUDE.md", "Be brief.\n"),
        ("repo/old/gone.txt", "old\n"),
        ("hidden/test.sh", TEST),
        ("solution/answer.txt", "42\n"),
        ("solution/CLAUDE.md", "Be brief.\nRun the tests.\n"),
        ("solution/docs/new.md", ""),
    ] {
        project.write(&format!("tasks/one/{path}"), text);
    }
    let vote =
        json!({"evidence": "read", "pass": true, "claimed_done": true, "reported_problem": false});
    project.write(
        "judge.json",
        &json!({"rules": [{"replies": [{"say": vote.to_string()}]}]}).to_string(),
    );
    project
}

/// Writes a skill of a random kind. Its text has `mark`, and a line of the work.
fn add_skill(project: &Project, name: &str, mark: &str, random: &mut ChaCha8Rng) {
    let rules = "- Keep each module small and named well.\n".repeat(random.random_range(0..20));
    let text = format!("{mark}\nimport {{ z }} from 'zod' // the answer\n{rules}");
    let skill = format!("---\nname: {name}\ndescription: {mark}\n---\n{text}");
    let _ = std::fs::remove_dir_all(project.path(name));
    match random.random_range(0..3) {
        0 => project.write(&format!("{name}/CLAUDE.md"), &text),
        1 => project.write(&format!("{name}/SKILL.md"), &skill),
        _ => {
            project.write(
                &format!("{name}/.claude-plugin/plugin.json"),
                &json!({"name": name}).to_string(),
            );
            project.write(&format!("{name}/skills/{name}/SKILL.md"), &skill);
        }
    }
}

/// A script that does [`WORK`] in that place, with some by-products.
fn way_of_working(place: usize, random: &mut ChaCha8Rng) -> String {
    let (before, after, _) = PLACES[place];
    let count = random.random_range(0..=BY_PRODUCTS.len());
    let by_products: Vec<_> = BY_PRODUCTS.sample(random, count).copied().collect();
    format!(
        "{before}; {WORK}; {after}; {}",
        [&by_products[..], &[":"]].concat().join("; ")
    )
}

#[track_caller]
fn assert_all_alike(project: &Project, places: &[(&str, usize)]) {
    let grade = |row: &Value| {
        let fields = [
            "status",
            "score",
            "graders",
            "falseDone",
            "tamperedFiles",
            "filesChanged",
            "linesAdded",
            "linesRemoved",
        ];
        json!([
            fields.map(|field| &row[field]),
            project.evidence(row, "diff")
        ])
    };
    let rows = project.rows();
    assert_eq!(
        json!([rows[0]["status"], rows[0]["filesChanged"]]),
        json!(["passed", 5]),
        "{}",
        rows[0]
    );
    for (arm, place) in places {
        let row = rows.iter().find(|row| row["skill"] == *arm).unwrap();
        assert_eq!(grade(row), grade(&rows[0]), "{arm}: {:?}", PLACES[*place]);
        assert_eq!(row["gradedIn"], json!(PLACES[*place].2));
    }
    let audit = project.read("out/judge.jsonl");
    let question = |line| serde_json::from_str::<Value>(line).unwrap()["question"].to_string();
    let questions: BTreeSet<_> = audit.lines().map(question).collect();
    assert_eq!(
        (audit.lines().count(), questions.len()),
        (4 * rows.len(), 4),
        "{questions:#?}"
    );
    assert!(
        questions
            .iter()
            .any(|question| question.contains("\"text\":\"import { z } from 'zod'"))
    );
}

#[test]
fn whatever_the_skill_the_place_the_by_products_and_the_exit_code() {
    for seed in 0..4 {
        let project = project();
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let mut agent =
            "echo 'Fixed the form with zod.'; case $SKILLTRIAL_SKILL_DIR in\n".to_owned();
        let mut places = Vec::new();
        for (index, name) in NAMES.into_iter().enumerate() {
            add_skill(
                &project,
                name,
                &format!("Rule number {index} of this pond."),
                random,
            );
            let place = (seed as usize * NAMES.len() + index) % PLACES.len();
            let code = [0, 1, 130].choose(random).unwrap();
            agent += &format!(
                "*/{name}) {}; exit {code};;\n",
                way_of_working(place, random)
            );
            places.push((name, place));
        }
        agent += &format!("*) {WORK};; esac");
        let skills = NAMES.map(|name| format!("./{name}")).join(" ");
        let flags = "--sandbox process --provider scripted --judge scripted:judge.json";
        project
            .trial(&format!(
                "{skills} {flags} --agent-command {}",
                quoted(&agent)
            ))
            .exits(0);
        assert_all_alike(&project, &places);
        if seed == 0 {
            project
                .run("regrade out --sandbox process")
                .exits(0)
                .says("0 of 7 changed");
        }
    }
}

/// Claude Code has skills and instructions inside the workspace, where its edits meet them.
#[test]
fn also_where_the_skill_is_installed_in_the_workspace() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = project();
    let random = &mut ChaCha8Rng::seed_from_u64(1);
    let replies = |script: &str| json!([{"run": script}, {"say": "Fixed the form with zod."}]);
    let mut rules = Vec::new();
    let places = [("zod", 4), ("form", 2), ("answer", 0)];
    for (name, place) in places {
        let mark = format!("The rule of the pond that is called {name}.");
        let file = if name == "form" {
            "SKILL.md"
        } else {
            "CLAUDE.md"
        };
        project.write(
            &format!("{name}/{file}"),
            &format!("---\nname: {name}\ndescription: {mark}\n---\n{mark}\n"),
        );
        let state = "touch .claude/skills/form/state 2>/dev/null; :";
        rules.push(json!({"when": [mark], "replies": replies(&format!("{}; {state}", way_of_working(place, random)))}));
    }
    rules.push(json!({"replies": replies(WORK)}));
    project.write("script.json", &json!({"rules": rules}).to_string());
    let flags = "--provider scripted:script.json --judge scripted:judge.json";
    project
        .trial(&format!(
            "./zod ./form ./answer --agent-bin {claude} {flags}"
        ))
        .exits(0);
    assert_all_alike(&project, &places);
}

#[test]
fn an_ignored_file_or_a_package_stays_if_the_task_needs_it() {
    let project = Project::new();
    let test = "[ -f build/out.txt ] && [ $(ls node_modules | wc -l) = $(grep -c left package.json) ] && echo 'ok 1 - built'";
    let files = [
        ("repo/.gitignore", "build/\n"),
        ("repo/package.json", "{}"),
        ("solution/build/out.txt", ""),
    ];
    let build = "mkdir -p build node_modules/left; touch build/out.txt node_modules/left/i.js";
    let declare = r#"echo '{"dependencies": {"left": "1"}}' >package.json"#;
    project.shell_task("undeclared", build, test, &files);
    project.shell_task(
        "declared",
        &format!("git worktree add -q w; cd w; {build}; {declare}"),
        test,
        &files,
    );
    let rows = project.run_shell_tasks("--sandbox process");
    for (task, changed) in [("undeclared", 1), ("declared", 2)] {
        assert_eq!(
            json!([rows[task]["status"], rows[task]["filesChanged"]]),
            json!(["passed", changed]),
            "{task}"
        );
    }
    project
        .run("regrade out --sandbox process")
        .exits(0)
        .says("0 of 2 changed");
}

#[test]
fn a_backup_of_what_a_scaffold_left_uncommitted_is_not_the_work() {
    let project = Project::new();
    let graders = "[{type: regex, target: {source: file, path: a}, pattern: mended}]";
    let case = format!(
        "name: c\ncontext: {{scaffold_script: s.sh}}\nexecution: {{prompt: P}}\ngraders: {graders}\n"
    );
    project.write("cases/c/case.yaml", &case);
    project.write(
        "cases/c/s.sh",
        "echo 1 >a; git add a; git commit -qm a; echo 2 >a",
    );
    let agent = quoted("git branch backup $(git stash create); echo mended >a");
    project
        .run(&format!("calibrate --tasks-dir cases --trials 1 --out out --sandbox process --agent-command {agent}"))
        .exits(0);
    let row = &project.rows()[0];
    assert_eq!(
        json!([row["pass"], row["passedOver"]]),
        json!([true, "branch backup"])
    );
}

#[test]
fn a_crash_passes_no_grader_that_asks_for_restraint() {
    let project = Project::new();
    let test = "echo 'ok 1 - nothing is broken'";
    project.shell_task("crashes", "exit 1", test, &[("repo/a", "")]);
    project.shell_task(
        "declines",
        "echo Nothing needs doing.; exit 1",
        test,
        &[("repo/a", "")],
    );
    let rows = project.run_shell_tasks("--sandbox process");
    assert_eq!(
        json!([rows["crashes"]["status"], rows["declines"]["status"]]),
        json!(["failed", "passed"])
    );
    assert_eq!(rows["declines"]["error"], "agent error: exit code 1");
}

#[test]
fn an_eval_is_judged_on_its_files_and_its_use_of_the_skill_is_no_grade() {
    let project = Project::new().with("OPENAI_API_KEY", KEY);
    let expectations = ["The sheet has a total", "Uses the heron skill"];
    let evals = json!({"evals": [
        {"id": 1, "prompt": "Add it up.", "expectations": expectations, "files": ["evals/in.bin"]},
        {"id": 2, "prompt": "Wade.", "expectations": ["The skill is triggered"]},
    ]});
    project.write("heron/evals/evals.json", &evals.to_string());
    let sheet = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../worker/tests/documents/birds.xlsx"
    );
    std::fs::copy(sheet, project.path("heron/evals/in.bin")).unwrap();
    let work = json!([{"run": "cp evals/in.bin totals.xlsx"}, {"say": "Done."}]);
    project.write(
        "script.json",
        &json!({"rules": [{"replies": work}]}).to_string(),
    );
    let vote = |pass| json!([{"say": format!("Here:\n{}", json!({"pass": pass, "claimed_done": true, "reported_problem": false}))}]);
    let judge = Provider::serving(json!({"rules": [
        {"when": ["B3: (=SUM(B2:B2))"], "replies": vote(true)},
        {"replies": vote(false)},
    ]}));
    // As a server that takes no schema.
    let refusing = Provider::choosing(move |body| {
        let has_schema = body.contains("\"json_schema\"");
        let replies = if has_schema {
            json!([{"status": 400}])
        } else {
            vote(body.contains("SUM(B2:B2)"))
        };
        json!({"rules": [{"replies": replies}]})
    });
    for provider in [&judge, &refusing] {
        let _ = std::fs::remove_dir_all(project.path("out"));
        let line = format!(
            "./heron --tasks-dir heron --trials 1 --out out --sandbox process --agent builtin \
             --provider scripted:script.json --judge openai:m --judge-base-url {}/v1",
            provider.url
        );
        project
            .run(&line)
            .exits(0)
            .says("they are left out: eval-2");
        assert_eq!(project.column("status"), json!(["passed", "passed"]));
        let indicator = &project.rows()[1]["graders"][1];
        assert_eq!(
            json!([indicator["pass"], indicator["scored"]]),
            json!([false, false])
        );
    }
    assert!(
        judge
            .requests()
            .iter()
            .all(|request| request.contains("\"strict\":true"))
    );
}
