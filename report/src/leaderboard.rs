//! Ranks skills across runs, wherever their conditions were the same.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use skilltrial_domain::{
    CaveatCode, format,
    text::{clip, counted, one_line},
};

use crate::{
    ArmSummary, Meta, Page, SCRIPTED_NOTICE, Summary, Verdict, draw,
    figures::{self, or_dash},
    meta::Bearing,
    page::{Common, Fact, Figure},
};

const SAMPLE: &str =
    "SAMPLE: this site shows what a leaderboard looks like. Draw no conclusion from it.";

/// The conditions that head a board.
const HEADINGS: [&str; 3] = ["Agent", "Model", "Suite"];

/// A run, as a leaderboard takes it.
#[derive(Clone, Debug)]
pub struct Entrant {
    /// Its figures.
    pub summary: Summary,
    /// What it pinned. A run without that is not ranked.
    pub meta: Option<Meta>,
    /// The link to its report.
    pub href: String,
}

/// Skills by agent, model and suite.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Leaderboard {
    format_version: u32,
    #[serde(flatten)]
    common: Common,
    scripted: bool,
    sample: bool,
    boards: Vec<Board>,
    unranked: Vec<Unranked>,
}

#[derive(Debug, Serialize)]
struct Board {
    agent: String,
    model: String,
    suite: String,
    conditions: Vec<Fact>,
    scripted: bool,
    entries: Vec<Entry>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    skill: String,
    rank: String,
    tied_with: Vec<String>,
    #[serde(flatten)]
    latest: Measurement,
    history: Vec<Measurement>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Measurement {
    started_at: String,
    graded_at: Option<String>,
    date: String,
    version: String,
    verdict: Verdict,
    level: String,
    delta: Figure,
    pass_rate: String,
    baseline_pass_rate: String,
    cost: String,
    cost_ratio: Option<Figure>,
    trials: usize,
    href: String,
}

#[derive(Debug, Serialize)]
struct Unranked {
    run: String,
    skill: Option<String>,
    reason: String,
    href: String,
}

/// An arm's name and its repositories, since strangers' skills may share a name.
type SkillKey = (String, BTreeSet<String>);

impl Leaderboard {
    /// With `is_sample`, or any scripted run, the whole site says that it is a sample.
    pub fn new(title: &str, entrants: &[Entrant], is_sample: bool) -> Self {
        let mut groups = BTreeMap::<Vec<Fact>, BTreeMap<SkillKey, Vec<Measurement>>>::new();
        let mut unranked = Vec::new();
        for entrant in entrants {
            let mut leave_out = |skill: Option<&str>, reason: &str| {
                unranked.push(Unranked {
                    run: one_line(entrant.summary.run_id.as_deref().unwrap_or("unnamed")),
                    skill: skill.map(one_line),
                    reason: one_line(reason),
                    href: entrant.href.clone(),
                });
            };
            let meta = match entrant.fit_to_rank() {
                Ok(meta) => meta,
                Err(reason) => {
                    leave_out(None, reason);
                    continue;
                }
            };
            for arm in entrant.summary.skill_arms() {
                match Measurement::of(entrant, meta, arm) {
                    Ok((skill, measurement)) => {
                        let group = groups.entry(conditions(meta)).or_default();
                        group.entry(skill).or_default().push(measurement);
                    }
                    Err(reason) => leave_out(Some(&arm.skill), &reason),
                }
            }
        }
        let all_conditions = Vec::from_iter(groups.keys().cloned());
        let board =
            |(conditions, skills): (Vec<Fact>, _)| Board::new(&conditions, skills, &all_conditions);
        let mut boards = Vec::from_iter(groups.into_iter().map(board));
        boards.sort_by_key(|it| {
            std::cmp::Reverse(
                it.entries
                    .iter()
                    .map(|it| it.latest.started_at.clone())
                    .max(),
            )
        });

        let scripted = entrants.iter().any(|entrant| entrant.summary.scripted);
        let mut common = Common::new("leaderboard", title);
        common.facts = vec![
            counted(entrants.len(), "run"),
            counted(boards.len(), "board"),
        ];
        if is_sample || scripted {
            common.notice("sample", SAMPLE);
        }
        if scripted {
            common.notice("scripted", SCRIPTED_NOTICE);
        }
        Self {
            format_version: format::LEADERBOARD,
            common,
            scripted,
            sample: is_sample || scripted,
            boards,
            unranked,
        }
    }

    /// For a terminal.
    pub fn terminal(&self) -> String {
        let mut blocks = Vec::from_iter(self.common.notices.iter().map(|it| it.text.clone()));
        for board in &self.boards {
            let header = [
                "Rank",
                "Skill",
                "Δ points",
                "Level",
                "Verdict",
                "Cost",
                "Runs",
            ]
            .map(str::to_owned);
            let row = |Entry {
                           rank,
                           skill,
                           latest,
                           history,
                           ..
                       }: &Entry| {
                let verdict = latest.verdict.name().to_owned();
                let runs = (history.len() + 1).to_string();
                [
                    rank.clone(),
                    skill.clone(),
                    latest.delta.text.clone(),
                    latest.level.clone(),
                    verdict,
                    latest.cost.clone(),
                    runs,
                ]
            };
            let table = [header]
                .into_iter()
                .chain(board.entries.iter().map(row))
                .map(Vec::from);
            let conditions: String = board
                .conditions
                .iter()
                .map(|it| format!("; {}: {}", it.label, it.value))
                .collect();
            let Board {
                agent,
                model,
                suite,
                ..
            } = board;
            blocks.push(format!(
                "{agent}, {model}, {suite}{conditions}\n{}",
                draw(&table.collect::<Vec<_>>())
            ));
        }
        blocks.extend(self.unranked.iter().map(|it| {
            let skill = it
                .skill
                .as_ref()
                .map(|skill| format!("{skill} in "))
                .unwrap_or_default();
            format!("Not ranked: {skill}{}. {}", it.run, it.reason)
        }));
        blocks.join("\n\n") + "\n"
    }
}

impl Page for Leaderboard {
    fn gist(&self) -> Vec<&str> {
        self.common.gist()
    }
}

impl Entrant {
    fn fit_to_rank(&self) -> Result<&Meta, &str> {
        let meta = self
            .meta
            .as_ref()
            .ok_or("It has no meta.json, so its conditions are unknown.")?;
        let summary = &self.summary;
        if let Some(warning) = summary.warnings().next() {
            Err(&warning.message)
        } else if summary
            .caveats
            .iter()
            .any(|caveat| caveat.code == CaveatCode::LearnedOn)
        {
            Err(
                "Its skills were learned on some of its tasks. A run on the others alone can be ranked.",
            )
        } else if summary.incomplete {
            Err("Some of its results are missing.")
        } else if summary.skill_arms().next().is_none() {
            Err("It measured no skill.")
        } else {
            Ok(meta)
        }
    }
}

fn conditions(meta: &Meta) -> Vec<Fact> {
    let bears = |bearing| matches!(bearing, Bearing::Condition | Bearing::Observed);
    let aspects = meta
        .aspects()
        .into_iter()
        .filter(|aspect| bears(aspect.bearing));
    aspects
        .map(|aspect| Fact::new(&aspect.label, &aspect.value))
        .collect()
}

impl Measurement {
    fn of(entrant: &Entrant, meta: &Meta, arm: &ArmSummary) -> Result<(SkillKey, Self), String> {
        let comparison = &arm.comparison;
        // A row has no room for a caveat, and a skill with a broken part is not the published one.
        let mut caveats = entrant
            .summary
            .caveats
            .iter()
            .filter(|caveat| caveat.concerns(&arm.skill));
        if let Some(grave) =
            caveats.find(|caveat| caveat.voids || caveat.code == CaveatCode::AllowedBroken)
        {
            return Err(grave.message.clone());
        }
        let (verdict, delta) = comparison
            .verdict
            .zip(comparison.delta)
            .ok_or("It was not compared with a baseline.")?;
        let lacking = meta
            .tasks
            .len()
            .saturating_sub(comparison.shared_tasks.unwrap_or(0));
        if lacking > 0 {
            return Err(format!(
                "Faults left it without {} of the suite.",
                counted(lacking, "task")
            ));
        }
        let skills = meta.skills_by_arm().remove(&*arm.skill).unwrap_or_default();
        let versions = skills
            .iter()
            .take(3)
            .map(|skill| match (&skill.repo, &skill.hash) {
                (None, Some(hash)) => hash.short(),
                _ => clip(&skill.sha, 12),
            });
        let mark = if entrant.summary.notional {
            " notional"
        } else {
            ""
        };
        let stopped = if comparison.stopped_after.is_some() {
            "stopped early; "
        } else {
            ""
        };
        let measurement = Self {
            started_at: one_line(&meta.started_at),
            graded_at: meta.finished_at.as_deref().map(one_line),
            date: one_line(clip(&meta.started_at, 10)),
            version: one_line(&Vec::from_iter(versions).join("+")),
            verdict,
            level: format!("{stopped}{}", or_dash(comparison.level, figures::level)),
            delta: delta.into(),
            pass_rate: or_dash(arm.pass_rate, figures::percent),
            baseline_pass_rate: or_dash(comparison.baseline_pass_rate, figures::percent),
            cost: or_dash(arm.cost_mean, |cost| figures::dollars(cost) + mark),
            cost_ratio: comparison.cost_ratio.map(Figure::from),
            trials: arm.n,
            href: entrant.href.clone(),
        };
        let repos = skills
            .iter()
            .filter_map(|skill| skill.repo.clone())
            .collect();
        Ok(((arm.skill.clone(), repos), measurement))
    }

    /// Only intervals that don't overlap put one skill above another.
    fn is_above(&self, other: &Self) -> bool {
        self.delta.lo > other.delta.hi
    }
}

impl Board {
    fn new(
        conditions: &[Fact],
        skills: BTreeMap<SkillKey, Vec<Measurement>>,
        all: &[Vec<Fact>],
    ) -> Self {
        let value = |facts: &[Fact], label: &str| {
            or_dash(facts.iter().find(|fact| fact.label == label), |fact| {
                fact.value.clone()
            })
        };
        let headings = |facts: &[Fact]| HEADINGS.map(|label| value(facts, label));
        let siblings = Vec::from_iter(
            all.iter()
                .filter(|other| headings(other) == headings(conditions)),
        );
        let labels =
            BTreeSet::from_iter(siblings.iter().copied().flatten().map(|fact| &*fact.label));
        let telling = labels
            .into_iter()
            .map(|label| Fact::new(label, &value(conditions, label)));
        let sets_apart = |fact: &Fact| {
            siblings
                .iter()
                .any(|other| value(other, &fact.label) != fact.value)
        };
        let [agent, model, suite] = headings(conditions);
        Self {
            agent,
            model,
            suite,
            conditions: telling.filter(sets_apart).collect(),
            scripted: conditions.iter().any(|fact| fact.label == "Scripted"),
            entries: ranked(skills),
        }
    }
}

/// Each skill by its latest measurement, and never by its best.
fn ranked(skills: BTreeMap<SkillKey, Vec<Measurement>>) -> Vec<Entry> {
    let names = Vec::from_iter(skills.keys().map(|(name, _)| name.clone()));
    let entry = |((name, repos), mut history): (SkillKey, Vec<Measurement>)| {
        history.sort_by(|a, b| (&b.started_at, &b.graded_at).cmp(&(&a.started_at, &a.graded_at)));
        // Trials that were graded again count once, by their last grades.
        history.dedup_by(|a, b| a.started_at == b.started_at);
        let is_shared = names.iter().filter(|other| **other == name).count() > 1;
        let source = repos.first().map_or("local", String::as_str);
        let skill = one_line(&if is_shared {
            format!("{name} ({source})")
        } else {
            name
        });
        Entry {
            skill,
            rank: String::new(),
            tied_with: Vec::new(),
            latest: history.remove(0),
            history,
        }
    };
    let mut entries = Vec::from_iter(skills.into_iter().map(entry));
    entries.sort_by(|a, b| b.latest.delta.value.total_cmp(&a.latest.delta.value));
    for index in 0..entries.len() {
        let own = &entries[index].latest;
        let others = || {
            entries
                .iter()
                .filter(|other| !std::ptr::eq(&other.latest, own))
        };
        let best = 1 + others().filter(|other| other.latest.is_above(own)).count();
        let tied =
            others().filter(|other| !other.latest.is_above(own) && !own.is_above(&other.latest));
        let tied_with = Vec::from_iter(tied.map(|other| other.skill.clone()));
        entries[index].rank = match tied_with.len() {
            0 => best.to_string(),
            count => format!("{best}–{}", best + count),
        };
        entries[index].tied_with = tied_with;
    }
    entries
}
