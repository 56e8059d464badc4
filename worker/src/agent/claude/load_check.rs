//! Checks what Claude Code says it loaded against what the arm installed.
//!
//! It exits with 0 whatever failed to load, so its `init` event is the only sign.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use skilltrial_domain::{
    Fault, FaultKind, HookRecord, Skill, SkillFolder, SkillKind, json::items, text::clip,
};

use crate::{agent::Observed, job::Job, jobs::Depth, skill_record::broken};

pub(super) fn observe(init: &Value, job: &Job) -> Observed {
    let skills = job.skills.iter().map(|own| &own.skill);
    let loaded = skills.flat_map(|skill| {
        let folders = skill
            .folders
            .iter()
            .filter(move |folder| has_folder(init, skill, folder));
        folders.map(move |folder| skill.qualified_name(folder))
    });
    let is_rehearsal = job.grading == Depth::Nothing;
    Observed {
        version: init["claude_code_version"].as_str().map(str::to_owned),
        shows_tools: true,
        loaded_folders: Some(loaded.collect()),
        plugins: plugins(init, false).map(str::to_owned).collect(),
        namesakes: namesakes(init, job),
        failed_servers: servers(init, &["failed", "needs-auth"])
            .map(str::to_owned)
            .collect(),
        server_tools: if is_rehearsal {
            server_tools(init)
        } else {
            BTreeMap::new()
        },
        ..Observed::default()
    }
}

pub(super) fn verify(
    init: &Value,
    hooks: &[HookRecord],
    mocks: &[String],
    job: &Job,
) -> Result<(), Fault> {
    for skill in job.skills.iter().map(|own| &own.skill) {
        if let Some(cause) = failure_to_load(init, skill) {
            let message = format!("`{}` did not load: {}", skill.id, clip(&cause, 600));
            return Err(Fault::new(FaultKind::SkillNotLoaded, message));
        }
    }
    let failed_servers = observe(init, job).failed_servers;
    if let Some(server) = failed_servers.iter().find(|server| mocks.contains(server)) {
        let message = format!("the agent could not connect to the task's tools, {server}");
        return Err(Fault::new(FaultKind::Sandbox, message));
    }
    broken::refuse(&broken::hooks_and_servers(job, hooks, &failed_servers), job)?;
    let is_own = |name: &str| {
        job.skills
            .iter()
            .any(|own| own.skill.plugin.as_deref() == Some(name))
    };
    let is_rival = |name: &&str| {
        job.rivals
            .iter()
            .any(|rival| rival.plugin.as_deref() == Some(name))
    };
    let mut strays = plugins(init, false).chain(plugins(init, true).filter(is_rival));
    match strays.find(|name| !is_own(name)) {
        Some(name) => {
            let message =
                format!("the agent loaded the plugin `{name}`, which its arm does not install");
            Err(Fault::new(FaultKind::UncleanBaseline, message))
        }
        None => Ok(()),
    }
}

fn failure_to_load(init: &Value, skill: &Skill) -> Option<String> {
    if let Some(plugin) = &skill.plugin {
        if let Some(error) = items(&init["plugin_errors"]).next() {
            return Some(
                error["message"]
                    .as_str()
                    .map_or(error.to_string(), str::to_owned),
            );
        }
        if !plugins(init, skill.kind == SkillKind::Builtin).any(|name| name == plugin) {
            return Some(format!("the agent does not list the plugin `{plugin}`"));
        }
    }
    let folder = skill
        .folders
        .iter()
        .find(|folder| !has_folder(init, skill, folder))?;
    Some(format!(
        "the agent does not list the skill `{}`",
        skill.qualified_name(folder)
    ))
}

fn namesakes(init: &Value, job: &Job) -> BTreeSet<String> {
    if !job.skills.is_empty() {
        return BTreeSet::new();
    }
    let names = job
        .rivals
        .iter()
        .flat_map(|rival| &rival.folders)
        .map(|folder| &folder.name);
    names
        .filter(|name| items(&init["skills"]).any(|listed| listed == *name))
        .cloned()
        .collect()
}

fn servers<'a>(init: &'a Value, states: &'a [&str]) -> impl Iterator<Item = &'a str> {
    let matching = items(&init["mcp_servers"])
        .filter(|server| states.iter().any(|state| server["status"] == *state));
    matching.filter_map(|server| server["name"].as_str())
}

fn server_tools(init: &Value) -> BTreeMap<String, Vec<String>> {
    let mut found = BTreeMap::new();
    for server in servers(init, &["connected"]) {
        let spelled = server.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        let prefix = format!("mcp__{spelled}__");
        let tools = items(&init["tools"]).filter_map(|tool| tool.as_str()?.strip_prefix(&prefix));
        found.insert(server.to_owned(), tools.map(str::to_owned).collect());
    }
    found
}

fn plugins(init: &Value, built_in: bool) -> impl Iterator<Item = &str> {
    let matching =
        items(&init["plugins"]).filter(move |plugin| (plugin["path"] == "builtin") == built_in);
    matching.filter_map(|plugin| plugin["name"].as_str())
}

fn has_folder(init: &Value, skill: &Skill, folder: &SkillFolder) -> bool {
    let declared = folder.declared_name.clone().map(|name| SkillFolder {
        name,
        ..SkillFolder::default()
    });
    let names = [Some(folder), declared.as_ref()]
        .map(|folder| folder.map(|folder| skill.qualified_name(folder)));
    // A skill with no description is only among the commands.
    let mut listed = items(&init["skills"]).chain(items(&init["slash_commands"]));
    // The list is of what a user can invoke now, so only the gateway can vouch for the rest.
    folder.model_only
        || folder.conditional
        || listed.any(|listed| names.iter().flatten().any(|name| listed == name))
}
