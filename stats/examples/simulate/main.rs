//! Measures the crate's promises on simulated runs whose truth is known.
//!
//! Prints the tables of `docs/concepts/statistics.md`, and fails if a figure misses its bound:
//!
//! ```text
//! cargo run --release -p skilltrial-stats --example simulate
//! ```

mod cost_methods;
mod costs;
mod coverage;
mod decisions;
mod false_verdicts;
mod growth;
mod mixes;
mod planning;
mod report;
mod savings;
mod sequential;
mod stopping;
mod trials;
mod worlds;

use std::process::ExitCode;

fn main() -> ExitCode {
    let mut report = report::Report::default();
    coverage::measure(&mut report);
    false_verdicts::measure(&mut report);
    stopping::measure(&mut report);
    savings::measure(&mut report);
    growth::measure(&mut report);
    planning::measure(&mut report);
    costs::measure(&mut report);
    decisions::measure(&mut report);
    report.finish()
}
