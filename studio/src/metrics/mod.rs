//! Scores a finished run's skills and trajectories as SkillLearnBench does, from its stored evidence.

mod columns;
mod key_points;
mod outputs;
mod rating;
mod run_data;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

pub use columns::Mean;
use run_data::RunData;
use serde::Serialize;
use skilltrial_client::{Error, FinishedRun, RunOptions};
use skilltrial_domain::{AgentKind, Problem, Usd};

use crate::{
    Studied, Studio, StudyPlan,
    agent::ConfiguredAgent,
    pipeline::{Pipeline, Report},
    stored_batches::run_folders,
};

/// In the run's folder.
const FOLDER: &str = "metrics";

/// In that, a folder for each rater with its sessions, its answers and the key points that it drew.
const RATERS: &str = "raters";

/// Where a run's key points come from.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MetricsOptions {
    /// A folder of them. Unset: SkillLearnBench's, if that is beside the run's tasks.
    pub key_points: Option<PathBuf>,
    /// The arm whose skills and passed trials give them, for tasks that have none.
    pub draw_from: Option<String>,
}

/// A run in SkillLearnBench's terms.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Metrics {
    /// Each arm, in the run's order.
    pub arms: Vec<ArmMetrics>,
    /// The agent and model that labelled and rated, if any did.
    pub rater: Option<String>,
    /// The arm from which key points were drawn.
    pub drawn_from: Option<String>,
    /// How many tasks have no key points.
    pub without_key_points: usize,
    /// How many questions got no usable answer. They are in no figure.
    pub unrated: usize,
    /// Whether the run lacks trials, or lost too many to faults.
    pub incomplete: bool,
}

/// One row of `report.csv`.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ArmMetrics {
    /// The arm.
    pub arm: String,
    /// What learning its skills cost, where that is known.
    pub learning_usd: Option<f64>,
    /// The columns that have a figure.
    pub columns: BTreeMap<&'static str, Mean>,
}

impl Studio {
    /// Writes `report.csv` and `metrics/` into the run's folder. No trial runs again. The rater is
    /// [`RunOptions::judge`]; with `none`, only the counts are given, for free.
    pub async fn metrics(
        &self,
        run: &Path,
        options: &RunOptions,
        how: &MetricsOptions,
    ) -> Result<Studied<Metrics>, Error> {
        let data = RunData::read(run, how)?;
        let rater = choose_rater(options, how)?;
        let mut pipeline = Pipeline::lock("metrics", &data.metrics_folder())?;
        let report = self.score(&mut pipeline, data, rater.as_ref(), how).await;
        pipeline.finish(report)
    }

    /// Gives a run of skill sets the free part of its metrics, and keeps any run's from going stale.
    pub async fn update_counts(&self, run: &FinishedRun) {
        let folder = run.folder.join(FOLDER);
        if folder.join(RATERS).exists() {
            self.client.note(
                "`skilltrial metrics` brings report.csv up to date, and pays only for new ratings",
            );
        } else if folder.exists() || (run.is_sound && run.has_skill_sets) {
            let mut options = RunOptions::default();
            options.judge = Some("none".to_owned());
            let how = MetricsOptions::default();
            match self.metrics(&run.folder, &options, &how).await {
                Ok(_) => self.client.note(
                    "report.csv and metrics/index.html have the counts; `skilltrial metrics` adds a model's ratings",
                ),
                Err(error) => self.client.note(format!("report.csv was not written: {error}")),
            }
        }
    }

    /// What [`Self::metrics`] would take. It needs no key.
    pub fn plan_metrics(
        &self,
        run: &Path,
        options: &RunOptions,
        how: &MetricsOptions,
    ) -> Result<StudyPlan, Problem> {
        let data = RunData::read(run, how)?;
        let rater = choose_rater(options, how)?
            .ok_or_else(|| Problem::new("with no judge it is free", "leave out --dry-run"))?;
        data.plan(&rater, how)
    }

    /// Counts, has any rater rate, and writes `report.csv`.
    async fn score(
        &self,
        pipeline: &mut Pipeline,
        mut data: RunData,
        rater: Option<&ConfiguredAgent>,
        how: &MetricsOptions,
    ) -> Result<Report<Metrics>, Error> {
        let folder = data.metrics_folder();
        let mut readings = data.counts();
        let mut unrated = 0;
        let mut drawn_from = None;
        if let Some(rater) = rater {
            self.side_client.note(data.plan(rater, how)?.sentence());
            let identity = rater.find_identity(|identity| {
                let stored = folder.join(RATERS).join(identity.short());
                stored.exists().then(|| run_folders(&stored).collect())
            });
            let own_folder = folder.join(RATERS).join(identity.short());
            let runner = pipeline.open_runner(&self.side_client, rater, &own_folder)?;
            if let Some(arm) = &how.draw_from {
                let lacked = data.without_key_points().count();
                data.draw_key_points(runner, arm).await?;
                if data.without_key_points().count() < lacked {
                    drawn_from = Some(arm.clone());
                }
            }
            let questions = data.questions(&mut readings).map_err(anyhow::Error::from)?;
            unrated = questions.rate(runner, &mut readings).await?;
        }

        let mut arms = Vec::new();
        for (arm, readings) in data.spec.arms.iter().zip(readings) {
            arms.push(ArmMetrics {
                arm: arm.id.clone(),
                learning_usd: arm.learning_cost.map(Usd::dollars),
                columns: readings.means(),
            });
        }
        let summary = data.run.summary(None);
        let metrics = Metrics {
            arms,
            rater: rater.map(ConfiguredAgent::name),
            drawn_from,
            without_key_points: data.without_key_points().count(),
            unrated,
            incomplete: !summary.is_sound(),
        };
        let cost_of_rating = pipeline.cost();
        pipeline.take_labels_of(&summary);
        metrics.write_csv(data.run.folder(), &folder, pipeline.cost().scripted)?;
        Ok(metrics.into_report(&summary, cost_of_rating))
    }
}

/// The judge, in the lightest agent that can ask it.
fn choose_rater(
    options: &RunOptions,
    how: &MetricsOptions,
) -> Result<Option<ConfiguredAgent>, Problem> {
    let judge = options
        .judge
        .as_deref()
        .map(str::trim)
        .filter(|name| !name.eq_ignore_ascii_case("auto"));
    if judge.is_some_and(|name| name.eq_ignore_ascii_case("none")) {
        if how.draw_from.is_some() {
            return Err(Problem::new(
                "only a model can draw key points",
                "name one with --judge",
            ));
        }
        return Ok(None);
    }
    let provider = judge.map(|name| match name.split_once(':') {
        Some((provider, _model)) => provider.to_lowercase(),
        None => "claude".to_owned(),
    });
    let mut options = options.clone();
    options.generator_model = judge.map(str::to_owned);
    options.base_url = options.judge_base_url.take();
    options.agent.kind = if provider.as_deref() == Some("claude") {
        AgentKind::ClaudeCode
    } else {
        AgentKind::Builtin
    };
    options.provider = provider.filter(|name| name != "claude" && name != "scripted");
    let options = options.of_generator(Some(&options.agent.kind))?;
    ConfiguredAgent::new_generator(options).map(Some)
}
