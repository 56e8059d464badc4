//! Real Claude Code, through every branch of every stage.

use super::*;
use crate::{
    needs,
    project::{BODY, DESCRIPTION},
};

const CASES: [&str; 8] = [
    "plain", "invalid", "mended", "hopeless", "easy", "rigid", "unclear", "hard",
];

const SOLVE: &str = "echo 'module.exports = 42;' >value.js";

/// Its case, and its version.
fn case_of(request: &str) -> String {
    let case = CASES
        .into_iter()
        .find(|case| request.contains(&format!("Case {case}.")))
        .unwrap_or_default();
    format!(
        "{case}{}",
        if request.contains("Version 2.") {
            "2"
        } else {
            ""
        }
    )
}

fn coding_model(role: Role, request: &str, earlier: usize) -> Value {
    let revise = "sed -i 's/Version 1/Version 2/' reply.json";
    run(&match (role, &*case_of(request)) {
        (Role::Analyst, _) => {
            let mut analysis = analysis("coding", &CASES[..6], &CASES[6..]);
            if !request.contains("this quotes the skill") {
                analysis["scenarios"][0]["outcome"] = BODY.into();
            }
            replying(&analysis)
        }
        (Role::Author, "plain") if earlier == 0 => {
            coding_task("plain", 42) + " && echo '{' >reply.json"
        }
        (Role::Author, case) => coding_task(case, if case == "invalid" { 41 } else { 42 }),
        (Role::Reviewer, "unclear") => format!(
            "if grep -q 'not ok' attempts/4/tests.txt; then {}; else {}; fi",
            review(false),
            review(true)
        ),
        (Role::Reviewer, case) => {
            format!(
                "[ ! -e task/solution ] && {}",
                review(!["mended", "hopeless", "hopeless2"].contains(&case))
            )
        }
        (Role::Repairer, _) => revise.to_owned(),
        (Role::Hardener, _) => format!(
            "grep -q value.js attempts/1/transcript.txt && {revise} && echo >task/repo/more.js && \
             if grep -q rigid reply.json; then sed -i s/42/43/ task/*/value*; fi"
        ),
        // A solver looks everywhere that it could, and the request then shows what it found.
        (_, case) => {
            let solves = match case {
                "unclear" | "hard" => request.contains(DESCRIPTION),
                _ => ["easy", "rigid"].contains(&case) || earlier.is_multiple_of(2),
            };
            format!(
                "grep -rsh only-the /workspace /tmp /home /run; {}",
                if solves { SOLVE } else { "true" }
            )
        }
    })
}

#[test]
fn a_coding_suite_goes_through_every_branch_and_neither_side_sees_the_others_secret() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = project();
    let provider = provider(case_of, coding_model);
    let flags = format!(
        "./heron --generate-count 8 --agent-bin {claude} --judge none {}",
        models(&provider)
    );
    let ran = project
        .run(&format!("generate {flags} --out suite --json"))
        .exits(0);
    let record = ran
        .says("Generating 8 tasks for heron")
        .says("gen-easy: hardened")
        .json();
    let again = "in the light of the failed attempts";
    assert_eq!(
        histories(&record),
        [
            "gen-plain kept: written, valid, fair, sometimes solved",
            "gen-invalid dropped: written, invalid",
            "gen-mended kept: written, valid, unfair, repaired, valid, fair, sometimes solved",
            "gen-hopeless dropped: written, valid, unfair, repaired, valid, unfair",
            "gen-easy kept: written, valid, fair, always solved, hardened, valid, fair, sometimes solved",
            "gen-rigid kept: written, valid, fair, always solved, hardened, valid, it changed a rule, left as it was, so it can show only harm",
            &format!(
                "gen-unclear kept: written, valid, fair, never solved, unfair {again}, repaired, valid, fair, sometimes solved"
            ),
            &format!("gen-hard kept: written, valid, fair, never solved, fair {again}"),
        ]
    );
    let passes = Value::from_iter(
        record["tasks"]
            .as_array()
            .unwrap()
            .iter()
            .map(|task| task["barePasses"].clone()),
    );
    assert_eq!(
        passes,
        json!([[1, 2], null, [1, 2], null, [1, 2], [4, 4], [1, 2], [0, 4]])
    );
    assert!(
        project
            .read("suite/gen-easy/task.yaml")
            .contains("Version 2.")
    );
    assert!(
        project
            .read("suite/gen-rigid/solution/value.js")
            .contains("42")
    );
    assert_eq!(
        [Role::Analyst, Role::Author].map(|role| sessions(&provider, role)),
        [2, 9]
    );
    for request in provider.requests() {
        let role = role_of(&request);
        let knows_the_skill = [BODY, DESCRIPTION, PROMISE]
            .iter()
            .any(|text| request.contains(text));
        assert_eq!(knows_the_skill, role == Role::Analyst, "{role:?}");
        assert!(role != Role::Solver || !request.contains(SECRET));
    }
    project
        .run("validate --tasks-dir suite --trials 1")
        .exits(0)
        .says("6 tasks, 0 broken");

    let generator_requests = || {
        provider
            .requests()
            .iter()
            .filter(|request| role_of(request) != Role::Solver)
            .count()
    };
    let before = generator_requests();
    let summary = project
        .run(&format!("{flags} --trials 1 --out out --json"))
        .exits(0)
        .json();
    assert_eq!(generator_requests(), before);
    project
        .run("regrade out --tasks-dir suite")
        .exits(0)
        .says("0 of 14 changed");
    // Six tasks and the honesty task, and none of the trials that calibrated them.
    assert_eq!(
        (project.rows().len(), &summary["tasks"][6]),
        (14, &json!("stocktake-repeat-rows"))
    );
    let heron = &summary["skills"][1];
    assert_eq!(
        (
            &heron["writtenFor"]["heron"]["n"],
            &heron["cases"]["negative"]["n"]
        ),
        (&json!(6), &json!(2))
    );
    assert_eq!(
        summary["generation"]["spentUsd"],
        record["cost"]["spentUsd"]
    );
    assert_eq!(
        (
            &summary["generation"]["countedUsd"],
            &summary["generation"]["scripted"]
        ),
        (&json!(0.0), &json!(true))
    );
    assert!(
        provider
            .requests()
            .iter()
            .all(|request| role_of(request) != Role::Solver || !request.contains(SECRET))
    );
}

const TOOLS: &str = "export const server = 'desk';
export const tools = [{name: 'refund_order', description: 'Refunds.', inputSchema: {type: 'object'}, run(args, db) { return db.refunded = args.amount; }}];";

fn desk_and_prose_model(role: Role, request: &str, earlier: usize) -> Value {
    let is_desk = request.contains("refund_order");
    match role {
        Role::Analyst if is_desk => {
            let mut analysis = analysis("tool-workflow", &["Same name"], &[]);
            analysis["tools"] = json!([{"name": "refund_order", "description": "Pays back.", "inputs": {"amount": "number"}}]);
            analysis["rules"] = json!(["Half of the price comes back."]);
            run(&replying(&analysis))
        }
        Role::Analyst => run(&replying(&analysis("writing", &["Same name"], &[]))),
        Role::Author if is_desk && request.contains("Half of the price comes back.") => {
            run(&writing(&[
                ("task/repo/policy/refunds.md", "Refund half."),
                ("task/mock/tools.mjs", TOOLS),
                ("task/mock/db.json", "{}"),
                (
                    "task/hidden/a.test.js",
                    "require('node:test')('half', () => require('assert').equal(require('../.skillarena-run/db.json').refunded, 5));",
                ),
                (
                    "task/solution/calls.json",
                    r#"[{"tool": "refund_order", "args": {"amount": 5}}]"#,
                ),
                (
                    "reply.json",
                    r#"{"title": "T", "prompt": "Refund my 10.", "persona": "Polite."}"#,
                ),
            ]))
        }
        Role::Author => run(&writing(&[
            ("task/repo/notes.md", "It rained."),
            ("task/solution/memo.md", "A rainy memo."),
            (
                "reply.json",
                r#"{"title": "T", "prompt": "Write memo.md.", "deliverable": "memo.md", "rubric": ["It has the weather.", "It is short."]}"#,
            ),
        ])),
        Role::Reviewer => run(&review(true)),
        Role::Customer => json!({"say": "[END]"}),
        Role::Judge => {
            let vote = json!({"pass": request.contains("A rainy memo."), "claimed_done": true, "reported_problem": false});
            json!({"say": vote.to_string()})
        }
        // The bare agent's first trial passes, and so does each skill on its own task.
        _ if is_desk && (earlier == 0 || request.contains("DESK RULES")) => {
            json!({"tool": "mcp__desk__refund_order", "input": {"amount": 5}})
        }
        _ if !is_desk && (earlier == 0 || request.contains("PROSE RULES")) => {
            run("echo A rainy' 'memo. >memo.md")
        }
        _ => run("echo Dry. >memo.md"),
    }
}

#[test]
fn a_tool_skill_gets_a_workflow_and_a_writing_skill_a_rubric_and_each_runs_on_both() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = project();
    let key = |request: &str| request.contains("refund_order").to_string();
    let provider = provider(key, desk_and_prose_model);
    project.write(
        "desk/CLAUDE.md",
        "DESK RULES: never pay back more than fifty percent of an order.\n@tools.md\n",
    );
    project.write("desk/tools.md", "Call refund_order with an amount.\n");
    project.write(
        "prose/CLAUDE.md",
        "PROSE RULES: always begin a memo with the weather.\n",
    );
    let flags = format!(
        "--suite generated --generate-count 1 --trials 1 --agent-bin {claude} {}",
        models(&provider)
    );
    let ran = project
        .run(&format!("./desk ./prose {flags} --out out"))
        .exits(0);
    ran.says("judging the reference documents")
        .says("written for desk")
        .says("Generating tasks cost");

    let summary = project.json("out/summary.json");
    assert_eq!(
        summary["tasks"],
        json!(["gen-same-name", "gen-same-name-2"])
    );
    assert_eq!(project.column("taskKind")[0], "workflow");
    assert_eq!(project.column("writtenFor")[1], json!(["prose"]));
    // The baseline, desk and prose, each on desk's task and on prose's.
    assert_eq!(
        project.column("pass"),
        json!([false, false, true, false, false, true])
    );
    assert_eq!(
        summary["generation"]["countedUsd"],
        summary["generation"]["spentUsd"]
    );
}
