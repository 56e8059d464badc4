//! Makes one run's `meta.json` of its shards'.

use std::{collections::BTreeMap, path::Path};

use skilltrial_domain::{Digest, Ending, Problem, Shard, Use, text::counted};

use super::{Difference, Meta};

use crate::figures::NO_FIGURE;

impl Meta {
    /// The run that these shards, each with its folder, belong to. Some may be missing.
    ///
    /// A shard that was killed has more rows than it recorded, so `rows` counts those of all.
    pub fn merge(shards: &[(&Path, &Self)], rows: u64) -> Result<Self, Problem> {
        let by_index = by_index(shards)?;
        let mut all = by_index.values().map(|(_, meta)| *meta);
        let first = all
            .next()
            .ok_or(Problem::new("no shard has results", "resume one"))?;
        let count = first.shard.map_or(1, Shard::count);
        let mut merged = Self {
            shard: None,
            spec_hash: None,
            spent_usd: first.whole_spend(),
            ..first.clone()
        };
        for shard in all {
            merged.add_shard(shard);
        }
        merged.merged_from = by_index
            .values()
            .map(|(_, meta)| meta.run_id.clone())
            .collect();
        let name = shared_start(&merged.merged_from);
        merged.run_id = format!(
            "{name}-{}",
            &Digest::of_json(&merged.merged_from).short()[..6]
        );
        merged.trials_finished = rows;
        merged.trials_planned =
            ((first.arms.len() * first.tasks.len()) as u64).saturating_mul(first.trials.into());
        let missing = Vec::from_iter((1..=count).filter(|index| !by_index.contains_key(index)));
        if !missing.is_empty() {
            let numbers = Vec::from_iter(missing.iter().take(20).map(u32::to_string)).join(", ");
            let lack = counted(missing.len(), "shard");
            merged.ending = Some(Ending::Aborted(format!(
                "it lacks {lack} of {count}: {numbers}"
            )));
            merged.spent_usd = None;
        }
        Ok(merged)
    }

    fn add_shard(&mut self, shard: &Self) {
        if self.agent_version.is_none() {
            self.agent_version.clone_from(&shard.agent_version);
        }
        if self.model == self.asked_model {
            self.model.clone_from(&shard.model);
        }
        self.scripted |= shard.scripted;
        self.other_agent_versions
            .extend(shard.other_agent_versions.clone());
        self.workers.extend(shard.workers.iter().cloned());
        self.worker_releases
            .extend(shard.worker_releases.iter().cloned());
        self.prices.0.extend(shard.prices.0.clone());
        for (name, ids) in &shard.images_used {
            self.images_used
                .entry(name.clone())
                .or_default()
                .extend(ids.iter().cloned());
        }
        for (name, id) in &shard.images {
            if let Some(ours) = self.images.get(name).filter(|ours| *ours != id) {
                self.images_used
                    .entry(name.clone())
                    .or_default()
                    .extend([ours.clone(), id.clone()]);
            }
        }
        self.limits.max_run_usd = sum(self.limits.max_run_usd, shard.limits.max_run_usd);
        self.started_at = self.started_at.clone().min(shard.started_at.clone());
        self.finished_at = self
            .finished_at
            .take()
            .zip(shard.finished_at.clone())
            .map(|(a, b)| a.max(b));
        if self.ending == Some(Ending::Complete) {
            self.ending.clone_from(&shard.ending);
        }
        self.spent_usd = sum(self.spent_usd, shard.whole_spend());
        for caveat in &shard.caveats {
            if !self.caveats.contains(caveat) {
                self.caveats.push(caveat.clone());
            }
        }
        self.lost_attempts = self.lost_attempts.saturating_add(shard.lost_attempts);
        self.resumes = self.resumes.saturating_add(shard.resumes);
    }

    /// The first reason why `other` can't be a shard of the same run.
    fn mismatch(&self, other: &Self) -> Option<String> {
        if self.shard.map(Shard::count) != other.shard.map(Shard::count) {
            return Some("the number of shards".to_owned());
        }
        if let Some(change) = self.setup().conflict(&other.setup(), Use::Merge) {
            let ours = change.before.as_deref().unwrap_or(NO_FIGURE);
            let theirs = change.after.as_deref().unwrap_or(NO_FIGURE);
            return Some(format!(
                "\"{}\": {theirs} against {ours}",
                change.field.label()
            ));
        }
        if let Some(Difference { aspect, a, b, .. }) = self.difference_in_design(other) {
            return Some(format!("\"{aspect}\": {b} against {a}"));
        }
        let is_reordered = self
            .tasks
            .iter()
            .zip(&other.tasks)
            .any(|(a, b)| a.id != b.id);
        is_reordered.then(|| "the order of its tasks".to_owned())
    }
}

/// Unknown if either is.
fn sum(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    Some(a? + b?)
}

type ShardFolder<'a> = (&'a Path, &'a Meta);

fn by_index<'a>(shards: &[ShardFolder<'a>]) -> Result<BTreeMap<u32, ShardFolder<'a>>, Problem> {
    let mut by_index = BTreeMap::<u32, ShardFolder>::new();
    for &(folder, meta) in shards {
        let Some(shard) = meta.shard else {
            let remedy = "only runs with --shard are merged; `skilltrial compare` sets two runs \
                side by side, and `skilltrial leaderboard` many";
            return Err(Problem::at(folder, "is a whole run, not a shard", remedy));
        };
        // With each, since two may share a price that the first one never needed.
        for (other_folder, other) in by_index.values() {
            if let Some(aspect) = Meta::mismatch(other, meta) {
                let cause = format!("differs from {} in {aspect}", other_folder.display());
                let remedy = "merge only shards that had the same options and files";
                return Err(Problem::at(folder, cause, remedy));
            }
        }
        if let Some((earlier, _)) = by_index.insert(shard.index(), (folder, meta)) {
            let cause = format!("is shard {shard}, and so is {}", earlier.display());
            return Err(Problem::at(folder, cause, "name each shard once"));
        }
    }
    Ok(by_index)
}

/// The words that all the names begin with.
fn shared_start(names: &[String]) -> String {
    let mut words: Vec<_> = names[0].split('-').collect();
    for name in names {
        words.truncate(
            words
                .iter()
                .zip(name.split('-'))
                .take_while(|(a, b)| *a == b)
                .count(),
        );
    }
    words.push("merged");
    words.join("-")
}
