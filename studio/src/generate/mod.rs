//! Writes a fair, calibrated suite for a skill, or makes one of a repository.

mod cached_suite;
mod calibrate;
mod checks;
mod draft;
mod estimate;
mod language;
mod lineage;
mod record;
mod repo;
mod stage_runner;
mod stages;
mod suite_request;
mod understand;

use std::path::PathBuf;

pub use record::{Finding, Generation, Stage, TaskRecord};
use skilltrial_client::{Error, RunOptions};
use skilltrial_domain::{AgentKind, Problem};
use skilltrial_report::GenerationPlan;
pub(crate) use suite_request::{GeneratedSuite, Parts, SuiteRequests};
pub use understand::Domain;

use crate::Studio;

/// The most tasks of a suite that a model writes.
pub const MAX_COUNT: u32 = 50;

/// The most tasks of a suite that needs no model.
pub const MAX_FREE_COUNT: u32 = 500;

/// How tasks are generated. The generator's model is [`RunOptions::generator_model`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GenerateOptions {
    /// How many tasks are begun for each skill.
    pub count: u32,
    /// The agent that writes them. Unset: the tested one, if it can ask the generator's model.
    pub agent: Option<AgentKind>,
    /// Whether the bare agent tries them.
    pub calibrate: bool,
    /// Whether to write them afresh, though the cache has a suite.
    pub refresh: bool,
    /// A repository whose commits and planted bugs become the tasks. No skill is then read.
    pub from_repo: Option<PathBuf>,
    /// What runs that repository's tests, with `{files}` or `{folders}` for those of a commit.
    pub test_command: Option<String>,
    /// The run's `--setup`, which for a repository is the start of its recipe.
    repo_setup: Option<String>,
}

impl Default for GenerateOptions {
    fn default() -> Self {
        Self {
            count: 6,
            agent: None,
            calibrate: true,
            refresh: false,
            from_repo: None,
            test_command: None,
            repo_setup: None,
        }
    }
}

impl GenerateOptions {
    /// Whether the tasks are a repository's, and are made with no model.
    pub fn is_free(&self, options: &RunOptions) -> bool {
        let is_free = match &options.generator_model {
            Some(model) => model.trim().eq_ignore_ascii_case("none"),
            None => is_idle(options) || options.agent.kind == AgentKind::Oracle,
        };
        is_free && self.from_repo.is_some()
    }

    /// Both, as the generation sees them. A repository's tasks carry `--setup` themselves.
    pub(crate) fn settle(&self, options: &RunOptions) -> (RunOptions, Self) {
        let mut options = options.clone();
        let mut how = self.clone();
        if how.from_repo.is_some() && !options.has_no_images() {
            how.repo_setup = options.setup.take();
        }
        how.calibrate &= !how.is_free(&options);
        (options, how)
    }
}

/// With no script of the user's, the scripted model does nothing.
pub(crate) fn is_idle(options: &RunOptions) -> bool {
    let provider = options.provider.as_deref().unwrap_or_default();
    provider.eq_ignore_ascii_case("scripted")
}

impl Studio {
    /// The suite for the one skill of `options`, from the cache if it is there. With
    /// [`RunOptions::out`], it is copied to that folder. It may have no task.
    pub async fn generate(
        &self,
        options: &RunOptions,
        how: &GenerateOptions,
    ) -> Result<Generation, Error> {
        let (options, how) = &how.settle(options);
        let suite_requests = self.request_one_suite(options, how)?;
        if let Some(out) = &options.out {
            let finished = suite_requests
                .finished()?
                .pop()
                .and_then(|suite| suite.generation.folder);
            cached_suite::check_free(out, finished.as_deref())?;
        }
        let mut generation = suite_requests.generate_all().await?.remove(0).generation;
        if let Some(suite) = &generation.folder
            && let Some(out) = &options.out
        {
            cached_suite::copy(suite, out).map_err(|problem| {
                anyhow::anyhow!(
                    "{}; the tasks are in {}",
                    problem.with_remedy(),
                    suite.display()
                )
            })?;
            generation.folder = Some(out.clone());
        }
        Ok(generation)
    }

    /// What [`Self::generate`] would take, or `None` if the cache has the suite. It needs no key.
    pub fn plan_generation(
        &self,
        options: &RunOptions,
        how: &GenerateOptions,
    ) -> Result<Option<GenerationPlan>, Problem> {
        let (options, how) = &how.settle(options);
        let mut plans = self.request_one_suite(options, how)?.plans()?;
        Ok(plans.pop())
    }

    fn request_one_suite<'a>(
        &'a self,
        options: &'a RunOptions,
        how: &'a GenerateOptions,
    ) -> Result<SuiteRequests<'a>, Problem> {
        if options.skills.len() > 1 {
            return Err(Problem::new(
                "a suite is for one skill",
                "name one, or join several as A+B",
            ));
        }
        SuiteRequests::new(&self.side_client, options, how, Parts::One)
    }
}
