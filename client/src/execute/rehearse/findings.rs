//! What a rehearsal found of an arm's parts, and how the user is told.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use skilltrial_domain::{
    Arm, BrokenPart, Caveat, CaveatCode, HookRecord, PartKind, Problem, RunSpec, Skill,
    SkillRecord,
    text::{clip, listed},
};
use skilltrial_formats::Server;

/// A message names this many broken parts, and counts the rest.
const MOST_PARTS: usize = 12;

/// A message names this many tools, and counts the rest.
pub(super) const MOST_TOOLS: usize = 10;

/// What became of an arm's parts.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PartFindings {
    pub broken: Vec<BrokenPart>,
    /// Tools that are missing, and that a part may be able to do without.
    pub(super) perhaps_needed: BTreeSet<String>,
    /// The skills whose bodies reached the model, by the agent's names for them.
    pub(super) opened: BTreeSet<String>,
    pub(super) hooks: Vec<HookRecord>,
    pub(super) server_tools: BTreeMap<String, Vec<String>>,
}

impl PartFindings {
    /// Each part keeps the first cause that was found for it.
    pub fn add_broken(&mut self, parts: impl IntoIterator<Item = BrokenPart>) {
        for part in parts {
            let is_known = self.broken.iter().any(|own| {
                own.kind == part.kind && own.name == part.name && own.source == part.source
            });
            if !is_known {
                self.broken.push(part);
            }
        }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.add_broken(other.broken);
        self.perhaps_needed.extend(other.perhaps_needed);
        self.opened.extend(other.opened);
        add_hooks(&mut self.hooks, &other.hooks);
        self.server_tools.extend(other.server_tools);
    }

    /// How many tools the server has listed, if it has answered.
    pub(super) fn tool_count(&self, skill: &Skill, server: &Server) -> Option<usize> {
        let mut listed = self.server_tools.iter();
        let (_, tools) = listed.find(|(name, _)| skill.own_server(name) == Some(&server.name))?;
        Some(tools.len())
    }

    pub(super) fn add_cause(&mut self, kind: PartKind, name: &str, skill: &Skill, cause: String) {
        self.add_broken([BrokenPart {
            kind,
            name: name.to_owned(),
            source: skill.id.clone(),
            cause,
        }]);
    }

    /// Adds all this to the record of a trial that only loaded the arm.
    pub fn write_into(&self, record: &mut SkillRecord) {
        for folder in &mut record.folders {
            folder.opened |= self.opened.contains(&folder.name);
        }
        add_hooks(&mut record.hooks, &self.hooks);
        record.server_tools.extend(self.server_tools.clone());
        record.broken.clone_from(&self.broken);
    }

    pub fn caveat(&self, arm: &Arm) -> Option<Caveat> {
        if self.perhaps_needed.is_empty() {
            return None;
        }
        let tools = listed(&self.perhaps_needed, MOST_TOOLS);
        let message = format!("Parts of {} may use what the image lacks: {tools}.", arm.id);
        Some(Caveat::of_arm(CaveatCode::MayLackTool, &arm.id, message))
    }
}

/// Each hook keeps the first record that was made of it.
pub(super) fn add_hooks(known: &mut Vec<HookRecord>, more: &[HookRecord]) {
    for hook in more {
        if known.iter().all(|own| own.name != hook.name) {
            known.push(hook.clone());
        }
    }
}

/// Why the arm may not run, if it has broken parts that the user has not allowed.
pub(crate) fn refusal(spec: &RunSpec, arm: &Arm, broken: &[BrokenPart]) -> Option<Problem> {
    let parts: Vec<_> = broken
        .iter()
        .filter(|part| !part.is_among(&spec.allow_broken))
        .collect();
    if parts.is_empty() {
        return None;
    }
    let mut cause = format!("arm `{}` cannot work in its sandbox:", arm.id);
    for part in parts.iter().take(MOST_PARTS) {
        cause.push_str(&format!("\n  - {part}"));
    }
    if parts.len() > MOST_PARTS {
        cause.push_str(&format!("\n  - and {} more", parts.len() - MOST_PARTS));
    }
    let mut remedy = "install what is missing, as in --setup 'apt-get install -y PROGRAM && pip install MODULE', or name an --image that has it".to_owned();
    if parts.iter().any(|part| part.kind == PartKind::Hook) {
        remedy.push_str(", and see that each hook's script is executable and part of the skill");
    }
    if parts.iter().any(|part| part.kind == PartKind::Server) {
        remedy.push_str(
            ". A server that needs the network reaches only the hosts that --allow-host names",
        );
    }
    let names: BTreeSet<_> = if parts.len() > MOST_PARTS {
        parts.iter().map(|part| part.source.as_str()).collect()
    } else {
        parts.iter().map(|part| part.name.as_str()).collect()
    };
    let names = Vec::from_iter(names).join(",");
    // They are a stranger's text, in a line that is meant to be pasted into a shell.
    let is_plain = names
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_.,".contains(c));
    let names = if is_plain {
        names
    } else {
        format!("'{}'", names.replace('\'', r"'\''"))
    };
    remedy.push_str(&format!(
        ". To test the arm as it is, add --allow-broken {names}"
    ));
    Some(Problem::new(cause, remedy))
}

/// The caveat of an arm that runs with broken parts.
pub(super) fn broken_parts_caveat(arm: &Arm, found: &PartFindings) -> Caveat {
    let parts = found
        .broken
        .iter()
        .map(|part| clip(&part.to_string(), 200).to_owned());
    let message = format!(
        "In the rehearsal of {}, {}.",
        arm.id,
        listed(parts, MOST_PARTS)
    );
    Caveat::of_arm(CaveatCode::BrokenInRehearsal, &arm.id, message)
}
