//! Which suites a command needs, which of them the cache has, and generating the rest.

use std::path::Path;

use skilltrial_bundle::{BlobStore, Scratch};
use skilltrial_client::{
    Client, Error, RunOptions,
    internal::{check_ready, local_paths_by_arm, read_skills, scratch_store},
};
use skilltrial_domain::{AgentKind, Arm, Digest, Problem, Skill, Task, text::clip};
use skilltrial_report::{GenerationCost, GenerationPlan};

use super::{
    GenerateOptions, Generation, MAX_COUNT, MAX_FREE_COUNT,
    cached_suite::CachedSuite,
    estimate,
    lineage::{Lineage, Part},
    repo::Repository,
    stages::Stages,
};
use crate::{
    agent::ConfiguredAgent,
    batches::BatchRunner,
    errors::stopped,
    prompt,
    skill_text::{SkillText, check_is_offered},
};

pub(crate) struct GeneratedSuite {
    pub generation: Generation,
    /// The arms that it was written for.
    pub arms: Vec<String>,
}

/// How many generations a skill's tasks may come from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Parts {
    /// They are to be one folder.
    One,
    /// A larger count adds to the tasks that it has.
    Several,
}

pub(crate) struct SuiteRequests<'a> {
    client: &'a Client,
    how: &'a GenerateOptions,
    options: &'a RunOptions,
    generator: ConfiguredAgent,
    /// The tested agent, if it calibrates.
    calibrator: Option<ConfiguredAgent>,
    all: Vec<SuiteRequest<'a>>,
    /// What to remember once they are all there.
    lineages: Vec<(Lineage, Vec<Part>)>,
    /// Holds the skills.
    bundles: BlobStore,
    _scratch: Scratch,
}

struct SuiteRequest<'a> {
    name: String,
    arms: Vec<String>,
    source: Source<'a>,
    part: Part,
    /// Whether it was written for another version of the skill.
    is_inherited: bool,
    cached_suite: CachedSuite,
}

enum Source<'a> {
    Skills(Vec<Skill>),
    Repository(Box<Repository<'a>>),
}

impl<'a> SuiteRequests<'a> {
    /// Reads the skills or the repository. It needs no key, and spends nothing.
    pub fn new(
        client: &'a Client,
        options: &'a RunOptions,
        how: &'a GenerateOptions,
        parts: Parts,
    ) -> Result<Self, Problem> {
        check(options, how)?;
        let generator = if how.is_free(options) {
            ConfiguredAgent::absent(options)?
        } else {
            ConfiguredAgent::new_generator(options.of_generator(how.agent.as_ref())?)?
        };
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
            lineages: Vec::new(),
            bundles,
            _scratch,
        };
        match &how.from_repo {
            Some(repository) => requests.add_repository(repository)?,
            None => requests.add_skills(parts)?,
        }
        Ok(requests)
    }

    fn add_repository(&mut self, path: &'a Path) -> Result<(), Problem> {
        let repository = Repository::open(self.client, path, self.how)?;
        let part = self.whole_part(repository.digest());
        let mut cached_suite = self.find_in_cache("repo", &part)?;
        // The first release set no environment up, and so often dropped every commit.
        let earlier = cached_suite.read()?;
        if earlier.is_some_and(|record| record.folder.is_none() && record.test_command.is_none()) {
            cached_suite = self.find_generation("repo", &part, true)?;
        }
        let path = path.canonicalize().unwrap_or_default();
        let folder = path.file_name().unwrap_or_default();
        self.all.push(SuiteRequest {
            name: format!(
                "{}@{}",
                folder.display(),
                clip(repository.history.head(), 7)
            ),
            arms: Vec::new(),
            source: Source::Repository(Box::new(repository)),
            part,
            is_inherited: false,
            cached_suite,
        });
        Ok(())
    }

    /// Arms with the same skills share a suite, and so do versions of one skill.
    fn add_skills(&mut self, parts: Parts) -> Result<(), Problem> {
        let (arms, _) = read_skills(self.client, self.options, &self.bundles)?;
        for (arm, paths) in arms.iter().zip(local_paths_by_arm(self.options)?) {
            let mut with_evals = self.options.own_evals.iter().flat_map(|own| &own.arms);
            if arm.skills.is_empty() || with_evals.any(|id| *id == arm.id) {
                continue;
            }
            check_is_offered(arm)?;
            let content: Vec<_> = arm
                .skills
                .iter()
                .map(|skill| (skill.kind, &skill.bundle))
                .collect();
            let content = Digest::of_json(&content);
            let lineage = Lineage::of(&arm.skills, &paths)?;
            let chosen = self.choose_parts(&arm.skills[0].id, &content, &lineage, parts)?;
            for part in &chosen {
                self.add_part(arm, part, part.content != content)?;
            }
            self.lineages.push((lineage, chosen));
        }
        // Added tasks come last, so that no earlier task's name depends on them.
        self.all.sort_by_key(|request| request.part.after);
        Ok(())
    }

    /// The skill's own suite if the cache has it, or else those of its earlier versions.
    fn choose_parts(
        &self,
        name: &str,
        content: &Digest,
        lineage: &Lineage,
        parts: Parts,
    ) -> Result<Vec<Part>, Problem> {
        let own = self.whole_part(content.clone());
        if self.find_in_cache(name, &own)?.read()?.is_some() {
            return Ok(vec![own]);
        }
        if let Some((_, chosen)) = self.lineages.iter().find(|(other, _)| other == lineage) {
            return Ok(chosen.clone());
        }
        let mut chosen = Vec::new();
        let mut count = 0;
        for part in lineage.parts() {
            let Some(generation) = self.find_in_cache(name, &part)?.read()? else {
                break;
            };
            // The edit may be just what lets tasks be written for it.
            let was_fruitless = chosen.is_empty() && generation.folder.is_none();
            if part.count > own.count - count || was_fruitless {
                break;
            }
            count += part.count;
            chosen.push(part);
        }
        if count < own.count {
            chosen.push(Part {
                count: own.count - count,
                after: count,
                ..own.clone()
            });
        }
        if chosen.len() > 1 && parts == Parts::One {
            return Ok(vec![own]);
        }
        Ok(chosen)
    }

    fn add_part(&mut self, arm: &Arm, part: &Part, is_inherited: bool) -> Result<(), Problem> {
        match self.all.iter_mut().find(|other| other.part == *part) {
            Some(same) => same.arms.push(arm.id.clone()),
            None => self.all.push(SuiteRequest {
                name: arm.id.clone(),
                arms: vec![arm.id.clone()],
                source: Source::Skills(arm.skills.clone()),
                part: part.clone(),
                is_inherited,
                cached_suite: self.find_in_cache(&arm.skills[0].id, part)?,
            }),
        }
        Ok(())
    }

    fn whole_part(&self, content: Digest) -> Part {
        Part {
            content,
            count: self.how.count,
            after: 0,
        }
    }

    fn find_in_cache(&self, name: &str, part: &Part) -> Result<CachedSuite, Problem> {
        self.find_generation(name, part, self.how.refresh)
    }

    fn find_generation(
        &self,
        name: &str,
        part: &Part,
        refresh: bool,
    ) -> Result<CachedSuite, Problem> {
        CachedSuite::find(
            name,
            &self.generator,
            |identity| self.cache_key(identity, part),
            self.calibrator.as_ref(),
            refresh,
        )
    }

    fn cache_key(&self, generator: &Digest, part: &Part) -> Digest {
        // These tuples name stored folders, so their shape must not change.
        let settings = (
            generator,
            part.count,
            prompt::version(),
            &self.options.image,
        );
        let key = Digest::of_json(&(&settings, part.key()));
        match &self.options.setup {
            Some(setup) => Digest::of_json(&(key, setup)),
            None => key,
        }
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
            request.part.count,
            request.cached_suite.is_written(),
            matches!(request.source, Source::Repository(_)),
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
                let version = if request.is_inherited {
                    ", and were written for an earlier version of it"
                } else {
                    ""
                };
                self.client.note(format!(
                    "the tasks for {} are from the cache{version}; {advice}",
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
        for (lineage, parts) in &self.lineages {
            lineage.remember(parts)?;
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
            how: &GenerateOptions {
                count: request.part.count,
                ..self.how.clone()
            },
            cached_suite,
            name: &request.name,
        };
        let generated = match &request.source {
            Source::Repository(repository) => stages.for_repository(repository).await,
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
    let most = if how.is_free(options) {
        MAX_FREE_COUNT
    } else {
        MAX_COUNT
    };
    if !(1..=most).contains(&how.count) {
        return Err(Problem::new(
            "the number of tasks is out of range",
            format!("give --generate-count 1 to {most}"),
        ));
    }
    let model = options.generator_model.as_deref().unwrap_or_default();
    if how.from_repo.is_none() && model.trim().eq_ignore_ascii_case("none") {
        let cause = "only a repository's tasks can be made with no model";
        let remedy = "give --from-repo too, or name a model";
        return Err(Problem::new(cause, remedy).about("generator-model"));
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
