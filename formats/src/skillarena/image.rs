//! The keys `dockerfile`, `setup` and `setupDir`.

use std::path::{Path, PathBuf};

use skilltrial_bundle::{FolderReader, Links, Node};
use skilltrial_domain::{Build, Digest, Problem, SetupScript};

use super::task_file::TaskFile;
use crate::{
    document::read_text,
    intake::Intake,
    paths::{check_inside, name_of, read_folder, real_path},
};

/// The folder beside a suite's tasks in which they may share the files of a set-up.
pub const SHARED_SETUP_FOLDER: &str = ".setup";

pub(crate) const BUILD_TIMEOUT_SEC: u64 = 3600;

/// What must never be in an image, since the agent could read it there.
const ANSWERS: [&str; 4] = ["hidden", "solution", "wrong", "mock"];

/// `path` is that of the `task.yaml` in `folder`.
pub(super) fn read_dockerfile(
    file: &TaskFile,
    folder: &Path,
    path: &Path,
    intake: &Intake,
) -> Result<Option<Build>, Problem> {
    let Some(name) = &file.dockerfile else {
        return Ok(None);
    };
    let dockerfile = folder.join(name.trim());
    if !dockerfile.is_file() {
        let remedy = "give the path of a Dockerfile, from the task's folder";
        return Err(Problem::at(path, "its `dockerfile` is not a file", remedy));
    }
    check_inside(&dockerfile, folder)?;
    let source = dockerfile.parent().unwrap_or(folder);
    check_holds_no_answer(source, folder, path)?;
    let own_folder = real_path(folder)?;
    // Without task.yaml, an edit to the prompt builds nothing again.
    let withheld = |real: &Path| {
        let name = name_of(real).to_lowercase();
        real.parent() == Some(&own_folder)
            && (ANSWERS.contains(&&*name) || name.starts_with("task.y"))
    };
    let reader = FolderReader {
        links: Links::Keep,
        only: &[],
        withheld: &withheld,
    };
    let mut context = reader.read(source)?;
    context.insert("Dockerfile", Node::file(read_text(&dockerfile)?));
    Ok(Some(Build {
        context: intake.pin(&context, source)?,
        timeout_sec: BUILD_TIMEOUT_SEC,
    }))
}

pub(super) fn read_setup(
    file: &TaskFile,
    workspace: &Digest,
    folder: &Path,
    path: &Path,
    intake: &mut Intake,
) -> Result<Option<SetupScript>, Problem> {
    let Some(script) = &file.setup else {
        return Ok(None);
    };
    let files = match &file.setup_dir {
        Some(name) => pin_once(&setup_folder(name.trim(), folder, path)?, intake)?,
        None => workspace.clone(),
    };
    Ok(Some(SetupScript {
        script: script.trim().to_owned(),
        files,
    }))
}

/// A set-up has a network, so a task must not be able to hand it any folder of the user's.
fn setup_folder(name: &str, folder: &Path, path: &Path) -> Result<PathBuf, Problem> {
    let remedy = format!("name a folder inside the task's own, or in ../{SHARED_SETUP_FOLDER}/");
    let named = folder.join(name);
    if !named.is_dir() {
        return Err(Problem::at(path, "its `setupDir` is not a folder", remedy));
    }
    let real = real_path(&named)?;
    let own_folder = real_path(folder)?;
    let is_own = real.starts_with(&own_folder) && real != own_folder;
    if !is_own && !real.starts_with(own_folder.with_file_name(SHARED_SETUP_FOLDER)) {
        return Err(Problem::at(path, "its `setupDir` leads elsewhere", remedy));
    }
    check_holds_no_answer(&real, folder, path)?;
    Ok(real)
}

fn check_holds_no_answer(source: &Path, folder: &Path, path: &Path) -> Result<(), Problem> {
    let source = real_path(source)?;
    let inside = source.strip_prefix(real_path(folder)?).ok();
    let first = inside.and_then(|inside| inside.iter().next());
    match first.map(|name| name.to_string_lossy().to_lowercase()) {
        Some(name) if ANSWERS.contains(&&*name) => Err(Problem::at(
            path,
            format!("its image would be made from {name}/, which the agent must not see"),
            "move those files to a folder of their own",
        )),
        _ => Ok(()),
    }
}

/// Every task of a suite may name the same large folder.
fn pin_once(folder: &Path, intake: &mut Intake) -> Result<Digest, Problem> {
    if let Some(digest) = intake.setup_folders.get(folder) {
        return Ok(digest.clone());
    }
    let digest = intake.pin(&read_folder(folder)?, folder)?;
    intake
        .setup_folders
        .insert(folder.to_owned(), digest.clone());
    Ok(digest)
}
