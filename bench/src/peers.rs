//! One Harbor task that needs nothing done, under skilltrial, Harbor and Inspect.

use std::{fs, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{
    containers::time_run,
    figures::{Series, digits, note, row, timed},
    harness::{Harness, output},
    workspace::write_files,
};

/// An idle process that heeds no signal costs both peers Docker's whole grace period. And like
/// skilltrial's, their containers skip the engine's network set-up, which `none` would not.
const QUICK: &str = "init: true, stop_grace_period: 0s, network_mode: disabled";

#[derive(Clone, Copy)]
enum Runner {
    Skilltrial,
    SkilltrialWithFiles,
    TunedHarbor,
    ShippedHarbor,
    Inspect,
}

impl Runner {
    /// Milliseconds for a whole run of `count` trials.
    fn time(self, harness: &Harness, peers: &Path, count: u32, at_once: u32) -> Result<f64> {
        match self {
            Self::Skilltrial => {
                let flags = "--tasks-dir harbor --network none --agent-command true";
                time_run(harness, flags, count, at_once)
            }
            Self::SkilltrialWithFiles => {
                let flags = "--tasks-dir large --agent-command true";
                time_run(harness, flags, count, at_once)
            }
            Self::TunedHarbor => {
                let flags = "--extra-docker-compose quick.yaml";
                harbor(harness, peers, flags, count, at_once)
            }
            Self::ShippedHarbor => harbor(harness, peers, "", count, at_once),
            Self::Inspect => inspect(harness, peers, count, at_once),
        }
    }

    /// Trials a second without the start-up: a run that is `batches` longer, less a short one.
    fn rate(self, harness: &Harness, peers: &Path, batches: u32, at_once: u32) -> Result<f64> {
        let further = at_once * harness.size(batches, 1);
        let short = self.time(harness, peers, at_once, at_once)?;
        let long = self.time(harness, peers, at_once + further, at_once)?;
        Ok(f64::from(further) * 1000.0 / (long - short))
    }
}

pub fn compare(harness: &Harness) -> Result<()> {
    let Some(peers) = &harness.peers else {
        note("Harbor and Inspect", "SKIPPED: it needs --peers");
        return Ok(());
    };
    write_task(harness, &harness.image)?;
    // The first checks the task.
    Runner::Skilltrial.time(harness, peers, 1, 1)?;
    let inspects_refusal = Runner::Inspect.time(harness, peers, 1, 1).err();
    for (at_once, batches) in [(1, 4), (8, 2)] {
        let mut ours = Series::default();
        let mut tuned = Series::default();
        let mut inspect = Series::default();
        for _ in 0..harness.repeats {
            if inspects_refusal.is_none() {
                inspect.push(Runner::Inspect.rate(harness, peers, batches, at_once)?);
            } else {
                inspect.push(0.0);
            }
            ours.push(Runner::Skilltrial.rate(harness, peers, 3 * batches, at_once)?);
            tuned.push(Runner::TunedHarbor.rate(harness, peers, batches, at_once)?);
        }
        // Once, since most of it is a fixed wait.
        let shipped = Runner::ShippedHarbor.rate(harness, peers, 1, at_once)?;
        let ratio = ours.over(&tuned.with(&inspect, f64::max).map(|best| best.max(shipped)));
        let inspect = if inspects_refusal.is_none() {
            inspect.show("")
        } else {
            "DID NOT RUN".to_owned()
        };
        let ours = ours.show("");
        let tuned = tuned.show("");
        row(
            &format!("A Harbor task beside its peers, {at_once} at a time"),
            &format!(
                "{}: {ours} trials a second; Harbor tuned {tuned}, as shipped {}; Inspect {inspect}",
                ratio.show("×"),
                digits(shipped)
            ),
            "At least 5 × the fastest",
            ratio.median() >= 5.0 && inspects_refusal.is_none(),
        );
    }
    if let Some(refusal) = inspects_refusal {
        note(
            "Why Inspect did not run",
            refusal.to_string().lines().next().unwrap_or_default(),
        );
    }
    Ok(())
}

/// The peers get the files in a ready image, which is their quickest way. Unlike skilltrial, they
/// make no git repository of them, and do not look for what has changed.
pub fn compare_with_files(harness: &Harness) -> Result<()> {
    const IMAGE: &str = "skilltrial-bench-files";
    let Some(peers) = &harness.peers else {
        note("Harbor and Inspect", "SKIPPED: it needs --peers");
        return Ok(());
    };
    harness.task("large", "Do nothing.")?;
    write_files(harness, "large/repo", harness.size(5000, 5))?;
    let dockerfile = format!("FROM {}\nCOPY repo /workspace\n", harness.image);
    harness.write("large/Dockerfile", dockerfile)?;
    output(&mut harness.command("docker", &format!("build --quiet --tag {IMAGE} large")))?;
    write_task(harness, IMAGE)?;
    // The first saves the workspace.
    Runner::SkilltrialWithFiles.time(harness, peers, 2, 1)?;
    let mut ours = Series::default();
    let mut tuned = Series::default();
    let mut inspect = Series::default();
    for _ in 0..harness.repeats {
        inspect.push(Runner::Inspect.rate(harness, peers, 4, 1)?);
        ours.push(Runner::SkilltrialWithFiles.rate(harness, peers, 12, 1)?);
        tuned.push(Runner::TunedHarbor.rate(harness, peers, 4, 1)?);
    }
    output(&mut harness.command("docker", &format!("rmi {IMAGE}")))?;
    let ratio = ours.over(&tuned.with(&inspect, f64::max));
    note(
        "A task of 5,000 files beside its peers, 1 at a time",
        &format!(
            "{}: {} trials a second; Harbor tuned {}; Inspect {}",
            ratio.show("×"),
            ours.show(""),
            tuned.show(""),
            inspect.show("")
        ),
    );
    Ok(())
}

fn write_task(harness: &Harness, image: &str) -> Result<()> {
    let service = format!("image: '{image}', x-local: true, command: tail -f /dev/null, {QUICK}");
    harness.write("harbor/idle/instruction.md", "Do nothing.\n")?;
    harness.write(
        "harbor/idle/task.toml",
        format!("[environment]\ndocker_image = \"{image}\"\n"),
    )?;
    harness.write("harbor/idle/environment/.keep", "")?;
    harness.write("harbor/idle/solution/solve.sh", "#!/bin/bash\ntrue\n")?;
    harness.write(
        "harbor/idle/tests/test.sh",
        "#!/bin/bash\necho 1 >/logs/verifier/reward.txt\n",
    )?;
    harness.write("quick.yaml", format!("services: {{main: {{{QUICK}}}}}\n"))?;
    harness.write(
        "compose.yaml",
        format!("services: {{default: {{{service}}}}}\n"),
    )?;
    harness.write("inspect_task.py", include_str!("../peers/inspect_task.py"))
}

/// With Compose 2, and with nothing sent to or fetched from another machine.
fn peer(harness: &Harness, peers: &Path, program: &str, line: &str) -> Command {
    let mut command = harness.command(peers.join(program), line);
    command.env("DOCKER_CONFIG", peers.join("docker"));
    command
        .env("HARBOR_TELEMETRY", "0")
        .env("LITELLM_LOCAL_MODEL_COST_MAP", "True");
    command
}

fn harbor(harness: &Harness, peers: &Path, flags: &str, count: u32, at_once: u32) -> Result<f64> {
    harness.clear("jobs");
    let line = format!(
        "run -p harbor/idle -a nop -e docker -k {count} -n {at_once} -o jobs --job-name job -q -y {flags}"
    );
    let time = timed(|| output(&mut peer(harness, peers, "harbor/bin/harbor", &line)))?;
    let rewards = harness
        .path("jobs/job")
        .read_dir()?
        .flatten()
        .map(|trial| trial.path().join("verifier/reward.txt"));
    let passed = rewards
        .filter(|path| fs::read_to_string(path).is_ok_and(|reward| reward.trim() == "1"))
        .count();
    ensure!(
        passed == count as usize,
        "Harbor passed {passed} of {count}"
    );
    Ok(time)
}

fn inspect(harness: &Harness, peers: &Path, count: u32, at_once: u32) -> Result<f64> {
    harness.clear("logs");
    let line = format!(
        "eval inspect_task.py --model none --epochs {count} --max-samples {at_once} --max-sandboxes {at_once} \
         --max-subprocesses {} --display none --log-dir logs --log-format json --no-log-realtime",
        4 * at_once
    );
    let time = timed(|| output(&mut peer(harness, peers, "inspect-ai/bin/inspect", &line)))?;
    let log = harness
        .path("logs")
        .read_dir()?
        .flatten()
        .next()
        .context("Inspect wrote no log")?;
    let log: Value = serde_json::from_slice(&fs::read(log.path())?)?;
    let results = &log["results"];
    let has_passed = results["completed_samples"] == count
        && results["scores"][0]["metrics"]["mean"]["value"] == 1.0;
    ensure!(
        has_passed,
        "{}",
        log["error"]["message"]
            .as_str()
            .unwrap_or("not every sample passed")
    );
    Ok(time)
}
