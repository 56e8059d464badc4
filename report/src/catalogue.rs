//! What `list` prints.

use serde::Serialize;
use skilltrial_domain::{format, text::clip};

use crate::draw;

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
        let tables = [
            table(&self.skills, ["Skill", "Repository", ""], |it| {
                [&it.id, &it.repo, clip(&it.notes, 80)]
            }),
            table(&self.tasks, ["Suite", "Task", "Kind", "Title"], |task| {
                [
                    task.suite.unwrap_or("–"),
                    &task.id,
                    task.kind,
                    clip(&task.title, 80),
                ]
            }),
            table(&self.agents, ["Agent", ""], |agent| {
                [agent.name, agent.about]
            }),
            table(&self.providers, ["Provider", "Key", "Set in"], |it| {
                let key = it.key_variable.as_deref().unwrap_or("needs none");
                [&it.name, key, it.key_source.as_deref().unwrap_or("–")]
            }),
        ];
        Vec::from_iter(tables.into_iter().flatten()).join("\n\n") + "\n"
    }
}

fn table<T, const N: usize>(
    items: &Option<Vec<T>>,
    header: [&str; N],
    row: fn(&T) -> [&str; N],
) -> Option<String> {
    let rows = [header].into_iter().chain(items.as_ref()?.iter().map(row));
    Some(draw(&Vec::from_iter(
        rows.map(|cells| cells.map(str::to_owned).to_vec()),
    )))
}
