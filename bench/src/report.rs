//! `report` on many trials, which are copies of the demo's.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::{
    figures::{Series, row, timed},
    harness::Harness,
};

pub fn time(harness: &Harness) -> Result<()> {
    let count = harness.size(100_000, 160);
    let demo = fs::read_to_string(harness.path("demo/results.jsonl"))?;
    let demo = demo
        .lines()
        .map(serde_json::from_str)
        .collect::<Result<Vec<Value>, _>>()?;
    let mut rows = String::new();
    for (number, row) in (0..count as usize).zip(demo.iter().cycle()) {
        let mut row = row.clone();
        let copy = number / demo.len();
        let task = json!(format!(
            "{}-{}",
            row["task"].as_str().unwrap_or_default(),
            copy / 10
        ));
        row["task"] = task.clone();
        row["cluster"] = task;
        row["trial"] = json!(copy % 10 + 1);
        row["durationMs"] = json!(rand::random_range(1000..90_000));
        row["costUsd"] = json!(rand::random_range(0.01..0.9));
        rows.extend([&row.to_string(), "\n"]);
    }
    harness.write("large/results.jsonl", rows)?;
    measure(harness, count, "from their rows")?;
    fs::create_dir(harness.path("large/transcripts"))?;
    for file in harness.path("demo/transcripts").read_dir()?.flatten() {
        fs::copy(
            file.path(),
            harness.path("large/transcripts").join(file.file_name()),
        )?;
    }
    measure(
        harness,
        count,
        "each with its transcript, diff and test output",
    )?;
    harness.clear("large");
    Ok(())
}

fn measure(harness: &Harness, count: u32, work: &str) -> Result<()> {
    let mut seconds = Series::default();
    for _ in 0..harness.repeats {
        seconds.push(timed(|| harness.run("report large"))? / 1000.0);
    }
    ensure!(
        harness.json("large/summary.json")?["skills"][0]["n"] == count / 2,
        "trials are missing"
    );
    row(
        &format!("`report` on {count} trials, {work}"),
        &seconds.show(" s"),
        "Under 2 s",
        seconds.median() < 2.0,
    );
    Ok(())
}
