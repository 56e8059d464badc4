//! Which suites a command needs, which of them the cache has, and generating the rest.

use std::path::Path;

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
    agent::ConfiguredAgent,
    batches::BatchRunner,
    errors::stopped,
    files::scratch_store,
    prompt,
    skill_text::{SkillText, check_is_offered},
};

pub(crate) struct GeneratedSuite {
    pub generation: Generation,
    /// The arms that it was written for.
    pub arms: Vec<String>,
}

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
        let generator = ConfiguredAgent::new_generator(options.of_generator(how.agent.as_ref())?)?;
        let calibrator = if how.calibrate {
            Some(ConfiguredAgent::new(options, Task::default())?)
        } else {
            None
        };
        let (_scratch, bundles) = scratch_store()?;
        let mut requests = Self {
            client,
            how,
            options,
            generator,
            calibrator,
            all: Vec::new(),
            bundles,
            _scratch,
        };
        match &how.from_repo {
            Some(repository) => requests.add_repository(repository)?,
            None => requests.add_skills()?,
        }
        Ok(requests)
    }

    fn add_repository(&mut self, repository: &'a Path) -> Result<(), Problem> {
        let history = open_history(self.client, repository, DEPTH)?;
        let content = Digest::of_json(&(history.head(), &self.how.test_command));
        let cached_suite = self.find_in_cache("repo", content)?;
        let path = repository.canonicalize().unwrap_or_default();
        let folder = path.file_name().unwrap_or_default();
        self.all.push(SuiteRequest {
            name: format!("{}@{}", folder.display(), clip(history.head(), 7)),
            arms: Vec::new(),
            source: Source::History(history),
            cached_suite,
        });
        Ok(())
    }

    /// Arms with the same skills share a suite.
    fn add_skills(&mut self) -> Result<(), Problem> {
        let (arms, _) = read_skills(self.client, self.options, &self.bundles)?;
        for arm in arms.into_iter().filter(|arm| !arm.skills.is_empty()) {
            check_is_offered(&arm)?;
            let content: Vec<_> = arm
                .skills
                .iter()
                .map(|skill| (skill.kind, &skill.bundle))
                .collect();
            let cached_suite = self.find_in_cache(&arm.skills[0].id, Digest::of_json(&content))?;
            let same = self
                .all
                .iter_mut()
                .find(|other| other.cached_suite.folder == cached_suite.folder);
            match same {
                Some(same) => same.arms.push(arm.id),
                None => self.all.push(SuiteRequest {
                    name: arm.id.clone(),
                    arms: vec![arm.id],
                    source: Source::Skills(arm.skills),
                    cached_suite,
                }),
            }
        }
        Ok(())
    }

    fn find_in_cache(&self, name: &str, content: Digest) -> Result<CachedSuite, Problem> {
        CachedSuite::find(
            name,
            &self.generator,
            |identity| self.cache_key(identity, &content),
            self.calibrator.as_ref(),
            self.how.refresh,
        )
    }

    fn cache_key(&self, generator: &Digest, content: &Digest) -> Digest {
        // These tuples name stored folders, so their shape must not change.
        let settings = (
            generator,
            self.how.count,
            prompt::version(),
            &self.options.image,
        );
        Digest::of_json(&(&settings, content))
    }

    /// The suites that the cache has.
    pub fn finished(&self) -> Result<Vec<GeneratedSuite>, Problem> {
        let mut suites = Vec::new();
        for request in &self.all {
            suites.extend(request.finished()?);
        }
        Ok(suites)
    }

    /// What each of the others would take.
    pub fn plans(&self) -> Result<Vec<GenerationPlan>, Problem> {
        let mut plans = Vec::new();
        for request in &self.all {
            if request.finished()?.is_none() {
                plans.push(self.plan(request));
            }
        }
        Ok(plans)
    }

    fn plan(&self, request: &SuiteRequest) -> GenerationPlan {
        let calibrator = self
            .calibrator
            .as_ref()
            .map(|calibrator| calibrator.priced(self.options).agent);
        estimate::plan(
            &request.name,
            &self.generator,
            calibrator.as_ref(),
            self.how.count,
            request.cached_suite.is_written(),
        )
    }

    /// Every suite, after generating those that the cache lacks.
    pub async fn generate_all(&self) -> Result<Vec<GeneratedSuite>, Error> {
        let plans = self.plans()?;
        if !plans.is_empty()
            && let Some(calibrator) = &self.calibrator
        {
            // Its first trial comes only after the authors have been paid.
            check_ready(self.client, &calibrator.options).await?;
        }
        for plan in &plans {
            self.client.note(plan.sentence());
        }
        let mut suites = Vec::new();
        for request in &self.all {
            if let Some(suite) = request.finished()? {
                let advice = "--refresh-generated writes them afresh";
                self.client.note(format!(
                    "the tasks for {} are from the cache; {advice}",
                    request.name
                ));
                suites.push(suite);
                continue;
            }
            let spent_before = suites.iter().map(|suite| suite.generation.cost).sum();
            suites.push(GeneratedSuite {
                generation: self.generate(request, spent_before).await?,
                arms: request.arms.clone(),
            });
        }
        Ok(suites)
    }

    async fn generate(
        &self,
        request: &SuiteRequest<'_>,
        spent_before: GenerationCost,
    ) -> Result<Generation, Error> {
        let cached_suite = &request.cached_suite;
        let _lock = cached_suite.lock()?;
        let mut runner = BatchRunner::open(
            self.client,
            &self.generator,
            &cached_suite.folder,
            spent_before,
        )?;
        let stages = Stages {
            runner: &mut runner,
            options: self.options,
            how: self.how,
            cached_suite,
            name: &request.name,
        };
        let generated = match &request.source {
            Source::History(history) => stages.for_history(history).await,
            Source::Skills(skills) => {
                let text = SkillText::read(skills, &self.bundles).map_err(anyhow::Error::from)?;
                stages.for_skill(&text).await
            }
        };
        let cost: GenerationCost = [spent_before, runner.cost()].into_iter().sum();
        generated.map_err(|error| stopped("generation", error, cost))
    }
}

impl SuiteRequest<'_> {
    fn finished(&self) -> Result<Option<GeneratedSuite>, Problem> {
        let Some(mut generation) = self.cached_suite.read()? else {
            return Ok(None);
        };
        generation.cost = generation.cost.paid_earlier();
        Ok(Some(GeneratedSuite {
            generation,
            arms: self.arms.clone(),
        }))
    }
}

fn check(options: &RunOptions, how: &GenerateOptions) -> Result<(), Problem> {
    if !(1..=MAX_COUNT).contains(&how.count) {
        return Err(Problem::new(
            "the number of tasks is out of range",
            format!("give --generate-count 1 to {MAX_COUNT}"),
        ));
    }
    if how.from_repo.is_none() && !options.names_a_skill() {
        return Err(Problem::new(
            "tasks are written for a skill, and none is named",
            "name one, or give --from-repo",
        ));
    }
    if how.from_repo.is_none() && how.test_command.is_some() {
        return Err(Problem::new(
            "--test-command is for a repository's own tests",
            "give --from-repo too",
        ));
    }
    if how.calibrate && options.agent.kind == AgentKind::Oracle {
        return Err(Problem::new(
            "the oracle solves every task, so it can calibrate none",
            "give --no-calibrate",
        ));
    }
    Ok(())
}
