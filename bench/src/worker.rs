//! What a real worker holds in memory, and what it is sent.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use anyhow::{Context, Result, ensure};
use rand::Rng;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    runtime::Runtime,
};

use crate::{
    figures::{Series, row},
    harness::{Harness, now_ms},
    service::Service,
};

pub fn flood(harness: &Harness) -> Result<()> {
    let sandboxes = harness.size(64, 2);
    let megabytes = harness.size(500, 70);
    harness.task("crowd/loud", "Flood.")?;
    for number in 1..sandboxes {
        harness.task(&format!("crowd/quiet-{number}"), "Wait.")?;
    }
    let mut peak = Series::default();
    for _ in 0..harness.repeats {
        peak.push(peak_during_flood(harness, sandboxes, megabytes)?);
    }
    row(
        &format!("A worker with {sandboxes} sandboxes, one writing {megabytes} MB"),
        &format!("{}; the output was cut and marked", peak.show(" MB")),
        "Under 150 MB",
        peak.median() < 150.0,
    );
    Ok(())
}

/// The most memory that a new worker holds, in MB.
fn peak_during_flood(harness: &Harness, sandboxes: u32, megabytes: u32) -> Result<f64> {
    let (_coordinator, address) = Service::coordinator(harness)?;
    let worker = Service::worker(harness, &address, &format!("--slots {sandboxes}"))?;
    // Each agent says when it began and ended, so that it can be seen that all ran through the flood.
    let begins = (now_ms() / 1000.0) as u32 + harness.size(20, 3);
    let ends = begins + harness.size(12, 0);
    let agent = format!(
        "wait_for() {{ left=$(($1 - $(date +%s))); [ $left -le 0 ] || sleep $left; }}; began=$(date +%s); \
         if grep -q Flood; then wait_for {begins}; yes | head -c {megabytes}000000; else wait_for {ends}; fi; \
         echo; echo $began $(date +%s)"
    );
    harness.run(&format!(
        "calibrate --tasks-dir crowd --trials 1 --coordinator http://{address} --out out --agent-command {}",
        shlex::try_quote(&agent)?
    ))?;
    let rows = harness.passes(sandboxes)?;
    let (cut, quiet): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row["transcriptCut"] == true);
    ensure!(
        cut.len() == 1 && cut[0]["task"] == "loud",
        "the flood was not cut and marked"
    );
    if ends > begins {
        for row in quiet {
            let began = row["finalMessage"]
                .as_str()
                .and_then(|times| times.split_whitespace().next());
            ensure!(
                began.context("no time")?.parse::<u32>()? <= begins,
                "a sandbox started after the flood"
            );
        }
    }
    worker.peak_mb()
}

pub fn transfer(harness: &Harness) -> Result<()> {
    const FILE_BYTES: usize = 1_000_000;
    const NOTE_BYTES: usize = 4000;
    let megabytes = harness.size(200, 2);
    let notes = harness.size(2000, 20);
    let trials = harness.size(3, 1);
    harness.task("heavy", "Do nothing.")?;
    // Data, as large workspaces are. Git would spend seconds of each trial on packing it.
    harness.write("heavy/repo/.gitignore", "data/\n")?;
    let mut random = vec![0; FILE_BYTES];
    for number in 0..megabytes {
        rand::rng().fill_bytes(&mut random);
        harness.write(&format!("heavy/repo/data/{number}"), &random)?;
    }
    harness.write(
        "many/SKILL.md",
        "---\nname: many\ndescription: Has many notes.\n---\nRead them.\n",
    )?;
    for number in 1..notes {
        harness.write(
            &format!("many/notes/{number}.md"),
            format!("{number:>NOTE_BYTES$}"),
        )?;
    }
    let size = (megabytes as usize * FILE_BYTES + notes as usize * NOTE_BYTES) as f64;
    let mut copies = Series::default();
    for _ in 0..harness.repeats {
        copies.push(bytes_sent(harness, trials)? as f64 / size);
    }
    harness.clear("heavy");
    row(
        &format!(
            "A {megabytes} MB workspace and a skill of {notes} files, in {} trials",
            2 * trials
        ),
        &format!("The worker was sent {} their size", copies.show("×")),
        "Once a run",
        copies.median() < 1.1,
    );
    Ok(())
}

/// How much a new worker is sent in one run.
fn bytes_sent(harness: &Harness, trials: u32) -> Result<u64> {
    let (_coordinator, address) = Service::coordinator(harness)?;
    let runtime = Runtime::new()?;
    let sent = Arc::<AtomicU64>::default();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
    let _worker = Service::worker(harness, &listener.local_addr()?.to_string(), "--slots 2")?;
    runtime.spawn(relay(listener, address.clone(), sent.clone()));
    harness.run(&format!(
        "./many --tasks-dir heavy --trials {trials} --agent-command true --coordinator http://{address} --out out"
    ))?;
    harness.passes(2 * trials)?;
    Ok(sent.load(Ordering::Relaxed))
}

/// Stands between a worker and its coordinator, and counts what the worker is sent.
async fn relay(listener: TcpListener, coordinator: String, sent: Arc<AtomicU64>) -> Result<()> {
    loop {
        let (mut from_worker, mut to_worker) = listener.accept().await?.0.into_split();
        let (mut answers, mut calls) = TcpStream::connect(&coordinator).await?.into_split();
        to_worker.as_ref().set_nodelay(true)?;
        calls.as_ref().set_nodelay(true)?;
        tokio::spawn(async move { tokio::io::copy(&mut from_worker, &mut calls).await });
        let sent = sent.clone();
        tokio::spawn(async move {
            let mut chunk = vec![0; 1 << 16];
            while let count @ 1.. = answers.read(&mut chunk).await? {
                sent.fetch_add(count as u64, Ordering::Relaxed);
                to_worker.write_all(&chunk[..count]).await?;
            }
            anyhow::Ok(())
        });
    }
}
