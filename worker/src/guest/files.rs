//! Moves files into a sandbox, and changes out of it.

use std::{
    io::{Read, Write},
    path::Path,
    sync::Arc,
};

use skilltrial_bundle::{Content, MAX_ENTRIES, Node, Tree, is_inside};
use skilltrial_guest::protocol::{CHUNK, Entry, Event, Request};
use tempfile::NamedTempFile;

use super::{Guest, GuestError};

/// The most that the files which an agent added or changed may hold.
pub(crate) const MAX_CHANGED_BYTES: u64 = 1 << 30;

/// The most paths that an agent may add, with its packages and build output.
const MAX_ADDED_ENTRIES: u64 = 1_000_000;

/// One path that differs from its remembered state.
#[derive(Clone, Debug)]
pub struct Change {
    /// The path, with `�` for whatever is not UTF-8.
    pub path: String,
    /// The path as the sandbox spells it.
    pub raw_path: Vec<u8>,
    /// What is there now.
    pub node: Node,
}

impl Guest {
    /// Lays `tree` over the folder `root`, which is created if need be and given to the agent.
    pub async fn write(&self, root: &str, tree: &Tree) -> Result<(), GuestError> {
        self.rewrite(root, &[], tree).await
    }

    /// Makes `root` hold `tree` and nothing else.
    pub async fn replace(&self, root: &str, tree: &Tree) -> Result<(), GuestError> {
        self.rewrite(root, &[b""], tree).await
    }

    /// Removes some paths below `root`, and then [writes](Self::write) `tree`.
    pub async fn rewrite(
        &self,
        root: &str,
        removed: &[&[u8]],
        tree: &Tree,
    ) -> Result<(), GuestError> {
        let _batch = self.routes.writing.lock().await;
        let inbox = self
            .request(&Request::Enter {
                root: root.to_owned(),
            })
            .await?;
        let channel = inbox.channel;
        for path in removed {
            let path = path.to_vec();
            self.send(channel, &Request::Remove { path }).await?;
        }
        for (path, node) in tree.iter() {
            let path = path.as_bytes().to_vec();
            let request = match node {
                Node::Folder => Request::Folder { path },
                Node::File { executable, .. } => Request::File {
                    path,
                    executable: *executable,
                },
                Node::Link(target) => Request::Link {
                    path,
                    target: target.clone(),
                },
                Node::Removed => Request::Remove { path },
            };
            self.send(channel, &request).await?;
            if let Some(content) = node.content() {
                let mut reader = content.open()?;
                let mut bytes = Vec::new();
                while reader.by_ref().take(CHUNK as u64).read_to_end(&mut bytes)? > 0 {
                    let bytes = std::mem::take(&mut bytes);
                    self.send(channel, &Request::Append { bytes }).await?;
                }
            }
        }
        self.send(channel, &Request::Commit {}).await?;
        inbox.done().await
    }

    /// Has the guest note the state of everything below `root`, its `.git` aside.
    pub async fn remember(&self, root: &str) -> Result<(), GuestError> {
        self.note_state(root, true).await
    }

    /// As [`Self::remember`], but old files are not read. So one that is only touched will be
    /// among the changes.
    pub(crate) async fn remember_unread(&self, root: &str) -> Result<(), GuestError> {
        self.note_state(root, false).await
    }

    async fn note_state(&self, root: &str, reads_files: bool) -> Result<(), GuestError> {
        let root = root.to_owned();
        let request = Request::Remember { root, reads_files };
        self.request(&request).await?.done().await
    }

    /// What differs from the remembered state, removals first. File content goes into `spool`.
    pub async fn changes(&self, spool: &mut NamedTempFile) -> Result<Vec<Change>, GuestError> {
        let limits = Request::Changes {
            max_entries: MAX_ENTRIES as u64,
            max_bytes: MAX_CHANGED_BYTES,
        };
        self.receive(&limits, spool).await
    }

    /// The paths that the remembered state lacks, folders first. Every file is given as empty.
    pub(crate) async fn added(&self, spool: &mut NamedTempFile) -> Result<Vec<Change>, GuestError> {
        self.receive(
            &Request::Added {
                max_entries: MAX_ADDED_ENTRIES,
            },
            spool,
        )
        .await
    }

    /// As [`Self::remember`], for a folder that is in use. Entries named in `skip` are passed over.
    pub(crate) async fn observe(&self, root: &str, skip: &[&str]) -> Result<(), GuestError> {
        self.request(&Request::Observe {
            root: root.to_owned(),
            skip: owned(skip),
        })
        .await?
        .done()
        .await
    }

    /// Those of `paths` that are below `root`, with all in them but the entries named in `skip`.
    pub(crate) async fn fetch(
        &self,
        root: &str,
        paths: &[&str],
        skip: &[&str],
        max_bytes: u64,
        spool: &mut NamedTempFile,
    ) -> Result<Tree, GuestError> {
        let request = Request::Fetch {
            root: root.to_owned(),
            paths: owned(paths),
            skip: owned(skip),
            max_entries: MAX_ENTRIES as u64,
            max_bytes,
        };
        let changes = self.receive(&request, spool).await?;
        Ok(changes
            .into_iter()
            .map(|change| (change.path, change.node))
            .collect())
    }

    async fn receive(
        &self,
        request: &Request,
        spool: &mut NamedTempFile,
    ) -> Result<Vec<Change>, GuestError> {
        let mut inbox = self.request(request).await?;
        let spool_path: Arc<Path> = spool.path().into();
        let mut offset = spool.as_file().metadata()?.len();
        let mut changes: Vec<Change> = Vec::new();
        loop {
            match inbox.answer().await? {
                Event::Done {} => return Ok(changes),
                Event::Data { bytes } => {
                    let last = changes.last_mut().map(|change| &mut change.node);
                    let Some(Node::File {
                        content: Content::Disk { len, .. },
                        ..
                    }) = last
                    else {
                        return Err(GuestError::Lost);
                    };
                    spool.write_all(&bytes)?;
                    *len += bytes.len() as u64;
                    offset += bytes.len() as u64;
                }
                Event::Changed {
                    path: raw_path,
                    now,
                } => {
                    let path = String::from_utf8_lossy(&raw_path).into_owned();
                    if !is_inside(&path) {
                        return Err(GuestError::Lost);
                    }
                    let content = Content::Disk {
                        path: spool_path.clone(),
                        offset,
                        len: 0,
                    };
                    let node = match now {
                        Entry::Absent {} => Node::Removed,
                        Entry::Folder {} => Node::Folder,
                        Entry::File { executable } => Node::File {
                            content,
                            executable,
                        },
                        Entry::Link { target } => Node::Link(target),
                    };
                    changes.push(Change {
                        path,
                        raw_path,
                        node,
                    });
                }
                _ => return Err(GuestError::Lost),
            }
        }
    }
}

fn owned(texts: &[&str]) -> Vec<String> {
    texts.iter().map(ToString::to_string).collect()
}
