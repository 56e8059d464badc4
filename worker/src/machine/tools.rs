//! The system tools that a verifier calls. An agent that is root can replace them, so they are put back.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use skilltrial_bundle::{Node, Tree, is_inside};
use skilltrial_domain::{Environment, Verifier};
use tempfile::NamedTempFile;

use super::{Session, is_script};
use crate::{
    error::AttemptError,
    guest::{Command, Finished, GuestError, MAX_CHANGED_BYTES},
    job::{Depth, Job},
    sandbox::Sandbox,
    workspace::{states_of, text_of_files},
};

/// These start every verifier.
const ALWAYS_USED: &str = "bash sh env chmod";

/// Prints a name and a path on each line: for each tool among the words on its input, every place
/// on `PATH` and where its links lead; and under the name `-`, files that programs load unasked.
/// Verifiers often install some tools themselves, so those count even if the image lacks them.
const LIST_PATHS: &str = r#"real() { (cd "$1" 2>/dev/null && pwd -P) || echo "$1"; }
    folders=$(IFS=:; for folder in $PATH; do real "$folder"; done)
    while read -r name; do
        case $name in curl | wget | jq | uv | uvx | pytest) found=/ ;; *) found= ;; esac
        for folder in $folders; do [ -f "$folder/$name" ] && found=$folder/$name && break; done
        [ -n "$found" ] || continue
        for folder in $folders; do echo "$name $folder/$name"; done
        while [ -L "$found" ]; do
            found=$(cd "${found%/*}/" && target=$(readlink "$found") && echo "$(real "$(dirname "$target")")/${target##*/}")
            echo "$name $found"
        done
    done
    for file in /etc/ld.so.preload {,"$1"}/{conftest.py,pytest.ini}; do echo "- $file"; done
    for folder in /usr/{,local/}lib/python3*{,/*-packages} /etc/python3*; do
        [ -d "$folder" ] && printf -- "- $(real "$folder")/%s\n" {site,user}customize.py
    done; :"#;

const LIMIT: Duration = Duration::from_secs(60);

/// The tests' scripts are searched for this many different words.
const MAX_WORDS: usize = 20_000;

/// The tools as the agent finds them.
pub(crate) struct SystemTools {
    /// The paths of each, from the root, in the order of `PATH`.
    paths: BTreeMap<String, Vec<String>>,
    original: Tree,
    spool: NamedTempFile,
}

impl SystemTools {
    pub async fn note(
        job: &Job<'_>,
        sandbox: &Sandbox,
        verifier: &Verifier,
    ) -> Result<Self, AttemptError> {
        let scripts = text_of_files(&job.hidden, is_script)? + ALWAYS_USED;
        let words = scripts.split(|c: char| !c.is_ascii_alphanumeric() && !"._+-".contains(c));
        let words: BTreeSet<_> = words
            .filter(|word| word.starts_with(char::is_alphabetic))
            .collect();
        let input: String = words
            .iter()
            .take(MAX_WORDS)
            .flat_map(|word| [word, "\n"])
            .collect();
        let list = Command {
            argv: ["bash", "-c", LIST_PATHS, "bash", &verifier.tests_folder]
                .map(str::to_owned)
                .into(),
            env: job.env(sandbox),
            folder: "/".to_owned(),
            input: input.into(),
            ..Command::default()
        };
        // The working folder is the agent's to change.
        let own_folder = format!("{}/", job.workdir(sandbox));
        let mut paths = BTreeMap::<String, Vec<String>>::new();
        for line in sandbox.guest.run(list, LIMIT).await?.stdout.lines() {
            let (name, path) = line.split_once(' ').unwrap_or_default();
            let relative = path.trim_start_matches('/');
            if path.starts_with('/') && is_inside(relative) && !path.starts_with(&own_folder) {
                let name = if name == "-" { path } else { name };
                paths
                    .entry(name.to_owned())
                    .or_default()
                    .push(relative.to_owned());
            }
        }
        let mut tools = Self {
            paths,
            original: Tree::default(),
            spool: job.blobs.local().temporary_file()?,
        };
        tools.original = tools.fetch_all(sandbox).await?;
        Ok(tools)
    }

    /// Puts back each tool that was replaced with a fake, and returns the paths that had changed.
    /// In validation it only lists what the solution changes, which is then the agent's to change too.
    pub async fn restore(
        mut self,
        job: &Job<'_>,
        sandbox: &Sandbox,
        machine: &Environment,
    ) -> Result<Vec<String>, AttemptError> {
        let now = self.fetch_all(sandbox).await?;
        let is_validation = job.grading == Depth::FilesOnce;
        let mut replaced = BTreeSet::new();
        for (name, paths) in std::mem::take(&mut self.paths) {
            let mut changed = Vec::new();
            for path in &paths {
                if !is_same(self.original.get(path), now.get(path))? {
                    changed.push(format!("/{path}"));
                }
            }
            if changed.is_empty() {
                continue;
            }
            let current = paths.iter().find(|path| now.has(path));
            let stays = match current {
                _ if is_validation => false,
                _ if is_asked_for(job, &name, &changed) => true,
                Some(path) if !name.starts_with('/') => is_genuine(job, sandbox, path).await?,
                _ => false,
            };
            if !stays {
                replaced.extend(changed);
            }
        }
        if !is_validation && !replaced.is_empty() {
            Session::open(job, sandbox, machine, Some("root")).await?;
            let paths = replaced.iter().map(|path| &path[1..]);
            sandbox
                .guest
                .write("/", &states_of(&self.original, paths))
                .await?;
        }
        Ok(replaced.into_iter().collect())
    }

    async fn fetch_all(&mut self, sandbox: &Sandbox) -> Result<Tree, GuestError> {
        let paths: BTreeSet<_> = self.paths.values().flatten().map(String::as_str).collect();
        let paths = Vec::from_iter(paths);
        sandbox
            .guest
            .fetch("/", &paths, &[], MAX_CHANGED_BYTES, &mut self.spool)
            .await
    }
}

/// Whether it is what a package manager installs: a compiled program or a short launcher,
/// which refuses an option that no program has, and says so.
async fn is_genuine(job: &Job<'_>, sandbox: &Sandbox, path: &str) -> Result<bool, AttemptError> {
    let program = format!("/{path}");
    let start = try_command(job, sandbox, &["head", "-c", "600", &program])
        .await?
        .stdout;
    let interpreter = start.lines().next().unwrap_or_default();
    let is_launcher = (interpreter.contains("python")
        && start.contains("sys.exit(")
        && start.contains("\nfrom "))
        || (interpreter.contains("node") && start.contains("require("));
    if !start.starts_with("\x7fELF") && !is_launcher {
        return Ok(false);
    }
    let refusal = try_command(job, sandbox, &[&program, "--no-program-has-this-option"]).await?;
    Ok(!refusal.succeeded() && !refusal.output().is_empty())
}

/// A command that can't start counts as one that failed and printed nothing.
async fn try_command(
    job: &Job<'_>,
    sandbox: &Sandbox,
    argv: &[&str],
) -> Result<Finished, GuestError> {
    let command = Command {
        argv: argv.iter().map(ToString::to_string).collect(),
        env: job.env(sandbox),
        folder: "/".to_owned(),
        ..Command::default()
    };
    match sandbox.guest.run(command, LIMIT).await {
        Err(GuestError::Refused(_)) => Ok(Finished::default()),
        finished => finished,
    }
}

/// Whether the solution may change that tool too, or the prompt gives its path.
fn is_asked_for(job: &Job, name: &str, changed: &[String]) -> bool {
    let prompt = job.task.messages.concat();
    let ending = format!("/{}", name.trim_start_matches('/'));
    let mut words = prompt.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
    let by_solution = job
        .task
        .verifier
        .as_ref()
        .and_then(|verifier| verifier.changed_tools.as_ref());
    let may_be_solutions = match by_solution {
        Some(paths) => paths
            .iter()
            .any(|path| path.ends_with(&ending) || changed.contains(path)),
        None => job.task.solution.is_some(),
    };
    may_be_solutions
        || changed.iter().any(|path| prompt.contains(path))
        || (job.task.solution.is_none() && words.any(|word| word == name))
}

pub(super) fn is_same(before: Option<&Node>, now: Option<&Node>) -> std::io::Result<bool> {
    Ok(match (before, now) {
        (None, None) | (Some(Node::Folder), Some(Node::Folder)) => true,
        (Some(Node::Link(before)), Some(Node::Link(now))) => before == now,
        (
            Some(Node::File {
                content: before, ..
            }),
            Some(Node::File { content: now, .. }),
        ) => before.size() == now.size() && before.read()? == now.read()?,
        _ => false,
    })
}
