//! The `skilltrial` command: arguments, progress and exit codes.

mod args;
mod cluster_args;
mod commands;
mod defaults;
mod display;
mod generate;
mod learning;
mod lint;
mod reporting;
mod run_args;
mod setup;
mod skillarena;
mod studies;

use std::{process::ExitCode, sync::Arc};

use args::Command;
use display::Display;
use skilltrial_client::{
    Client, Error,
    internal::{PROJECT_FILE, Setting},
};
use skilltrial_domain::{Problem, Usd, text::printable};
use skilltrial_telemetry::Telemetry;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::{EnvFilter, filter::LevelFilter};

/// What the process tells its caller.
#[derive(Clone, Copy)]
enum Exit {
    Done = 0,
    GateFailed = 1,
    /// Nothing was spent.
    BadInput = 2,
    Incomplete = 3,
}

/// How the process behaves around its command.
struct Role {
    service: &'static str,
    log_level: &'static str,
    metrics: Option<std::net::SocketAddr>,
    /// What it says at each signal that it heeds in good order.
    on_signals: &'static [&'static str],
}

impl Role {
    fn of(command: &Command) -> Self {
        let service = |service, metrics: &cluster_args::MetricsArgs, on_signals| Self {
            service,
            log_level: "info",
            metrics: metrics.metrics_listen,
            on_signals,
        };
        match command {
            Command::Coordinator(it) => service(
                "skilltrial-coordinator",
                &it.metrics,
                &["stopping: runs go on at the next start"],
            ),
            Command::Worker(it) => service(
                "skilltrial-worker",
                &it.metrics,
                &[
                    "draining: running trials will finish; another signal stops them",
                    "stopping the running trials",
                ],
            ),
            Command::Login(_)
            | Command::Doctor(_)
            | Command::List(_)
            | Command::Report(_)
            | Command::Compare(_)
            | Command::Leaderboard(_) => Self {
                service: "skilltrial",
                log_level: "warn",
                metrics: None,
                on_signals: &[],
            },
            _ => Self {
                service: "skilltrial",
                log_level: "warn",
                metrics: None,
                on_signals: &["stopping: finished trials are kept"],
            },
        }
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let invocation = args::parse();
    let role = Role::of(&invocation.command);
    let settings = invocation.settings.clone();
    tracing_subscriber::fmt()
        .with_env_filter(log_filter(role.log_level))
        .with_ansi(false)
        .with_target(false)
        .with_writer(std::io::stderr)
        .init();

    let display = Arc::new(Display::default());
    let listener = display.clone();
    let client = Client::new(move |event| listener.show(event));
    interrupt_on_signals(&client, &display, role.on_signals);
    let work = async {
        let telemetry = Telemetry::start(role.service, role.metrics).await?;
        let exit = commands::carry_out(invocation, &client, &display).await;
        telemetry.finish();
        exit
    };
    let exit = work.await.unwrap_or_else(|error| {
        // A fetch that was cut short is no fault of the input's.
        let is_cut_short = matches!(error, Error::Input(_)) && client.is_interrupted();
        let error = if is_cut_short {
            Error::Interrupted
        } else {
            error
        };
        display.finish();
        display.say(&format!("error: {}", printable(&error.to_string())));
        match error {
            Error::Input(problem) => {
                display.say(&format!("\nhint: {}", printable(&problem.remedy)));
                if let Some(origin) = origin_of(&problem, &settings) {
                    display.say(&format!("hint: {origin}"));
                }
                Exit::BadInput
            }
            _ => Exit::Incomplete,
        }
    });
    let unbilled = client.take_cost_of_questions();
    if unbilled > Usd(0) {
        display.say(&format!(
            "note: the first questions to the models cost {unbilled}, which is on no run's bill"
        ));
    }
    ExitCode::from(exit as u8)
}

/// A bare level is only for our own lines, since libraries' would bury them.
fn log_filter(usual_level: &str) -> EnvFilter {
    let asked = std::env::var("SKILLTRIAL_LOG").or_else(|_| std::env::var("RUST_LOG"));
    let asked = asked.ok().filter(|filter| !filter.trim().is_empty());
    let filter = asked.as_deref().unwrap_or(usual_level).trim();
    if filter.parse::<LevelFilter>().is_ok() {
        return format!("skilltrial={filter},opentelemetry_sdk=error").into();
    }
    filter.into()
}

/// Says where the value that is to blame came from, if not from the command line.
fn origin_of(problem: &Problem, settings: &[Setting]) -> Option<String> {
    let flag = problem.setting?;
    let Setting { line, .. } = settings.iter().find(|setting| setting.flag == flag)?;
    Some(format!("--{flag} comes from line {line} of {PROJECT_FILE}"))
}

/// After the signals that have a line in `heeded`, one more exits at once. Each guest then sees
/// its input close and ends, which removes its container.
fn interrupt_on_signals(client: &Client, display: &Arc<Display>, heeded: &'static [&str]) {
    let (signalled, mut signals) = tokio::sync::mpsc::channel(4);
    let hangup = (!ignores_hangup()).then(SignalKind::hangup);
    for kind in [SignalKind::interrupt(), SignalKind::terminate()]
        .into_iter()
        .chain(hangup)
    {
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
        for line in heeded {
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
