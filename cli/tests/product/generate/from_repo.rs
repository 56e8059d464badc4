//! Tasks from a repository's history.

use std::process::Command;

use super::*;
use crate::needs;

#[test]
fn a_fix_is_undone_and_its_tests_are_hidden() {
    if !needs::docker() {
        return;
    }
    let project = project();
    let commit = |message: &str, files: &[(&str, &str)]| {
        files
            .iter()
            .for_each(|(path, text)| project.write(&format!("repo/{path}"), text));
        let script = "git init -q && git add -A && git -c user.name=a -c user.email=a@a.invalid commit -qm \"$0\"";
        let mut git = Command::new("sh");
        git.args(["-c", script, message])
            .current_dir(project.path("repo"))
            .env("GIT_CONFIG_GLOBAL", "/dev/null");
        assert!(git.status().unwrap().success());
    };
    let tests = "from half import half\ndef test_even(): assert half(4) == 2\n";
    let more = format!("{tests}def test_odd(): assert half(3) == 1.5  # {SECRET}\n");
    commit(
        "Start",
        &[
            ("half.py", "def half(n): return n // 2\n"),
            ("tests/test_half.py", tests),
        ],
    );
    commit(
        "Halve odd numbers",
        &[
            ("half.py", "def half(n): return n / 2\n"),
            ("tests/test_half.py", &more),
        ],
    );
    commit("Document", &[("README.md", "Halves.\n")]);
    commit(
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
