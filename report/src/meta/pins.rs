//! The skills and tasks in `meta.json`.

use serde::{Deserialize, Serialize};
use skilltrial_domain::{Arm, Digest, SkillKind, Task, TaskKind};

use super::hash_of;

/// One skill of one arm.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PinnedSkill {
    /// Its arm's name, or its own where the arm has several.
    pub id: String,
    /// The repository that it was fetched from.
    pub repo: Option<String>,
    /// The branch, tag or commit that was asked for.
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    /// Its commit, `local` or `builtin`.
    pub sha: String,
    /// Its kind.
    pub install: SkillKind,
    /// The version that it gives itself.
    pub version: Option<String>,
    /// The hash of its files.
    pub hash: Option<Digest>,
    /// Its folder in the repository.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Its arm, where that has another name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arm: Option<String>,
}

impl PinnedSkill {
    pub(super) fn all_of(arm: &Arm) -> impl Iterator<Item = Self> {
        let is_alone = arm.skills.len() == 1;
        arm.all_skills().map(move |skill| {
            let origin = skill.origin.as_ref();
            Self {
                id: if is_alone { &arm.id } else { &skill.id }.clone(),
                repo: origin.map(|it| it.repo.clone()),
                reference: origin.map(|it| it.reference.clone()),
                sha: skill.sha().to_owned(),
                install: skill.kind,
                version: skill.version.clone(),
                hash: skill.bundle.clone(),
                path: origin.and_then(|it| it.path.clone()),
                arm: (!is_alone).then(|| arm.id.clone()),
            }
        })
    }

    pub(crate) fn arm(&self) -> &str {
        self.arm.as_ref().unwrap_or(&self.id)
    }
}

/// One task.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct PinnedTask {
    /// Its name.
    pub id: String,
    /// Its kind.
    pub kind: TaskKind,
    /// The hash of the task as it ran, with its image's id.
    pub hash: Option<Digest>,
    /// The hash of what its files say, which is the same on every machine.
    pub content_hash: Option<Digest>,
    /// Its image.
    pub image: Option<String>,
}

impl PinnedTask {
    pub(super) fn of(task: &Task) -> Self {
        Self {
            id: task.id.clone(),
            kind: task.kind,
            hash: Some(hash_of(task)),
            content_hash: Some(hash_of(&Task {
                without: task.without.clone(),
                ..task.as_read()
            })),
            image: task.image.clone(),
        }
    }

    pub(crate) fn content(&self) -> Option<&Digest> {
        self.content_hash.as_ref().or(self.hash.as_ref())
    }
}
