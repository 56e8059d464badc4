//! Checks that the files which an arm goes without are there to be taken out.

use std::{collections::BTreeSet, io};

use skilltrial_bundle::{BlobStore, Globs, Node, Tree};
use skilltrial_domain::{
    AgentKind, Caveat, CaveatCode, Problem, RunSpec, Task,
    text::{clip, counted, squash},
};

use crate::request::{baseline::cleaned_workspace, setups::in_arm};

/// Where a repository lacks one of these, some agents read the other.
const STAND_INS: [(&str, &str); 2] = [("CLAUDE.md", "AGENTS.md"), ("AGENTS.md", "CLAUDE.md")];

const CLAUDE_FILES: [&str; 4] = ["CLAUDE.md", "CLAUDE.local.md", ".claude", ".mcp.json"];

/// Refuses an arm that would be the baseline under another name, and notes one that partly is.
pub(super) fn check_files_taken_out(
    spec: &mut RunSpec,
    bundles: &BlobStore,
) -> Result<(), Problem> {
    let mut checked = BTreeSet::new();
    for arm in &spec.arms {
        let Some(setup) = &arm.setup else {
            continue;
        };
        let is_codex = setup.agent.kind == AgentKind::Codex;
        if setup.without.is_empty() || !checked.insert((&setup.without, is_codex)) {
            continue;
        }
        let patterns = Vec::from_iter(&setup.without);
        let findings =
            check(&patterns, &spec.tasks, bundles).map_err(|problem| in_arm(&arm.id, problem))?;
        if is_codex {
            check_codex_would_notice(&patterns, &spec.tasks, bundles)
                .map_err(|problem| in_arm(&arm.id, problem))?;
        }
        for finding in findings {
            let message = format!("In the arm {}, {finding}.", arm.id);
            spec.caveats
                .push(Caveat::of_arm(CaveatCode::FilesTakenOut, &arm.id, message));
        }
    }
    Ok(())
}

/// What a reader should know of an arm that goes without those files.
fn check(
    patterns: &[&String],
    tasks: &[Task],
    bundles: &BlobStore,
) -> Result<BTreeSet<String>, Problem> {
    let unreadable = |error| Problem::unreadable(bundles.folder(), error);
    let all = compile(patterns)?;
    let mut unmatched = Vec::new();
    for pattern in patterns {
        unmatched.push((*pattern, compile(&[pattern])?));
    }
    let mut findings = BTreeSet::new();
    let mut unchanged = 0_usize;
    for task in tasks {
        let workspace = cleaned_workspace(task, bundles).map_err(unreadable)?;
        if task.scaffold.is_some() || task.environment.is_some() || workspace.has(".git") {
            let cause = format!(
                "task `{}` has a scaffold, an image or a git history of its own, where the agent could still find what is taken out",
                task.id
            );
            return Err(Problem::new(cause, "leave the task out with --tasks"));
        }
        unmatched.retain(|(_, glob)| !matches_any(glob, &workspace));
        if !matches_any(&all, &workspace) {
            unchanged += 1;
        }
        for (gone, left) in STAND_INS {
            let is_left = workspace.content(left).is_some() && !all.matches(left);
            if !workspace.has(gone) || !all.matches(gone) || !is_left {
                continue;
            }
            if says_the_same(&workspace, gone, left).map_err(unreadable)? {
                let cause = format!(
                    "{gone} is taken out of task `{}`, but {left} stays and says the same",
                    task.id
                );
                return Err(Problem::new(
                    cause,
                    format!("take out both, with without={gone}+{left}"),
                ));
            }
            findings.insert(format!(
                "{gone} is taken out but {left} stays, and the agent may read that instead"
            ));
        }
    }
    if let Some((pattern, _)) = unmatched.first() {
        return Err(matches_nothing(pattern, tasks));
    }
    if unchanged > 0 {
        let unchanged = counted(unchanged, "task");
        findings.insert(format!(
            "{unchanged} of {} had no file to take out, which weakens any effect",
            tasks.len()
        ));
    }
    Ok(findings)
}

/// Codex loads none of Claude Code's files, unless its own instructions send it to them.
fn check_codex_would_notice(
    patterns: &[&String],
    tasks: &[Task],
    bundles: &BlobStore,
) -> Result<(), Problem> {
    let unreadable = |error| Problem::unreadable(bundles.folder(), error);
    let globs = compile(patterns)?;
    for task in tasks {
        let workspace = bundles
            .tree_or_empty(task.workspace.as_ref())
            .map_err(unreadable)?;
        for (path, node) in workspace.iter() {
            if globs.matches(path) && !is_for_claude_code(path) {
                return Ok(());
            }
            if path.ends_with("AGENTS.md") && names_claude_file(node).map_err(unreadable)? {
                return Ok(());
            }
        }
    }
    Err(Problem::new(
        "it takes out only files of Claude Code, which Codex does not load",
        "take out AGENTS.md, or use claude-code",
    ))
}

fn is_for_claude_code(path: &str) -> bool {
    path.split('/').any(|name| CLAUDE_FILES.contains(&name))
}

fn names_claude_file(node: &Node) -> io::Result<bool> {
    let text = match node {
        Node::File { content, .. } => content.text()?,
        Node::Link(target) => target.clone(),
        _ => return Ok(false),
    };
    Ok(CLAUDE_FILES.iter().any(|name| text.contains(name)))
}

fn compile(patterns: &[&String]) -> Result<Globs, Problem> {
    Globs::new(patterns)
        .map_err(|error| Problem::new(error.to_string(), "correct that glob in `without`"))
}

fn matches_any(globs: &Globs, workspace: &Tree) -> bool {
    workspace.iter().any(|(path, _)| globs.matches(path))
}

/// Whether `file` is a link to `other`, an import of it or a copy.
fn says_the_same(workspace: &Tree, file: &str, other: &str) -> io::Result<bool> {
    match (workspace.get(file), workspace.content(other)) {
        (Some(Node::Link(target)), _) => Ok(target.trim_start_matches("./") == other),
        (Some(Node::File { content, .. }), Some(other_content)) => {
            let text = squash(&content.text()?);
            let is_import = text.replace("./", "") == format!("@{other}");
            Ok(is_import || text == squash(&other_content.text()?))
        }
        _ => Ok(false),
    }
}

fn matches_nothing(pattern: &str, tasks: &[Task]) -> Problem {
    let remedy = if tasks.iter().any(|task| !task.without.is_empty()) {
        "a version of a tested skill is taken out of every arm already; to compare two versions, name both as skills"
    } else {
        "give a path from the top of a task's repo/, in its own letter case; **/NAME matches in any folder"
    };
    Problem::new(
        format!("`{}` matches no file of any task", clip(pattern, 200)),
        remedy,
    )
}
