//! `report` on many trials, which are copies of the demo's.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::{
    figures::{row, timed},
    workshop::Workshop,
};

pub fn time(shop: &Workshop) -> Result<()> {
    let count = shop.size(100_000, 160);
    let demo = fs::read_to_string(shop.path("demo/results.jsonl"))?;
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
        (row["task"], row["cluster"], row["trial"]) = (task.clone(), task, json!(copy % 10 + 1));
        row["durationMs"] = json!(rand::random_range(1000..90_000));
        row["costUsd"] = json!(rand::random_range(0.01..0.9));
        rows.extend([&row.to_string(), "\n"]);
    }
    shop.write("large/results.jsonl", rows)?;
    let measure = |work: &str| {
        let [seconds] = shop.repeat(|| Ok([timed(|| shop.run("report large"))? / 1000.0]))?;
        ensure!(
            shop.json("large/summary.json")?["skills"][0]["n"] == count / 2,
            "trials are missing"
        );
        row(
            &format!("`report` on {count} trials, {work}"),
            &seconds.show(" s"),
            "Under 2 s",
            seconds.median() < 2.0,
        );
        Ok(())
    };
    measure("from their rows")?;
    fs::create_dir(shop.path("large/transcripts"))?;
    for file in shop.path("demo/transcripts").read_dir()?.flatten() {
        fs::copy(
            file.path(),
            shop.path("large/transcripts").join(file.file_name()),
        )?;
    }
    measure("each with its transcript, diff and test output")?;
    shop.clear("large");
    Ok(())
}
