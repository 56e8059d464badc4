//! The workspace before the agent and after it.

mod arm_text;
mod by_products;
mod git;
mod places;
mod snapshot;
mod weight;
mod work;

use std::{collections::BTreeSet, time::Duration};

pub(crate) use arm_text::without_arm;
pub(crate) use by_products::ByProducts;
pub(crate) use git::asks_git;
pub(crate) use places::Repository;
use skilltrial_bundle::{Globs, Node, Tree};
use skilltrial_domain::{Fault, FaultKind, text::clip};
pub(crate) use snapshot::ready_image;
pub(crate) use work::{Work, collect};

use crate::{
    agent::Placement,
    error::AttemptError,
    guest::{Command, GuestError, MAX_CHANGED_BYTES},
    job::Job,
    sandbox::Sandbox,
};

/// Agents expect a repository. With no file small enough to be loose, git writes one pack.
const FIRST_COMMIT: &str = "[ ! -e .git ] && command -v git >/dev/null || exit 0
    git -c init.defaultBranch=main init -q --template= . &&
    printf '[user]\\nname = agent\\nemail = agent@localhost\\n[gc]\\nauto = 0\\n' >>.git/config &&
    git -c core.bigFileThreshold=0 -c core.compression=1 -c core.fsync=none add -A &&
    exec git -c maintenance.auto=false commit -q --allow-empty -m 'Initial commit'";

/// Makes a snapshot's commit again with the paths on its input, and looks at no other file.
const COMMIT_AGAIN: &str = r#"[ -d .git ] || exit 0
    xargs -0 git --literal-pathspecs ls-files -z --others --modified --exclude-standard -- |
        git update-index -z --add --remove --replace --stdin &&
    tree=$(git write-tree) && commit=$(git commit-tree -m 'Initial commit' "$tree") &&
    rm -rf .git/logs && exec git update-ref -m 'commit (initial): Initial commit' HEAD "$commit""#;

/// It is fixed, so that a task always starts at one commit.
const COMMIT_DATE: &str = "2020-01-01T00:00:00Z";

/// For a repository that a scaffold or an image made: `git status` must look the same in every arm. The paths
/// that the skill installed are on its input.
const HIDE_SKILL: &str = r#"[ -d .git ] && command -v git >/dev/null || exit 0
    mkdir -p .git/info
    while IFS= read -r path; do
        [ -d "$path" ] || git update-index --skip-worktree -- "$path" 2>/dev/null ||
            printf '/%s\n' "$path" >>.git/info/exclude
    done"#;

const FIRST_COMMIT_LIMIT: Duration = Duration::from_secs(600);

/// Gives the sandbox its files and a fresh home, and proves that its shell works. With
/// `is_snapshot`, it has the task's own files already.
pub(crate) async fn prepare(
    job: &Job<'_>,
    sandbox: &Sandbox,
    placement: &Placement,
    is_snapshot: bool,
) -> Result<(), AttemptError> {
    let guest = &sandbox.guest;
    let folder = sandbox.workspace();
    guest.write(&sandbox.temporary(), &Tree::default()).await?;
    guest.conceal(job.secrets());
    guest.replace(&sandbox.home(), &placement.home).await?;
    if !placement.skills.is_empty() {
        guest.replace(&sandbox.skills(), &placement.skills).await?;
    }
    if !is_snapshot && job.task.scaffold.is_none() {
        write_and_commit(sandbox, &placement.workspace).await?;
        return Ok(guest.remember(&folder).await?);
    }
    let installed = placement.installed.iter().map(String::as_str);
    let of_arm = states_of(&placement.workspace, installed);
    guest.write(&folder, &of_arm).await?;
    if !is_snapshot {
        hide_from_git(job, sandbox, placement).await?;
        run_git(sandbox, FIRST_COMMIT, String::new()).await?;
        return Ok(guest.remember(&folder).await?);
    }
    if !of_arm.is_empty() {
        run_git(sandbox, COMMIT_AGAIN, placement.installed.join("\0")).await?;
    }
    // An agent that touches every file must not seem to have changed more than it may.
    let contents = job.workspace.iter().filter_map(|(_, node)| node.content());
    if contents.map(|content| content.size()).sum::<u64>() > MAX_CHANGED_BYTES / 2 {
        return Ok(guest.remember(&folder).await?);
    }
    Ok(guest.remember_unread(&folder).await?)
}

async fn write_and_commit(sandbox: &Sandbox, files: &Tree) -> Result<(), GuestError> {
    sandbox.guest.replace(&sandbox.workspace(), files).await?;
    run_git(sandbox, FIRST_COMMIT, String::new()).await
}

/// Runs one step of making the first commit.
async fn run_git(sandbox: &Sandbox, script: &str, input: String) -> Result<(), GuestError> {
    let dates = crate::variables([
        ("GIT_AUTHOR_DATE", COMMIT_DATE),
        ("GIT_COMMITTER_DATE", COMMIT_DATE),
    ]);
    let command = Command {
        env: [sandbox.agent_env(), dates].concat(),
        input: input.into(),
        ..Command::shell(script, &sandbox.workspace())
    };
    let finished = sandbox.guest.run(command, FIRST_COMMIT_LIMIT).await?;
    if !finished.succeeded() {
        let printed = clip(finished.stderr.trim(), 500);
        let reason = format!("the first commit failed: {printed}");
        return Err(GuestError::Refused(reason));
    }
    Ok(())
}

/// Runs [`HIDE_SKILL`].
pub(crate) async fn hide_from_git(
    job: &Job<'_>,
    sandbox: &Sandbox,
    placement: &Placement,
) -> Result<(), GuestError> {
    if placement.installed.is_empty() {
        return Ok(());
    }
    let input = (placement.installed.join("\n") + "\n").into();
    let hide = Command {
        env: job.env(sandbox),
        input,
        ..Command::shell(HIDE_SKILL, &job.workdir(sandbox))
    };
    sandbox.guest.run(hide, FIRST_COMMIT_LIMIT).await?;
    Ok(())
}

/// The changes that give these paths the state that they have in `tree`.
pub(crate) fn states_of<'a>(tree: &Tree, paths: impl Iterator<Item = &'a str>) -> Tree {
    let in_order: BTreeSet<_> = paths.collect();
    in_order
        .into_iter()
        .map(|path| (path, state_of(tree, path)))
        .collect()
}

fn state_of(tree: &Tree, path: &str) -> Node {
    match tree.get(path) {
        Some(node) => node.clone(),
        None if tree.has(path) => Node::Folder,
        None => Node::Removed,
    }
}

/// Each folder above `path`, from the top down, and then `path` itself.
fn steps_to(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/')
        .map(|(slash, _)| &path[..slash])
        .chain([path])
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn lies_in(path: &str, folders: &[&str]) -> bool {
    path.split('/').any(|part| folders.contains(&part))
}

pub(crate) fn globs(patterns: &[String]) -> Result<Globs, Fault> {
    Globs::new(patterns).map_err(|error| Fault::new(FaultKind::Worker, error.to_string()))
}

/// The text of those files of `tree` that are `chosen`. A large one is data, and is left out.
pub(crate) fn text_of_files(tree: &Tree, chosen: impl Fn(&str) -> bool) -> std::io::Result<String> {
    const MAX_SOURCE_BYTES: u64 = 1 << 20;
    let mut text = String::new();
    for (path, node) in tree.iter() {
        if let Some(content) = node.content()
            && content.size() <= MAX_SOURCE_BYTES
            && chosen(path)
        {
            text.push_str(&content.text()?);
            text.push('\n');
        }
    }
    Ok(text)
}
