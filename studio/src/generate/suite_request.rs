//! Which suites a command needs, which of them the cache has, and seeing the rest through.

use skilltrial_bundle::{BlobStore, Scratch};
use skilltrial_client::{
    Client, Error, RunOptions,
    internal::{History, check_ready, open_history, read_skills},
};
use skilltrial_domain::{AgentKind, Digest, Problem, Skill, Task, text::clip};
use skilltrial_report::{GenerationCost, GenerationPlan};

use super::{
    GenerateOptions, Generation, MAX_COUNT, cached_suite::CachedSuite, estimate, from_repo::DEPTH,
    stages::Stages,
};
use crate::{
    batches::{BatchRunner, scratch_store},
    hand::ConfiguredAgent,
    prompt,
    skill_text::{SkillText, check_is_offered},
    stops::stopped,
};

/// A suite, with the arms that it was written for.
pub(crate) type Suite = (Generation, Vec<String>);

pub(crate) struct SuiteRequests<'a> {
    client: &'a Client,
    how: &'a GenerateOptions,
    options: &'a RunOptions,
    generator: ConfiguredAgent,
    /// The tested agent, if it calibrates.
    calibrator: Option<ConfiguredAgent>,
    all: Vec<SuiteRequest<'a>>,
    /// Holds the skills.
    bundles: BlobStore,
    _scratch: Scratch,
}

struct SuiteRequest<'a> {
    name: String,
    arms: Vec<String>,
    source: Source<'a>,
    cached_suite: CachedSuite,
}

enum Source<'a> {
    Skills(Vec<Skill>),
    History(History<'a>),
}

impl<'a> SuiteRequests<'a> {
    /// Reads the skills or the repository. It needs no key, and spends nothing.
    pub fn new(
        client: &'a Client,
        options: &'a RunOptions,
        how: &'a GenerateOptions,
    ) -> Result<Self, Problem> {
        check(options, how)?;
        let generator = ConfiguredAgent::for_errands(options.of_generator(how.agent.as_ref())?)?;
        let calibrator = how
            .calibrate
            .then(|| ConfiguredAgent::new(options, Task::default()))
            .transpose()?;
        let variant = calibrator.as_ref().map_or("uncalibrated".to_owned(), |it| {
            it.identity().short().to_owned()
        });
        let settings = (
            generator.identity(),
            how.count,
            prompt::version(),
            &options.image,
        );
        let cached_suite = |name: &str, content| {
            CachedSuite::find(
                name,
                &Digest::of_json(&(&settings, content)),
                &variant,
                how.refresh,
            )
        };
        let ((_scratch, bundles), mut all) = (scratch_store()?, Vec::<SuiteRequest>::new());
        if let Some(repository) = &how.from_repo {
            let history = open_history(client, repository, DEPTH)?;
            let cached_suite = cached_suite(
                "repo",
                Digest::of_json(&(history.head(), &how.test_command)),
            )?;
            let folder = repository.canonicalize().ok();
            let folder = folder
                .as_ref()
                .and_then(|it| it.file_name())
                .unwrap_or_default();
            let name = format!("{}@{}", folder.display(), clip(history.head(), 7));
            all.push(SuiteRequest {
                name,
                arms: Vec::new(),
                source: Source::History(history),
                cached_suite,
            });
        } else {
            let (arms, _) = read_skills(client, options, &bundles)?;
            for arm in arms.into_iter().filter(|arm| !arm.skills.is_empty()) {
                check_is_offered(&arm)?;
                let content = Vec::from_iter(arm.skills.iter().map(|it| (it.kind, &it.bundle)));
                let cached_suite = cached_suite(&arm.skills[0].id, Digest::of_json(&content))?;
                match all
                    .iter_mut()
                    .find(|other| other.cached_suite.folder == cached_suite.folder)
                {
                    Some(same) => same.arms.push(arm.id),
                    None => {
                        let name = arm.id.clone();
                        let source = Source::Skills(arm.skills);
                        all.push(SuiteRequest {
                            name,
                            arms: vec![arm.id],
                            source,
                            cached_suite,
                        });
                    }
                }
            }
        }
        Ok(Self {
            client,
            how,
            options,
            generator,
            calibrator,
            all,
            bundles,
            _scratch,
        })
    }

    /// The suites that the cache has.
    pub fn finished(&self) -> Result<Vec<Suite>, Problem> {
        let each = self
            .all
            .iter()
            .map(|it| Ok(it.finished()?.map(|suite| (suite, it.arms.clone()))));
        each.filter_map(Result::transpose).collect()
    }

    /// What each of the others would take.
    pub fn plans(&self) -> Result<Vec<GenerationPlan>, Problem> {
        let each = self
            .all
            .iter()
            .map(|it| Ok(it.finished()?.is_none().then(|| self.plan(it))));
        each.filter_map(Result::transpose).collect()
    }

    fn plan(&self, suite_request: &SuiteRequest) -> GenerationPlan {
        let calibrator = self
            .calibrator
            .as_ref()
            .map(|hand| hand.priced(self.options).0);
        let hands = (&self.generator, calibrator.as_ref());
        estimate::plan(
            &suite_request.name,
            hands,
            self.how.count,
            suite_request.cached_suite.is_written(),
        )
    }

    /// Every suite, after generating those that the cache lacks.
    pub async fn carry_out(&self) -> Result<Vec<Suite>, Error> {
        let plans = self.plans()?;
        if let Some(calibrator) = self.calibrator.as_ref().filter(|_| !plans.is_empty()) {
            // Its first trial comes only after the authors have been paid.
            check_ready(self.client, &calibrator.options).await?;
        }
        plans
            .iter()
            .for_each(|plan| self.client.note(plan.sentence()));
        let mut suites = Vec::<Suite>::new();
        for suite_request in &self.all {
            let generation = match suite_request.finished()? {
                Some(generation) => {
                    let advice = "--refresh-generated writes them afresh";
                    self.client.note(format!(
                        "the tasks for {} are from the cache; {advice}",
                        suite_request.name
                    ));
                    generation
                }
                None => {
                    self.generate(suite_request, suites.iter().map(|(it, _)| it.cost).sum())
                        .await?
                }
            };
            suites.push((generation, suite_request.arms.clone()));
        }
        Ok(suites)
    }

    async fn generate(
        &self,
        suite_request: &SuiteRequest<'_>,
        before: GenerationCost,
    ) -> Result<Generation, Error> {
        let SuiteRequest {
            name,
            source,
            cached_suite,
            ..
        } = suite_request;
        let _lock = cached_suite.lock()?;
        let mut runner =
            BatchRunner::open(self.client, &self.generator, &cached_suite.folder, before)?;
        let stages = Stages {
            runner: &mut runner,
            options: self.options,
            how: self.how,
            cached_suite,
            name,
        };
        let generated = match source {
            Source::History(history) => stages.for_history(history).await,
            Source::Skills(skills) => {
                stages
                    .for_skill(
                        &SkillText::read(skills, &self.bundles).map_err(anyhow::Error::from)?,
                    )
                    .await
            }
        };
        let cost: GenerationCost = [before, runner.cost()].into_iter().sum();
        generated.map_err(|error| stopped("generation", error, cost))
    }
}

impl SuiteRequest<'_> {
    fn finished(&self) -> Result<Option<Generation>, Problem> {
        let generation = self.cached_suite.read()?;
        Ok(generation.map(|it| Generation {
            cost: it.cost.paid_earlier(),
            ..it
        }))
    }
}

fn check(options: &RunOptions, how: &GenerateOptions) -> Result<(), Problem> {
    let (cause, remedy) = if !(1..=MAX_COUNT).contains(&how.count) {
        (
            "the number of tasks is out of range",
            format!("give --generate-count 1 to {MAX_COUNT}"),
        )
    } else if how.from_repo.is_none() && !options.names_a_skill() {
        (
            "tasks are written for a skill, and none is named",
            "name one, or give --from-repo".to_owned(),
        )
    } else if how.from_repo.is_none() && how.test_command.is_some() {
        (
            "--test-command is for a repository's own tests",
            "give --from-repo too".to_owned(),
        )
    } else if how.calibrate && options.agent.kind == AgentKind::Oracle {
        (
            "the oracle solves every task, so it can calibrate none",
            "give --no-calibrate".to_owned(),
        )
    } else {
        return Ok(());
    };
    Err(Problem::new(cause, remedy))
}
