//! The `skilltrial` command: arguments, progress and exit codes.
//!
//! Each layer uses only those below it:
//!
//! - `dispatch`, `args` and `help` parse the command line and call its command.
//! - `commands` has a module for each group of commands.
//! - `flags` has the flags that commands share.
//! - `printer`, `display` and `exit` carry results, progress and the exit code.

mod args;
mod commands;
mod defaults;
mod dispatch;
mod display;
mod exit;
mod flags;
mod help;
mod printer;
#[cfg(test)]
mod reference;
mod signals;
mod skillarena;

use std::{net::SocketAddr, process::ExitCode, sync::Arc};

use skilltrial_client::{
    Client, Error,
    internal::{PROJECT_FILE, Setting, connection_variables},
};
use skilltrial_domain::{Problem, Usd, text::printable};
use skilltrial_telemetry::Telemetry;
use tracing_subscriber::{EnvFilter, filter::LevelFilter};

use crate::{
    args::{Command, Invocation},
    display::Display,
    exit::Exit,
    signals::interrupt_on_signals,
};

/// Reading a large run is mostly small allocations, for which the C library's allocator is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How the process behaves around its command.
struct Role {
    service: &'static str,
    log_level: &'static str,
    metrics: Option<SocketAddr>,
    /// What it says at each signal, until one makes it exit at once.
    on_signals: &'static [&'static str],
}

impl Role {
    fn of(command: &Command) -> Self {
        match command {
            Command::Coordinator(coordinator) => Self {
                service: "skilltrial-coordinator",
                log_level: "info",
                metrics: coordinator.metrics.metrics_listen,
                on_signals: &["stopping: runs go on at the next start"],
            },
            Command::Worker(worker) => Self {
                service: "skilltrial-worker",
                log_level: "info",
                metrics: worker.metrics.metrics_listen,
                on_signals: &[
                    "draining: running trials will finish; another signal stops them",
                    "stopping the running trials",
                ],
            },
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

fn main() -> ExitCode {
    let invocation = args::parse();
    // A coordinator asks no model, and its bucket has AWS variables of its own.
    if !matches!(invocation.command, Command::Coordinator(_)) {
        for (name, value) in connection_variables() {
            #[expect(unsafe_code, reason = "libraries take these only from the environment")]
            // SAFETY: no other thread has been started.
            unsafe {
                std::env::set_var(name, value);
            }
        }
    }
    start(invocation)
}

#[tokio::main]
async fn start(invocation: Invocation) -> ExitCode {
    let role = Role::of(&invocation.command);
    let settings = invocation.settings.clone();
    tracing_subscriber::fmt()
        .with_env_filter(log_filter(role.log_level))
        .with_ansi(false)
        .with_target(false)
        .with_writer(std::io::stderr)
        // It would report a closed standard error there, and panic.
        .log_internal_errors(false)
        .init();

    let display = Arc::new(Display::default());
    let listener = display.clone();
    let client = Client::new(move |event| listener.show(event));
    interrupt_on_signals(&client, &display, role.on_signals);
    let exit = match run(invocation, &role, &client, &display).await {
        Ok(exit) => exit,
        // A fetch that was cut short is no fault of the input's.
        Err(Error::Input(_)) if client.is_interrupted() => {
            report_error(Error::Interrupted, &settings, &display)
        }
        Err(error) => report_error(error, &settings, &display),
    };
    let unbilled = client.take_cost_of_questions();
    if unbilled > Usd(0) {
        display.say(&format!(
            "note: the first questions to the models cost {unbilled}, which is on no run's bill"
        ));
    }
    if let Some(error) = printer::failure() {
        display.say(&format!("error: the output could not be written: {error}"));
        return ExitCode::from(Exit::Incomplete as u8);
    }
    ExitCode::from(exit as u8)
}

async fn run(
    invocation: Invocation,
    role: &Role,
    client: &Client,
    display: &Display,
) -> Result<Exit, Error> {
    let telemetry = Telemetry::start(role.service, role.metrics).await?;
    let exit = dispatch::carry_out(invocation, client, display).await;
    telemetry.finish();
    exit
}

fn report_error(error: Error, settings: &[Setting], display: &Display) -> Exit {
    display.finish();
    display.say(&format!("error: {}", printable(&error.to_string())));
    let Error::Input(problem) = error else {
        return Exit::Incomplete;
    };
    display.say(&format!("\nhint: {}", printable(&problem.remedy)));
    if let Some(origin) = origin_of(&problem, settings) {
        display.say(&format!("hint: {origin}"));
    }
    Exit::BadInput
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
