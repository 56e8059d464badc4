//! Prepares a large workspace once, as an image, which trials then share by copy-on-write.
//!
//! Invariant: a snapshot holds no skill, and a trial that starts from one finds the same files and
//! the same commit as a trial that does not.

use std::collections::BTreeSet;

use anyhow::anyhow;
use skilltrial_bundle::Tree;
use skilltrial_domain::Digest;
use tokio::sync::Mutex;

use super::{FIRST_COMMIT, globs, run_git, write_and_commit};
use crate::{
    job::Job,
    sandbox::{NewImage, Sandbox, SandboxSpec, Sandboxes},
};

/// A smaller workspace is sent sooner than an image is found.
const MIN_ENTRIES: usize = 200;

/// To save an image takes about as long as to send this many files.
const BREAK_EVEN_ENTRIES: usize = 5000;

/// An image keeps neither inodes nor exact times, and git would read every file again.
const TRUST_INDEX: &str = r"[ ! -d .git ] ||
    printf '[core]\ncheckStat = minimal\ntrustctime = false\n' >>.git/config";

/// Slots that want one snapshot make it once. Each lock holds the names of those that failed.
static MAKING: [Mutex<BTreeSet<String>>; 16] = [const { Mutex::const_new(BTreeSet::new()) }; 16];

/// The image that a job's sandbox can start from.
pub(crate) struct ReadyImage {
    pub id: String,
    /// The id of the task's own image.
    pub base: String,
}

/// `None` where the workspace has to be sent.
pub(crate) async fn ready_image(job: &Job<'_>, sandboxes: &Sandboxes<'_>) -> Option<ReadyImage> {
    let is_plain = job.task.environment.is_none() && job.task.scaffold.is_none();
    if !is_plain || job.workspace.iter().nth(MIN_ENTRIES).is_none() {
        return None;
    }
    find_or_make(job, sandboxes).await.unwrap_or_else(|error| {
        tracing::warn!("a workspace is sent to each trial, as it was not saved: {error:#}");
        None
    })
}

async fn find_or_make(
    job: &Job<'_>,
    sandboxes: &Sandboxes<'_>,
) -> anyhow::Result<Option<ReadyImage>> {
    let key = key_of(job);
    let backend = sandboxes.backend();
    let Some(snapshot) = backend.find_snapshot(&job.sandbox, &key).await? else {
        return Ok(None);
    };
    let base = snapshot.base;
    if let Some(id) = snapshot.id {
        return Ok(Some(ReadyImage { id, base }));
    }
    if !is_worth_making(job) {
        return Ok(None);
    }
    let lock = usize::from_str_radix(&key.as_str()[..1], 16)?;
    let mut failed = MAKING[lock].lock().await;
    if failed.contains(&snapshot.image.name) {
        return Ok(None);
    }
    let meanwhile = backend.find_snapshot(&job.sandbox, &key).await?;
    if let Some(id) = meanwhile.and_then(|snapshot| snapshot.id) {
        return Ok(Some(ReadyImage { id, base }));
    }
    let spec = SandboxSpec {
        image: Some(base.clone()),
        agent: None,
        stays_offline: true,
        ..job.sandbox.clone()
    };
    let sandbox = sandboxes.start(&spec).await?;
    let making = make(job, &sandbox, &snapshot.image);
    let made = job.control.stop.run_until_cancelled(making).await;
    sandbox.handle.destroy().await?;
    match made {
        Some(Ok(id)) => Ok(Some(ReadyImage { id, base })),
        Some(Err(error)) => {
            failed.insert(snapshot.image.name);
            Err(error)
        }
        None => Ok(None),
    }
}

/// Git would keep a file that was taken out afterwards, so an arm that goes without some has its own.
fn key_of(job: &Job) -> Digest {
    let task = &job.task;
    let files = (&task.workspace, &task.without, &task.setup_output);
    Digest::of_json(&(files, unwanted_by_arm(job), FIRST_COMMIT, TRUST_INDEX))
}

fn unwanted_by_arm(job: &Job) -> Vec<String> {
    let patterns = job.setup.iter().flat_map(|setup| &setup.without);
    patterns.cloned().collect()
}

fn is_worth_making(job: &Job) -> bool {
    let spec = &job.spec;
    let tasks = spec
        .tasks
        .iter()
        .filter(|task| task.workspace == job.task.workspace);
    let trials = tasks.count() * spec.arms.len() * spec.rounds as usize;
    trials > 1 && trials * job.workspace.iter().count() >= BREAK_EVEN_ENTRIES
}

async fn make(job: &Job<'_>, sandbox: &Sandbox, image: &NewImage) -> anyhow::Result<String> {
    let unwanted = globs(&unwanted_by_arm(job))?;
    let files: Tree = job.workspace.filter(|path| !unwanted.matches(path));
    // The message of a guest's error has its source in it already.
    write_and_commit(sandbox, &files)
        .await
        .map_err(|error| anyhow!("{error}"))?;
    run_git(sandbox, TRUST_INDEX, String::new())
        .await
        .map_err(|error| anyhow!("{error}"))?;
    sandbox.handle.save(image).await
}
