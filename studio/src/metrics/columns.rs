//! SkillLearnBench's columns, and its way of averaging them.

use std::collections::BTreeMap;

use serde::Serialize;
use skilltrial_domain::{Skill, SkillFolder};
use skilltrial_report::Row;
use skilltrial_stats::mean_interval;

#[derive(Clone, Copy)]
pub(super) enum Scale {
    /// From 0 to 1.
    Share,
    /// From 1 to 5.
    Rating,
    Count,
}

impl Scale {
    /// Shares and ratings are shown from 0 to 100.
    fn shown(self, value: f64) -> f64 {
        match self {
            Self::Share => value * 100.0,
            Self::Rating => (value - 1.0) * 25.0,
            Self::Count => value,
        }
    }

    fn most_shown(self) -> f64 {
        match self {
            Self::Share | Self::Rating => 100.0,
            Self::Count => f64::MAX,
        }
    }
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
#[derive(Clone, Default)]
pub(super) struct ArmReadings(BTreeMap<String, BTreeMap<String, Vec<f64>>>);

impl ArmReadings {
    pub fn add(&mut self, cluster: &str, readings: &[(String, f64)]) {
        for (column, value) in readings {
            let clusters = self.0.entry(column.clone()).or_default();
            clusters.entry(cluster.to_owned()).or_default().push(*value);
        }
    }

    /// The columns that have a figure.
    pub fn means(&self) -> BTreeMap<&'static str, Mean> {
        let mut means = BTreeMap::new();
        for (name, scale) in COLUMNS {
            if let Some(clusters) = self.0.get(name) {
                means.insert(name, Mean::across(clusters, scale));
            }
        }
        means
    }
}

impl Mean {
    fn across(clusters: &BTreeMap<String, Vec<f64>>, scale: Scale) -> Self {
        let means: Vec<_> = clusters
            .values()
            .map(|values| scale.shown(mean(values)))
            .collect();
        let interval = mean_interval(&means, 0.95)
            .map(|interval| [interval.lo.max(0.0), interval.hi.min(scale.most_shown())]);
        Self {
            mean: mean(&means),
            interval,
            clusters: means.len(),
        }
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// What needs no model. `tool_calls` is unknown for an agent whose calls can't be seen.
pub(super) fn counts(row: &Row, skills: &[Skill], tool_calls: Option<usize>) -> Readings {
    let folders: Vec<_> = skills.iter().flat_map(|skill| &skill.folders).collect();
    let mut figures = vec![
        ("pass", f64::from(row.pass)),
        ("num_skills_total", folders.len() as f64),
    ];
    if let Some(turns) = row.turns {
        figures.push(("num_steps", f64::from(turns)));
    }
    if let Some(input) = row.input_tokens {
        let cached =
            row.cache_read_tokens.unwrap_or_default() + row.cache_write_tokens.unwrap_or_default();
        figures.push(("input_tokens", (input + cached) as f64));
    }
    if let Some(output) = row.output_tokens {
        figures.push(("output_tokens", output as f64));
    }
    if let Some(tool_calls) = tool_calls {
        let invoked = folders
            .iter()
            .filter(|folder| is_invoked(folder, row))
            .count() as f64;
        figures.extend([
            (
                "skill_invocation_ratio",
                invoked / folders.len().max(1) as f64,
            ),
            ("num_tool_calls", tool_calls as f64),
            ("num_skill_calls", row.skill_calls.len() as f64),
            ("num_skills_invoked", invoked),
        ]);
    }
    figures
        .into_iter()
        .map(|(column, figure)| (column.to_owned(), figure))
        .collect()
}

fn is_invoked(skill: &SkillFolder, row: &Row) -> bool {
    row.skill_calls.iter().any(|call| {
        let name = call.rsplit(':').next().unwrap_or(call);
        name == skill.name || Some(name) == skill.declared_name.as_deref()
    })
}
