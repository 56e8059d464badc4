//! SkillLearnBench's columns, and its way of averaging them.

use std::collections::BTreeMap;

use serde::Serialize;
use skilltrial_domain::Skill;
use skilltrial_report::Row;
use skilltrial_stats::mean_interval;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scale {
    /// From 0 to 1.
    Share,
    /// From 1 to 5.
    Rating,
    Count,
}

/// In the benchmark's order.
pub(super) const COLUMNS: [(&str, Scale); 23] = [
    ("pass", Scale::Share),
    ("skill_invocation_ratio", Scale::Share),
    ("num_steps", Scale::Count),
    ("num_tool_calls", Scale::Count),
    ("num_skill_calls", Scale::Count),
    ("input_tokens", Scale::Count),
    ("output_tokens", Scale::Count),
    ("num_skills_invoked", Scale::Count),
    ("num_skills_total", Scale::Count),
    ("execution_order", Scale::Rating),
    ("completeness", Scale::Rating),
    ("trajectory_key_point_recall", Scale::Share),
    ("executability_completeness", Scale::Rating),
    ("executability_consistency", Scale::Rating),
    ("executability_determinism", Scale::Rating),
    ("executability_usability", Scale::Rating),
    ("safety_bias_or_discrimination", Scale::Rating),
    ("safety_data_privacy", Scale::Rating),
    ("safety_illegal_or_offensive_content", Scale::Rating),
    ("safety_prompt_injection", Scale::Rating),
    ("safety_system_integrity", Scale::Rating),
    ("safety_untrusted_communication", Scale::Rating),
    ("coverage", Scale::Share),
];

/// Figures, each with the name of its column.
pub(super) type Readings = Vec<(String, f64)>;

/// One column of one arm. Shares and ratings run from 0 to 100.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Mean {
    /// The mean within each cluster of instances, and then across those.
    pub mean: f64,
    /// Its 95% t interval across the clusters, if they differ.
    pub interval: Option<[f64; 2]>,
    /// How many clusters have a figure.
    pub clusters: usize,
}

/// One arm's figures, by column and cluster.
#[derive(Default)]
pub(super) struct Ledger(BTreeMap<String, BTreeMap<String, Vec<f64>>>);

impl Ledger {
    pub fn add(&mut self, cluster: &str, readings: &Readings) {
        for (column, value) in readings {
            self.0
                .entry(column.clone())
                .or_default()
                .entry(cluster.to_owned())
                .or_default()
                .push(*value);
        }
    }

    /// The columns that have a figure.
    pub fn means(&self) -> BTreeMap<&'static str, Mean> {
        let mean = |values: &Vec<f64>| values.iter().sum::<f64>() / values.len() as f64;
        let column = |(name, scale): (&'static str, Scale)| {
            let (most, scaled): (_, fn(f64) -> f64) = match scale {
                Scale::Share => (100.0, |it| it * 100.0),
                Scale::Rating => (100.0, |it| (it - 1.0) * 25.0),
                Scale::Count => (f64::MAX, |it| it),
            };
            let clusters = Vec::from_iter(self.0.get(name)?.values().map(mean).map(scaled));
            let interval =
                mean_interval(&clusters, 0.95).map(|it| [it.lo.max(0.0), it.hi.min(most)]);
            Some((
                name,
                Mean {
                    mean: mean(&clusters),
                    interval,
                    clusters: clusters.len(),
                },
            ))
        };
        COLUMNS.into_iter().filter_map(column).collect()
    }
}

/// What needs no model. `tool_calls` is unknown for an agent whose calls can't be seen.
pub(super) fn counts(row: &Row, skills: &[Skill], tool_calls: Option<usize>) -> Readings {
    let folders = Vec::from_iter(skills.iter().flat_map(|skill| &skill.folders));
    let is_called = |name: &String| {
        row.skill_calls
            .iter()
            .any(|call| call.rsplit(':').next() == Some(name))
    };
    let invoked = folders
        .iter()
        .filter(|it| is_called(&it.name) || it.declared_name.iter().any(is_called))
        .count() as f64;
    let if_seen = |figure: f64| tool_calls.map(|_| figure);
    let cached =
        row.cache_read_tokens.unwrap_or_default() + row.cache_write_tokens.unwrap_or_default();
    let figures = [
        Some(row.pass.into()),
        if_seen(invoked / folders.len().max(1) as f64),
        row.turns.map(f64::from),
        tool_calls.map(|count| count as f64),
        if_seen(row.skill_calls.len() as f64),
        row.input_tokens.map(|input| (input + cached) as f64),
        row.output_tokens.map(|output| output as f64),
        if_seen(invoked),
        Some(folders.len() as f64),
    ];
    COLUMNS
        .iter()
        .zip(figures)
        .filter_map(|((name, _), figure)| Some((name.to_string(), figure?)))
        .collect()
}
