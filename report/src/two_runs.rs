//! Two runs side by side, with what differs between their set-ups.

use std::collections::BTreeSet;

use serde::Serialize;
use skilltrial_domain::{
    Gravity, format,
    text::{clip, counted, one_line},
};
use skilltrial_stats::corrected_level;

use crate::{
    ArmSummary, Estimate, NOTIONAL_NOTICE, Row, RunView, SCRIPTED_NOTICE, Verdict,
    comparison::Look,
    draw,
    figures::{self, or_dash},
    markdown,
    meta::{Bearing, Difference},
    table::{self, Table},
};

/// Run A beside run B.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TwoRuns {
    format_version: u32,
    scripted: bool,
    notional: bool,
    a: String,
    b: String,
    differences: Vec<Difference>,
    tasks: Tasks,
    level: f64,
    arms: Vec<ArmPair>,
    notes: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Tasks {
    same: BTreeSet<String>,
    changed: BTreeSet<String>,
    only_in_a: BTreeSet<String>,
    only_in_b: BTreeSet<String>,
}

#[derive(Clone, Debug, Serialize)]
struct ArmPair {
    skill: String,
    a: Option<ArmSummary>,
    b: Option<ArmSummary>,
    /// B's pass rate less A's, on the tasks that are the same in both.
    change: Option<Estimate>,
    /// How many of those it has graded trials of in both.
    tasks: usize,
}

impl TwoRuns {
    /// Each run comes with the name that the user knows it by.
    pub fn new([(name_a, a), (name_b, b)]: [(&str, RunView); 2]) -> Self {
        let tasks = Tasks::of(a, b);
        let metas = a.meta.zip(b.meta);
        let find = |run: RunView, name: &str| {
            run.summary
                .skills
                .iter()
                .find(|it| it.skill == name)
                .cloned()
        };
        let only_in_b = b
            .summary
            .skills
            .iter()
            .filter(|arm| find(a, &arm.skill).is_none());
        let level = corrected_level(b.summary.skills.len() - only_in_b.clone().count());
        let was_stopped = [a, b]
            .iter()
            .any(|run| run.rows.iter().any(|it| it.until_decided.is_some()));
        let are_same_trials = metas.is_some_and(|(a, b)| a.started_at == b.started_at);
        let pair = |arm: &ArmSummary| {
            let [before, after] =
                [a, b]
                    .map(|run| run.counted_rows_of(&arm.skill))
                    .map(|mut rows: Vec<&Row>| {
                        rows.retain(|row| tasks.same.contains(&row.task));
                        rows
                    });
            let change = Look::whole(&after, &before, level).compare(a.summary.margin);
            ArmPair {
                skill: arm.skill.clone(),
                tasks: change.shared_tasks.unwrap_or(0),
                a: find(a, &arm.skill),
                b: find(b, &arm.skill),
                change: change.delta.filter(|_| {
                    !was_stopped && !are_same_trials && change.verdict != Some(Verdict::Invalid)
                }),
            }
        };
        let arms: Vec<_> = a.summary.skills.iter().chain(only_in_b).map(pair).collect();

        let mut notes = Vec::new();
        for (letter, run) in [("A", a), ("B", b)] {
            let weighty = run
                .summary
                .caveats
                .iter()
                .filter(|caveat| caveat.code.gravity() != Gravity::Informs);
            notes.extend(weighty.map(|caveat| format!("{letter}: {}", caveat.message)));
            notes.extend(run.meta.is_none().then(|| {
                format!(
                    "{letter} has no meta.json, so other differences may exist, in the tasks too."
                )
            }));
        }
        let notional = a.summary.notional || b.summary.notional;
        notes.extend(notional.then(|| NOTIONAL_NOTICE.to_owned()));
        notes.push(match was_stopped {
            _ if are_same_trials => {
                "Both hold the same trials, so B − A has no interval.".to_owned()
            }
            true => "A run stopped its arms early, so no interval for B − A would hold.".to_owned(),
            false => format!(
                "B − A is in points of pass rate on the {} that both runs had unchanged, with a {} \
                 interval. The runs were not interleaved, so it includes any drift of the model or \
                 its provider. To compare two versions of a skill, make them two arms of one run.",
                counted(tasks.same.len(), "task"),
                figures::level(level)
            ),
        });
        Self {
            format_version: format::PRINTED,
            scripted: a.summary.scripted || b.summary.scripted,
            notional,
            a: name_a.to_owned(),
            b: name_b.to_owned(),
            differences: metas.map_or_else(|| differences_in_rows(a, b), |(a, b)| a.differences(b)),
            tasks,
            level,
            arms,
            notes,
        }
    }

    /// For a terminal.
    pub fn terminal(&self) -> String {
        self.write(one_line, |table| draw(table))
    }

    /// In Markdown.
    pub fn markdown(&self) -> String {
        self.write(markdown::text, |table| {
            Vec::from_iter(markdown::table_lines(table)).join("\n")
        })
    }

    fn write(&self, text: fn(&str) -> String, draw: fn(&Table) -> String) -> String {
        let mut blocks = Vec::from_iter(self.scripted.then(|| SCRIPTED_NOTICE.to_owned()));
        blocks.push(text(&format!("A is {}, and B is {}.", self.a, self.b)));
        blocks.push(match self.set_up_table() {
            table if table.len() > 1 => draw(&table),
            _ => "Nothing in their set-ups is known to differ.".to_owned(),
        });
        blocks.extend(self.tasks.sentences().iter().map(|sentence| text(sentence)));
        blocks.push(draw(&self.arm_table()));
        blocks.extend(self.notes.iter().map(|note| text(&format!("Note: {note}"))));
        blocks.join("\n\n") + "\n"
    }

    /// When and with which seed always differ, and so are only in the JSON.
    fn set_up_table(&self) -> Table {
        let is_telling = |it: &&Difference| it.bearing != Bearing::Occasion;
        let rows = self
            .differences
            .iter()
            .filter(is_telling)
            .map(|it| [&*it.aspect, &it.a, &it.b]);
        let cells = |row: [&str; 3]| row.map(|cell| clip(cell, 100).to_owned()).to_vec();
        [["What differs", "A", "B"]]
            .into_iter()
            .chain(rows)
            .map(cells)
            .collect()
    }

    fn arm_table(&self) -> Table {
        let columns = [table::PASS_RATE, table::DELTA, table::VERDICT, table::COST];
        let header = ["Arm", "Run"]
            .into_iter()
            .chain(columns.map(|(title, _)| title));
        let mut table = vec![header.chain(["B − A"]).map(str::to_owned).collect()];
        for pair in &self.arms {
            let basis = (pair.tasks < self.tasks.same.len())
                .then(|| format!(" on {}", counted(pair.tasks, "task")));
            let change = or_dash(pair.change, |it| {
                figures::estimate(it) + basis.as_deref().unwrap_or_default()
            });
            for (letter, arm, change) in [("A", &pair.a, String::new()), ("B", &pair.b, change)] {
                let Some(arm) = arm else { continue };
                let cells = columns
                    .iter()
                    .map(|(_, cell)| or_dash(cell(arm), |text| text));
                table.push(
                    [pair.skill.clone(), letter.to_owned()]
                        .into_iter()
                        .chain(cells)
                        .chain([change])
                        .collect(),
                );
            }
        }
        table
    }
}

impl Tasks {
    fn of(a: RunView, b: RunView) -> Self {
        let [in_a, in_b] = [a, b].map(|run| BTreeSet::from_iter(run.summary.tasks.iter().cloned()));
        let contents = a
            .meta
            .zip(b.meta)
            .map(|(a, b)| (a.task_contents(), b.task_contents()));
        let is_same = |id: &String| {
            contents
                .as_ref()
                .is_none_or(|(a, b)| a.get(&**id) == b.get(&**id))
        };
        let (same, changed) = in_a.intersection(&in_b).cloned().partition(is_same);
        Self {
            same,
            changed,
            only_in_a: &in_a - &in_b,
            only_in_b: &in_b - &in_a,
        }
    }

    fn sentences(&self) -> Vec<String> {
        let kinds = [
            ("changed", &self.changed),
            ("only in A", &self.only_in_a),
            ("only in B", &self.only_in_b),
        ];
        let describe = |(kind, ids): (&str, &BTreeSet<String>)| {
            let names = Vec::from_iter(ids.iter().take(10).map(String::as_str)).join(", ");
            let more = if ids.len() > 10 { " and more" } else { "" };
            format!("{} {kind}: {names}{more}.", counted(ids.len(), "task"))
        };
        kinds
            .into_iter()
            .filter(|(_, ids)| !ids.is_empty())
            .map(describe)
            .collect()
    }
}

/// All that other tools' results say of their set-up.
fn differences_in_rows(a: RunView, b: RunView) -> Vec<Difference> {
    let a = a.summary;
    let b = b.summary;
    let aspects = [("Agent", &a.agent, &b.agent), ("Model", &a.model, &b.model)];
    let describe = |(aspect, a, b): (&str, &Option<String>, &Option<String>)| {
        let [a, b] = [a, b].map(|value| or_dash(value.clone(), |text| text));
        Difference {
            aspect: aspect.to_owned(),
            bearing: Bearing::Condition,
            a,
            b,
        }
    };
    aspects
        .into_iter()
        .filter(|(_, a, b)| a != b)
        .map(describe)
        .collect()
}
