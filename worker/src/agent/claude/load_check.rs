//! Checks what Claude Code says it loaded against what the arm installed.
//!
//! It exits with 0 whatever failed to load, so its `init` event is the only sign.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use skilltrial_domain::{
    Fault, FaultKind, HookRecord, Skill, SkillFolder, SkillKind, json::items, text::clip,
};

use crate::{
    agent::Observed,
    job::{Depth, Job},
    skill_record::broken,
};

pub(super) fn observe(init: &Value, job: &Job) -> Observed {
    let mut loaded = BTreeSet::new();
    for skill in job.own_skills() {
        for folder in &skill.folders {
            if has_folder(init, skill, folder) {
                loaded.insert(skill.qualified_name(folder));
            }
        }
    }
    let is_rehearsal = job.grading == Depth::Nothing;
    Observed {
        version: init["claude_code_version"].as_str().map(str::to_owned),
        shows_tools: true,
        tools: Some(
            items(&init["tools"])
                .filter_map(Value::as_str)
                .map(str::to_owned)
                .collect(),
        ),
        loaded_folders: Some(loaded),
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
    for skill in job.own_skills() {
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
    let rival_builtins = plugins(init, true).filter(|name| has_plugin(&job.rivals, name));
    let stray = plugins(init, false)
        .chain(rival_builtins)
        .find(|name| !has_plugin(job.own_skills(), name));
    match stray {
        Some(name) => {
            let message =
                format!("the agent loaded the plugin `{name}`, which its arm does not install");
            Err(Fault::new(FaultKind::UncleanBaseline, message))
        }
        None => Ok(()),
    }
}

fn has_plugin<'a>(skills: impl IntoIterator<Item = &'a Skill>, name: &str) -> bool {
    skills
        .into_iter()
        .any(|skill| skill.plugin.as_deref() == Some(name))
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
    let mut names = vec![skill.qualified_name(folder)];
    if let Some(name) = &folder.declared_name {
        names.push(skill.qualified_name(&SkillFolder {
            name: name.clone(),
            ..SkillFolder::default()
        }));
    }
    // A skill with no description is only among the commands.
    let mut listed = items(&init["skills"]).chain(items(&init["slash_commands"]));
    // The list is of what a user can invoke now, so only the gateway can confirm the rest.
    folder.model_only
        || folder.conditional
        || listed.any(|listed| names.iter().any(|name| listed == name))
}
