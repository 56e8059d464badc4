//! Lists what a run can name.

use skilltrial_domain::{AgentKind, Problem, Task};
use skilltrial_formats::RegistryEntry;
use skilltrial_report::{ListedAgent, ListedProvider, ListedSkill, ListedTask};

use crate::{
    Client,
    plan::run_plan::Draft,
    request::{
        assets::SUITES,
        credentials::{check_files, source_of},
        intake::read_with,
        options::RunOptions,
        provider::{Known, PROVIDERS},
        sources::registry_entries,
        suites::read_tasks,
    },
};

impl Client {
    /// The skills of the registry.
    pub fn list_skills(&self, options: &RunOptions) -> Result<Vec<ListedSkill>, Problem> {
        let listed = |it: RegistryEntry| ListedSkill {
            id: it.id,
            repo: it.repo,
            notes: it.notes.unwrap_or_default(),
        };
        Ok(registry_entries(options)?.into_iter().map(listed).collect())
    }

    /// The tasks that `options` chooses, or if it chooses none, those of every built-in suite.
    pub fn list_tasks(&self, options: &RunOptions) -> Result<Vec<ListedTask>, Problem> {
        let draft = Draft::new()?;
        let mut options = options.clone();
        if options.suites.is_empty() {
            options.suites.push("all".to_owned());
        }
        let mut tasks = read_with(self, &draft.bundles, &options, |intake| {
            read_tasks(&options, None, draft.scratch(), intake)
        })?;
        let suite_of = |task: &Task| {
            let has_it = |files: &include_dir::Dir| files.contains(files.path().join(&task.id));
            SUITES
                .iter()
                .position(|(_, files)| options.tasks_dir.is_none() && has_it(files))
        };
        tasks.sort_by_key(suite_of);
        let listed = |task: Task| ListedTask {
            suite: suite_of(&task).map(|index| SUITES[index].0),
            kind: task.kind.name(),
            id: task.id,
            title: task.title,
            tags: task.tags,
        };
        Ok(tasks.into_iter().map(listed).collect())
    }

    /// The agents that `--agent` takes.
    pub fn list_agents(&self) -> Vec<ListedAgent> {
        let listed = |kind: AgentKind| ListedAgent {
            name: kind.name(),
            about: kind.descriptor().about,
        };
        let all = AgentKind::NAMED.iter().cloned();
        all.map(listed).collect()
    }

    /// The providers, and where each one's key is.
    pub fn list_providers(&self) -> Result<Vec<ListedProvider>, Problem> {
        check_files()?;
        let listed = |(name, key_variable): (String, Option<String>)| {
            let source = key_variable
                .as_deref()
                .and_then(source_of)
                .map(|it| it.name());
            ListedProvider {
                name,
                key_variable,
                key_set: source.is_some(),
                key_source: source,
            }
        };
        Ok(providers().map(listed).collect())
    }
}

/// Each provider's name, and its key's variable if it needs a key.
fn providers() -> impl Iterator<Item = (String, Option<String>)> {
    let named = |it: &Known| {
        (
            it.name.to_owned(),
            it.needs_key().then(|| it.key_variable()),
        )
    };
    PROVIDERS
        .iter()
        .map(named)
        .chain([("scripted".to_owned(), None)])
}
