//! Stops the work in good order when the process gets a signal.

use std::sync::Arc;

use skilltrial_client::Client;
use tokio::signal::unix::{SignalKind, signal};

use crate::{display::Display, exit::Exit};

/// After the signals that have a line in `messages`, one more exits at once. Each guest then sees
/// its input close and ends, which removes its container.
pub fn interrupt_on_signals(client: &Client, display: &Arc<Display>, messages: &'static [&str]) {
    let (signalled, mut signals) = tokio::sync::mpsc::channel(4);
    let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate()];
    if !ignores_hangup() {
        kinds.push(SignalKind::hangup());
    }
    for kind in kinds {
        let mut stream = signal(kind).expect("these signals can be handled");
        let signalled = signalled.clone();
        tokio::spawn(async move {
            // A terminal that closes sends its signal twice, which is not a wish to exit at once.
            while stream.recv().await.is_some() && signalled.send(()).await.is_ok() {
                if kind == SignalKind::hangup() {
                    return;
                }
            }
        });
    }
    let client = client.clone();
    let display = display.clone();
    tokio::spawn(async move {
        for line in messages {
            signals.recv().await;
            client.interrupt();
            display.say(line);
        }
        signals.recv().await;
        std::process::exit(Exit::Incomplete as i32);
    });
}

/// Whether it was started under `nohup`, and so is meant to outlive its terminal.
#[allow(
    unsafe_code,
    reason = "the standard library cannot read a signal's disposition"
)]
fn ignores_hangup() -> bool {
    // SAFETY: with no new action, this only fills in the zeroed struct, which is plain data.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
