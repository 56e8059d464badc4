//! The `skilltrial` command: arguments, progress and exit codes.

mod args;
mod commands;
mod display;
mod run_args;

use std::{process::ExitCode, sync::Arc};

use display::Display;
use skilltrial_client::{Client, Error};
use skilltrial_domain::text::printable;
use tokio::signal::unix::{SignalKind, signal};

/// What the process tells its caller.
#[derive(Clone, Copy)]
enum Exit {
    Done = 0,
    GateFailed = 1,
    /// Nothing was spent.
    BadInput = 2,
    Incomplete = 3,
}

#[tokio::main]
async fn main() -> ExitCode {
    let command = args::parse();
    let filter = tracing_subscriber::EnvFilter::try_from_env("SKILLTRIAL_LOG")
        .unwrap_or_else(|_| "skilltrial=warn".into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_ansi(false)
        .with_writer(std::io::stderr)
        .init();

    let display = Arc::new(Display::default());
    let listener = display.clone();
    let client = Client::new(move |event| listener.show(event));
    interrupt_on_signals(&client, &display);
    let exit = commands::carry_out(command, &client, &display).await.unwrap_or_else(|error| {
        display.finish();
        display.say(&format!("error: {}", printable(&error.to_string())));
        match error {
            Error::Input(problem) => {
                display.say(&format!("\nhint: {}", printable(&problem.remedy)));
                Exit::BadInput
            }
            _ => Exit::Incomplete,
        }
    });
    ExitCode::from(exit as u8)
}

/// The first signal stops in good order. A second exits at once; each guest then sees its input
/// close and ends, which removes its container.
fn interrupt_on_signals(client: &Client, display: &Arc<Display>) {
    let (signalled, mut signals) = tokio::sync::mpsc::channel(4);
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut stream, signalled) =
            (signal(kind).expect("these signals can be handled"), signalled.clone());
        tokio::spawn(async move {
            while stream.recv().await.is_some() && signalled.send(()).await.is_ok() {}
        });
    }
    let (client, display) = (client.clone(), display.clone());
    tokio::spawn(async move {
        signals.recv().await;
        client.interrupt();
        display.say("stopping: finished trials are kept, and sandboxes removed");
        signals.recv().await;
        std::process::exit(Exit::Incomplete as i32);
    });
}
