//! Writes a run in other formats, where the user says.

use std::path::PathBuf;

use skilltrial_domain::{Problem, text::counted};
use skilltrial_report::{Summary, badge, csv, junit, markdown_within};

use crate::{
    Client,
    publish::exports::{add_to_job_summary, write_file, write_trajectories},
    store::{stored_run::StoredRun, trial_files::TrialFiles},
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
        let mut badge_svg = String::new();
        if exports.badge.is_some() {
            badge_svg = badge(summary, exports.skill.as_deref())?;
        }
        let paths = [
            &exports.markdown,
            &exports.csv,
            &exports.junit,
            &exports.badge,
            &exports.job_summary,
        ];
        for path in paths.into_iter().flatten() {
            run.check_may_write(path)?;
        }
        if let Some(path) = &exports.markdown {
            write_file(path, &markdown_within(summary, usize::MAX, link))?;
        }
        if let Some(path) = &exports.csv {
            write_file(path, &csv(view.rows))?;
        }
        if let Some(path) = &exports.junit {
            write_file(path, &junit(view))?;
        }
        if let Some(path) = &exports.badge {
            write_file(path, &badge_svg)?;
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
