//! The space that a coordinator needs for the evidence of real Claude Code trials.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use serde_json::json;

use crate::{
    figures::{note, row},
    harness::Harness,
    service::Service,
};

/// Each trial reads other modules of Python's library, so that no two transcripts are alike.
const READ_A_MODULE: &str = "find $(python3 -c 'import os; print(os.path.dirname(os.__file__))') \
    -maxdepth 1 -name '*.py' | shuf -n 1 | xargs head -c 8000";

pub fn size(harness: &Harness) -> Result<()> {
    const WORK: &str = "The evidence of Claude Code trials that read Python's library";
    let Some(claude) = &harness.claude else {
        note(WORK, "SKIPPED: it needs --claude");
        return Ok(());
    };
    let mut replies = vec![json!({"run": READ_A_MODULE}); 6];
    replies.push(json!({"say": "Done."}));
    let script = json!({"rules": [{"replies": replies}]});
    harness.write("reader.json", script.to_string())?;
    let claude = shlex::try_quote(claude.to_str().context("its path is not text")?)?;
    let (_coordinator, address) = Service::coordinator(harness)?;
    let _worker = Service::worker(harness, &address, &format!("--agent-bin {claude}"))?;
    let trials = harness.size(10, 1);
    harness.run(&format!(
        "calibrate --tasks-dir idle --trials {trials} --provider scripted:reader.json --judge none \
         --coordinator http://{address} --out out"
    ))?;
    let raw = bytes_in(&harness.path("out/transcripts"))?;
    harness.passes(trials)?;
    // These also hold the evidence of the run's rehearsal.
    let packed = bytes_in(&harness.path("coordinator/packs"))?;
    let share = packed as f64 / raw as f64;
    let measured = format!(
        "{:.0}% of its files' size: {} kB for {} kB",
        share * 100.0,
        packed / 1000,
        raw / 1000
    );
    row(WORK, &measured, "At most 25%", share <= 0.25);
    Ok(())
}

fn bytes_in(folder: &Path) -> Result<u64> {
    let mut bytes = 0;
    for entry in fs::read_dir(folder)? {
        bytes += entry?.metadata()?.len();
    }
    Ok(bytes)
}
