//! Writes a run in other formats, where the user says.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use skilltrial_domain::{Problem, text::counted};
use skilltrial_report::{
    MAX_JOB_SUMMARY_BYTES, RunView, Summary, atif, badge, csv, junit, markdown_within,
};

use crate::{
    Client,
    files::write_json,
    store::{
        run_folder::{JUDGE_AUDIT, META, RESULTS, STATE, TRANSCRIPTS, trial_name},
        stored_run::{PLUGIN_EVAL_RESULTS, StoredRun},
        trial_files::TrialFiles,
    },
};

/// Where to write each format. Those that are unset are not written.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Exports {
    /// The whole report in Markdown.
    pub markdown: Option<PathBuf>,
    /// A GitHub job's summary, to which as much of that is added as it has room for.
    pub job_summary: Option<PathBuf>,
    /// Where those two say that the full results are.
    pub link: Option<String>,
    /// A line of CSV for each trial.
    pub csv: Option<PathBuf>,
    /// Verdicts and trials as JUnit XML.
    pub junit: Option<PathBuf>,
    /// An SVG badge.
    pub badge: Option<PathBuf>,
    /// The badge's skill, if the run has several.
    pub skill: Option<String>,
    /// A folder for each trial's ATIF trajectory.
    pub atif: Option<PathBuf>,
}

impl Client {
    /// Writes the run with that summary of it in each format that is asked for.
    pub fn export(
        &self,
        run: &StoredRun,
        summary: &Summary,
        exports: &Exports,
    ) -> Result<(), Problem> {
        let view = run.view(summary);
        let link = exports.link.as_deref();
        let badge = exports
            .badge
            .as_ref()
            .map(|_| badge(summary, exports.skill.as_deref()))
            .transpose()?;
        let files: [(_, &dyn Fn() -> String); 4] = [
            (&exports.markdown, &|| {
                markdown_within(summary, usize::MAX, link)
            }),
            (&exports.csv, &|| csv(view.rows)),
            (&exports.junit, &|| junit(view)),
            (&exports.badge, &|| badge.clone().unwrap_or_default()),
        ];
        let mut paths = files
            .iter()
            .map(|(path, _)| *path)
            .chain([&exports.job_summary])
            .flatten();
        paths.try_for_each(|path| run.check_may_write(path))?;
        for (path, text) in files {
            let Some(path) = path else { continue };
            write_file(path, &text())?;
        }
        if let Some(path) = &exports.job_summary {
            add_to_job_summary(path, summary, link)
                .map_err(|error| Problem::unwritable(path, error))?;
        }
        if let Some(folder) = &exports.atif {
            let written = write_trajectories(folder, view, &TrialFiles::of(run.folder()));
            let lacking =
                view.rows.len() - written.map_err(|error| Problem::unwritable(folder, error))?;
            if lacking > 0 {
                self.note(format!(
                    "no trajectory for {} with no transcript",
                    counted(lacking, "trial")
                ));
            }
        }
        Ok(())
    }
}

impl StoredRun {
    /// Writes a file that the user has named, unless it holds the results of one of `runs`.
    pub fn write_about(runs: &[&Self], path: &Path, text: &str) -> Result<(), Problem> {
        runs.iter().try_for_each(|run| run.check_may_write(path))?;
        write_file(path, text)
    }

    /// A slip such as `--csv results.jsonl` must not cost a run.
    fn check_may_write(&self, path: &Path) -> Result<(), Problem> {
        let Ok(target) = path.canonicalize() else {
            return Ok(());
        };
        let is_kept_by_a_run = |folder: &Path| {
            [STATE, TRANSCRIPTS]
                .iter()
                .any(|name| folder.ends_with(name))
                && folder.with_file_name(RESULTS).exists()
        };
        let names = [RESULTS, META, JUDGE_AUDIT, PLUGIN_EVAL_RESULTS];
        let is_of_a_run = names.iter().any(|name| target.ends_with(name))
            || target.ancestors().any(is_kept_by_a_run);
        match is_of_a_run || self.file.canonicalize().is_ok_and(|own| own == target) {
            true => Err(Problem::at(
                path,
                "holds a run's results",
                "name another file to write",
            )),
            false => Ok(()),
        }
    }
}

/// Written in place, since it may be `/dev/stdout`.
fn write_file(path: &Path, text: &str) -> Result<(), Problem> {
    let write = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, text)
    };
    write().map_err(|error| Problem::unwritable(path, error))
}

/// GitHub drops the whole of a summary that is too long.
fn add_to_job_summary(path: &Path, summary: &Summary, link: Option<&str>) -> io::Result<()> {
    let mut file = File::options().create(true).append(true).open(path)?;
    let used = file.metadata()?.len().try_into().unwrap_or(usize::MAX);
    let gap = if used > 0 { "\n\n" } else { "" };
    match markdown_within(
        summary,
        (MAX_JOB_SUMMARY_BYTES - gap.len()).saturating_sub(used),
        link,
    ) {
        text if text.is_empty() => Err(io::Error::other("the job summary is full")),
        text => write!(file, "{gap}{text}"),
    }
}

/// Returns how many it wrote.
fn write_trajectories(folder: &Path, run: RunView, files: &TrialFiles) -> io::Result<usize> {
    let arms: HashMap<_, _> = run
        .summary
        .skills
        .iter()
        .map(|arm| &arm.skill)
        .zip(0..)
        .collect();
    let tasks: HashMap<_, _> = run.summary.tasks.iter().zip(0..).collect();
    let mut written = 0;
    for row in run.rows {
        let Some(trajectory) = atif(&files.view(row), run.meta) else {
            continue;
        };
        let name = trial_name(row, arms[&row.skill], tasks[&row.task]);
        write_json(&folder.join(format!("{name}.json")), &trajectory)?;
        written += 1;
    }
    Ok(written)
}
