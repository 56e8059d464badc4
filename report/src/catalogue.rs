//! What `list` prints.

use serde::Serialize;
use skilltrial_domain::{format, text::clip};

use crate::{
    draw,
    figures::NO_FIGURE,
    table::{Table, row},
};

/// What a run can name. A part that was not asked for is `None`.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Catalogue {
    /// The version of this document.
    pub format_version: u32,
    /// The skills of the registry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skills: Option<Vec<ListedSkill>>,
    /// The tasks, by suite.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tasks: Option<Vec<ListedTask>>,
    /// The agents.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agents: Option<Vec<ListedAgent>>,
    /// The providers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub providers: Option<Vec<ListedProvider>>,
}

/// One skill of a [`Catalogue`].
#[derive(Clone, Debug, Serialize)]
pub struct ListedSkill {
    /// What a run calls it.
    pub id: String,
    /// Its repository.
    pub repo: String,
    /// One line for people.
    pub notes: String,
}

/// One task of a [`Catalogue`].
#[derive(Clone, Debug, Serialize)]
pub struct ListedTask {
    /// Its built-in suite.
    pub suite: Option<&'static str>,
    /// What `--tasks` calls it.
    pub id: String,
    /// What it asks for.
    pub kind: &'static str,
    /// One line for people.
    pub title: String,
    /// What `--tags` finds it by.
    pub tags: Vec<String>,
}

/// One agent of a [`Catalogue`].
#[derive(Clone, Debug, Serialize)]
pub struct ListedAgent {
    /// What `--agent` calls it.
    pub name: &'static str,
    /// One line for people.
    pub about: &'static str,
}

/// One provider of a [`Catalogue`].
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedProvider {
    /// Its name.
    pub name: String,
    /// The variable of its key, if it needs one.
    pub key_variable: Option<String>,
    /// Whether that has a value.
    pub key_set: bool,
    /// Where the value is.
    pub key_source: Option<String>,
}

impl Default for Catalogue {
    fn default() -> Self {
        Self {
            format_version: format::PRINTED,
            skills: None,
            tasks: None,
            agents: None,
            providers: None,
        }
    }
}

impl Catalogue {
    /// For a terminal.
    pub fn terminal(&self) -> String {
        let mut blocks = Vec::new();
        if let Some(skills) = &self.skills {
            blocks.push(draw(&skill_table(skills)));
        }
        if let Some(tasks) = &self.tasks {
            blocks.push(draw(&task_table(tasks)));
        }
        if let Some(agents) = &self.agents {
            blocks.push(draw(&agent_table(agents)));
        }
        if let Some(providers) = &self.providers {
            blocks.push(draw(&provider_table(providers)));
        }
        blocks.join("\n\n") + "\n"
    }
}

fn skill_table(skills: &[ListedSkill]) -> Table {
    let mut table = vec![row(&["Skill", "Repository", ""])];
    for skill in skills {
        table.push(row(&[&skill.id, &skill.repo, clip(&skill.notes, 80)]));
    }
    table
}

fn task_table(tasks: &[ListedTask]) -> Table {
    let mut table = vec![row(&["Suite", "Task", "Kind", "Title"])];
    for task in tasks {
        let suite = task.suite.unwrap_or(NO_FIGURE);
        table.push(row(&[suite, &task.id, task.kind, clip(&task.title, 80)]));
    }
    table
}

fn agent_table(agents: &[ListedAgent]) -> Table {
    let mut table = vec![row(&["Agent", ""])];
    for agent in agents {
        table.push(row(&[agent.name, agent.about]));
    }
    table
}

fn provider_table(providers: &[ListedProvider]) -> Table {
    let mut table = vec![row(&["Provider", "Key", "Set in"])];
    for provider in providers {
        let key = provider.key_variable.as_deref().unwrap_or("needs none");
        let source = provider.key_source.as_deref().unwrap_or(NO_FIGURE);
        table.push(row(&[&provider.name, key, source]));
    }
    table
}
