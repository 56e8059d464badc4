//! The first step of every pod: it copies the guest and the agent out of an image that the node
//! has cached, into a volume that any task's image can run them from.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::Path,
};

use skilltrial_domain::{Digest, Problem};

use crate::sandbox::AgentProgram;

/// Fills `folder`. A tag can move, so each tool must be the very one that the worker pinned.
pub fn install_tools(
    folder: &Path,
    guest: &Digest,
    agent: Option<(&AgentProgram, &Digest)>,
) -> Result<(), Problem> {
    let mismatch = |tool| {
        let cause = format!("the tools image has another build of {tool} than the worker");
        Err(Problem::new(
            cause,
            "give --tools-image the worker's own image, by a tag that never moves",
        ))
    };
    if *guest != crate::guest::digest() {
        return mismatch("skilltrial");
    }
    install(folder, "guest", |path| fs::write(path, skilltrial_guest::EXECUTABLE))?;
    match agent {
        Some((found, pinned)) if found.digest != *pinned => mismatch("the agent"),
        Some((found, _)) => install(folder, "agent", |path| fs::copy(&found.path, path).map(drop)),
        None => Ok(()),
    }
}

fn install(
    folder: &Path,
    name: &str,
    write: impl FnOnce(&Path) -> io::Result<()>,
) -> Result<(), Problem> {
    let path = folder.join(name).join(name);
    fs::create_dir_all(folder.join(name))
        .and_then(|()| write(&path))
        .and_then(|()| fs::set_permissions(&path, Permissions::from_mode(0o755)))
        .map_err(|error| Problem::unwritable(&path, error))
}
