//! Writes files about a run where the user says, and never over a run's results.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use skilltrial_domain::Problem;
use skilltrial_report::{MAX_JOB_SUMMARY_BYTES, RunView, Summary, atif, markdown_within};

use crate::{
    files::write_json,
    store::{
        layout::{JUDGE_AUDIT, META, RESULTS, STATE, TRANSCRIPTS, trial_name},
        stored_run::{PLUGIN_EVAL_RESULTS, StoredRun},
        trial_files::TrialFiles,
    },
};

impl StoredRun {
    /// Writes a file that the user has named, unless it holds the results of one of `runs`.
    pub fn write_about(runs: &[&Self], path: &Path, text: &str) -> Result<(), Problem> {
        for run in runs {
            run.check_may_write(path)?;
        }
        write_file(path, text)
    }

    /// A slip such as `--csv results.jsonl` must not cost a run.
    pub(crate) fn check_may_write(&self, path: &Path) -> Result<(), Problem> {
        let Ok(target) = path.canonicalize() else {
            return Ok(());
        };

        let names = [RESULTS, META, JUDGE_AUDIT, PLUGIN_EVAL_RESULTS];
        let is_of_a_run = names.iter().any(|name| target.ends_with(name))
            || target.ancestors().any(is_subfolder_of_a_run);
        if is_of_a_run || self.file.canonicalize().is_ok_and(|own| own == target) {
            return Err(Problem::at(
                path,
                "holds a run's results",
                "name another file to write",
            ));
        }
        Ok(())
    }
}

fn is_subfolder_of_a_run(folder: &Path) -> bool {
    (folder.ends_with(STATE) || folder.ends_with(TRANSCRIPTS))
        && folder.with_file_name(RESULTS).exists()
}

/// Written in place, since it may be `/dev/stdout`.
pub(crate) fn write_file(path: &Path, text: &str) -> Result<(), Problem> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).map_err(|error| Problem::unwritable(path, error))?;
    }
    fs::write(path, text).map_err(|error| Problem::unwritable(path, error))
}

/// GitHub drops the whole of a summary that is too long.
pub(crate) fn add_to_job_summary(
    path: &Path,
    summary: &Summary,
    link: Option<&str>,
) -> io::Result<()> {
    let mut file = File::options().create(true).append(true).open(path)?;
    let used = file.metadata()?.len().try_into().unwrap_or(usize::MAX);
    let gap = if used > 0 { "\n\n" } else { "" };
    let room = (MAX_JOB_SUMMARY_BYTES - gap.len()).saturating_sub(used);
    let text = markdown_within(summary, room, link);
    if text.is_empty() {
        return Err(io::Error::other("the job summary is full"));
    }
    write!(file, "{gap}{text}")
}

/// Returns how many it wrote.
pub(crate) fn write_trajectories(
    folder: &Path,
    run: RunView,
    files: &TrialFiles,
) -> io::Result<usize> {
    let mut arms: HashMap<_, _> = run
        .summary
        .skills
        .iter()
        .map(|arm| &arm.skill)
        .zip(0..)
        .collect();
    let mut tasks: HashMap<_, _> = run.summary.tasks.iter().zip(0..).collect();
    let mut written = 0;
    for row in run.rows {
        let Some(trajectory) = atif(&files.view(row), run.meta) else {
            continue;
        };
        let name = trial_name(
            row,
            index_in(&mut arms, &row.skill),
            index_in(&mut tasks, &row.task),
        );
        write_json(&folder.join(format!("{name}.json")), &trajectory)?;
        written += 1;
    }
    Ok(written)
}

/// A name that the summary lacks, such as that of the checks for drift, gets the next index.
fn index_in<'a>(indices: &mut HashMap<&'a String, u32>, name: &'a String) -> u32 {
    let next = indices.len() as u32;
    *indices.entry(name).or_insert(next)
}
