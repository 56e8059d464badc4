//! Works out what the gateway must see, and must not, if an agent has the set-up of its arm.

use std::{collections::BTreeSet, io};

use skilltrial_bundle::Tree;
use skilltrial_domain::{
    ArmSetup, Fault, FaultKind,
    text::{clip, squash},
};

use crate::{
    agent::Observed,
    error::AttemptError,
    gateway::{Expected, MarkedText, SeenMarks},
    job::Job,
    workspace::{globs, text_of_files},
};

/// The files that an agent puts into its first request unasked.
const INSTRUCTIONS: [&str; 3] = ["CLAUDE.md", "AGENTS.md", "GEMINI.md"];

const MARKS: usize = 3;
const MARK_CHARACTERS: usize = 120;

/// A shorter line could be in a request by chance.
const DISTINCTIVE_BYTES: usize = 24;

/// Where arms differ only in their skills, one may well choose its own model, and a caveat says so.
pub(crate) fn expected(job: &Job) -> Result<Expected, AttemptError> {
    let mut expected = Expected {
        effort: job.agent.effort.clone(),
        ..Expected::default()
    };
    let Some(setup) = &job.setup else {
        return Ok(expected);
    };
    if job.agent.model.is_some() {
        expected.model = job.agent.pinned_model().map(str::to_owned);
    }
    expected.denied_tools = setup.denied_tools.iter().cloned().collect();
    if let Some(prompt) = &setup.prompt {
        expected.present.push(MarkedText {
            name: "the arm's prompt".to_owned(),
            marks: vec![squash(prompt)],
        });
    }
    expected.absent = unwanted_texts(job, setup)?;
    Ok(expected)
}

/// The other arms' prompts and servers, and the instructions that this one goes without.
fn unwanted_texts(job: &Job, setup: &ArmSetup) -> Result<Vec<MarkedText>, AttemptError> {
    let taken_out = globs(&Vec::from_iter(setup.without.iter().cloned()))?;
    let mut unwanted = Vec::new();
    for name in INSTRUCTIONS {
        if taken_out.matches(name)
            && let Some(content) = job.workspace.content(name)
        {
            unwanted.push(MarkedText {
                name: format!("the text of {name}, which the arm goes without,"),
                marks: longest_lines(&content.text()?),
            });
        }
    }
    for other in &job.spec.arms {
        let Some(theirs) = &other.setup else {
            continue;
        };
        if let Some(prompt) = &theirs.prompt {
            unwanted.push(MarkedText {
                name: format!("the prompt of the arm `{}`", other.id),
                marks: longest_lines(prompt),
            });
        }
        for server in theirs.servers.difference(&setup.servers) {
            if !has_server_anyway(job, server)? {
                unwanted.push(MarkedText {
                    name: format!("the MCP server `{server}` of the arm `{}`", other.id),
                    marks: vec![format!("{}__", tool_prefix(server))],
                });
            }
        }
    }
    if !unwanted.is_empty() {
        let workspace = job.workspace.filter(|path| !taken_out.matches(path));
        let own = own_text(job, &workspace)?;
        for text in &mut unwanted {
            text.marks.retain(|mark| !own.contains(mark));
        }
        unwanted.retain(|text| !text.marks.is_empty());
    }
    Ok(unwanted)
}

/// Whether the task, or one of the arm's skills, has a server of that name.
fn has_server_anyway(job: &Job, server: &str) -> io::Result<bool> {
    let is_mocked = job.task.mocks.iter().any(|mock| mock.name == server);
    let is_of_skill = job
        .own_skills()
        .any(|skill| skill.own_server(server).is_some());
    let listed = text_of_files(&job.workspace, |path| path == ".mcp.json")?;
    // The tools of a server `docs__v2` begin as those of `docs` do.
    let prefix = format!("{}__", tool_prefix(server));
    let looks_like_own = job
        .required_servers()
        .any(|own| format!("{}__", tool_prefix(own)).starts_with(&prefix));
    Ok(is_mocked || is_of_skill || looks_like_own || listed.contains(&format!("\"{server}\"")))
}

/// All the text that the task and the arm may rightly put into a first request.
fn own_text(job: &Job, workspace: &Tree) -> io::Result<String> {
    let mut texts = job.task.messages.clone();
    texts.extend(job.system_prompt());
    texts.push(text_of_files(workspace, is_markdown)?);
    for own in &job.skills {
        texts.push(text_of_files(&own.files, is_markdown)?);
    }
    Ok(squash(&texts.join(" ")))
}

fn is_markdown(path: &str) -> bool {
    path.ends_with(".md")
}

fn longest_lines(text: &str) -> Vec<String> {
    let mut lines: Vec<_> = text.lines().map(squash).collect();
    lines.retain(|line| line.len() >= DISTINCTIVE_BYTES);
    lines.sort_by_key(|line| std::cmp::Reverse(line.len()));
    let longest = lines.iter().take(MARKS);
    longest
        .map(|line| clip(line, MARK_CHARACTERS).to_owned())
        .collect()
}

/// How the names of a server's tools begin in Claude Code.
fn tool_prefix(server: &str) -> String {
    let spelled = server.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    format!("mcp__{spelled}")
}

/// Codex has no dashes in the names of tools.
fn spellings(server: &str) -> BTreeSet<String> {
    let prefix = tool_prefix(server);
    BTreeSet::from([prefix.replace('-', "_"), prefix])
}

/// The texts that [`missing_server`] asks about.
pub(crate) fn marks(job: &Job) -> Vec<String> {
    job.required_servers()
        .flat_map(|server| spellings(server))
        .collect()
}

/// The fault if no request named the tools of a server that the arm is there to test.
pub(crate) fn missing_server(job: &Job, observed: &Observed, seen: &SeenMarks) -> Option<Fault> {
    // How the other agents name such tools has not been seen for real.
    if job.agent.kind.acp().is_some() || job.agent.kind.descriptor().opens_skills.is_none() {
        return None;
    }
    let missing = job.required_servers().find(|server| {
        // Claude Code lists no tool of a server that has none, or that is still starting.
        let has_tools = observed.tools.as_ref().is_none_or(|tools| {
            let prefix = format!("{}__", tool_prefix(server));
            tools.iter().any(|tool| tool.starts_with(&prefix))
        });
        has_tools
            && job.own_key().is_none()
            && !spellings(server).iter().any(|mark| seen.ever(mark))
    })?;
    let message = format!(
        "no tool of the MCP server `{missing}` reached the model, as when the server does not start"
    );
    Some(Fault::new(FaultKind::WrongSetup, message))
}
