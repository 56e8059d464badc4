//! Lists what a run can name.

use skilltrial_domain::{AgentKind, Problem, Task};
use skilltrial_report::{ListedAgent, ListedProvider, ListedSkill, ListedTask};

use crate::{
    Client,
    plan::run_plan::Draft,
    request::{
        assets::SUITES,
        credentials::{check_files, source_of},
        intake::read_with,
        known_providers::PROVIDERS,
        options::RunOptions,
        sources::registry_entries,
        suites::read_tasks,
    },
};

impl Client {
    /// The skills of the registry.
    pub fn list_skills(&self, options: &RunOptions) -> Result<Vec<ListedSkill>, Problem> {
        let mut listed = Vec::new();
        for entry in registry_entries(options)? {
            listed.push(ListedSkill {
                id: entry.id,
                repo: entry.repo,
                notes: entry.notes.unwrap_or_default(),
            });
        }
        Ok(listed)
    }

    /// The tasks that `options` chooses, or if it chooses none, those of every built-in suite.
    pub fn list_tasks(&self, options: &RunOptions) -> Result<Vec<ListedTask>, Problem> {
        let draft = Draft::new()?;
        let mut options = options.clone();
        if options.suites.is_empty() {
            options.suites.push("all".to_owned());
        }
        let mut tasks = read_with(self, &draft.bundles, &options, |intake| {
            read_tasks(self, &options, None, draft.scratch(), intake)
        })?;
        tasks.sort_by_key(|task| suite_index(task, &options));
        let mut listed = Vec::new();
        for task in tasks {
            listed.push(ListedTask {
                suite: suite_index(&task, &options).map(|index| SUITES[index].0),
                kind: task.kind.name(),
                id: task.id,
                title: task.title,
                tags: task.tags,
            });
        }
        Ok(listed)
    }

    /// The agents that `--agent` takes.
    pub fn list_agents(&self) -> Vec<ListedAgent> {
        AgentKind::NAMED
            .iter()
            .map(|kind| ListedAgent {
                name: kind.name(),
                about: kind.descriptor().about,
            })
            .collect()
    }

    /// The providers, and where each one's key is.
    pub fn list_providers(&self) -> Result<Vec<ListedProvider>, Problem> {
        check_files()?;
        let mut listed = Vec::new();
        for provider in PROVIDERS {
            let key_variable = provider.needs_key().then(|| provider.key_variable());
            listed.push(listed_provider(provider.name, key_variable));
        }
        listed.push(listed_provider("scripted", None));
        Ok(listed)
    }
}

/// The place in [`SUITES`] of the suite that has the task, if it is built in.
fn suite_index(task: &Task, options: &RunOptions) -> Option<usize> {
    if options.tasks_dir.is_some() {
        return None;
    }
    SUITES
        .iter()
        .position(|(_, files)| files.contains(files.path().join(&task.id)))
}

fn listed_provider(name: &str, key_variable: Option<String>) -> ListedProvider {
    let source = key_variable.as_deref().and_then(source_of);
    ListedProvider {
        name: name.to_owned(),
        key_variable,
        key_set: source.is_some(),
        key_source: source.map(|source| source.name()),
    }
}
