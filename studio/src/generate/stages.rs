//! The stages of one generation, in order.

use serde_json::json;
use skilltrial_bundle::{Tree, digest_of};
use skilltrial_client::{Error, RunOptions};
use skilltrial_domain::{Check, Grader, Problem, Target, Task, Workflow, format};

use super::{
    Domain, GenerateOptions, Generation, Stage,
    cached_suite::CachedSuite,
    draft::{Draft, Form, TaskTexts},
    repo::Repository,
    stage_runner::{Candidate, StageRunner, id_of},
    understand::{Brief, understand},
};
use crate::{
    agent::ConfiguredAgent, batches::BatchRunner, files::json_file, skill_text::SkillText,
};

pub(super) struct Stages<'a> {
    pub runner: &'a mut BatchRunner,
    pub options: &'a RunOptions,
    pub how: &'a GenerateOptions,
    pub cached_suite: &'a CachedSuite,
    pub name: &'a str,
}

impl Stages<'_> {
    pub async fn for_skill(self, skill: &SkillText) -> Result<Generation, Error> {
        let mut record = Generation {
            not_in_prompt: skill.left_out(),
            ..self.record()
        };
        let analysis = match understand(self.runner, skill, self.how.count).await? {
            Ok(analysis) => analysis,
            Err(obstacle) => return self.store_empty(record, obstacle),
        };
        record.domain = Some(analysis.domain);
        if analysis.domain == Domain::Other {
            let obstacle = "its work is neither code, a tool workflow nor writing";
            return self.store_empty(record, obstacle.to_owned());
        }
        let tested = match self.tested(analysis.domain) {
            Ok(tested) => tested,
            // Another agent or judge may do, so this is no finished generation.
            Err(problem) => {
                let remedy = "name another --judge or --agent";
                record.obstacle = Some(format!("{problem}; {remedy}"));
                record.cost = self.runner.cost();
                return Ok(record);
            }
        };
        let mut stages = StageRunner::new(self.runner, tested);
        let mut work = Vec::new();
        for brief in analysis.briefs(self.how.count) {
            let candidate = stages.register(blank(&brief, analysis.domain));
            let request = candidate.draft.writing_request(&["write"], json!(brief));
            work.push((candidate, request));
        }
        let written = stages.write(Stage::Write, work).await?;
        let valid = stages.validate(written).await?;
        let kept = refine(stages, valid, self.how, &mut record).await?;
        let notes = Tree::from_iter([("analysis.json", json_file(&json!(analysis)))]);
        self.store(record, kept, notes)
    }

    pub async fn for_repository(self, repository: &Repository<'_>) -> Result<Generation, Error> {
        let mut record = self.record();
        let tested = if self.how.is_free(self.options) {
            self.runner.generator.clone()
        } else {
            self.tested(Domain::Coding)?
        };
        let mut stages = StageRunner::new(self.runner, tested);
        let count = self.how.count as usize;
        let found = repository
            .tasks(&mut stages, self.options, count, &mut record)
            .await?;
        let mut kept = refine(stages, found.written, self.how, &mut record).await?;
        kept.extend(found.free);
        self.store(record, kept, found.shared)
    }

    fn record(&self) -> Generation {
        let source = self.name.to_owned();
        let generator = self.runner.generator.name();
        Generation {
            format_version: format::GENERATION,
            source,
            generator,
            ..Generation::default()
        }
    }

    /// The tested agent, unless it could not be graded on tasks of that domain.
    fn tested(&self, domain: Domain) -> Result<ConfiguredAgent, Problem> {
        let mut options = self.options.clone();
        let mut sample = Task::default();
        match domain {
            Domain::Writing => {
                let check = Check::Llm {
                    criteria: String::new(),
                    focus: Target::default(),
                };
                sample.graders = vec![Grader {
                    name: "rubric".to_owned(),
                    check,
                    ..Grader::default()
                }];
            }
            _ => options.judge = Some("none".to_owned()),
        }
        sample.id = "to be written".to_owned();
        sample.workflow = (domain == Domain::ToolWorkflow).then(|| Workflow {
            mock: digest_of(b""),
            customer: None,
        });
        // So that the oracle is not refused for its lack.
        sample.solution = Some(digest_of(b""));
        sample.graders.push(Grader::default());
        ConfiguredAgent::new(&options, sample)
    }

    fn store_empty(&self, mut record: Generation, obstacle: String) -> Result<Generation, Error> {
        record.obstacle = Some(obstacle);
        self.store(record, Vec::new(), Tree::default())
    }

    /// Puts the finished suite into the cache.
    fn store(
        &self,
        mut record: Generation,
        kept: Vec<Candidate>,
        notes: Tree,
    ) -> Result<Generation, Error> {
        for candidate in &kept {
            record.tasks[candidate.index].kept = true;
        }
        record.cost = self.runner.cost();
        self.cached_suite.put(
            &record,
            kept.iter().map(|candidate| &candidate.draft),
            notes,
        )?;
        self.runner.settle()?;
        Ok(self.cached_suite.read()?.unwrap_or(record))
    }
}

/// Reviews and calibrates, and returns the tasks that stay.
async fn refine(
    mut stages: StageRunner<'_>,
    valid: Vec<Candidate>,
    how: &GenerateOptions,
    record: &mut Generation,
) -> Result<Vec<Candidate>, Error> {
    let mut kept = stages.make_fair(valid).await?;
    if how.calibrate && !kept.is_empty() {
        kept = stages.calibrate(kept).await?;
        record.calibrated_with = Some(stages.tested.name());
    }
    record.tasks = stages.records;
    Ok(kept)
}

fn blank(brief: &Brief, domain: Domain) -> Draft {
    Draft {
        id: id_of(&brief.scenario.title),
        form: match domain {
            Domain::ToolWorkflow => {
                Form::Workflow(brief.tools.iter().map(|tool| tool.name.clone()).collect())
            }
            Domain::Writing => Form::Writing,
            _ => Form::Code(brief.scenario.language),
        },
        tags: vec![
            "generated",
            if brief.negative {
                "negative"
            } else {
                "positive"
            },
        ],
        texts: TaskTexts::default(),
        files: Tree::default(),
    }
}
