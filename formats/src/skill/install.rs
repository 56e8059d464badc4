//! Which part of a folder is the skill, and what to take it as.

use serde::{Deserialize, Deserializer, Serialize, de::Error};
use skilltrial_domain::SkillKind;

/// A registry entry's `install`. The default takes whatever is found at the top.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Install {
    /// What to take it as. Unset: its files decide.
    #[serde(rename = "type", deserialize_with = "kind")]
    pub kind: Option<SkillKind>,
    /// A file or folder inside.
    pub path: Option<String>,
    /// Whether the folder is itself one skill, with a `SKILL.md`.
    pub single: bool,
    /// One plugin of a marketplace, or the name of a builtin one.
    pub plugin: Option<String>,
}

fn kind<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<SkillKind>, D::Error> {
    use SkillKind::{Builtin, Instructions, Plugin, Project, SkillsDir};
    let kinds = [Plugin, Instructions, SkillsDir, Project, Builtin];
    match Option::<String>::deserialize(deserializer)?.as_deref() {
        None | Some("auto" | "none") => Ok(None),
        Some(name) => kinds
            .into_iter()
            .find(|kind| kind.name() == name)
            .map(Some)
            .ok_or_else(|| {
                let known = kinds.map(SkillKind::name).join(", ");
                D::Error::custom(format!("`{name}` is not auto or one of {known}"))
            }),
    }
}
