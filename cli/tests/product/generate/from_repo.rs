//! Tasks from a repository: of its commits, and of planted bugs.

use std::process::Command;

use super::*;
use crate::needs;

fn commit(project: &Project, message: &str, files: &[(&str, &str)]) {
    for (path, text) in files {
        project.write(&format!("repo/{path}"), text);
    }
    let script = "git init -q && git add -A && git -c user.name=a -c user.email=a@a.invalid commit -qm \"$0\"";
    let mut git = Command::new("sh");
    git.args(["-c", script, message])
        .current_dir(project.path("repo"))
        .env("GIT_CONFIG_GLOBAL", "/dev/null");
    assert!(git.status().unwrap().success());
}

#[test]
fn a_fix_is_undone_and_its_tests_are_hidden() {
    if !needs::docker() {
        return;
    }
    let project = project();
    let tests = "from half import half\ndef test_even(): assert half(4) == 2\n";
    let more = format!("{tests}def test_odd(): assert half(3) == 1.5  # {SECRET}\n");
    commit(
        &project,
        "Start",
        &[
            ("half.py", "def half(n): return n // 2\n"),
            ("tests/test_half.py", tests),
        ],
    );
    commit(
        &project,
        "Halve odd numbers",
        &[
            ("half.py", "def half(n): return n / 2\n"),
            ("tests/test_half.py", &more),
        ],
    );
    commit(&project, "Document", &[("README.md", "Halves.\n")]);
    commit(
        &project,
        "Tidy",
        &[
            ("half.py", "def half(x): return x / 2\n"),
            ("tests/test_half.py", &format!("{more}\n")),
        ],
    );

    let model = |role, request: &str, earlier| match role {
        Role::Describer if request.contains("Halve odd numbers") => {
            let reply =
                json!({"title": "Odd halves", "prompt": "half(3) gives 1.", "kind": "bugfix"});
            run(&format!(
                "echo 'def test_free(): pass' >task/hidden/tests/test_half.py && {}",
                replying(&reply)
            ))
        }
        Role::Reviewer => run(&review(true)),
        _ if earlier == 0 => run("cat tests/*; git log -p; sed -i 's|//|/|' half.py"),
        _ => run("echo 'def test_odd(): pass' >>tests/test_half.py"),
    };
    let provider = provider(|_| String::new(), model);
    let line = format!(
        "generate --from-repo repo --generate-count 1 --agent builtin {}",
        models(&provider)
    );
    let record = project
        .run(&format!("{line} --out suite --json"))
        .exits(0)
        .json();
    let [tidy, fix] = &histories(&record)[..] else {
        panic!("{record}")
    };
    assert!(
        tidy.contains("-tidy dropped: ") && tidy.ends_with(", invalid"),
        "{tidy}"
    );
    assert!(
        fix.ends_with(", valid, written, fair, sometimes solved"),
        "{fix}"
    );
    assert_eq!(sessions(&provider, Role::Describer), 1);

    let task = format!("suite/{}", record["tasks"][1]["id"].as_str().unwrap());
    let texts =
        ["repo", "hidden"].map(|part| project.read(&format!("{task}/{part}/tests/test_half.py")));
    assert_eq!(texts, [tests, &more]);
    assert!(
        provider
            .requests()
            .iter()
            .all(|request| role_of(request) != Role::Solver || !request.contains(SECRET))
    );
}

const SIZES: &str = "def is_small(n):\n    return n < 10\n\n\
    def is_unchecked(n):\n    return n > 10\n\n\
    def double(n):\n    return n * 2\n";

const SIZE_TESTS: &str = "from sizes import *\n\
    def test_small(): assert is_small(9) and not is_small(10)\n\
    def test_double(): assert double(2) == 4\n\
    def test_online(): assert False\n";

#[test]
fn a_repository_goes_from_nothing_to_a_report_with_no_model() {
    if !needs::docker() {
        return;
    }
    let project = project();
    let files = [
        ("CLAUDE.md", "Keep each change small.\n"),
        ("sizes.py", SIZES),
        ("tests/test_sizes.py", SIZE_TESTS),
    ];
    commit(&project, "Start", &files);
    let fixed = format!("{SIZES}\ndef triple(number):\n    return number + number + number\n");
    let more = format!("{SIZE_TESTS}def test_triple(): assert triple(2) == 6\n");
    let files = [("sizes.py", &*fixed), ("tests/test_sizes.py", &*more)];
    commit(&project, "Add it up three times", &files);

    let from_repo = "--from-repo repo --generator-model none";
    project
        .run(&format!(
            "./repo/CLAUDE.md {from_repo} --suite generated --agent oracle --trials 1 --out out"
        ))
        .exits(0);
    assert_eq!(project.column("pass"), json!([true, true, true, true]));
    assert!(
        project
            .read("repo/.skilltrial/environment.yaml")
            .contains("pytest")
    );

    let generated = project.run(&format!("generate {from_repo} --out suite --json"));
    let record = generated.exits(0).json();
    let mut prompts = String::new();
    for task in record["tasks"].as_array().unwrap() {
        let id = task["id"].as_str().unwrap();
        assert_eq!(task["kept"], !id.contains("unchecked"), "{task}");
        if task["kept"] == true {
            prompts += &project.read(&format!("suite/{id}/task.yaml"));
        }
    }
    assert!(record.to_string().contains("no test catches the bug"));
    assert!(prompts.contains("triple(2) == 6") && prompts.contains("test_small"));
    assert!(!prompts.contains("number + number") && !prompts.contains("n < 10"));
}

#[test]
fn a_fix_that_the_users_recipe_leaves_in_the_image_makes_no_task() {
    if !needs::docker() {
        return;
    }
    let project = project();
    let recipe =
        "language: python\nsetup: tar czf all.tgz sizes.py\ntest: python3 -m pytest {files}\n";
    let files = [
        (".skilltrial/environment.yaml", recipe),
        ("sizes.py", SIZES),
        ("tests/test_sizes.py", SIZE_TESTS),
    ];
    commit(&project, "Start", &files);
    project
        .run("generate --from-repo repo --generator-model none")
        .exits(3)
        .says("the fix can be read in an installed copy. For 2 of them: /opt/skilltrial-setup/all.tgz/sizes.py");
    assert_eq!(project.read("repo/.skilltrial/environment.yaml"), recipe);
}

#[test]
fn tests_that_cannot_run_are_explained_and_a_model_may_mend_the_recipe() {
    if !needs::docker() {
        return;
    }
    let project = project();
    let tests = format!("import pebble\n{SIZE_TESTS}");
    let files = [("sizes.py", SIZES), ("tests/test_sizes.py", &*tests)];
    commit(&project, "Start", &files);
    project
        .run("generate --from-repo repo --generator-model none")
        .exits(2)
        .says("No module named 'pebble'")
        .says(".skilltrial/environment.yaml");

    let mended = json!({
        "setup": "mkdir /opt/own && touch /opt/own/pebble.py && export PYTHONPATH=/opt/own",
        "test": "python3 -m pytest {files}",
    });
    let script = json!({"rules": [{"replies": [run(&replying(&mended)), {"say": "Done."}]}]});
    project.write("mend.json", &script.to_string());
    let line = "generate --from-repo repo --generate-count 1 --no-calibrate --agent builtin \
        --model claude-sonnet-5-5 --provider scripted:mend.json --json";
    let record = project.run(line).exits(0).json();
    assert!(record["tasks"].to_string().contains("\"kept\":true"));
    assert!(
        project
            .read("repo/.skilltrial/environment.yaml")
            .contains("/opt/own")
    );
}
