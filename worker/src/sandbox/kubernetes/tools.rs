//! The first step of every pod: it copies the guest and the agent out of an image that the node
//! has cached, into a volume that any task's image can run them from.
//!
//! A tag can move, so each tool must be shown to be the very one that the worker pinned. An agent
//! is hundreds of megabytes, so it is hashed once for each id that the image turns out to have.

use std::{collections::HashMap, fs, path::Path, sync::Mutex};

use skilltrial_bundle::Tree;
use skilltrial_domain::{Digest, Problem};

use crate::{
    lock,
    sandbox::{AgentProgram, TOOLS, program},
};

/// By each agent's hash, the ids of the images that were found to hold it.
#[derive(Default)]
pub(super) struct CheckedImages(Mutex<HashMap<Digest, AgentImages>>);

#[derive(Default)]
struct AgentImages {
    images: Vec<String>,
    /// A pod came up with another id, so the next one hashes its agent again.
    is_in_doubt: bool,
}

/// What a pod is to do about the agent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum AgentStep<'a> {
    None,
    Copy,
    CheckAndCopy(&'a Digest),
}

impl CheckedImages {
    pub fn step<'a>(&self, agent: Option<&'a Digest>) -> AgentStep<'a> {
        let Some(agent) = agent else {
            return AgentStep::None;
        };
        match lock(&self.0).get(agent) {
            Some(found) if !found.is_in_doubt => AgentStep::Copy,
            _ => AgentStep::CheckAndCopy(agent),
        }
    }

    /// Whether a pod that took `step`, in the image with that id, is known to have `agent`.
    pub fn confirm(&self, agent: &Digest, step: AgentStep, image: &str) -> bool {
        let mut checked = lock(&self.0);
        let found = checked.entry(agent.clone()).or_default();
        let is_known = found.images.iter().any(|known| known == image);
        if step != AgentStep::Copy && !is_known && !image.is_empty() {
            found.images.push(image.to_owned());
        }
        found.is_in_doubt = image.is_empty() || (step == AgentStep::Copy && !is_known);
        is_known || step != AgentStep::Copy
    }
}

/// The command that calls [`install_tools`].
pub(super) fn command(agent: AgentStep, name: Option<&str>) -> Vec<String> {
    let mut words = ["skilltrial", "install-tools", TOOLS]
        .map(str::to_owned)
        .to_vec();
    words.push(format!("--guest={}", crate::guest::digest()));
    if agent != AgentStep::None {
        words.push("--agent".to_owned());
        if let Some(name) = name {
            words.push(format!("--agent-name={name}"));
        }
    }
    if let AgentStep::CheckAndCopy(digest) = agent {
        words.push(format!("--agent-hash={digest}"));
    }
    words
}

/// Fills `folder` with the guest and the `agent`, unless one lacks the hash that is given for it.
pub fn install_tools(
    folder: &Path,
    guest_hash: &Digest,
    agent: Option<&Path>,
    agent_hash: Option<&Digest>,
) -> Result<(), Problem> {
    if *guest_hash != crate::guest::digest() {
        return Err(mismatch("skilltrial"));
    }
    install(folder, "guest", program::guest_tree())?;
    let Some(agent) = agent else { return Ok(()) };
    let unreadable = |error| Problem::unreadable(agent, error);
    if let Some(wanted) = agent_hash
        && AgentProgram::pin(agent).map_err(unreadable)?.digest != *wanted
    {
        return Err(mismatch("the agent"));
    }
    install(
        folder,
        "agent",
        program::tree_of(agent).map_err(unreadable)?,
    )
}

fn mismatch(tool: &str) -> Problem {
    Problem::new(
        format!("the tools image has another build of {tool} than the worker"),
        "give --tools-image the worker's own image, by a tag that never moves",
    )
}

fn install(folder: &Path, name: &str, files: Tree) -> Result<(), Problem> {
    let path = folder.join(name);
    // A pod's first step may be run again.
    let _ = fs::remove_dir_all(&path);
    fs::create_dir_all(folder)
        .and_then(|()| files.write_all(&path))
        .map_err(|error| Problem::unwritable(&path, error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_is_hashed_again_when_its_image_turns_out_to_be_another() {
        let checked = CheckedImages::default();
        let agent = Digest::from_hash(&[1; 32]);
        for (image, is_hashed, is_confirmed) in [
            ("a", true, true),
            ("a", false, true),
            ("b", false, false),
            ("b", true, true),
            ("a", false, true),
            ("b", false, true),
        ] {
            let step = checked.step(Some(&agent));
            assert_eq!(step != AgentStep::Copy, is_hashed);
            assert_eq!(checked.confirm(&agent, step, image), is_confirmed);
        }
    }

    #[test]
    fn a_tool_of_another_build_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let agent = folder.path().join("claude");
        let other = Digest::from_hash(&[1; 32]);
        fs::write(&agent, "agent").unwrap();
        let install = |guest, hash| install_tools(folder.path(), guest, Some(&agent), Some(hash));
        let guest = crate::guest::digest();
        let hash = skilltrial_bundle::digest_of(b"agent");
        assert!(install(&other, &hash).is_err() && install(&guest, &other).is_err());
        install(&guest, &hash).unwrap();
        assert_eq!(
            fs::read(folder.path().join("agent/agent")).unwrap(),
            b"agent"
        );
    }
}
