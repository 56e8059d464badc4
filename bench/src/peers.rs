//! One Harbor task that needs nothing done, under skilltrial, Harbor and Inspect.

use std::{fs, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{
    containers::run_of,
    figures::{aside, digits, row, timed},
    workshop::{Workshop, output},
};

/// An idle process that heeds no signal costs both peers Docker's whole grace period. And like
/// skilltrial's, their containers skip the engine's network set-up, which `none` would not.
const QUICK: &str = "init: true, stop_grace_period: 0s, network_mode: disabled";

pub fn compare(shop: &Workshop) -> Result<()> {
    let Some(peers) = &shop.peers else {
        aside("Harbor and Inspect", "SKIPPED: it needs --peers");
        return Ok(());
    };
    write_task(shop)?;
    let ours = |count, at_once| {
        run_of(
            shop,
            "--tasks-dir harbor --network none --agent-command true",
            count,
            at_once,
        )
    };
    // The first checks the task.
    ours(1, 1)?;
    let tuned = |count, at_once| {
        harbor(
            shop,
            peers,
            "--extra-docker-compose quick.yaml",
            count,
            at_once,
        )
    };
    let inspect = |count, at_once| inspect(shop, peers, count, at_once);
    let inspects_refusal = inspect(1, 1).err();
    for (at_once, batches) in [(1, 4), (8, 2)] {
        // Trials a second without the start-up: a long run less a short one.
        let rate = |batches: u32, run: &dyn Fn(u32, u32) -> Result<f64>| {
            let further = at_once * shop.size(batches, 1);
            let short = run(at_once, at_once)?;
            anyhow::Ok(f64::from(further) * 1000.0 / (run(at_once + further, at_once)? - short))
        };
        let [ours, tuned, inspect] = shop.repeat(|| {
            let inspect = if inspects_refusal.is_none() {
                rate(batches, &inspect)?
            } else {
                0.0
            };
            Ok([rate(3 * batches, &ours)?, rate(batches, &tuned)?, inspect])
        })?;
        // Once, since most of it is a fixed wait.
        let shipped = rate(1, &|count, at_once| harbor(shop, peers, "", count, at_once))?;
        let ratio = ours.over(&tuned.with(&inspect, f64::max).map(|best| best.max(shipped)));
        let inspect = if inspects_refusal.is_none() {
            inspect.show("")
        } else {
            "DID NOT RUN".to_owned()
        };
        let [ours, tuned] = [ours, tuned].map(|rate| rate.show(""));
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
        aside(
            "Why Inspect did not run",
            refusal.to_string().lines().next().unwrap_or_default(),
        );
    }
    Ok(())
}

fn write_task(shop: &Workshop) -> Result<()> {
    let image = &shop.image;
    let service = format!("image: '{image}', x-local: true, command: tail -f /dev/null, {QUICK}");
    let files = [
        ("harbor/idle/instruction.md", "Do nothing.\n".to_owned()),
        (
            "harbor/idle/task.toml",
            format!("[environment]\ndocker_image = \"{image}\"\n"),
        ),
        ("harbor/idle/environment/.keep", String::new()),
        (
            "harbor/idle/solution/solve.sh",
            "#!/bin/bash\ntrue\n".to_owned(),
        ),
        (
            "harbor/idle/tests/test.sh",
            "#!/bin/bash\necho 1 >/logs/verifier/reward.txt\n".to_owned(),
        ),
        ("quick.yaml", format!("services: {{main: {{{QUICK}}}}}\n")),
        (
            "compose.yaml",
            format!("services: {{default: {{{service}}}}}\n"),
        ),
        (
            "inspect_task.py",
            include_str!("../peers/inspect_task.py").to_owned(),
        ),
    ];
    files
        .iter()
        .try_for_each(|(path, text)| shop.write(path, text))
}

/// With Compose 2, and with nothing sent to or fetched from another machine.
fn peer(shop: &Workshop, peers: &Path, program: &str, line: &str) -> Command {
    let mut command = shop.command(peers.join(program), line);
    command.env("DOCKER_CONFIG", peers.join("docker"));
    command
        .env("HARBOR_TELEMETRY", "0")
        .env("LITELLM_LOCAL_MODEL_COST_MAP", "True");
    command
}

fn harbor(shop: &Workshop, peers: &Path, flags: &str, count: u32, at_once: u32) -> Result<f64> {
    shop.clear("jobs");
    let line = format!(
        "run -p harbor/idle -a nop -e docker -k {count} -n {at_once} -o jobs --job-name job -q -y {flags}"
    );
    let time = timed(|| output(&mut peer(shop, peers, "harbor/bin/harbor", &line)))?;
    let rewards = shop
        .path("jobs/job")
        .read_dir()?
        .flatten()
        .map(|trial| trial.path().join("verifier/reward.txt"));
    let passed = rewards
        .filter(|path| fs::read_to_string(path).is_ok_and(|it| it.trim() == "1"))
        .count();
    ensure!(
        passed == count as usize,
        "Harbor passed {passed} of {count}"
    );
    Ok(time)
}

fn inspect(shop: &Workshop, peers: &Path, count: u32, at_once: u32) -> Result<f64> {
    shop.clear("logs");
    let line = format!(
        "eval inspect_task.py --model none --epochs {count} --max-samples {at_once} --max-sandboxes {at_once} \
         --max-subprocesses {} --display none --log-dir logs --log-format json --no-log-realtime",
        4 * at_once
    );
    let time = timed(|| output(&mut peer(shop, peers, "inspect-ai/bin/inspect", &line)))?;
    let log = shop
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
