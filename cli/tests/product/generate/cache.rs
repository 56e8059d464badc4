//! What is paid for once, what is paid for again, and what happens when nothing comes of it.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use super::*;
use crate::{
    needs,
    project::{eventually, signal},
};

/// Writes one fair task. Each session costs $1, and solvers succeed every other time.
fn model(role: Role, _: &str, earlier: usize) -> Value {
    let command = match role {
        Role::Analyst => replying(&analysis("coding", &["one"], &[])),
        Role::Author => coding_task("one", 42),
        Role::Reviewer => review(true),
        _ => format!("echo 'module.exports = {};' >value.js", 42 + earlier % 2),
    };
    json!({"run": command, "usage": {"input": 500_000}})
}

fn flags(provider: &Provider) -> String {
    format!(
        "./heron --generate-count 1 --agent builtin --judge none {}",
        models(provider)
    )
}

fn counts(provider: &Provider) -> [usize; 4] {
    [Role::Analyst, Role::Author, Role::Reviewer, Role::Solver].map(|role| sessions(provider, role))
}

#[test]
fn a_kill_repeats_no_finished_stage_a_second_call_is_free_and_an_edit_keeps_the_tasks() {
    if !needs::docker() {
        return;
    }
    let hangs = Arc::new(AtomicBool::new(true));
    let hanging = hangs.clone();
    let provider = provider(
        |_| String::new(),
        move |role, request, earlier| match role {
            Role::Reviewer if hanging.load(Ordering::SeqCst) => json!({"delayMs": 600_000}),
            _ => model(role, request, earlier),
        },
    );
    let project = project();
    project.write("heron/scripts/check.sh", "exit 0\n");
    let generate = format!("generate {}", flags(&provider));
    let mut first = project.spawn(&generate);
    eventually("the reviewer asks", || {
        sessions(&provider, Role::Reviewer) == 1
    });
    project
        .run(&generate)
        .exits(2)
        .says("another skilltrial is generating");
    signal(&first, "KILL");
    first.wait().unwrap();
    hangs.store(false, Ordering::SeqCst);

    let resumed = project
        .run(&format!("{generate} --no-calibrate"))
        .exits(0)
        .says("not calibrated");
    assert!(!resumed.stderr.contains("validating"), "{}", resumed.stderr);
    assert_eq!(counts(&provider), [1, 1, 2, 0]);
    // Only the calibration's two trials count toward this cap.
    let folder = project
        .run(&format!("{generate} --json --max-run-usd 2.5"))
        .exits(0)
        .json()["folder"]
        .clone();
    assert_eq!(counts(&provider), [1, 1, 2, 2]);

    // An edit to the suite is the user's, and stays.
    let edited = format!("{}/gen-one/repo/mine.txt", folder.as_str().unwrap());
    project.write(&edited, "Mine.");
    let requests = provider.requests().len();
    for _ in 0..2 {
        project
            .run(&format!("{generate} --out suite"))
            .exits(0)
            .says("from the cache");
    }
    project
        .run(&format!("{generate} --dry-run"))
        .exits(0)
        .says("The cache has the tasks");
    assert_eq!(
        (
            provider.requests().len(),
            &*project.read("suite/gen-one/repo/mine.txt")
        ),
        (requests, "Mine.")
    );

    let is_new = |more: &str| {
        project
            .run(&format!("{generate} --dry-run {more}"))
            .exits(0)
            .stdout
            .contains("Generating")
    };
    assert!(is_new("--refresh-generated") && is_new("--generator-model anthropic:claude-opus-5-6"));
    project.write("heron/scripts/check.sh", "exit 1\n");
    project
        .run(&generate)
        .exits(0)
        .says("were written for an earlier version of it");
    assert_eq!(counts(&provider), [1, 1, 2, 2]);
    project
        .run(&format!("{generate} --no-calibrate --refresh-generated"))
        .exits(0);
    assert_eq!(counts(&provider), [2, 2, 3, 2]);
    assert_eq!(project.read(&edited), "Mine.");
}

#[test]
fn a_larger_count_adds_tasks_to_a_run_and_an_edit_reuses_them_all() {
    if !needs::docker() {
        return;
    }
    let project = project();
    let provider = provider(|_| String::new(), model);
    let line = format!(
        "{} --suite generated --no-calibrate --trials 1 --json",
        flags(&provider)
    );
    project.run(&format!("{line} --out out")).exits(0);
    assert_eq!(counts(&provider), [1, 1, 1, 2]);

    let line = line.replace("--generate-count 1", "--generate-count 2");
    let summary = project.run(&format!("{line} --out out")).exits(0).json();
    assert_eq!(summary["skills"][1]["sharedTasks"], 2);
    assert_eq!(counts(&provider), [2, 2, 2, 4]);

    project.write("heron/notes.md", "Stand on one leg.\n");
    project
        .run(&format!("{line} --out next --reuse out"))
        .exits(0);
    assert_eq!(counts(&provider), [2, 2, 2, 6]);
}

#[test]
fn generation_counts_toward_the_cap_and_a_larger_one_goes_on() {
    if !needs::docker() {
        return;
    }
    let project = project();
    let provider = provider(|_| String::new(), model);
    let line = format!(
        "{} --suite generated --no-calibrate --trials 1 --out out",
        flags(&provider)
    );
    let ran = project.run(&format!("{line} --max-run-usd 1.5")).exits(3);
    ran.says("generation stopped after $2.0")
        .says("--max-run-usd was reached, while writing 1 task");
    assert_eq!(counts(&provider), [1, 1, 0, 0]);

    // The author is paid again, since it was cut short. That leaves the trials half a dollar.
    project
        .run(&format!("{line} --max-run-usd 4.5 --concurrency 1"))
        .exits(3);
    assert_eq!(counts(&provider), [1, 2, 1, 1]);
    let generation = project.json("out/meta.json")["generation"]["spentUsd"]
        .as_f64()
        .unwrap();
    let cap_with_generation = || {
        let trials = project.json("out/meta.json")["limits"]["maxRunUsd"]
            .as_f64()
            .unwrap();
        ((generation + trials) * 1e6).round() / 1e6
    };
    assert_eq!((generation.round(), cap_with_generation()), (4.0, 4.5));
    project.run("resume out --max-run-usd 20").exits(0);
    assert_eq!(cap_with_generation(), 20.0);
    project
        .run(&format!("{line} --refresh-generated"))
        .exits(2)
        .says("would generate different tasks");
}

#[test]
fn with_no_task_left_the_command_exits_3_and_no_other_suite_runs() {
    if !needs::docker() {
        return;
    }
    let provider = provider(
        |_| String::new(),
        |role, request, earlier| match role {
            Role::Author => run(&replying(
                &json!({"title": "\u{1b}[2J", "network": "public"}),
            )),
            _ => model(role, request, earlier),
        },
    );
    let project = project();
    let flags = flags(&provider);
    let ran = project
        .run(&format!("generate {flags} --out suite"))
        .exits(3);
    ran.says("gen-one: DROPPED")
        .says("no usable answer in 3 tries: reply.json does not fit its schema");
    assert_eq!(
        (counts(&provider), project.path("suite").exists()),
        ([1, 3, 0, 0], false)
    );
    project
        .run(&format!("{flags} --suite generated"))
        .exits(3)
        .says("each was dropped: gen-one (not written");
    let ran = project.run(&format!("{flags} --out out")).exits(3);
    ran.says("no task was generated for heron")
        .says("--tasks-dir");
    assert!(!project.path("out").exists());
    assert_eq!(counts(&provider), [1, 3, 0, 0]);
}

/// Its only task is dropped, so that no test has to run in an image.
#[test]
fn the_same_address_finds_the_same_suite_from_a_flag_or_a_variable() {
    let provider = provider(
        |_| String::new(),
        |role, request, earlier| match role {
            Role::Author => run("true"),
            _ => model(role, request, earlier),
        },
    );
    let project = project().with("ANTHROPIC_BASE_URL", &provider.url);
    let line = "generate ./heron --generate-count 1 --agent builtin --judge none --sandbox process";
    project.run(line).exits(3).says("gen-one: DROPPED");
    let requests = provider.requests().len();
    for slash in ["", "/"] {
        project
            .run(&format!("{line} --base-url {}{slash}", provider.url))
            .says("from the cache");
    }
    assert_eq!(provider.requests().len(), requests);
    project
        .run(&format!(
            "{line} --base-url {}/other --dry-run",
            provider.url
        ))
        .exits(0)
        .says("Generating");
}

#[test]
fn a_plan_needs_no_key_and_bad_flags_cost_nothing() {
    let project = Project::new();
    let plan = project.run("./heron --dry-run --json").exits(0).json();
    let generation = &plan["generation"][0];
    assert_eq!(
        (&plan["trials"], &generation["generator"]),
        (&json!(42), &json!("claude-code on claude-sonnet-5-5"))
    );
    assert_eq!(
        (&generation["sessions"], &generation["estimateUsd"]),
        (&json!([25, 169]), &json!([8.29, 49.69]))
    );
    project
        .run("./heron --suite generated --generate-count 4 --dry-run")
        .exits(0)
        .says("× 4 tasks × 3 = 24");
    // The tested model is paid to calibrate, whoever writes: 12 to 96 trials at $0.1875.
    project.write("script.yaml", "rules: [{replies: [{say: No.}]}]");
    project
        .run("./heron --generator-model scripted:script.yaml --dry-run")
        .exits(0)
        .says("$2.25 to $18.00");
    for more in ["--provider scripted", "--agent oracle"] {
        let ran = project.run(&format!("./heron --dry-run {more}")).exits(0);
        ran.says("no model that could write").says("× 13 tasks");
    }
    for (line, cause) in [
        (
            "./heron --suite generated --tasks one",
            "cannot be filtered or combined",
        ),
        ("./heron --suite generated --shard 1/2", "each shard would"),
        ("./heron --shard 1/2", "each shard would"),
        (
            "./heron --agent-command true --provider scripted",
            "no model that could write",
        ),
        ("run --suite generated", "none is named"),
        ("generate ./heron --out tasks", "is not an empty folder"),
        (
            "generate ./heron --generator-model openai:",
            "is incomplete",
        ),
        ("generate ./heron --agent oracle", "--no-calibrate"),
        ("generate ./heron", "ANTHROPIC_API_KEY is not set"),
        ("generate --from-repo tasks", "is not a git repository"),
    ] {
        project.run(line).exits(2).says(cause);
    }
}
