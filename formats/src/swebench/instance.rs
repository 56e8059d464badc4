//! Makes a task of one row.

use std::path::Path;

use skilltrial_bundle::{Content, Node, Tree};
use skilltrial_domain::{
    Access, Check, Environment, Grader, GradingPlace, ImageDefaults, Network, Problem, Resolution,
    SOLVE_SCRIPT, Scoring, TEST_SCRIPT, TESTS_END, TESTS_EXIT_CODE, TESTS_START, Task, TaskKind,
    TestLog, Verifier,
};

use super::{
    recipes::{Recipe, directives, log_named, needs_internet, recipe},
    row::{EXPORT_AGAIN, Row, shown},
};
use crate::intake::Intake;

const REQUEST: &str = "The repository in /testbed has the issue below. \
    Change its source code so that the issue is resolved and nothing else breaks.";

const LEAVE_OUT: &str = "take this instance out of the file";

/// The harness's own limit.
const TEST_TIMEOUT_SEC: u64 = 1800;

pub(super) fn task_of(row: &Row, path: &Path, intake: &Intake) -> Result<Task, Problem> {
    let id = row.name("instance_id", "._-")?;
    let repo = row.name("repo", "._-/")?;
    let statement = row.text("problem_statement")?;
    let base_commit = row.base_commit()?;
    let image = match row.optional("image")? {
        Some(_) => row.name("image", "._-/:@")?.to_owned(),
        None => {
            let name = id.to_ascii_lowercase().replace("__", "_1776_");
            format!("swebench/sweb.eval.x86_64.{name}:latest")
        }
    };
    let (hidden, log) = tests_of(row, repo, &base_commit)?;
    let resolution = resolution_of(row, log)?;
    let mut listed = resolution
        .fail_to_pass
        .iter()
        .chain(&resolution.pass_to_pass);
    let is_online = listed.any(|test| needs_internet(repo, test));
    let solution = Tree::from_iter([
        (SOLVE_SCRIPT, script(include_str!("solve.sh"))),
        ("fix.patch", patch(row.text("patch")?)),
    ]);
    Ok(Task {
        id: id.to_owned(),
        title: shown(statement.trim_start().lines().next().unwrap_or_default()),
        kind: TaskKind::Bugfix,
        cluster: id.to_owned(),
        tags: vec![repo.to_owned()],
        messages: vec![format!("{REQUEST}\n\n{statement}")],
        image: Some(image),
        hidden: Some(intake.pin(&hidden, path)?),
        solution: Some(intake.pin(&solution, path)?),
        graders: vec![Grader {
            name: "resolved".to_owned(),
            check: Check::Verifier,
            ..Grader::default()
        }],
        network: Network {
            grading: if is_online {
                Access::Public
            } else {
                Access::None
            },
            ..Network::default()
        },
        environment: Some(Environment {
            defaults: Some(ImageDefaults {
                workdir: "/testbed".to_owned(),
                ..ImageDefaults::default()
            }),
            path_prefix: Some("/opt/miniconda3/envs/testbed/bin".to_owned()),
            setup: Some(format!(
                "base_commit={base_commit}\n{}",
                include_str!("setup.sh")
            )),
            ..Environment::default()
        }),
        verifier: Some(Verifier {
            solution_folder: "/solution".to_owned(),
            tests_folder: "/tests".to_owned(),
            timeout_sec: TEST_TIMEOUT_SEC,
            place: GradingPlace::Patched,
            scoring: Scoring::Resolution(resolution),
            ..Verifier::default()
        }),
        ..Task::default()
    })
}

fn resolution_of(row: &Row, log: TestLog) -> Result<Resolution, Problem> {
    if let Some(other) = row
        .optional("eval_type")?
        .filter(|kind| *kind != "pass_and_fail")
    {
        let cause = format!(
            "the `eval_type` is `{}`, and only `pass_and_fail` can be graded",
            shown(other)
        );
        return Err(Problem::new(cause, LEAVE_OUT));
    }
    let fail_to_pass = row.tests("FAIL_TO_PASS")?;
    if fail_to_pass.is_empty() {
        let cause = "`FAIL_TO_PASS` is empty, so doing nothing would resolve the instance";
        return Err(Problem::new(
            cause,
            format!("list the tests of the fix, or {LEAVE_OUT}"),
        ));
    }
    Ok(Resolution {
        log,
        fail_to_pass,
        pass_to_pass: row.tests("PASS_TO_PASS")?,
    })
}

/// The hidden files, and how to read what they print.
fn tests_of(row: &Row, repo: &str, base_commit: &str) -> Result<(Tree, TestLog), Problem> {
    if let Some(own) = row.optional("eval_script")? {
        let tree = Tree::from_iter([(TEST_SCRIPT, script(&with_exit_code(own)?))]);
        return Ok((tree, named_log(row)?));
    }
    let version = row.text("version")?;
    let Recipe {
        locale,
        install,
        test,
        log,
    } = recipe(repo, version).ok_or_else(|| {
        Problem::new(
            format!(
                "the test command of version `{}` of `{repo}` is not known",
                shown(version)
            ),
            format!("use a release of the dataset that has `eval_script`, or {LEAVE_OUT}"),
        )
    })?;
    let test_patch = row.text("test_patch")?;
    if !test_patch
        .lines()
        .any(|line| line.starts_with("diff --git "))
    {
        return Err(Problem::new("`test_patch` is not a git diff", EXPORT_AGAIN));
    }
    let recipe = format!(
        "base_commit={base_commit}\nset_locale() {{ {locale}; }}\n\
        install_project() {{ {install}; }}\nrun_tests() {{ {test} \"$@\"; }}\n"
    );
    let directives: String = directives(repo, test_patch)
        .into_iter()
        .map(|directive| directive + "\n")
        .collect();
    let tree = Tree::from_iter([
        (TEST_SCRIPT, script(include_str!("test.sh"))),
        ("recipe.sh", Node::file(recipe)),
        ("directives", Node::file(directives)),
        ("test.patch", patch(test_patch)),
    ]);
    if row.optional("log_parser")?.is_some() {
        return Ok((tree, named_log(row)?));
    }
    Ok((tree, log))
}

fn named_log(row: &Row) -> Result<TestLog, Problem> {
    let parser = row.text("log_parser")?;
    log_named(parser).ok_or_else(|| {
        let parser = shown(parser);
        let cause = format!("the `log_parser` `{parser}` is not one that skilltrial has");
        Problem::new(cause, LEAVE_OUT)
    })
}

/// A row's script as the harness runs it: traced, which is what prints its markers, and
/// reporting the exit code of the command before the last marker.
fn with_exit_code(own: &str) -> Result<String, Problem> {
    const HEAD: [&str; 2] = ["#!/bin/bash", "set -uxo pipefail"];
    let body = own.trim().split('\n').filter(|line| !HEAD.contains(line));
    let mut lines: Vec<_> = HEAD.into_iter().chain(body).collect();
    let start = lines.iter().position(|line| line.contains(TESTS_START));
    let end = lines.iter().position(|line| line.contains(TESTS_END));
    let (Some(_), Some(end)) = (start, end) else {
        return Err(Problem::new(
            "`eval_script` does not mark its tests' output, so nothing could resolve the instance",
            format!("put `: '{TESTS_START}'` before the test command and `: '{TESTS_END}'` after"),
        ));
    };
    let report = format!("echo \"{TESTS_EXIT_CODE} $SWEBENCH_TEST_EXIT_CODE\"");
    // A script that was saved from a run has both lines already.
    if !own.contains(TESTS_EXIT_CODE) {
        lines.insert(end + 1, &report);
        lines.insert(end, "SWEBENCH_TEST_EXIT_CODE=$?");
    }
    Ok(lines.join("\n") + "\n")
}

fn script(text: &str) -> Node {
    Node::File {
        content: Content::Memory(text.as_bytes().into()),
        executable: true,
    }
}

/// git takes a patch without its last line break for a corrupt one.
fn patch(text: &str) -> Node {
    Node::file(format!("{}\n", text.strip_suffix('\n').unwrap_or(text)))
}
