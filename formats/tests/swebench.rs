//! SWE-bench's rows, and the scripts that are made of them, run with a real git.

use std::{fs, path::Path, process::Command};

use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};
use skilltrial_bundle::BlobStore;
use skilltrial_domain::{
    Access, Problem, Resolution, Scoring, TESTS_END, TESTS_START, Task, TestLog,
};
use skilltrial_formats::{Intake, read_suite};
use tempfile::TempDir;

const FIXTURE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../cli/tests/fixtures/swebench"
);

/// The fixture's row without a script, with `changes`. A null removes a field.
fn row(changes: Value) -> String {
    let rows = fs::read_to_string(Path::new(FIXTURE).join("instances.jsonl")).unwrap();
    let mut row: serde_json::Map<_, _> =
        serde_json::from_str(rows.lines().next().unwrap()).unwrap();
    row.extend(changes.as_object().unwrap().clone());
    row.retain(|_, value| !value.is_null());
    format!("{}\n", Value::Object(row))
}

/// The tasks, the notes, and a folder with the first task's `tests` and `solution`.
fn read(text: &str) -> Result<(Vec<Task>, Vec<String>, TempDir), Problem> {
    let scratch = tempfile::tempdir().unwrap();
    let file = scratch.path().join("rows.jsonl");
    fs::write(&file, text).unwrap();
    let store = BlobStore::scratch(&scratch.path().join("blobs")).unwrap();
    let mut intake = Intake::new(&store);
    let tasks = read_suite(&file, &[], &mut intake)?;
    for (folder, bundle) in [
        ("tests", &tasks[0].hidden),
        ("solution", &tasks[0].solution),
    ] {
        let tree = store.tree(bundle.as_ref().unwrap()).unwrap();
        tree.write_files(&scratch.path().join(folder)).unwrap();
    }
    Ok((tasks, intake.notes, scratch))
}

fn resolution(task: &Task) -> &Resolution {
    let Scoring::Resolution(resolution) = &task.verifier.as_ref().unwrap().scoring else {
        panic!()
    };
    resolution
}

/// Runs `script` in the folder's `testbed`, and returns its output as `Ok` if it succeeds.
fn bash(scratch: &TempDir, script: &str) -> Result<String, String> {
    let testbed = scratch.path().join("testbed");
    fs::create_dir_all(&testbed).unwrap();
    let done = Command::new("bash")
        .args(["-c", &format!("exec 2>&1\n{script}")])
        .current_dir(testbed)
        .env_clear()
        .envs([
            ("PATH", &*std::env::var("PATH").unwrap()),
            ("FIXTURE", FIXTURE),
        ])
        .output()
        .unwrap();
    let output = String::from_utf8_lossy(&done.stdout).trim().to_owned();
    if done.status.success() {
        Ok(output)
    } else {
        Err(output)
    }
}

/// The row's task, and the fixture's repository after `change`.
fn testbed(changes: Value, change: &str) -> (Task, TempDir) {
    let (mut tasks, _, scratch) = read(&row(changes)).unwrap();
    let identity = "git config user.name A; git config user.email a@example.invalid";
    bash(
        &scratch,
        &format!("set -e; \"$FIXTURE/history.sh\"; {identity}; {change}"),
    )
    .unwrap();
    (tasks.remove(0), scratch)
}

fn set_up(task: &Task, scratch: &TempDir) -> Result<String, String> {
    bash(
        scratch,
        task.environment.as_ref().unwrap().setup.as_ref().unwrap(),
    )
}

#[test]
fn the_agent_is_told_only_the_issue() {
    let rows = fs::read_to_string(Path::new(FIXTURE).join("instances.jsonl")).unwrap();
    let (tasks, notes, _) = read(&format!("\u{feff}{}", rows.replace('\n', "\r\n \r\n"))).unwrap();
    assert_eq!((tasks.len(), notes.len()), (2, 0));
    assert_eq!(resolution(&tasks[0]), resolution(&tasks[1]));
    for task in &tasks {
        let [message] = &task.messages[..] else {
            panic!()
        };
        assert!(message.ends_with("It should return 2.5.\n") && task.network.is_closed());
        let seen = format!("{message} {:?}", task.environment);
        assert!(
            ["SECRET-HINT", "test_even", "~middle"]
                .iter()
                .all(|text| !seen.contains(text))
        );
    }
}

#[test]
fn a_published_row_gets_its_image_and_no_more_network_than_it_needs() {
    let published = json!({
        "instance_id": "PSF__requests-1", "repo": "psf/requests", "image": null, "FAIL_TO_FAIL": [],
    });
    let (tasks, notes, _) = read(&row(published)).unwrap();
    let image = "swebench/sweb.eval.x86_64.psf_1776_requests-1:latest";
    assert_eq!(tasks[0].image.as_deref(), Some(image));
    assert_eq!(
        tasks[0].network.phases(),
        [&Access::None, &Access::None, &Access::Public]
    );
    assert!(notes[0].ends_with("the field `FAIL_TO_FAIL` is ignored"));
}

#[test]
fn django_is_given_modules_and_no_data_files() {
    let patch = ["tests/a/b.py", "tests/a/c.json", "tests/d/tests.py"]
        .map(|file| format!("diff --git a/{file} b/{file}\n"));
    let django = json!({"repo": "django/django", "version": "3.1", "test_patch": patch.concat()});
    let (_, _, scratch) = read(&row(django)).unwrap();
    assert_eq!(
        bash(&scratch, "cat ../tests/directives").unwrap(),
        "a.b\nd.tests"
    );
}

#[test]
fn a_bad_row_is_refused_by_its_line() {
    let script = format!(": '{TESTS_START}'\n: '{TESTS_END}'");
    for (second, expected) in [
        ("{\"repo\": ".to_owned(), "not a JSON object"),
        ("[]".to_owned(), "not a JSON object"),
        (
            row(json!({"instance_id": "FIXTURE__tally-1"})),
            "is on line 1 too",
        ),
        (
            row(json!({"instance_id": "../x"})),
            "`instance_id` cannot be",
        ),
        (row(json!({"image": "--privileged"})), "`image` cannot be"),
        (
            row(json!({"base_commit": "$(true)"})),
            "`base_commit` cannot be",
        ),
        (
            row(json!({"problem_statement": " "})),
            "`problem_statement` is missing or empty",
        ),
        (row(json!({"version": 1.1})), "`version` is not a string"),
        (
            row(json!({"eval_scirpt": "x"})),
            "did you mean `eval_script`?",
        ),
        (
            row(json!({"PASS_TO_PASS": null})),
            "`PASS_TO_PASS` is missing",
        ),
        (row(json!({"FAIL_TO_PASS": "['a']"})), "not a list"),
        (
            row(json!({"FAIL_TO_PASS": "[]"})),
            "`FAIL_TO_PASS` is empty",
        ),
        (row(json!({"test_patch": "x"})), "not a git diff"),
        (row(json!({"repo": "a/b"})), "`a/b` is not known"),
        (
            row(json!({"repo": "django/django"})),
            "version `2.3` of `django/django`",
        ),
        (row(json!({"eval_type": "fail_only"})), "`fail_only`"),
        (row(json!({"eval_script": "pytest"})), "does not mark"),
        (
            row(json!({"eval_script": script})),
            "`log_parser` is missing",
        ),
        (
            row(json!({"eval_script": script, "log_parser": "parse_log_jest"})),
            "`parse_log_jest`",
        ),
    ] {
        let Problem { cause, remedy, .. } = read(&(row(json!({})) + "\n" + &second)).unwrap_err();
        let said = format!("{cause}; {remedy}");
        assert!(
            said.contains("rows.jsonl: line 3: ") && said.contains(expected),
            "{said}"
        );
    }
    assert!(
        read("\n")
            .unwrap_err()
            .cause
            .ends_with("holds no instances")
    );
}

#[test]
fn setup_leaves_the_past_and_nothing_of_the_future() {
    let hide_it_everywhere = "git remote add origin /nowhere; git config branch.main.remote origin
        git update-ref refs/remotes/origin/main next; git notes add -m FUTURE HEAD
        git checkout -q next -- tally.py; git stash -q; git tag blob next:tally.py
        git rev-parse next >.git/FETCH_HEAD; git gc -q; echo FUTURE | git hash-object -w --stdin";
    let borrow = "mv .git ../source; git clone -q --shared ../source ../copy; mv ../copy/.git .";
    let past = "Add the median\nStart the project";
    let kept = &format!("SWE-bench\n{past}");
    for (change, log, status) in [
        (hide_it_everywhere, &**kept, ""),
        (borrow, kept, ""),
        ("git switch -q next", past, ""),
        (
            "git switch -q --detach next; git commit -q --allow-empty -m SWE-bench",
            past,
            "",
        ),
        (
            "git reset -q --hard HEAD~; echo >>.gitignore",
            past,
            "M .gitignore",
        ),
    ] {
        let (task, scratch) = testbed(json!({}), change);
        let run = |script| bash(&scratch, script).unwrap();
        for _ in 0..2 {
            assert_eq!(set_up(&task, &scratch).unwrap(), "");
            assert_eq!(run("git log --all --reflog --format=%s"), log, "{change}");
            assert_eq!(run("git status --short"), status, "{change}");
            assert_eq!(
                run("git tag; git remote; cat build/product"),
                "v1.0\ncompiled"
            );
            assert_eq!(
                run("git describe --abbrev=0; git fsck --unreachable --no-reflogs"),
                "v1.0"
            );
            let everything = run("git cat-file --batch-all-objects --batch; cat tally.py; ls .git");
            assert!(
                ["FUTURE", "~middle", "_HEAD"]
                    .iter()
                    .all(|text| !everything.contains(text))
            );
        }
    }
}

#[test]
fn setup_refuses_another_instances_image() {
    let (task, scratch) = testbed(json!({"base_commit": "a".repeat(40)}), ":");
    assert!(
        set_up(&task, &scratch)
            .unwrap_err()
            .contains("it lacks that commit")
    );
    bash(&scratch, "rm -rf .git").unwrap();
    assert!(
        set_up(&task, &scratch)
            .unwrap_err()
            .contains("it is not a git repository")
    );
}

/// Runs the test script with a pytest that does as `body` says.
fn test_with(scratch: &TempDir, body: &str) -> String {
    let script = format!("python() {{ false; }}; pytest() {{ {body}; }}; export -f python pytest");
    bash(scratch, &format!("{script}; ../tests/test.sh")).unwrap_or_else(|output| output)
}

#[test]
fn the_agents_own_tests_give_way_to_the_hidden_ones() {
    let meddle = "echo MEDDLED | tee test_tally.py >test_pairs.py; git add .; git commit -qm x";
    let (_, scratch) = testbed(json!({}), &format!("../solution/solve.sh; {meddle}"));
    let output = test_with(&scratch, "cat tally.py \"${@:2}\"");
    assert!(
        ["~middle", "test_even_count", "test_two_values"]
            .iter()
            .all(|text| output.contains(text))
    );
    assert!(!output.contains("MEDDLED"), "{output}");
}

#[test]
fn a_renamed_test_is_restored_and_its_name_is_never_run() {
    let name = "$(touch ran) *.py";
    let patch = format!(
        "diff --git a/test_tally.py b/{name}\nsimilarity index 100%\n\
        rename from test_tally.py\nrename to {name}"
    );
    let (_, scratch) = testbed(json!({"test_patch": patch}), "rm test_tally.py");
    let output = test_with(&scratch, "shift; echo \"$# $1\"; cat \"$1\"");
    assert!(
        output.contains(&format!("\n1 {name}\nfrom tally")),
        "{output}"
    );
    assert!(bash(&scratch, "test -e ran").is_err());
}

#[test]
fn both_kinds_of_script_report_the_exit_code_of_the_tests() {
    let own = format!(": '{TESTS_START}'\npytest\n: '{TESTS_END}'\ntrue");
    for changes in [
        json!({}),
        json!({"eval_script": own, "log_parser": "parse_log_flask"}),
    ] {
        for (code, resolved) in [(0, true), (2, false)] {
            let (task, scratch) = testbed(changes.clone(), ":");
            let tests = resolution(&task);
            let names = [&tests.fail_to_pass[..], &tests.pass_to_pass]
                .concat()
                .join(" ");
            let output = test_with(
                &scratch,
                &format!("printf 'PASSED %s\\n' {names}; return {code}"),
            );
            assert_eq!(
                tests.decide(&output).objection.is_none(),
                resolved,
                "{output}"
            );
        }
    }
}

const LOGS: [(TestLog, &str, &str); 8] = [
    (TestLog::Pytest, "PASSED wanted", "FAILED wanted - why"),
    (TestLog::PytestPaths, "PASSED wanted", "ERROR wanted"),
    (TestLog::PytestColour, "PASSED wanted", "wanted FAILED"),
    (
        TestLog::PytestSpaces,
        "wanted PASSED",
        "FAILED wanted - why",
    ),
    (TestLog::Matplotlib, "XFAIL wanted", "SKIPPED wanted"),
    (TestLog::Seaborn, "PASSED wanted", "FAILED wanted"),
    (
        TestLog::Django,
        "test_wanted ... ok",
        "test_wanted ... FAIL\nother ... ok",
    ),
    (TestLog::Sympy, "test_wanted ok", "test_wanted F"),
];

const NOISE: &str = "PASSED|FAILED|SKIPPED|ERROR:|ok| ... | - | |\n|\r|[|]|/|1|m|\x1b|é|test_|.py:";

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn only_a_tests_own_line_decides_it(
        (log, pass, fail) in select(&LOGS[..]),
        noise in prop::collection::vec(select(NOISE.split('|').collect::<Vec<_>>()), 0..60),
    ) {
        let name = if pass.starts_with("test_") { "test_wanted" } else { "wanted" };
        let tests = Resolution { log, fail_to_pass: vec![name.to_owned()], pass_to_pass: vec![] };
        let noise = noise.concat();
        for (line, resolved) in [(pass, true), (fail, false), ("", false)] {
            let found = tests.decide(&format!("{TESTS_START}{noise}\n{line}\n{noise}{TESTS_END}"));
            prop_assert_eq!((found.objection.is_none(), found.passed == 1), (resolved, resolved));
        }
    }
}
