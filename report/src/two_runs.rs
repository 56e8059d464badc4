//! Two runs side by side, with what differs between their set-ups.

use std::collections::BTreeSet;

use serde::Serialize;
use skilltrial_domain::{
    Gravity, format,
    text::{clip, counted, one_line},
};
use skilltrial_stats::corrected_level;

use crate::{
    ArmSummary, Estimate, NOTIONAL_NOTICE, Row, RunView, SCRIPTED_NOTICE, Summary, Verdict,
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
    pub fn new(runs: [(&str, RunView); 2]) -> Self {
        let [(name_a, a), (name_b, b)] = runs;
        let tasks = Tasks::of(a, b);
        let (shared, only_in_b): (Vec<_>, Vec<_>) = b
            .summary
            .skills
            .iter()
            .partition(|arm| arm_of(a, &arm.skill).is_some());
        let level = corrected_level(shared.len());
        let no_interval = why_no_interval(a, b);
        let mut arms = Vec::new();
        for arm in a.summary.skills.iter().chain(only_in_b) {
            let before = tasks.same_rows(a, &arm.skill);
            let after = tasks.same_rows(b, &arm.skill);
            let comparison = Look::whole(&after, &before, level).compare(a.summary.margin);
            // A reused trial may be in both runs, and is no draw from the later one.
            let has_reused = before
                .iter()
                .chain(&after)
                .any(|row| row.reused_from.is_some());
            let has_interval = !has_reused
                && no_interval.is_none()
                && comparison.verdict != Some(Verdict::Invalid);
            arms.push(ArmPair {
                skill: arm.skill.clone(),
                a: arm_of(a, &arm.skill).cloned(),
                b: arm_of(b, &arm.skill).cloned(),
                change: if has_interval { comparison.delta } else { None },
                tasks: comparison.shared_tasks.unwrap_or(0),
            });
        }

        let mut notes = notes_on("A", a);
        notes.extend(notes_on("B", b));
        let notional = a.summary.notional || b.summary.notional;
        if notional {
            notes.push(NOTIONAL_NOTICE.to_owned());
        }
        notes.push(match no_interval {
            Some(reason) => reason.to_owned(),
            None => format!(
                "B − A is in points of pass rate on the {} that both runs had unchanged, with a \
                 {} interval. The runs were not interleaved, so the difference includes any \
                 drift of the model or its provider. To compare two versions of a skill, make \
                 them two arms of one run.",
                counted(tasks.same.len(), "task"),
                figures::level(level)
            ),
        });
        let differences = match (a.meta, b.meta) {
            (Some(a), Some(b)) => a.differences(b),
            _ => differences_in_rows(a.summary, b.summary),
        };
        Self {
            format_version: format::PRINTED,
            scripted: a.summary.scripted || b.summary.scripted,
            notional,
            a: name_a.to_owned(),
            b: name_b.to_owned(),
            differences,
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
        let mut blocks = Vec::new();
        if self.scripted {
            blocks.push(SCRIPTED_NOTICE.to_owned());
        }
        blocks.push(text(&format!("A is {}, and B is {}.", self.a, self.b)));
        let set_up = self.set_up_table();
        if set_up.len() > 1 {
            blocks.push(draw(&set_up));
        } else {
            blocks.push("Nothing in their set-ups is known to differ.".to_owned());
        }
        blocks.extend(self.tasks.sentences().iter().map(|sentence| text(sentence)));
        blocks.push(draw(&self.arm_table()));
        blocks.extend(self.notes.iter().map(|note| text(&format!("Note: {note}"))));
        blocks.join("\n\n") + "\n"
    }

    /// When and with which seed always differ, and so are only in the JSON.
    fn set_up_table(&self) -> Table {
        let mut table = vec![clipped(&["What differs", "A", "B"])];
        for Difference {
            aspect,
            bearing,
            a,
            b,
        } in &self.differences
        {
            if *bearing != Bearing::Occasion {
                table.push(clipped(&[aspect, a, b]));
            }
        }
        table
    }

    fn arm_table(&self) -> Table {
        let columns = [table::PASS_RATE, table::DELTA, table::VERDICT, table::COST];
        let header = ["Arm", "Run"]
            .into_iter()
            .chain(columns.map(|(title, _)| title));
        let mut table = vec![header.chain(["B − A"]).map(str::to_owned).collect()];
        for pair in &self.arms {
            let mut change = or_dash(pair.change, figures::estimate);
            if pair.change.is_some() && pair.tasks < self.tasks.same.len() {
                change += &format!(" on {}", counted(pair.tasks, "task"));
            }
            for (letter, arm, change) in [("A", &pair.a, String::new()), ("B", &pair.b, change)] {
                let Some(arm) = arm else { continue };
                let mut row = vec![pair.skill.clone(), letter.to_owned()];
                for (_, cell) in &columns {
                    row.push(or_dash(cell(arm), |text| text));
                }
                row.push(change);
                table.push(row);
            }
        }
        table
    }
}

impl Tasks {
    fn of(a: RunView, b: RunView) -> Self {
        let in_a: BTreeSet<_> = a.summary.tasks.iter().cloned().collect();
        let in_b: BTreeSet<_> = b.summary.tasks.iter().cloned().collect();
        let shared = &in_a & &in_b;
        let mut changed = BTreeSet::new();
        if let (Some(a), Some(b)) = (a.meta, b.meta) {
            let before = a.task_contents();
            let after = b.task_contents();
            for id in &shared {
                if before.get(id.as_str()) != after.get(id.as_str()) {
                    changed.insert(id.clone());
                }
            }
        }
        Self {
            same: &shared - &changed,
            changed,
            only_in_a: &in_a - &in_b,
            only_in_b: &in_b - &in_a,
        }
    }

    /// An arm's counted rows on the tasks that are the same in both runs.
    fn same_rows<'a>(&self, run: RunView<'a>, arm: &str) -> Vec<&'a Row> {
        let mut rows = run.counted_rows_of(arm);
        rows.retain(|row| self.same.contains(&row.task));
        rows
    }

    fn sentences(&self) -> Vec<String> {
        let kinds = [
            ("changed", &self.changed),
            ("only in A", &self.only_in_a),
            ("only in B", &self.only_in_b),
        ];
        let mut sentences = Vec::new();
        for (kind, ids) in kinds {
            if ids.is_empty() {
                continue;
            }
            let names = Vec::from_iter(ids.iter().take(10).map(String::as_str)).join(", ");
            let more = if ids.len() > 10 { " and more" } else { "" };
            sentences.push(format!(
                "{} {kind}: {names}{more}.",
                counted(ids.len(), "task")
            ));
        }
        sentences
    }
}

/// All that other tools' results say of their set-up.
fn differences_in_rows(a: &Summary, b: &Summary) -> Vec<Difference> {
    let mut differences = Vec::new();
    for (aspect, a, b) in [("Agent", &a.agent, &b.agent), ("Model", &a.model, &b.model)] {
        if a != b {
            differences.push(Difference {
                aspect: aspect.to_owned(),
                bearing: Bearing::Condition,
                a: or_dash(a.as_deref(), str::to_owned),
                b: or_dash(b.as_deref(), str::to_owned),
            });
        }
    }
    differences
}

fn arm_of<'a>(run: RunView<'a>, name: &str) -> Option<&'a ArmSummary> {
    run.summary.skills.iter().find(|arm| arm.skill == name)
}

fn why_no_interval(a: RunView, b: RunView) -> Option<&'static str> {
    if let (Some(a), Some(b)) = (a.meta, b.meta)
        && a.started_at == b.started_at
    {
        return Some("Both runs hold the same trials, so B − A has no interval.");
    }
    if a.rows
        .iter()
        .chain(b.rows)
        .any(|row| row.until_decided.is_some())
    {
        return Some("A run stopped its arms early, so no interval for B − A would hold.");
    }
    None
}

fn notes_on(letter: &str, run: RunView) -> Vec<String> {
    let mut notes = Vec::new();
    for caveat in &run.summary.caveats {
        if caveat.code.gravity() != Gravity::Informs {
            notes.push(format!("{letter}: {}", caveat.message));
        }
    }
    if run.meta.is_none() {
        notes.push(format!(
            "{letter} has no meta.json, so other differences may exist, in the tasks too."
        ));
    }
    notes
}

fn clipped(cells: &[&str]) -> Vec<String> {
    cells
        .iter()
        .map(|cell| clip(cell, 100).to_owned())
        .collect()
}
