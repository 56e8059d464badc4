//! The names of the files in a run's folder.

use skilltrial_domain::text::{clip, slug};
use skilltrial_report::Row;

pub(crate) const RESULTS: &str = "results.jsonl";
pub(crate) const META: &str = "meta.json";
pub(crate) const STATE: &str = "state";
pub(crate) const JUDGE_AUDIT: &str = "judge.jsonl";
pub(crate) const PROGRESS: &str = "state/progress.json";
pub(crate) const TRANSCRIPTS: &str = "transcripts";
pub(super) const LOCK: &str = "state/client.lock";

/// For a run on a cluster, whose store is elsewhere: each result as the coordinator committed it.
pub(super) const EVIDENCE: &str = "state/evidence.jsonl";

/// What a trial's files are called, given the indices of its arm and task.
pub(crate) fn trial_name(row: &Row, arm: u32, task: u32) -> String {
    format!(
        "{}__{}__{}",
        file_name(&row.skill, arm),
        file_name(&row.task, task),
        row.trial
    )
}

/// An id as part of a file name. One that had to be altered gets its index, to stay distinct.
fn file_name(id: &str, index: u32) -> String {
    match slug(id) {
        same if same == id && !id.contains("__") && id.is_ascii() => same,
        altered => format!("{}~{index}", clip(&altered, 24)),
    }
}
