//! Trials that do nothing, beside containers that do nothing.

use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result};

use crate::{
    figures::{row, timed},
    workshop::{Workshop, now_ms, output},
};

/// Milliseconds for each of so many bare containers, so many at a time.
pub fn floor(shop: &Workshop, count: u32, at_once: u32) -> Result<f64> {
    let line = format!("run --rm --network none {} true", shop.image);
    let started = AtomicU32::new(0);
    let work = || {
        while started.fetch_add(1, Ordering::Relaxed) < count {
            output(&mut shop.command("docker", &line))?;
        }
        Ok(())
    };
    let all = || {
        std::thread::scope(|scope| {
            let threads = Vec::from_iter((0..at_once).map(|_| scope.spawn(work)));
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().expect("it does not panic"))
        })
    };
    Ok(timed(all)? / f64::from(count))
}

/// Milliseconds for a whole run of so many trials of the bare agent, from start to exit.
pub fn run_of(shop: &Workshop, flags: &str, count: u32, at_once: u32) -> Result<f64> {
    let line = format!("calibrate {flags} --trials {count} --concurrency {at_once} --out out");
    let time = timed(|| shop.run(&line))?;
    shop.passes(count).map(|_| time)
}

pub fn no_op(shop: &Workshop) -> Result<()> {
    let count = shop.size(40, 2);
    for at_once in [1, 2, 8].into_iter().filter(|it| *it <= count) {
        let [ours, floor] = shop.repeat(|| {
            let ours = run_of(
                shop,
                "--tasks-dir idle --agent-command true",
                count,
                at_once,
            )?;
            Ok([ours / f64::from(count), floor(shop, count, at_once)?])
        })?;
        let ratio = ours.over(&floor);
        row(
            &format!("Graded no-op trials, {at_once} at a time"),
            &format!(
                "{}: {} a trial against {}",
                ratio.show("×"),
                ours.show(" ms"),
                floor.show(" ms")
            ),
            "At most 1.2 × `docker run`",
            ratio.median() <= 1.2,
        );
    }
    Ok(())
}

pub fn warm_start(shop: &Workshop) -> Result<()> {
    shop.write("skill/CLAUDE.md", "Keep each change small.\n")?;
    let flags = "--tasks wiki-move-page --trials 1 --concurrency 1 --out out";
    let start = || {
        shop.clear("out");
        let asked = now_ms();
        shop.run(&format!("./skill --agent-command 'date +%s%3N' {flags}"))?;
        let rows = std::fs::read_to_string(shop.path("out/results.jsonl"))?;
        let first: serde_json::Value =
            serde_json::from_str(rows.lines().next().context("no row")?)?;
        anyhow::Ok(
            first["finalMessage"]
                .as_str()
                .context("no time")?
                .trim()
                .parse::<f64>()?
                - asked,
        )
    };
    // The first checks the task, and caches what it finds.
    start()?;
    let [ours, floor] = shop.repeat(|| Ok([start()?, floor(shop, shop.size(5, 1), 1)?]))?;
    shop.clear("out");
    let ratio = ours.over(&floor);
    let measured = format!("{}: {}", ratio.show(" starts"), ours.show(" ms"));
    row(
        "Warm start to the first agent",
        &measured,
        "Under 2 container starts",
        ratio.median() < 2.0,
    );
    Ok(())
}
