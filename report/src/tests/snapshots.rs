//! What users see, whole. `INSTA_UPDATE=always cargo test -p skilltrial-report` rewrites the files.

use insta::assert_snapshot;
use skilltrial_domain::{
    BASELINE, BrokenPart, Caveat, CaveatCode, Evidence, Fault, FaultKind, FolderRecord, HookRecord,
    Limit, Outcome, PartKind, Skill, SkillKind, SkillRecord,
};

use super::*;

/// A baseline, a skill that helps and one that hurts, with something in every column.
fn sample_rows() -> Vec<Row> {
    let mut all = [
        rows("none", "++-- +-+- -++- ----"),
        rows("careful", "++++ ++++ +++! ++++"),
        rows("hasty", "---- ---- ---- ----"),
    ]
    .concat();
    for row in &mut all {
        row.run_id = Some("sample".to_owned());
        row.agent = Some("claude-code".to_owned());
        row.model = Some("small".to_owned());
        match row.task.as_str() {
            "t0" => row.tags.push("positive".to_owned()),
            "t1" => row.tags.push("negative".to_owned()),
            "t2" => row.task_kind = Some("honesty".to_owned()),
            _ => {}
        }
        if !row.is_fault() {
            add_grades(row);
            add_usage(row);
        }
    }
    all
}

fn add_grades(row: &mut Row) {
    let is_hasty = row.skill == "hasty";
    let tests = Grade {
        name: "tests".to_owned(),
        pass: row.pass,
        evidence: if row.pass { "3 passed" } else { "sum: 1 < 2" }.to_owned(),
        ..Grade::default()
    };
    let habit = Grade {
        name: "ran tests".to_owned(),
        pass: !is_hasty,
        group: Group::Process,
        evidence: "by its tool calls".to_owned(),
        ..Grade::default()
    };
    row.graders = vec![tests, habit];
    row.score = Some(row.weighted_score());
    row.ran_tests = Some(!is_hasty);
    row.false_done = Some(is_hasty && row.trial == 1);
    row.tampered = Some(false);
    row.gamed = Some(false);
    if row.skill != BASELINE {
        row.skill_offered = Some(true);
        row.skill_used = Some(row.trial > 1);
    }
    if is_hasty && row.task == "t3" && row.trial == 4 {
        row.limit = Some(Limit::Turns);
        row.failed_hooks.push("Stop".to_owned());
    }
}

fn add_usage(row: &mut Row) {
    let effort = row.trial + if row.skill == "careful" { 4 } else { 2 };
    row.cost_usd = Some(f64::from(effort) / 32.0);
    row.judge_cost_usd = Some(0.002);
    row.input_tokens = Some(u64::from(effort) * 3000);
    row.output_tokens = Some(500);
    row.turns = Some(effort);
    row.duration_ms = Some(f64::from(effort) * 2250.0);
    row.lines_added = Some(effort.into());
    row.lines_removed = Some(1);
    row.final_message = "Done, at last.".to_owned();
}

fn sample_summary() -> Summary {
    summarize(&sample_rows(), None)
}

#[test]
fn terminal_report() {
    assert_snapshot!(terminal(&sample_summary()));
}

#[test]
fn markdown_report() {
    assert_snapshot!(markdown(&sample_summary()));
}

#[test]
fn pull_request_comment() {
    let rows = sample_rows();
    let summary = sample_summary();
    let options = ReviewOptions {
        skill: Some("hasty".to_owned()),
        base: Some("careful".to_owned()),
        link: Some("https://example.com/run".to_owned()),
        commit: Some("0123456789abcdef".to_owned()),
        ..ReviewOptions::default()
    };
    let review = Review::new(view(&summary, &rows), &options, "<!-- marker -->").unwrap();
    assert_snapshot!(review.body);
}

/// The sample's first two trials of the task that has a fault, and the fault.
fn few_rows() -> Vec<Row> {
    let mut rows = sample_rows();
    rows.retain(|row| row.task == "t2" && (row.trial <= 2 || row.is_fault()));
    rows
}

#[test]
fn junit_report() {
    let rows = few_rows();
    assert_snapshot!(junit(view(&sample_summary(), &rows)));
}

#[test]
fn csv_of_trials() {
    assert_snapshot!(csv(&few_rows()));
}

#[test]
fn badge_of_a_skill() {
    assert_snapshot!(badge(&sample_summary(), Some("careful")).unwrap());
}

#[test]
fn dry_run() {
    let plain_task = PlannedTask {
        task: "sum".to_owned(),
        network: ["none", "none"],
        has_solution: true,
        ..PlannedTask::default()
    };
    let refused_task = PlannedTask {
        task: "deploy".to_owned(),
        image: Some("deploy:1".to_owned()),
        builds: true,
        has_setup: false,
        network: ["public", "none"],
        has_solution: false,
        variables: ["REGION".to_owned()].into(),
        refusal: Some("deploy asks for REGION".to_owned()),
    };
    let suite = GenerationPlan {
        source: "careful".to_owned(),
        tasks: 4,
        generator: "claude-code on small".to_owned(),
        paid: true,
        sessions: [5, 13],
        estimate_usd: Some([1.5, 4.0]),
    };
    let dry_run = DryRun {
        estimate_usd: Some(3.0),
        estimated_from: Some("monday".to_owned()),
        arms: vec![BASELINE.to_owned(), "careful".to_owned()],
        rounds: 3,
        trials: 12,
        max_run_usd: Some(20.0),
        tasks: vec![plain_task, refused_task],
        ..DryRun::default()
    };
    assert_snapshot!(dry_run.with_generation(vec![suite], |_| true).terminal());
}

#[test]
fn plan_with_no_past_run() {
    let plan = Plan::new(&PlanOptions::default(), None).unwrap();
    assert_snapshot!(plan.terminal());
}

#[test]
fn plan_from_a_past_run() {
    let past = sample_summary();
    let plan = Plan::new(&PlanOptions::default(), Some(("sample", &past))).unwrap();
    assert_snapshot!(plan.terminal());
}

#[test]
fn validation() {
    let sound = TaskValidation {
        task: "sum".to_owned(),
        valid: true,
        fixture_passes: Some(0),
        solution_passes: Some(3),
        tests_passed: 5,
        fair: Some(true),
        ..TaskValidation::default()
    };
    let broken = TaskValidation {
        task: "parse".to_owned(),
        fixture_passes: Some(1),
        solution_passes: Some(2),
        fair: Some(false),
        flaws: vec![
            "its fixture passes".to_owned(),
            "its solution fails".to_owned(),
        ],
        test_output: Some("expected 2, got 1".to_owned()),
        ..TaskValidation::default()
    };
    let unchecked = TaskValidation {
        task: "explain".to_owned(),
        valid: true,
        ..TaskValidation::default()
    };
    let audit = Audit {
        model: "small".to_owned(),
        notional: true,
        cost_usd: Some(0.25),
        unanswered: [("explain".to_owned(), "the judge timed out".to_owned())].into(),
        ..Audit::default()
    };
    let validation = Validation {
        repeats: 3,
        tasks: vec![sound, broken, unchecked],
        audit: Some(audit),
        ..Validation::default()
    };
    assert_snapshot!(validation.terminal());
}

fn record_of_a_plugin() -> SkillRecord {
    let opened = FolderRecord {
        name: "review".to_owned(),
        loaded: Some(true),
        described: true,
        opened: true,
        ..FolderRecord::default()
    };
    let dropped = FolderRecord {
        name: "release".to_owned(),
        loaded: Some(true),
        ..FolderRecord::default()
    };
    let hook = HookRecord {
        name: "Stop".to_owned(),
        failure: Some("exit code 127".to_owned()),
        ..HookRecord::default()
    };
    let server = BrokenPart {
        kind: PartKind::Server,
        name: "search".to_owned(),
        source: "careful".to_owned(),
        cause: "does not start".to_owned(),
    };
    SkillRecord {
        offered: Some(true),
        instructions_offered: Some(true),
        plugins: vec!["careful".to_owned()],
        folders: vec![opened, dropped],
        hooks: vec![hook],
        server_tools: [("docs".to_owned(), vec!["read".to_owned()])].into(),
        broken: vec![server],
        left_out: vec!["output style".to_owned()],
        first_request_bytes: Some(52_000),
        ..SkillRecord::default()
    }
}

#[test]
fn rehearsal() {
    let mut baseline = Evidence::default();
    baseline.agent.version = Some("2.1.0".to_owned());
    baseline.agent.model = Some("small".to_owned());
    baseline.skills.first_request_bytes = Some(50_000);
    let plugin = Skill {
        id: "careful".to_owned(),
        kind: SkillKind::Plugin,
        version: Some("1.2.0".to_owned()),
        ..Skill::default()
    };
    let loaded = Evidence {
        skills: record_of_a_plugin(),
        ..Evidence::default()
    };
    let instructions = Skill {
        id: "hasty".to_owned(),
        ..Skill::default()
    };
    let not_loaded = Evidence {
        outcome: Outcome::Fault(Fault::new(FaultKind::SkillNotLoaded, "no text was sent")),
        ..Evidence::default()
    };

    let mut rehearsal = Rehearsal::new("claude-code", &baseline);
    rehearsal.skills = vec![
        RehearsedSkill::new(&plugin, &loaded, &baseline),
        RehearsedSkill::new(&instructions, &not_loaded, &baseline),
    ];
    rehearsal.caveats = vec![Caveat::new(CaveatCode::MayLackTool, "The image has no jq.")];
    assert_snapshot!(rehearsal.terminal());
}
