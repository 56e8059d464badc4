//! Ranks skills across runs, wherever their conditions were the same.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use serde::Serialize;
use skilltrial_domain::{
    CaveatCode, Field, Use, format,
    text::{clip, counted, one_line},
};

use crate::{
    ArmSummary, Meta, Page, SCRIPTED_NOTICE, Summary, Verdict, draw,
    figures::{self, NO_FIGURE, or_dash},
    meta::SUITE,
    page::{Common, Fact, Figure},
};

const SAMPLE: &str =
    "SAMPLE: this site shows what a leaderboard looks like. Draw no conclusion from it.";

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

/// Strangers' skills may share a name, so a skill is known by its repositories too.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SkillKey {
    name: String,
    repos: BTreeSet<String>,
}

/// What the runs on one board have in common.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Conditions {
    setup: BTreeMap<Field, String>,
    suite: String,
}

impl Leaderboard {
    /// With `is_sample`, or any scripted run, the whole site says that it is a sample.
    pub fn new(title: &str, entrants: &[Entrant], is_sample: bool) -> Self {
        let mut groups = BTreeMap::<Conditions, BTreeMap<SkillKey, Vec<Measurement>>>::new();
        let mut unranked = Vec::new();
        for entrant in entrants {
            let meta = match entrant.fit_to_rank() {
                Ok(meta) => meta,
                Err(reason) => {
                    unranked.push(Unranked::new(entrant, None, reason));
                    continue;
                }
            };
            for arm in entrant.summary.skill_arms() {
                match Measurement::of(entrant, meta, arm) {
                    Ok((skill, measurement)) => {
                        let group = groups.entry(Conditions::of(meta)).or_default();
                        group.entry(skill).or_default().push(measurement);
                    }
                    Err(reason) => unranked.push(Unranked::new(entrant, Some(&arm.skill), &reason)),
                }
            }
        }
        let all_conditions = Vec::from_iter(groups.keys().cloned());
        let mut groups = Vec::from_iter(groups);
        // This is the order of boards whose latest runs began at the same time.
        groups.sort_by_cached_key(|(conditions, _)| conditions.facts());
        let mut boards = Vec::new();
        for (conditions, skills) in groups {
            boards.push(Board::new(&conditions, skills, &all_conditions));
        }
        boards.sort_by_key(|board| Reverse(board.latest_start().cloned()));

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
        let mut blocks =
            Vec::from_iter(self.common.notices.iter().map(|notice| notice.text.clone()));
        blocks.extend(self.boards.iter().map(Board::terminal));
        blocks.extend(self.unranked.iter().map(Unranked::sentence));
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
                "Its skills were learned on some of its tasks. A run on only the other tasks can \
                 be ranked.",
            )
        } else if summary.incomplete {
            Err("Some of its results are missing.")
        } else if !summary.is_against_no_skill() {
            Err("It compares set-ups other than a skill against the bare agent.")
        } else if summary.skill_arms().next().is_none() {
            Err("It measured no skill.")
        } else {
            Ok(meta)
        }
    }
}

impl Unranked {
    fn new(entrant: &Entrant, skill: Option<&str>, reason: &str) -> Self {
        Self {
            run: one_line(entrant.summary.run_id.as_deref().unwrap_or("unnamed")),
            skill: skill.map(one_line),
            reason: one_line(reason),
            href: entrant.href.clone(),
        }
    }

    fn sentence(&self) -> String {
        let Self { run, reason, .. } = self;
        match &self.skill {
            Some(skill) => format!("Not ranked: {skill} in {run}. {reason}"),
            None => format!("Not ranked: {run}. {reason}"),
        }
    }
}

impl Conditions {
    fn of(meta: &Meta) -> Self {
        let mut setup = BTreeMap::new();
        for (field, value) in meta.setup().values() {
            if field.matters_for(Use::Rank) {
                setup.insert(field, one_line(&value));
            }
        }
        Self {
            setup,
            suite: meta.suite(),
        }
    }

    fn value(&self, field: &Field) -> &str {
        self.setup.get(field).map_or(NO_FIGURE, String::as_str)
    }

    fn has_heading_of(&self, other: &Self) -> bool {
        self.value(&Field::Agent) == other.value(&Field::Agent)
            && self.value(&Field::Model) == other.value(&Field::Model)
            && self.suite == other.suite
    }

    fn facts(&self) -> Vec<Fact> {
        let mut facts = Vec::new();
        for (field, value) in &self.setup {
            facts.push(Fact::new(&field.label(), value));
        }
        facts.push(Fact::new(SUITE, &self.suite));
        facts
    }

    /// What sets its board apart from the others with the same heading, in alphabetical order.
    fn distinguishing_facts(&self, all: &[Self]) -> Vec<Fact> {
        let mut facts = BTreeSet::new();
        for other in all.iter().filter(|other| other.has_heading_of(self)) {
            for field in self.setup.keys().chain(other.setup.keys()) {
                if self.value(field) != other.value(field) {
                    facts.insert(Fact::new(&field.label(), self.value(field)));
                }
            }
        }
        Vec::from_iter(facts)
    }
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
        let (Some(verdict), Some(delta)) = (comparison.verdict, comparison.delta) else {
            return Err("It was not compared with a baseline.".to_owned());
        };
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
        let stopped = if comparison
            .stopped_after
            .or(comparison.given_up_after)
            .is_some()
        {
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
        let name = arm.skill.clone();
        Ok((SkillKey { name, repos }, measurement))
    }

    /// Only intervals that don't overlap put one skill above another.
    fn is_above(&self, other: &Self) -> bool {
        self.delta.lo > other.delta.hi
    }
}

impl Board {
    fn new(
        conditions: &Conditions,
        skills: BTreeMap<SkillKey, Vec<Measurement>>,
        all: &[Conditions],
    ) -> Self {
        Self {
            agent: conditions.value(&Field::Agent).to_owned(),
            model: conditions.value(&Field::Model).to_owned(),
            suite: conditions.suite.clone(),
            conditions: conditions.distinguishing_facts(all),
            scripted: conditions.setup.contains_key(&Field::Scripted),
            entries: ranked(skills),
        }
    }

    fn latest_start(&self) -> Option<&String> {
        self.entries
            .iter()
            .map(|entry| &entry.latest.started_at)
            .max()
    }

    fn terminal(&self) -> String {
        let mut heading = format!("{}, {}, {}", self.agent, self.model, self.suite);
        for Fact { label, value } in &self.conditions {
            heading += &format!("; {label}: {value}");
        }
        let header = [
            "Rank",
            "Skill",
            "Δ points",
            "Level",
            "Verdict",
            "Cost",
            "Runs",
        ];
        let mut table = vec![header.map(str::to_owned).to_vec()];
        table.extend(self.entries.iter().map(Entry::cells));
        format!("{heading}\n{}", draw(&table))
    }
}

impl Entry {
    /// With no rank yet.
    fn new(skill: &str, mut history: Vec<Measurement>) -> Self {
        history.sort_by(|a, b| (&b.started_at, &b.graded_at).cmp(&(&a.started_at, &a.graded_at)));
        // Trials that were graded again count once, by their last grades.
        history.dedup_by(|a, b| a.started_at == b.started_at);
        Self {
            skill: one_line(skill),
            rank: String::new(),
            tied_with: Vec::new(),
            latest: history.remove(0),
            history,
        }
    }

    fn cells(&self) -> Vec<String> {
        vec![
            self.rank.clone(),
            self.skill.clone(),
            self.latest.delta.text.clone(),
            self.latest.level.clone(),
            self.latest.verdict.name().to_owned(),
            self.latest.cost.clone(),
            (self.history.len() + 1).to_string(),
        ]
    }
}

/// Each skill by its latest measurement, and never by its best.
fn ranked(skills: BTreeMap<SkillKey, Vec<Measurement>>) -> Vec<Entry> {
    let names = Vec::from_iter(skills.keys().map(|skill| skill.name.clone()));
    let mut entries = Vec::new();
    for (SkillKey { mut name, repos }, history) in skills {
        let is_shared = names.iter().filter(|other| **other == name).count() > 1;
        if is_shared {
            let source = repos.first().map_or("local", String::as_str);
            name += &format!(" ({source})");
        }
        entries.push(Entry::new(&name, history));
    }
    entries.sort_by(|a, b| b.latest.delta.value.total_cmp(&a.latest.delta.value));
    for index in 0..entries.len() {
        let own = &entries[index].latest;
        let mut best = 1;
        let mut tied_with = Vec::new();
        for (other_index, other) in entries.iter().enumerate() {
            if other_index == index {
                continue;
            }
            if other.latest.is_above(own) {
                best += 1;
            } else if !own.is_above(&other.latest) {
                tied_with.push(other.skill.clone());
            }
        }
        entries[index].rank = match tied_with.len() {
            0 => best.to_string(),
            count => format!("{best}–{}", best + count),
        };
        entries[index].tied_with = tied_with;
    }
    entries
}
