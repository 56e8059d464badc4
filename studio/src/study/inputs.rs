//! All that a study reads before it spends anything.

use std::path::{Path, PathBuf};

use serde::Serialize;
use skilltrial_bundle::{BlobStore, Scratch};
use skilltrial_client::{
    Client, RunOptions,
    internal::{read_chosen_tasks, read_task_folder, resolve_models, scratch_store},
};
use skilltrial_domain::{AgentKind, Digest, Problem, Task, text::slug};
use skilltrial_formats::{SCENARIOS_FOLDER, suite_root};

use super::{StudyOptions, Subject, Suite, folder::StudyFolder};
use crate::{
    agent::ConfiguredAgent,
    released::ReleasedKeys,
    scenarios::{MAX_SCENARIOS, TRIGGERS},
    skill_text::check_is_offered,
    triggers::can_write_prompts,
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum StudyKind {
    Ablate,
    Audit,
    Scenarios,
    Sharpen,
    Triggers,
}

impl StudyKind {
    fn command(self) -> &'static str {
        match self {
            Self::Ablate => "ablate",
            Self::Audit => "audit",
            Self::Scenarios => "scenarios",
            Self::Sharpen => "sharpen",
            Self::Triggers => "triggers",
        }
    }
}

pub(crate) struct StudyInputs<'a> {
    pub client: &'a Client,
    pub options: &'a RunOptions,
    pub how: &'a StudyOptions,
    pub subject: Subject,
    pub tested: ConfiguredAgent,
    pub(super) generator: ConfiguredAgent,
    /// The tasks that the user named.
    pub given: Option<Suite>,
    pub folder: StudyFolder,
    /// Holds the skill and the tasks.
    pub bundles: BlobStore,
    _scratch: Scratch,
}

impl<'a> StudyInputs<'a> {
    /// `own_flags` are all else that its scenarios depend on. What only chooses runs is not in its key.
    pub fn read(
        client: &'a Client,
        kind: StudyKind,
        options: &'a RunOptions,
        how: &'a StudyOptions,
        own_flags: &impl Serialize,
    ) -> Result<Self, Problem> {
        check(options, how)?;
        let (_scratch, bundles) = scratch_store()?;
        let subject = Subject::read(client, options, how, &bundles)?;
        let given = if kind == StudyKind::Triggers {
            Some(Suite::default())
        } else {
            read_given(client, options, how, &subject, &bundles)?
        };
        if given.is_none() {
            check_is_offered(&subject.arm)?;
        }
        let tested = ConfiguredAgent::new(options, Task::default())?;
        for task in given.iter().flat_map(|suite| &suite.scenarios) {
            resolve_models(&tested.options, task.clone())?;
        }
        let writes_prompts = kind == StudyKind::Triggers && can_write_prompts(options);
        let generator = if given.is_none() || kind == StudyKind::Sharpen || writes_prompts {
            ConfiguredAgent::new_generator(options.of_generator(how.generator_agent.as_ref())?)?
        } else {
            tested.clone()
        };

        // These tuples name stored folders, so their shape must not change.
        let command = kind.command();
        let inputs = (command, own_flags, &subject.arm, &given);
        let flags = (&how.file, how.depth, how.scenarios);
        let released = ReleasedKeys::new(options, |limits| {
            let agents = (tested.identity(), &tested.spec.judge, generator.identity());
            Digest::of_json(&(
                inputs,
                flags,
                agents,
                (options.seed, limits, &options.image),
            ))
        });
        let folder = StudyFolder::choose(
            command,
            &format!("{command}-{}", slug(&subject.arm.id)),
            Digest::of_json(&(inputs, flags, options.seed)),
            &[("tested", &tested), ("writer", &generator)],
            released,
            options,
        )?;
        Ok(Self {
            client,
            options,
            how,
            subject,
            tested,
            generator,
            given,
            folder,
            bundles,
            _scratch,
        })
    }

    /// Where the scenarios that it writes are kept.
    pub fn scenarios_folder(&self) -> PathBuf {
        self.folder.path.join(SCENARIOS_FOLDER)
    }

    /// The scenarios that it has written, with any edits.
    pub fn read_written(&self) -> Result<Suite, Problem> {
        let folder = self.scenarios_folder();
        Ok(Suite {
            scenarios: read_task_folder(self.client, &folder, &self.bundles)?,
            triggers: read_triggers(self.client, self.how, Some(&folder), &self.bundles)?,
        })
    }
}

/// Whether the options choose any tasks.
pub(crate) fn names_tasks(options: &RunOptions) -> bool {
    options.tasks_dir.is_some()
        || !options.tasks.is_empty()
        || !options.tags.is_empty()
        || !options.suites.is_empty()
        || !options.own_evals.is_empty()
}

fn check(options: &RunOptions, how: &StudyOptions) -> Result<(), Problem> {
    if options.skills.len() != 1 || !options.names_a_skill() {
        return Err(Problem::new(
            "a study is of one skill",
            "name one, or join several as A+B",
        ));
    }
    if !(1..=MAX_SCENARIOS).contains(&how.scenarios) {
        return Err(Problem::new(
            "the number of scenarios is out of range",
            format!("ask for 1 to {MAX_SCENARIOS}"),
        ));
    }
    if options.agent.kind == AgentKind::Oracle {
        return Err(Problem::new(
            "the oracle reads no skill",
            "choose another --agent",
        ));
    }
    Ok(())
}

fn read_given(
    client: &Client,
    options: &RunOptions,
    how: &StudyOptions,
    subject: &Subject,
    bundles: &BlobStore,
) -> Result<Option<Suite>, Problem> {
    if !names_tasks(options) {
        if how.triggers.is_some() {
            return Err(Problem::new(
                "--triggers goes with your own tasks",
                "give --tasks-dir too",
            ));
        }
        return Ok(None);
    }
    let chosen = read_chosen_tasks(client, options, bundles)?;
    let (mut triggers, scenarios): (Vec<_>, Vec<_>) = chosen
        .into_iter()
        .partition(|task| task.should_trigger().is_some());
    if triggers.is_empty() {
        let suite = if subject.can_trigger() {
            options.tasks_dir.as_deref().map(suite_root)
        } else {
            None
        };
        triggers = read_triggers(client, how, suite.as_deref(), bundles)?;
    }
    if !triggers.is_empty() && !subject.can_trigger() {
        let cause = format!(
            "`{}` is always loaded or never offered, so it can't trigger",
            subject.arm.id
        );
        return Err(Problem::new(cause, "leave the trigger set out"));
    }
    Ok(Some(Suite {
        scenarios,
        triggers,
    }))
}

fn read_triggers(
    client: &Client,
    how: &StudyOptions,
    suite: Option<&Path>,
    bundles: &BlobStore,
) -> Result<Vec<Task>, Problem> {
    let beside = suite
        .map(|folder| folder.join(TRIGGERS))
        .filter(|file| file.is_file());
    let Some(file) = how.triggers.clone().or(beside) else {
        return Ok(Vec::new());
    };
    let tasks = read_task_folder(client, &file, bundles)?;
    if tasks.iter().any(|task| task.should_trigger().is_none()) {
        return Err(Problem::at(
            &file,
            "is not a trigger set",
            "docs/reference/formats.md shows one",
        ));
    }
    Ok(tasks)
}
