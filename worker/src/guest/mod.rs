//! The worker's end of the channel to a sandbox's guest.

mod command;
mod files;
mod mask;
mod tunnel;
mod users;

use std::{
    collections::{HashMap, VecDeque},
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

pub use command::{Command, Exit, Finished, Output, Process};
pub use files::Change;
pub(crate) use files::MAX_CHANGED_BYTES;
use skilltrial_guest::protocol::{CHUNK, Event, Request, body_len, frame, unframe};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, BufWriter},
    sync::mpsc,
};
use tracing::Instrument;
pub use tunnel::Tunnel;
pub(crate) use users::Alive;

/// How many messages wait in each direction before the sender has to.
const QUEUE: usize = 16;

/// A guest that is silent this long over a request of its own is lost. Hashing the largest
/// workspace takes a fraction of it.
const SILENCE_LIMIT: Duration = Duration::from_secs(300);

/// Keeps the guest from taking us for dead, and proxies from closing an idle stream.
const PING: Duration = Duration::from_secs(20);

/// The hash of the embedded guest.
pub fn digest() -> skilltrial_domain::Digest {
    skilltrial_bundle::digest_of(skilltrial_guest::EXECUTABLE)
}

/// Why a request to the guest failed.
#[derive(Debug, thiserror::Error)]
pub enum GuestError {
    /// The guest is well, and could not do it.
    #[error("{0}")]
    Refused(String),
    /// The guest is gone, or broke the protocol.
    #[error("the sandbox stopped answering")]
    Lost,
    /// The worker's own files failed.
    #[error("the worker's disk failed: {0}")]
    Local(#[from] io::Error),
}

/// A handle on one guest. The guest ends when every handle is dropped.
#[derive(Clone)]
pub struct Guest {
    outbox: mpsc::Sender<Vec<u8>>,
    routes: Arc<Routes>,
}

/// Who waits on each channel.
struct Routes {
    /// `None` once the guest is gone.
    open: Mutex<Option<HashMap<u32, mpsc::Sender<Delivery>>>>,
    next_channel: AtomicU32,
    /// The guest has one batch of writes open at a time.
    writing: tokio::sync::Mutex<()>,
    /// What no command's output may show.
    secrets: Mutex<Vec<String>>,
}

enum Delivery {
    Event(Event),
    /// A tunnelled connection, routed before its first bytes can arrive.
    Connection(Inbox),
}

/// The receiving half of a channel. Dropping it discards whatever else the guest sends there.
struct Inbox {
    channel: u32,
    deliveries: mpsc::Receiver<Delivery>,
    /// What came while its command was being sent input.
    early: VecDeque<Delivery>,
    routes: Arc<Routes>,
}

impl Guest {
    /// Speaks to the guest that has these standard streams.
    pub fn connect(
        input: impl AsyncWrite + Send + Unpin + 'static,
        output: impl AsyncRead + Send + Unpin + 'static,
    ) -> Self {
        let (outbox, frames) = mpsc::channel(QUEUE);
        let routes = Arc::new(Routes {
            open: Mutex::new(Some(HashMap::new())),
            next_channel: AtomicU32::new(1),
            writing: tokio::sync::Mutex::new(()),
            secrets: Mutex::default(),
        });
        tokio::spawn(write_frames(frames, input).in_current_span());
        tokio::spawn(routes.clone().deliver_until_lost(output).in_current_span());
        Self { outbox, routes }
    }

    /// Kills every process in the sandbox, and returns when none is left.
    pub async fn kill_all(&self) -> Result<(), GuestError> {
        self.request(&Request::KillAll {}).await?.done().await
    }

    /// How many of the sandbox's processes the kernel has killed for lack of memory.
    pub(crate) async fn memory_kills(&self) -> Result<u64, GuestError> {
        match self
            .request(&Request::MemoryKills {})
            .await?
            .answer()
            .await?
        {
            Event::Count { count } => Ok(count),
            _ => Err(GuestError::Lost),
        }
    }

    /// What tells whether every handle has been dropped, and is not one itself.
    pub(crate) fn hang_up_check(&self) -> impl Fn() -> bool + Send + Sync + use<> {
        let outbox = self.outbox.downgrade();
        move || outbox.strong_count() == 0
    }

    /// Has these values replaced with `*` in the output of later commands.
    pub(crate) fn conceal(&self, secrets: Vec<String>) {
        *crate::lock(&self.routes.secrets) = secrets;
    }

    /// Sends a request on a new channel.
    async fn request(&self, request: &Request) -> Result<Inbox, GuestError> {
        let inbox = self
            .routes
            .inbox(self.routes.next_channel.fetch_add(1, Ordering::Relaxed));
        self.send(inbox.channel, request).await?;
        Ok(inbox)
    }

    async fn send(&self, channel: u32, request: &Request) -> Result<(), GuestError> {
        self.outbox
            .send_timeout(frame(channel, request), SILENCE_LIMIT)
            .await
            .map_err(|_| GuestError::Lost)
    }

    async fn send_data(&self, channel: u32, bytes: &[u8]) -> Result<(), GuestError> {
        for chunk in bytes.chunks(CHUNK) {
            let bytes = chunk.to_vec();
            self.send(channel, &Request::Data { bytes }).await?;
        }
        Ok(())
    }
}

async fn write_frames(
    mut frames: mpsc::Receiver<Vec<u8>>,
    input: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let mut input = BufWriter::with_capacity(CHUNK, input);
    loop {
        let bytes = match tokio::time::timeout(PING, frames.recv()).await {
            Ok(Some(bytes)) => bytes,
            Ok(None) => break,
            // No request has channel 0, so the answer is dropped.
            Err(_) => frame(0, &Request::Ping {}),
        };
        input.write_all(&bytes).await?;
        if frames.is_empty() {
            input.flush().await?;
        }
    }
    input.shutdown().await
}

impl Routes {
    fn inbox(self: &Arc<Self>, channel: u32) -> Inbox {
        let (sender, deliveries) = mpsc::channel(QUEUE);
        if let Some(open) = self.lock().as_mut() {
            open.insert(channel, sender);
        }
        Inbox {
            channel,
            deliveries,
            early: VecDeque::new(),
            routes: self.clone(),
        }
    }

    async fn deliver_until_lost(self: Arc<Self>, output: impl AsyncRead + Unpin) {
        let mut output = BufReader::with_capacity(CHUNK, output);
        while let Ok((channel, event)) = read_frame(&mut output).await {
            let route = self
                .lock()
                .as_ref()
                .and_then(|open| open.get(&channel).cloned());
            let delivery = match event {
                Event::Accepted { channel } => Delivery::Connection(self.inbox(channel)),
                event => Delivery::Event(event),
            };
            if let Some(route) = route {
                let _ = route.send(delivery).await;
            }
        }
        self.lock().take();
    }

    fn lock(&self) -> std::sync::MutexGuard<'_, Option<HashMap<u32, mpsc::Sender<Delivery>>>> {
        crate::lock(&self.open)
    }
}

async fn read_frame(output: &mut (impl AsyncRead + Unpin)) -> io::Result<(u32, Event)> {
    let mut body = vec![0; body_len(output.read_u32().await?.to_be_bytes())?];
    output.read_exact(&mut body).await?;
    unframe(&body)
}

impl Inbox {
    /// Keeps what arrives until `sending` is done. Podman takes no input while its output is unread.
    async fn during<T>(&mut self, sending: impl Future<Output = T>) -> T {
        const MOST_KEPT: usize = 1024;
        let mut sending = std::pin::pin!(sending);
        loop {
            tokio::select! {
                biased;
                sent = &mut sending => return sent,
                Some(delivery) = self.deliveries.recv(), if self.early.len() < MOST_KEPT => {
                    self.early.push_back(delivery);
                }
            }
        }
    }

    async fn event(&mut self) -> Result<Event, GuestError> {
        let delivery = match self.early.pop_front() {
            Some(early) => Some(early),
            None => self.deliveries.recv().await,
        };
        match delivery {
            Some(Delivery::Event(Event::Refused { reason })) => Err(GuestError::Refused(reason)),
            Some(Delivery::Event(event)) => Ok(event),
            Some(Delivery::Connection(_)) | None => Err(GuestError::Lost),
        }
    }

    /// As [`Self::event`], for an answer that waits on no command.
    async fn answer(&mut self) -> Result<Event, GuestError> {
        tokio::time::timeout(SILENCE_LIMIT, self.event())
            .await
            .map_err(|_| GuestError::Lost)?
    }

    async fn done(mut self) -> Result<(), GuestError> {
        match self.answer().await? {
            Event::Done {} => Ok(()),
            _ => Err(GuestError::Lost),
        }
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        if let Some(open) = self.routes.lock().as_mut() {
            open.remove(&self.channel);
        }
    }
}
