//! Trials that do nothing, beside containers that do nothing.

use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result};

use crate::{
    figures::{Series, row, timed},
    harness::{Harness, now_ms, output},
};

/// Milliseconds for each of so many bare containers, so many at a time.
pub fn time_container(harness: &Harness, count: u32, at_once: u32) -> Result<f64> {
    let line = format!("run --rm --network none {} true", harness.image);
    let started = AtomicU32::new(0);
    let total = timed(|| {
        std::thread::scope(|scope| {
            let mut threads = Vec::new();
            for _ in 0..at_once {
                threads.push(scope.spawn(|| run_containers(harness, &line, &started, count)));
            }
            for thread in threads {
                thread.join().expect("it does not panic")?;
            }
            Ok(())
        })
    })?;
    Ok(total / f64::from(count))
}

/// Runs one container after another, until all threads together have started `count`.
fn run_containers(harness: &Harness, line: &str, started: &AtomicU32, count: u32) -> Result<()> {
    while started.fetch_add(1, Ordering::Relaxed) < count {
        output(&mut harness.command("docker", line))?;
    }
    Ok(())
}

/// Milliseconds for a whole run of so many trials of the bare agent, from start to exit.
pub fn time_run(harness: &Harness, flags: &str, count: u32, at_once: u32) -> Result<f64> {
    let line = format!("calibrate {flags} --trials {count} --concurrency {at_once} --out out");
    let time = timed(|| harness.run(&line))?;
    harness.passes(count)?;
    Ok(time)
}

pub fn no_op(harness: &Harness) -> Result<()> {
    let count = harness.size(40, 2);
    let flags = "--tasks-dir idle --agent-command true";
    for at_once in [1, 2, 8] {
        if at_once > count {
            break;
        }
        let mut ours = Series::default();
        let mut container = Series::default();
        for _ in 0..harness.repeats {
            ours.push(time_run(harness, flags, count, at_once)? / f64::from(count));
            container.push(time_container(harness, count, at_once)?);
        }
        let ratio = ours.over(&container);
        row(
            &format!("Graded no-op trials, {at_once} at a time"),
            &format!(
                "{}: {} a trial against {}",
                ratio.show("×"),
                ours.show(" ms"),
                container.show(" ms")
            ),
            "At most 1.2 × `docker run`",
            ratio.median() <= 1.2,
        );
    }
    Ok(())
}

pub fn warm_start(harness: &Harness) -> Result<()> {
    harness.write("skill/CLAUDE.md", "Keep each change small.\n")?;
    // The first checks the task, and caches what it finds.
    time_to_first_agent(harness)?;
    let mut ours = Series::default();
    let mut container = Series::default();
    for _ in 0..harness.repeats {
        ours.push(time_to_first_agent(harness)?);
        container.push(time_container(harness, harness.size(5, 1), 1)?);
    }
    harness.clear("out");
    let ratio = ours.over(&container);
    let measured = format!("{}: {}", ratio.show(" starts"), ours.show(" ms"));
    row(
        "Warm start to the first agent",
        &measured,
        "Under 2 container starts",
        ratio.median() < 2.0,
    );
    Ok(())
}

/// Milliseconds from the command to the start of its first agent, which prints the time.
fn time_to_first_agent(harness: &Harness) -> Result<f64> {
    let flags = "--tasks wiki-move-page --trials 1 --concurrency 1 --out out";
    harness.clear("out");
    let asked = now_ms();
    harness.run(&format!("./skill --agent-command 'date +%s%3N' {flags}"))?;
    let rows = std::fs::read_to_string(harness.path("out/results.jsonl"))?;
    let first: serde_json::Value = serde_json::from_str(rows.lines().next().context("no row")?)?;
    let printed = first["finalMessage"].as_str().context("no time")?;
    Ok(printed.trim().parse::<f64>()? - asked)
}
