//! Measures a built `skilltrial` from outside, as `docs/concepts/performance.md` describes.

mod agent;
mod containers;
mod figures;
mod fleet;
mod gateway;
mod harness;
mod packs;
mod peers;
mod report;
mod service;
mod worker;
mod workspace;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use harness::Harness;
use rustix::process::{Resource, getrlimit, setrlimit};

/// Prints a Markdown table of what it measures. It calls no model and no other machine.
#[derive(Parser)]
struct Options {
    /// The parts to measure [default: all]
    #[arg(value_enum)]
    parts: Vec<Part>,
    /// How often each figure is measured
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    /// Tiny sizes, which show only that the benchmark works
    #[arg(long)]
    smoke: bool,
    /// The binary to measure [default: the one beside this]
    #[arg(long, value_name = "FILE")]
    skilltrial: Option<PathBuf>,
    /// Claude Code's executable
    #[arg(long, value_name = "FILE")]
    claude: Option<PathBuf>,
    /// Where bench/run.sh has installed Harbor and Inspect
    #[arg(long, value_name = "DIR")]
    peers: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Graded trials that do nothing, beside `docker run`
    NoOp,
    /// Graded trials in workspaces of 500 to 50,000 files, beside `docker run`
    Workspace,
    /// The time from the command to its first agent
    Start,
    /// Real Claude Code, beside the same run bare
    Claude,
    /// The same task under Harbor and Inspect
    Peers,
    /// A task of 5,000 files under Harbor and Inspect
    PeersWorkspace,
    /// The delay that the gateway adds
    Gateway,
    /// A worker's memory, with one agent flooding its output
    Flood,
    /// The bytes that a worker is sent
    Transfer,
    /// `report` on many trials
    Report,
    /// A coordinator with many simulated workers
    Fleet,
    /// The space that real transcripts take on a coordinator
    Packs,
    /// A coordinator with a very large run
    LargeRun,
}

fn main() -> Result<()> {
    // This program is also its own helper inside sandboxes.
    match std::env::args().nth(1).as_deref() {
        Some(agent::SERVE) => return agent::serve_script(),
        Some(gateway::LISTEN) => return gateway::listen_as_agent(),
        _ => {}
    }
    let options = Options::parse();
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.maximum;
    setrlimit(Resource::Nofile, files)?;
    let harness = Harness::open(&options)?;
    println!(
        "{}\n\n| Work | Measured | Target | Met |\n|---|---|---|---|",
        harness.hardware()?
    );
    for part in Part::value_variants() {
        if options.parts.is_empty() || options.parts.contains(part) {
            let measure = match part {
                Part::NoOp => containers::no_op,
                Part::Workspace => workspace::sizes,
                Part::Start => containers::warm_start,
                Part::Claude => agent::claude,
                Part::Peers => peers::compare,
                Part::PeersWorkspace => peers::compare_with_files,
                Part::Gateway => gateway::delay,
                Part::Flood => worker::flood,
                Part::Transfer => worker::transfer,
                Part::Report => report::time,
                Part::Fleet => fleet::throughput,
                Part::Packs => packs::size,
                Part::LargeRun => fleet::large_run,
            };
            measure(&harness)?;
        }
    }
    Ok(())
}
