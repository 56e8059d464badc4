use serde_json::{Value, json};
use skilltrial_domain::{Arm, ArmSetup, Ending, RunSpec, Skill, Task};

use super::*;

const NONE: &str = "---------- ---------- ----------";
const ONCE: &str = "+--------- ---------- ----------";
const HALF: &str = "+++++----- +++++----- +++++-----";
const MORE: &str = "++++++---- ++++++---- ++++++----";
const ALL: &str = "++++++++++ ++++++++++ ++++++++++";

struct Run {
    rows: Vec<Row>,
    meta: Meta,
}

/// One skill against a baseline that never passes.
fn run(skill: &str, passes: &str, day: u32, change: fn(&mut RunSpec)) -> Run {
    let mut spec = RunSpec {
        id: format!("{skill}-{day}"),
        arms: vec![
            Arm::baseline(),
            Arm::of(Skill {
                id: skill.into(),
                ..Skill::default()
            }),
        ],
        tasks: (0..3)
            .map(|number| Task {
                id: format!("t{number}"),
                ..Task::default()
            })
            .collect(),
        rounds: 10,
        seed: day.into(),
        ..RunSpec::default()
    };
    change(&mut spec);
    let mut meta = Meta::of(&spec);
    meta.started_at = format!("2030-01-{day:02}T00:00:00Z");
    meta.ending = Some(Ending::Complete);
    Run {
        rows: [rows(skill, passes), rows("none", NONE)].concat(),
        meta,
    }
}

impl Run {
    fn summary(&self) -> Summary {
        let mut summary = summarize(&self.rows, None);
        self.meta.annotate(&mut summary, self.rows.len());
        summary
    }

    fn view<'a>(&'a self, summary: &'a Summary) -> RunView<'a> {
        RunView {
            summary,
            rows: &self.rows,
            meta: Some(&self.meta),
        }
    }
}

fn leaderboard(runs: &[Run]) -> Value {
    let entrants = runs.iter().map(|run| Entrant {
        summary: run.summary(),
        meta: Some(run.meta.clone()),
        href: run.meta.run_id.clone(),
    });
    json!(Leaderboard::new("T", &Vec::from_iter(entrants), false))
}

/// The boards of two runs, of which one has that change.
fn boards(change: fn(&mut RunSpec)) -> Vec<Value> {
    let site = leaderboard(&[run("a", ALL, 1, |_| ()), run("b", ALL, 2, change)]);
    site["boards"].as_array().unwrap().clone()
}

fn column(list: &Value, field: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[field].clone())
        .collect()
}

#[test]
fn skills_whose_intervals_overlap_are_tied() {
    let runs = [("half", HALF), ("all", ALL), ("idle", ONCE), ("more", MORE)];
    let entries = &leaderboard(&runs.map(|(name, passes)| run(name, passes, 1, |_| ())))["boards"]
        [0]["entries"];
    assert_eq!(
        column(entries, "skill"),
        json!(["all", "more", "half", "idle"])
    );
    assert_eq!(column(entries, "rank"), json!(["1", "2–3", "2–3", "4"]));
    assert_eq!(
        column(entries, "tiedWith"),
        json!([[], ["half"], ["more"], []])
    );
}

#[test]
fn a_skill_stands_by_its_latest_run_and_not_its_best() {
    let site = leaderboard(&[
        run("s", ALL, 2, |_| ()),
        run("s", HALF, 3, |_| ()),
        run("s", ONCE, 1, |_| ()),
    ]);
    let entry = &site["boards"][0]["entries"][0];
    assert_eq!(
        (&entry["href"], column(&entry["history"], "href")),
        (&json!("s-3"), json!(["s-2", "s-1"]))
    );
}

#[test]
fn only_runs_under_the_same_conditions_share_a_board() {
    let apart: [fn(&mut RunSpec); 6] = [
        |spec| spec.agent.model = Some("other".into()),
        |spec| spec.agent.args = vec!["--fast".into()],
        |spec| spec.tasks[0].messages = vec!["Another prompt.".into()],
        |spec| spec.limits.turns = Some(5),
        |spec| spec.limits.timeout_sec = 60,
        |spec| spec.agent.pins = [("haiku".into(), "other".into())].into(),
    ];
    for change in apart {
        assert_eq!(boards(change).len(), 2);
    }
    assert_eq!(
        boards(apart[3])[0]["conditions"],
        json!([{"label": "Most turns", "value": "5"}])
    );

    let together: [fn(&mut RunSpec); 2] = [
        |spec| spec.tasks.reverse(),
        |spec| spec.tasks[0].image = Some("sha256:of-this-machine".into()),
    ];
    for change in together {
        assert_eq!(boards(change).len(), 1);
    }
}

#[test]
fn an_unsound_result_is_listed_and_not_ranked() {
    let mut mixed = run("mixed", ALL, 1, |_| ());
    for row in &mut mixed.rows {
        row.model = Some(row.skill.clone());
    }
    let site = leaderboard(&[
        mixed,
        run("cut", "++++++++++", 1, |_| ()),
        run("faulty", &ALL.replace("++++", "+!!!"), 1, |_| ()),
        run("unsolved", NONE, 1, |_| ()),
        run("shard", ALL, 1, |spec| spec.shard = "1/2".parse().ok()),
    ]);
    assert_eq!(site["boards"], json!([]));
    let reasons = column(&site["unranked"], "reason").to_string();
    for reason in [
        "INCOMPLETE: 40 of 60",
        "met infrastructure faults",
        "no trial passed",
        "ONLY SHARD 1/2",
        "DIFFER IN THEIR MODEL",
    ] {
        assert!(reasons.contains(reason), "{reasons}");
    }
}

#[test]
fn two_runs_are_compared_on_their_unchanged_tasks_alone() {
    let a = run("s", "---------- ++++++++++ ++++++++++", 1, |_| ());
    let b = run("s", ALL, 2, |spec| {
        spec.tasks[0].messages = vec!["Easier.".into()];
        spec.limits.timeout_sec = 60;
    });
    let summary_a = a.summary();
    let summary_b = b.summary();
    let a = a.view(&summary_a);
    let b = b.view(&summary_b);
    let both = TwoRuns::new([("a", a), ("b", b)]);
    let figures = json!(both);
    assert_eq!(
        column(&figures["differences"], "aspect"),
        json!(["Time limit, seconds", "Suite", "Seed", "Started"])
    );
    assert_eq!(figures["arms"][1]["change"]["delta"], 0.0);
    assert!(both.terminal().contains("1 task changed: t0.") && !both.terminal().contains("Seed"));
}

#[test]
fn shards_do_not_merge_if_an_arms_short_name_meant_two_models() {
    let shard = |share: &str, opus: &str| {
        let mut setup = ArmSetup::default();
        setup.agent.model = Some("opus".into());
        setup.agent.pins = [("opus".into(), opus.into())].into();
        setup.description = [("model".into(), "opus".into())].into();
        let arm = Arm {
            id: "large".into(),
            setup: Some(setup),
            ..Arm::default()
        };
        Meta::of(&RunSpec {
            arms: vec![Arm::baseline(), arm],
            shard: Some(share.parse().unwrap()),
            ..RunSpec::default()
        })
    };
    let first = shard("1/2", "older");
    let merged_with = |second| Meta::merge(&[("a".as_ref(), &first), ("b".as_ref(), &second)], 0);
    assert!(merged_with(shard("2/2", "older")).is_ok());
    let problem = merged_with(shard("2/2", "newer")).unwrap_err();
    assert!(problem.cause.contains("Set-up of large"), "{problem}");
}
