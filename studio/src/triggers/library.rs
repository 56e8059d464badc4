//! The skills of a library, by the names that the agent and their authors give them.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::Path,
};

use skilltrial_domain::{Arm, Problem, text::nearest};
use skilltrial_formats::RoutedPrompt;

pub(super) struct Library {
    /// The agent's names for the skills that its model may choose.
    pub offered: Vec<String>,
    /// The same for those that only a person, or a certain file, brings in.
    pub hidden: Vec<String>,
    /// The agent's name for each skill, by any of its names in lower case.
    names: HashMap<String, String>,
}

impl Library {
    pub fn of(arm: &Arm) -> Result<Self, Problem> {
        let mut library = Self {
            offered: Vec::new(),
            hidden: Vec::new(),
            names: HashMap::new(),
        };
        for skill in &arm.skills {
            for folder in &skill.folders {
                let name = skill.qualified_name(folder);
                let folder_name = folder.path.rsplit('/').next().unwrap_or_default();
                for known in [&name, &folder.name, folder_name] {
                    library
                        .names
                        .entry(known.to_lowercase())
                        .or_insert(name.clone());
                }
                if folder.manual_only || folder.conditional {
                    library.hidden.push(name);
                } else {
                    library.offered.push(name);
                }
            }
        }
        // One skill may declare another's folder as its name, so these come second.
        for skill in &arm.skills {
            for folder in &skill.folders {
                let declared = folder.declared_name.as_ref().unwrap_or(&folder.name);
                library
                    .names
                    .entry(declared.to_lowercase())
                    .or_insert(skill.qualified_name(folder));
            }
        }
        if library.offered.is_empty() {
            let cause = format!("`{}` has no skill that a model may choose", arm.id);
            return Err(Problem::new(
                cause,
                "name a plugin, or a folder of SKILL.md folders",
            ));
        }
        Ok(library)
    }

    /// The prompts that are worth running, under the agent's names, and the names that fit no skill.
    pub fn resolve(&self, prompts: Vec<RoutedPrompt>) -> (Vec<RoutedPrompt>, BTreeSet<String>) {
        let mut resolved = Vec::new();
        let mut unknown = BTreeSet::new();
        for mut prompt in prompts {
            if let Some(written) = prompt.skill.take() {
                let Some(name) = self.find(&written) else {
                    unknown.insert(written);
                    continue;
                };
                if self.hidden.contains(name) {
                    continue;
                }
                prompt.skill = Some(name.clone());
            }
            resolved.push(prompt);
        }

        // An ordinary eval may well be one that its skill should turn down.
        let stated = resolved
            .iter()
            .filter(|prompt| prompt.should_trigger && !prompt.is_assumed);
        let has_stated: HashSet<_> = stated.map(|prompt| prompt.skill.clone()).collect();
        resolved.retain(|prompt| !prompt.is_assumed || !has_stated.contains(&prompt.skill));
        let mut seen = HashSet::new();
        resolved.retain(|prompt| {
            seen.insert((
                prompt.text.clone(),
                prompt.skill.clone(),
                prompt.should_trigger,
            ))
        });
        (resolved, unknown)
    }

    fn find(&self, written: &str) -> Option<&String> {
        let written = written.trim().trim_start_matches('/').to_lowercase();
        let short = written.rsplit(':').next().unwrap_or_default();
        self.names.get(&written).or(self.names.get(short))
    }

    /// The offered skills that none of the prompts is meant for.
    pub fn without_prompts(&self, prompts: &[RoutedPrompt]) -> Vec<String> {
        let meant = prompts.iter().filter(|prompt| prompt.should_trigger);
        let meant: HashSet<_> = meant.filter_map(|prompt| prompt.skill.as_ref()).collect();
        self.offered
            .iter()
            .filter(|name| !meant.contains(name))
            .cloned()
            .collect()
    }

    pub fn unknown_skill(&self, file: &Path, name: &str) -> Problem {
        let remedy = match nearest(name, self.names.keys().map(String::as_str)) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "give `expected_skill` the name of a skill's folder, or null for no skill"
                .to_owned(),
        };
        Problem::at(
            file,
            format!("expects `{name}`, which is no skill of the library"),
            remedy,
        )
    }
}
