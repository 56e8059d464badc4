//! Carries connections from a sandbox's loopback out to the worker, whatever they speak.

use std::time::Duration;

use skilltrial_guest::protocol::{CHUNK, Event, Request};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tracing::Instrument;

use super::{Delivery, Guest, GuestError, Inbox};

/// After sending this much, a connection waits for its client, so that a download is not piled
/// up in the sandbox's memory.
const WINDOW: usize = 2 << 20;

/// A connection whose far end reads nothing holds up all that the guest says, so it is then cut.
const STUCK: Duration = Duration::from_secs(30);

/// A loopback port inside the sandbox.
pub struct Tunnel {
    /// The port.
    pub port: u32,
    guest: Guest,
    inbox: Inbox,
}

impl Guest {
    /// Opens a tunnel.
    pub async fn listen(&self) -> Result<Tunnel, GuestError> {
        let mut inbox = self.request(&Request::Listen {}).await?;
        match inbox.answer().await? {
            Event::Listening { port } => Ok(Tunnel {
                port,
                guest: self.clone(),
                inbox,
            }),
            _ => Err(GuestError::Lost),
        }
    }
}

impl Tunnel {
    /// The next connection, or `None` once the sandbox is gone. Safe to cancel.
    pub async fn accept(&mut self) -> Option<DuplexStream> {
        let Delivery::Connection(inbox) = self.inbox.deliveries.recv().await? else {
            return None;
        };
        let (ours, theirs) = tokio::io::duplex(CHUNK);
        tokio::spawn(relay(self.guest.clone(), inbox, ours).in_current_span());
        Some(theirs)
    }
}

async fn relay(guest: Guest, mut inbox: Inbox, stream: DuplexStream) {
    let channel = inbox.channel;
    let (mut reader, mut writer) = tokio::io::split(stream);
    let outward = async move {
        while let Ok(Event::Data { bytes }) = inbox.event().await {
            if !matches!(
                tokio::time::timeout(STUCK, writer.write_all(&bytes)).await,
                Ok(Ok(()))
            ) {
                break;
            }
        }
        drop(inbox);
        let _ = writer.shutdown().await;
        // The answer may still be on its way.
        std::future::pending().await
    };
    let inward = async {
        let mut chunk = vec![0; CHUNK];
        let mut sent = 0;
        while let Ok(count @ 1..) = reader.read(&mut chunk).await {
            guest.send_data(channel, &chunk[..count]).await?;
            sent += count;
            if sent >= WINDOW {
                guest
                    .request(&Request::Drain {
                        connection: channel,
                    })
                    .await?
                    .event()
                    .await?;
                sent = 0;
            }
        }
        guest.send(channel, &Request::Close {}).await
    };
    tokio::select! {
        () = outward => {}
        _ = inward => {}
    }
}
