//! The stages of one generation, in order.

use serde_json::json;
use skilltrial_bundle::{Node, Tree, digest_of};
use skilltrial_client::{Error, RunOptions, internal::History};
use skilltrial_domain::{Check, Grader, Problem, Target, Task, Workflow, format};

use super::{
    Domain, GenerateOptions, Generation, Stage,
    batch::{Batch, Candidate, id_of},
    cached_suite::CachedSuite,
    draft::{Draft, Form, Sheet},
    from_repo::DEPTH,
    understand::{Brief, understand},
};
use crate::{batches::BatchRunner, hand::ConfiguredAgent, skill_text::SkillText};

pub(super) struct Stages<'a, 'b> {
    pub runner: &'b mut BatchRunner<'a>,
    pub options: &'b RunOptions,
    pub how: &'b GenerateOptions,
    pub cached_suite: &'b CachedSuite,
    pub name: &'b str,
}

impl Stages<'_, '_> {
    pub async fn for_skill(self, skill: &SkillText) -> Result<Generation, Error> {
        let (overflow, data) = skill.left_out();
        let mut record = Generation {
            not_in_prompt: [&overflow, data].concat(),
            ..self.record()
        };
        let analysis = match understand(self.runner, skill, self.how.count).await? {
            Ok(analysis) if analysis.domain != Domain::Other => analysis,
            other => {
                record.domain = other.as_ref().ok().map(|analysis| analysis.domain);
                let untestable =
                    || "its work is neither code, a tool workflow nor writing".to_owned();
                record.obstacle = Some(other.err().unwrap_or_else(untestable));
                return self.shelve(record, Vec::new(), Tree::default());
            }
        };
        record.domain = Some(analysis.domain);
        // Another agent or judge may do, so this is no finished generation.
        let tested = match self.tested(analysis.domain) {
            Ok(tested) => tested,
            Err(Problem { cause, remedy, .. }) => {
                let obstacle = format!(
                    "{cause}; {}",
                    remedy.split(", or leave").next().unwrap_or_default()
                );
                return Ok(Generation {
                    obstacle: Some(obstacle),
                    cost: self.runner.cost(),
                    ..record
                });
            }
        };
        let mut batch = Batch {
            runner: self.runner,
            tested,
            records: Vec::new(),
        };
        let work = analysis.briefs(self.how.count).into_iter().map(|brief| {
            let candidate = batch.enrol(blank(&brief, analysis.domain));
            let errand = candidate.draft.errand(&["write"], json!(brief));
            (candidate, errand)
        });
        let work = work.collect();
        let written = batch.write(Stage::Write, work).await?;
        let valid = batch.validate(written).await?;
        let kept = refine(batch, valid, self.how, &mut record).await?;
        let notes = [(
            "analysis.json",
            Node::file(format!("{:#}\n", json!(analysis))),
        )];
        self.shelve(record, kept, Tree::from_iter(notes))
    }

    pub async fn for_history(self, history: &History<'_>) -> Result<Generation, Error> {
        let mut record = self.record();
        let tested = self.tested(Domain::Coding)?;
        let mut batch = Batch {
            runner: self.runner,
            tested,
            records: Vec::new(),
        };
        let valid = batch
            .mine(
                history,
                self.how.count as usize,
                self.how.test_command.as_deref(),
            )
            .await?;
        if batch.records.is_empty() {
            record.obstacle = Some(format!(
                "none of its last {DEPTH} commits changes a test and a little JavaScript, TypeScript, Python or Go"
            ));
        } else if valid.is_empty() {
            batch.runner.client.note(
                "if the tests need packages or another runner, give --image and --test-command",
            );
        }
        let kept = refine(batch, valid, self.how, &mut record).await?;
        self.shelve(record, kept, Tree::default())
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
        let mut like = Task::default();
        match domain {
            Domain::Writing => {
                let check = Check::Llm {
                    criteria: String::new(),
                    focus: Target::default(),
                };
                like.graders = vec![Grader {
                    name: "rubric".to_owned(),
                    check,
                    ..Grader::default()
                }];
            }
            _ => options.judge = Some("none".to_owned()),
        }
        like.id = "to be written".to_owned();
        like.workflow = (domain == Domain::ToolWorkflow).then(|| Workflow {
            mock: digest_of(b""),
            customer: None,
        });
        // So that the oracle is not refused for its lack.
        like.solution = Some(digest_of(b""));
        like.graders.push(Grader::default());
        ConfiguredAgent::new(&options, like)
    }

    fn shelve(
        &self,
        mut record: Generation,
        kept: Vec<Candidate>,
        notes: Tree,
    ) -> Result<Generation, Error> {
        kept.iter()
            .for_each(|candidate| record.tasks[candidate.place].kept = true);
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
    mut batch: Batch<'_, '_>,
    valid: Vec<Candidate>,
    how: &GenerateOptions,
    record: &mut Generation,
) -> Result<Vec<Candidate>, Error> {
    let mut kept = batch.make_fair(valid).await?;
    if how.calibrate && !kept.is_empty() {
        kept = batch.calibrate(kept).await?;
        record.calibrated_with = Some(batch.tested.name());
    }
    record.tasks = batch.records;
    Ok(kept)
}

fn blank(brief: &Brief, domain: Domain) -> Draft {
    Draft {
        id: id_of(&brief.scenario.title),
        form: match domain {
            Domain::ToolWorkflow => {
                Form::Workflow(brief.tools.iter().map(|it| it.name.clone()).collect())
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
        sheet: Sheet::default(),
        files: Tree::default(),
    }
}
