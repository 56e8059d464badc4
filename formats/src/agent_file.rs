//! Reads the file that describes an agent which speaks the Agent Client Protocol.

use std::{collections::BTreeMap, path::Path};

use serde::Deserialize;
use skilltrial_bundle::is_inside;
use skilltrial_domain::{
    AcpAgent, AgentKind, PLACEHOLDERS, Problem, Protocol, format,
    text::{clip, slug},
};

use crate::{document::read_yaml, settings::check_version};

const MANUAL: &str = "docs/guides/agent-files.md";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AgentFile {
    #[serde(default = "format::first_version")]
    version: u32,
    name: String,
    install: Option<String>,
    command: String,
    protocol: Protocol,
    model: Option<String>,
    #[serde(default)]
    terminal: bool,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default)]
    files: BTreeMap<String, String>,
    skills: Option<String>,
    instructions: Option<String>,
}

/// Reads and checks an agent file.
pub fn read_agent_file(path: &Path) -> Result<AcpAgent, Problem> {
    let file: AgentFile = read_yaml(path, MANUAL)?;
    check_version(path, file.version)?;
    describe(file).map_err(|problem| problem.within(path))
}

fn describe(file: AgentFile) -> Result<AcpAgent, Problem> {
    let command = shlex::split(&file.command).filter(|words| !words.is_empty());
    let command = command.ok_or_else(|| {
        Problem::new(
            "`command` is empty, or has a quote that is not closed",
            "give the program and its arguments as you would type them",
        )
    })?;
    let mut files = BTreeMap::new();
    for (path, text) in file.files {
        let in_home = place("files", &path)?;
        let Some(in_home) = in_home.strip_prefix("~/") else {
            let cause = format!("the file `{}` is not in the agent's home", clip(&path, 80));
            return Err(Problem::new(cause, "begin its path with ~/"));
        };
        files.insert(in_home.to_owned(), text);
    }
    let skills = file.skills.as_deref().unwrap_or("~/.agents/skills");
    let instructions = file.instructions.as_deref().unwrap_or("AGENTS.md");
    let agent = AcpAgent {
        name: checked_name(&file.name)?,
        install: file.install.filter(|script| !script.trim().is_empty()),
        command,
        protocol: file.protocol,
        model: file.model,
        terminal: file.terminal,
        env: file.env,
        files,
        skills: place("skills", skills)?,
        instructions: place("instructions", instructions)?,
    };
    check_placeholders(&agent)?;
    Ok(agent)
}

/// Results must not pass for those of an agent that is built in.
fn checked_name(name: &str) -> Result<String, Problem> {
    let name = name.trim();
    let is_taken = AgentKind::parse(name).is_ok() || ["none", "command"].contains(&name);
    if is_taken || slug(name) != name {
        return Err(Problem::new(
            format!("`{}` cannot be the agent's name", clip(name, 60)),
            "use letters, digits and dashes, and not the name of a built-in agent",
        ));
    }
    Ok(name.to_owned())
}

/// A path in the agent's home or in the workspace, as it is stored.
fn place(key: &str, path: &str) -> Result<String, Problem> {
    let path = path.trim().trim_start_matches("./").trim_end_matches('/');
    let path = path.replace("{{home}}", "~").replace("$HOME", "~");
    if !is_inside(&path) || (path.starts_with('~') && !path.starts_with("~/")) {
        return Err(Problem::new(
            format!(
                "`{key}` has the path `{}`, which cannot be used",
                clip(&path, 80)
            ),
            "begin it with ~/ for the agent's home, or give a relative path for the workspace",
        ));
    }
    Ok(path)
}

fn check_placeholders(agent: &AcpAgent) -> Result<(), Problem> {
    let texts = agent.env.values().chain(agent.files.values());
    let mut used = Vec::new();
    for text in texts.chain(&agent.command) {
        let starts = text.split("{{").skip(1);
        used.extend(starts.filter_map(|rest| Some(rest.split_once("}}")?.0)));
    }
    // Other names may be for the agent's own templates.
    for name in &used {
        let plain = name.trim().to_lowercase();
        if plain != *name && PLACEHOLDERS.contains(&plain.as_str()) {
            let cause = format!("`{{{{{name}}}}}` would not be replaced");
            return Err(Problem::new(cause, format!("write `{{{{{plain}}}}}`")));
        }
    }
    for (name, meaning) in [
        ("url", "the address at which it asks its model"),
        ("key", "the key for that address"),
        ("model", "the model that it must ask for"),
    ] {
        if !used.contains(&name) {
            return Err(Problem::new(
                format!("the agent is never given `{{{{{name}}}}}`, {meaning}"),
                format!("put that in `command`, `env` or `files`; {MANUAL} has an example"),
            ));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "name: plover\ncommand: plover --model '{{model}}'\nprotocol: responses\n\
        env: {URL: '{{url}}/v1', KEY: '{{key}}', QUIET: 1}\nfiles: {~/.plover/config: 'a = 1'}\n";

    fn read(text: &str) -> Result<AcpAgent, Problem> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        read_agent_file(file.path())
    }

    #[test]
    fn a_file_gives_the_command_and_the_usual_places() {
        let agent = read(FILE).unwrap();
        assert_eq!(agent.command, ["plover", "--model", "{{model}}"]);
        assert_eq!(agent.env["QUIET"], "1");
        assert_eq!(agent.files[".plover/config"], "a = 1");
        assert_eq!(agent.skills, "~/.agents/skills");
    }

    #[test]
    fn a_file_that_would_test_something_else_is_refused() {
        for (from, to, cause) in [
            ("name: plover", "name: Claude", "cannot be the agent's name"),
            ("{{model}}", "fixed", "never given `{{model}}`"),
            ("{{key}}", "{{ KEY }}", "would not be replaced"),
            ("~/.plover", "~/../etc", "cannot be used"),
            ("~/.plover", ".plover", "not in the agent's home"),
            ("files", "file", "unknown field"),
        ] {
            let problem = read(&FILE.replace(from, to)).unwrap_err();
            assert!(problem.cause.contains(cause), "{problem}");
        }
    }
}
