//! Writes neutral text that is as long as a skill's, and that is installed in the same way.

use std::{collections::BTreeMap, path::Path};

use skilltrial_bundle::{Node, Tree};
use skilltrial_domain::{
    Arm, ArmKey, Caveat, CaveatCode, Digest, Problem, Skill, SkillFolder, SkillKind,
};
use skilltrial_formats::{Install, Intake, read_source};

use crate::request::setups::reader::SERVERS_SKILL;

/// Plain ASCII that asks for nothing and has no bearing on programs.
const NEUTRAL_TEXT: &str = include_str!("neutral.txt");

/// A placebo that the agent never opened would control for nothing but its description.
const INVITATION: &str =
    "Background notes for any task in this repository. Read them before you start. ";

pub(super) struct Placebos<'a, 'b> {
    scratch: &'a Path,
    intake: &'a mut Intake<'b>,
    /// By the bundle of the real skill.
    written: BTreeMap<Digest, Option<Skill>>,
}

impl<'a, 'b> Placebos<'a, 'b> {
    pub fn new(scratch: &'a Path, intake: &'a mut Intake<'b>) -> Self {
        Self {
            scratch,
            intake,
            written: BTreeMap::new(),
        }
    }

    /// The same arm with neutral text in place of its skills, which reports call `label`.
    pub fn for_arm(&mut self, real: &Arm, id: String, label: &str) -> Result<Arm, Problem> {
        let mut arm = Arm {
            id,
            skills: self.for_skills(&real.skills)?,
            setup: real.setup.clone(),
            ..Arm::default()
        };
        for (task, skills) in &real.per_task {
            arm.per_task.insert(task.clone(), self.for_skills(skills)?);
        }
        if arm.all_skills().all(|skill| skill.id == SERVERS_SKILL) {
            let cause = "its skills have no text that a placebo could stand in for";
            return Err(Problem::new(cause, "leave out --placebo"));
        }
        if let Some(setup) = &mut arm.setup {
            setup.placebo_of = Some(real.id.clone());
            let key = ArmKey::Skills.name().to_owned();
            setup.description.insert(key, label.to_owned());
        }
        Ok(arm)
    }

    fn for_skills(&mut self, real: &[Skill]) -> Result<Vec<Skill>, Problem> {
        let mut skills = Vec::new();
        for skill in real {
            match &skill.bundle {
                _ if skill.id == SERVERS_SKILL => skills.push(skill.clone()),
                Some(bundle) => {
                    if !self.written.contains_key(bundle) {
                        let placebo = self.write(skill, bundle)?;
                        self.written.insert(bundle.clone(), placebo);
                    }
                    skills.extend(self.written[bundle].clone());
                }
                None => {}
            }
        }
        Ok(skills)
    }

    /// `None` if the skill has no text for the model.
    fn write(&mut self, real: &Skill, bundle: &Digest) -> Result<Option<Skill>, Problem> {
        if real.has_machinery {
            let message = format!(
                "The placebo of {} has only text, and none of its hooks, commands, subagents or servers.",
                real.id
            );
            self.intake
                .caveats
                .push(Caveat::new(CaveatCode::PlaceboLacks, message));
        }
        let store = self.intake.store;
        let files = store
            .tree(bundle)
            .map_err(|error| Problem::unreadable(store.folder(), error))?;
        let name = match self.written.len() {
            0 => "notes".to_owned(),
            count => format!("notes{}", count + 1),
        };
        let neutral = neutral_files(real, &files, &name);
        if neutral.is_empty() {
            return Ok(None);
        }
        let folder = self.scratch.join(format!("placebo-{name}"));
        neutral
            .write_all(&folder)
            .map_err(|error| Problem::unwritable(&folder, error))?;
        let install = Install {
            kind: Some(real.kind),
            ..Install::default()
        };
        let found = read_source(&folder, &install, Some(&name), self.intake)?;
        Ok(found.skills.into_iter().next())
    }
}

fn neutral_files(real: &Skill, files: &Tree, name: &str) -> Tree {
    let place = match real.kind {
        SkillKind::Project => ".claude/skills",
        _ => "skills",
    };
    let mut neutral = Tree::default();
    for (index, folder) in real.folders.iter().enumerate() {
        let own_name = match index {
            0 => name.to_owned(),
            _ => format!("{name}-{}", index + 1),
        };
        let size = files
            .content(&folder.file())
            .map_or(0, |content| content.size());
        let text = skill_file(folder, &own_name, size as usize);
        neutral.insert(format!("{place}/{own_name}/SKILL.md"), Node::file(text));
    }
    let standing = files
        .iter()
        .filter(|(path, _)| real.kind.holds_instructions(path));
    let size: u64 = standing
        .filter_map(|(_, node)| Some(node.content()?.size()))
        .sum();
    if size > 0 {
        neutral.insert("CLAUDE.md", Node::file(neutral_text(size as usize)));
    }
    if real.kind == SkillKind::Plugin && !neutral.is_empty() {
        let manifest = serde_json::json!({"name": name}).to_string();
        neutral.insert(".claude-plugin/plugin.json", Node::file(manifest));
    }
    neutral
}

/// A `SKILL.md` of `size` bytes, with a description as long as the real one's.
fn skill_file(real: &SkillFolder, name: &str, size: usize) -> String {
    let mut description =
        format!("{INVITATION}{}", neutral_text(real.description.len())).replace('\n', " ");
    if !real.description.is_empty() {
        description.truncate(real.description.len());
    }
    let hiding = if real.manual_only || real.conditional {
        "disable-model-invocation: true\n"
    } else {
        ""
    };
    let header = format!("---\nname: {name}\ndescription: {description}\n{hiding}---\n");
    let body = neutral_text(size.saturating_sub(header.len()).max(1));
    header + &body
}

fn neutral_text(bytes: usize) -> String {
    NEUTRAL_TEXT.chars().cycle().take(bytes).collect()
}

#[cfg(test)]
mod tests {
    use skilltrial_formats::front_matter::parse_skill_file;

    use super::*;

    #[test]
    fn a_placebo_has_the_size_and_the_place_of_each_text_and_none_of_its_words() {
        let description = "Wading: ".repeat(30);
        let text = format!(
            "---\nname: wade\ndescription: {description}\n---\n{}",
            "Wade in. ".repeat(900)
        );
        let files = Tree::from_iter([
            (".claude/skills/wade/SKILL.md", Node::file(text.clone())),
            (".claude/rules/a.md", Node::file("Wade. ".repeat(10))),
            (".claude/settings.json", Node::file("{}")),
            ("CLAUDE.md", Node::file("Wade. ".repeat(20))),
        ]);
        let real = Skill {
            kind: SkillKind::Project,
            folders: vec![SkillFolder {
                path: ".claude/skills/wade".to_owned(),
                description: description.clone(),
                ..SkillFolder::default()
            }],
            ..Skill::default()
        };
        let neutral = neutral_files(&real, &files, "notes");
        let written = neutral
            .content(".claude/skills/notes/SKILL.md")
            .unwrap()
            .text()
            .unwrap();
        assert_eq!(written.len(), text.len());
        assert!(!written.contains("Wad") && parse_skill_file(&written).is_ok());
        let line = written.lines().nth(2).unwrap();
        assert_eq!(line.len(), "description: ".len() + description.len());
        assert_eq!(neutral.content("CLAUDE.md").unwrap().size(), 180);
    }
}
