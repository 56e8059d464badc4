//! Appends the inline blobs of many results to one pack, with one flush for all that wait.

use std::{
    io::{self, ErrorKind},
    sync::{
        Arc,
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    time::Duration,
};

use bytes::Bytes;
use tokio::sync::oneshot;

use super::{Frame, PackFile, Packs};

/// How long a pack grows. One for a bucket is finished soon, since only then does it leave this disk.
const LOCAL_AGE: Duration = Duration::from_secs(600);
const BUCKET_AGE: Duration = Duration::from_secs(5);

type Request = (Bytes, oneshot::Sender<io::Result<Frame>>);

/// Its thread ends when its last copy is dropped.
#[derive(Clone)]
pub(crate) struct Appender(Sender<Request>);

impl Appender {
    pub fn spawn(packs: Arc<Packs>) -> io::Result<Self> {
        let (requests, inbox) = mpsc::channel();
        let thread = std::thread::Builder::new().name("packs".to_owned());
        thread.spawn(move || serve(&packs, &inbox))?;
        Ok(Self(requests))
    }

    /// Returns once the bytes are on the disk.
    pub async fn append(&self, compressed: Bytes) -> io::Result<Frame> {
        let (answer, answered) = oneshot::channel();
        // If it is not taken, its answer is dropped.
        let _ = self.0.send((compressed, answer));
        answered.await.map_err(|_| ErrorKind::BrokenPipe)?
    }
}

fn serve(packs: &Arc<Packs>, inbox: &Receiver<Request>) {
    let most_age = if packs.bucket.is_some() {
        BUCKET_AGE
    } else {
        LOCAL_AGE
    };
    let mut pack: Option<PackFile> = None;
    loop {
        let first = inbox.recv_timeout(Duration::from_secs(1));
        pack.take_if(|pack| {
            pack.is_full() || !pack.id.begun().elapsed().is_ok_and(|age| age < most_age)
        });
        let batch = match first {
            Ok(first) => Vec::from_iter([first].into_iter().chain(inbox.try_iter())),
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => return,
        };
        match write(packs, pack.take(), &batch) {
            Ok((written, frames)) => {
                pack = Some(written);
                for ((_, answer), frame) in batch.into_iter().zip(frames) {
                    let _ = answer.send(Ok(frame));
                }
            }
            Err(error) => {
                for (_, answer) in batch {
                    let _ = answer.send(Err(io::Error::new(error.kind(), error.to_string())));
                }
            }
        }
    }
}

fn write(
    packs: &Arc<Packs>,
    pack: Option<PackFile>,
    batch: &[Request],
) -> io::Result<(PackFile, Vec<Frame>)> {
    let mut pack = match pack {
        Some(pack) => pack,
        None => PackFile::create(packs)?,
    };
    let mut frames = Vec::new();
    for (compressed, _) in batch {
        frames.push(pack.add(|file| file.write_all(compressed))?);
    }
    pack.sync()?;
    Ok((pack, frames))
}
