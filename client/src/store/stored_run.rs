//! Finished results, as every command that only reads them takes them.

use std::{
    fs,
    path::{Path, PathBuf},
};

use encoding_rs::UTF_8;
use skilltrial_bundle::BlobStore;
use skilltrial_domain::{Problem, RunSpec, text::counted};
use skilltrial_report::{
    Meta, Plan, PlanOptions, Results, Row, RunView, Summary, TrialView, TwoRuns, now, read_results,
    summarize, summarize_against,
};

use crate::{
    plan::forecast::is_priced_like,
    store::{
        changes::Sources,
        layout::{META, RESULTS},
        reading::read_spec,
        reports::{someone_elses_report, write_reports},
        run_folder::RunFolder,
        trial_files::TrialFiles,
    },
};

pub(crate) const PLUGIN_EVAL_RESULTS: &str = "aggregate-result.json";

/// About two million trials.
const MAX_RESULTS_BYTES: u64 = 4 << 30;

/// The results in a run folder or a results file.
#[derive(Debug)]
pub struct StoredRun {
    pub(crate) file: PathBuf,
    pub(crate) results: Results,
    pub(crate) meta: Option<Meta>,
}

impl StoredRun {
    /// Reads a run folder, a `results.jsonl` or an `aggregate-result.json`.
    pub fn open(path: &Path) -> Result<Self, Problem> {
        let in_folder = [RESULTS, PLUGIN_EVAL_RESULTS]
            .iter()
            .map(|name| path.join(name))
            .find(|file| file.is_file());
        let file = match in_folder {
            Some(file) => file,
            None if path.is_dir() => {
                let remedy = "name a run's own folder, such as results/<run id>";
                return Err(Problem::at(
                    path,
                    format!("has no {RESULTS} or {PLUGIN_EVAL_RESULTS}"),
                    remedy,
                ));
            }
            None => path.to_owned(),
        };
        let unreadable = |error| Problem::unreadable(&file, error);
        if file.metadata().map_err(unreadable)?.len() > MAX_RESULTS_BYTES {
            return Err(Problem::at(
                &file,
                format!("is larger than {} GiB", MAX_RESULTS_BYTES >> 30),
                "report on a part of it",
            ));
        }
        // Lossy, since a file may be cut in the middle of a character.
        let bytes = fs::read(&file).map_err(unreadable)?;
        let results = read_results(&UTF_8.decode_without_bom_handling(&bytes).0)
            .map_err(|problem| Problem::at(&file, problem.cause, problem.remedy))?;
        let meta = meta_beside(&file, &results.rows)?;
        let mut run = Self {
            file,
            results,
            meta,
        };
        run.count_missing_activity();
        Ok(run)
    }

    /// A row of version 1 may lack these counts, and its steps are then beside it.
    fn count_missing_activity(&mut self) {
        if !self.rows().iter().any(Row::lacks_activity) {
            return;
        }
        let files = TrialFiles::of(self.folder());
        for row in &mut self.results.rows {
            if row.lacks_activity()
                && let Some(transcript) = files.steps_of(row)
            {
                row.add_activity(&transcript);
            }
        }
    }

    /// The newest run below `results/` in which a real model ran.
    pub fn latest() -> Option<Self> {
        Self::latest_where(|_| true)
    }

    /// The same, among those that asked for the model of `spec` at its prices.
    #[doc(hidden)]
    pub fn latest_priced_like(spec: &RunSpec) -> Option<Self> {
        Self::latest_where(|meta| is_priced_like(spec, meta))
    }

    fn latest_where(is_wanted: impl Fn(&Meta) -> bool) -> Option<Self> {
        let files = fs::read_dir("results")
            .ok()?
            .flatten()
            .map(|entry| entry.path().join(RESULTS));
        let mut dated: Vec<_> = files
            .filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file)))
            .collect();
        dated.sort();
        dated
            .iter()
            .rev()
            .filter(|(_, file)| {
                // Another tool's run has no record, and only its rows tell its model.
                let meta = Meta::read(&file.with_file_name(META)).ok();
                meta.is_none_or(|meta| is_wanted(&meta))
            })
            .filter_map(|(_, file)| Self::open(file).ok())
            .find(Self::used_a_real_model)
    }

    fn used_a_real_model(&self) -> bool {
        let rows = self.rows();
        rows.iter().all(|row| !row.scripted) && rows.iter().any(|row| row.tokens() > Some(0.0))
    }

    /// Its figures. With no `margin`, it is the one that the run was given.
    pub fn summary(&self, margin: Option<f64>) -> Summary {
        self.annotated(summarize(&self.results.rows, margin))
    }

    /// The same, with every other arm compared with `baseline`.
    pub fn summary_against(&self, baseline: &str, margin: Option<f64>) -> Result<Summary, Problem> {
        Ok(self.annotated(summarize_against(&self.results.rows, baseline, margin)?))
    }

    fn annotated(&self, mut summary: Summary) -> Summary {
        summary.add_caveats(self.results.caveats.iter().cloned());
        if self.results.partial {
            summary.mark_incomplete();
        }
        summary.generated_at = Some(now());
        if let Some(meta) = &self.meta {
            meta.annotate(&mut summary, self.results.rows.len());
        }
        summary
    }

    /// Its trials.
    pub fn rows(&self) -> &[Row] {
        &self.results.rows
    }

    /// What it pinned, unless it is only a file of rows.
    pub fn meta(&self) -> Option<&Meta> {
        self.meta.as_ref()
    }

    /// What gives any of its trials with its files.
    pub fn viewer(&self) -> impl Fn(&Row) -> TrialView + use<> {
        let files = TrialFiles::of(self.folder());
        move |row| files.view(row)
    }

    /// Its arms and tasks, and the store that holds their bundles. A folder with a link is refused.
    pub fn stored_spec(&self) -> Result<(RunSpec, BlobStore), Problem> {
        RunFolder::check_has_no_link(self.folder())?;
        let meta = self
            .meta
            .as_ref()
            .ok_or_else(|| anyhow::anyhow!("{META} is missing"));
        meta.and_then(|meta| read_spec(self.folder(), meta))
            .map_err(|error| {
                let cause = format!("does not have its skills and tasks: {error:#}");
                Problem::at(
                    self.folder(),
                    cause,
                    "name the run's own folder, with its state/",
                )
            })
    }

    /// Where its tasks were read from, unless they were built in.
    pub fn tasks_dir(&self) -> Option<PathBuf> {
        Sources::read(self.folder())?.tasks_dir
    }

    /// The run with that summary of it, as the writers in `skilltrial_report` take it.
    pub fn view<'a>(&'a self, summary: &'a Summary) -> RunView<'a> {
        RunView {
            summary,
            rows: &self.results.rows,
            meta: self.meta.as_ref(),
        }
    }

    /// Writes `summary.json`, `report.md` and `index.html` beside the results.
    ///
    /// Outside a run's own folder, other files of those names are left as they are.
    pub fn write_reports(&self, summary: &Summary) -> Result<(), Problem> {
        let is_run_folder = self.file.ends_with(RESULTS) && self.folder().join(META).exists();
        if !is_run_folder && let Some(theirs) = someone_elses_report(self.folder()) {
            return Err(Problem::at(
                &theirs,
                "is not skilltrial's",
                "write the reports elsewhere with --out",
            ));
        }
        write_reports(self.folder(), self.view(summary), false)
            .map_err(|error| Problem::unwritable(self.folder(), error))
    }

    /// This run as A, beside `other` as B.
    pub fn beside(&self, other: &Self) -> TwoRuns {
        let own_summary = self.summary(None);
        let other_summary = other.summary(None);
        TwoRuns::new([
            (&self.name(), self.view(&own_summary)),
            (&other.name(), other.view(&other_summary)),
        ])
    }

    /// The path that a user would call it by.
    pub(crate) fn name(&self) -> String {
        let path = if self.meta.is_some() {
            self.folder()
        } else {
            &self.file
        };
        path.display().to_string()
    }

    /// A plan that goes by this run.
    pub fn plan(&self, options: &PlanOptions) -> Result<Plan, Problem> {
        Plan::new(
            options,
            Some((&self.file.display().to_string(), &self.summary(None))),
        )
    }

    /// The one trial that matches. Where several do, the error lists them.
    pub fn trial(
        &self,
        skill: Option<&str>,
        task: Option<&str>,
        number: Option<u32>,
    ) -> Result<TrialView, Problem> {
        let found: Vec<_> = self
            .rows()
            .iter()
            .filter(|row| skill.is_none_or(|skill| skill.eq_ignore_ascii_case(&row.skill)))
            .filter(|row| task.is_none_or(|task| task.eq_ignore_ascii_case(&row.task)))
            .filter(|row| number.is_none_or(|number| number == row.trial))
            .collect();
        let [row] = found[..] else {
            let listed = if found.is_empty() {
                self.results.rows.iter().collect()
            } else {
                found.clone()
            };
            let lines: String = listed
                .iter()
                .take(40)
                .map(|row| format!("\n  {}", row.headline()))
                .collect();
            let cause = match found.len() {
                0 => "no trial has that arm, task and number".to_owned(),
                count => format!("{count} trials match"),
            };
            let remedy = format!(
                "choose one of {} with --skill, --task and --trial:{lines}",
                counted(listed.len(), "trial")
            );
            return Err(Problem::at(&self.file, cause, remedy));
        };
        Ok(self.viewer()(row))
    }

    /// The folder that it is in.
    pub fn folder(&self) -> &Path {
        self.file
            .parent()
            .filter(|folder| *folder != "")
            .unwrap_or(Path::new("."))
    }
}

/// Only `meta.json` can say that a run is incomplete, so one of ours is never passed over.
fn meta_beside(file: &Path, rows: &[Row]) -> Result<Option<Meta>, Problem> {
    let path = file.with_file_name(META);
    if !file.ends_with(RESULTS) || !path.exists() || rows.iter().all(|row| row.format_version == 0)
    {
        return Ok(None);
    }
    let remedy = "restore the run's original meta.json, or move this file away to report from the \
        results alone";
    let meta = Meta::read(&path).map_err(|error| Problem::at(&path, error, remedy))?;
    if !rows
        .iter()
        .any(|row| row.run_id.as_ref() == Some(&meta.run_id))
    {
        let cause = format!("belongs to a different run than {RESULTS}");
        return Err(Problem::at(&path, cause, remedy));
    }
    Ok(Some(meta))
}
