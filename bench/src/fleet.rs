//! A real coordinator, and workers that make a real one's calls but start no sandbox.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use axum::body::Bytes;
use futures::stream;
use skilltrial_bundle::{BlobStore, digest_of};
use skilltrial_coordinator::stored_results;
use skilltrial_domain::{
    Arm, Ending, Evidence, EvidenceFiles, Offer, Platform, Progress, RunSpec, Task, format,
};
use skilltrial_proto::{
    BlobTransfer, Link, from_document, to_document,
    v1::{watch_response::Update, *},
};
use tokio::task::JoinSet;

use crate::{
    figures::{digits, row},
    service::Service,
    workshop::Workshop,
};

/// The sizes of a short trial's transcript, steps, diff and test output.
const FILE_BYTES: [usize; 4] = [40_000, 20_000, 2000, 1000];

#[derive(Clone, Copy)]
struct Load {
    workers: u32,
    trials: u32,
    /// Whether each result has files of its own.
    has_files: bool,
}

struct Outcome {
    per_second: f64,
    /// The coordinator's processor time for each trial.
    cpu_us: f64,
    peak_mb: f64,
}

pub fn throughput(shop: &Workshop) -> Result<()> {
    let workers = shop.size(1000, 10);
    let measure = |work: &str, trials, has_files| {
        let [rate, cpu, peak] = shop.repeat(|| {
            let outcome = run(
                shop,
                Load {
                    workers,
                    trials,
                    has_files,
                },
            )?;
            Ok([outcome.per_second, outcome.cpu_us, outcome.peak_mb])
        })?;
        let measured = format!(
            "{} a second, with {} of its CPU each, in {}",
            rate.show(""),
            cpu.show(" µs"),
            peak.show(" MB")
        );
        row(
            work,
            &measured,
            "2,000 durable results a second",
            rate.median() >= 2000.0,
        );
        Ok(())
    };
    let work = format!("A coordinator with {workers} simulated workers");
    measure(&work, shop.size(40_000, 200), false)?;
    let work = "The same, with four new files of 63 kB in all for each result";
    measure(work, shop.size(6000, 200), true)
}

/// The large run takes minutes, and is made once.
pub fn large_run(shop: &Workshop) -> Result<()> {
    let load = |trials| Load {
        workers: shop.size(1000, 10),
        trials,
        has_files: false,
    };
    let small = shop.size(100_000, 200);
    let large = shop.size(1_000_000, 400);
    let [rate, cpu] =
        shop.repeat(|| run(shop, load(small)).map(|it| [it.per_second, it.cpu_us]))?;
    let outcome = run(shop, load(large))?;
    let time = rate.map(|rate| rate / outcome.per_second);
    let cpu = cpu.map(|cpu| outcome.cpu_us / cpu);
    row(
        &format!("A run of {large} trials, made once"),
        &format!(
            "{} MB; a trial takes {} the time and {} the CPU that it does at {small}",
            digits(outcome.peak_mb),
            time.show("×"),
            cpu.show("×")
        ),
        "Under 300 MB; within 1.2 ×",
        outcome.peak_mb < 300.0 && time.median().max(cpu.median()) <= 1.2,
    );
    Ok(())
}

#[tokio::main]
async fn run(shop: &Workshop, load: Load) -> Result<Outcome> {
    let run_id = shop.json("demo/meta.json")?["runId"].take();
    let sample = stored_results(
        &shop.path("demo/state"),
        run_id.as_str().unwrap_or_default(),
    )?
    .remove(0);
    let evidence = Arc::new(Evidence {
        files: EvidenceFiles::default(),
        ..sample.evidence
    });
    let (coordinator, address) = Service::coordinator(shop)?;
    let dial = || Link::to(&format!("http://{address}"), None, None);
    let store = BlobStore::scratch(&shop.path("blobs"))?;

    let mut workers = JoinSet::new();
    for number in 0..load.workers {
        let worker = Worker::new(number, dial()?, &store);
        // Each is connected before the clock starts.
        worker.beat().await?;
        workers.spawn(worker.work(evidence.clone(), load.has_files));
    }
    let client = dial()?;
    let spec = store.put(to_document(&spec_of(load.trials)).as_bytes())?;
    BlobTransfer::new(store, client.clone())
        .upload(&[&spec])
        .await?;
    let started = Instant::now();
    let cpu_before = coordinator.cpu_ms()?;
    let run_id = client
        .runs()
        .submit(SubmitRequest {
            spec: spec.to_string(),
        })
        .await?
        .into_inner()
        .run_id;
    tokio::select! {
        followed = follow(&client, run_id, load.trials) => followed?,
        Some(failed) = workers.join_next() => failed??,
    }
    Ok(Outcome {
        per_second: f64::from(load.trials) / started.elapsed().as_secs_f64(),
        cpu_us: (coordinator.cpu_ms()? - cpu_before) * 1000.0 / f64::from(load.trials),
        peak_mb: coordinator.peak_mb()?,
    })
}

fn spec_of(trials: u32) -> RunSpec {
    const TASKS: u32 = 100;
    let task = |number| Task {
        id: format!("task-{number}"),
        ..Task::default()
    };
    RunSpec {
        format_version: format::RUN_SPEC,
        id: "load".to_owned(),
        arms: vec![
            Arm::baseline(),
            Arm {
                id: "skill".to_owned(),
                ..Arm::default()
            },
        ],
        tasks: (0..TASKS).map(task).collect(),
        rounds: trials / TASKS / 2,
        agent: skilltrial_domain::AgentSpec {
            kind: skilltrial_domain::AgentKind::Builtin,
            ..Default::default()
        },
        ..RunSpec::default()
    }
}

/// As a client does, it reads every result back from the store.
async fn follow(client: &Link, run_id: String, trials: u32) -> Result<()> {
    let mut updates = client
        .runs()
        .watch(WatchRequest {
            run_id,
            ..Default::default()
        })
        .await?
        .into_inner();
    let mut results = 0;
    loop {
        match updates
            .message()
            .await?
            .and_then(|message| message.update)
            .context("the run broke off")?
        {
            Update::Result(_) => results += 1,
            Update::Progress(progress) => {
                let Progress {
                    ending: Some(ending),
                    lost,
                    ..
                } = from_document(progress)?
                else {
                    continue;
                };
                ensure!(
                    (ending, results, lost) == (Ending::Complete, trials, 0),
                    "it has {results} results"
                );
                return Ok(());
            }
        }
    }
}

/// It has one slot, and a connection of its own.
struct Worker {
    name: String,
    offer: String,
    link: Link,
    blobs: BlobTransfer,
    held: Mutex<Option<Attempt>>,
}

impl Worker {
    fn new(number: u32, link: Link, store: &BlobStore) -> Self {
        let platform = Platform {
            sandbox: "docker".to_owned(),
            architecture: "x86_64".to_owned(),
            default_image: Some("sandbox".to_owned()),
            agents: [("claude-code".to_owned(), digest_of(b"agent"))].into(),
            ..Platform::default()
        };
        Self {
            name: format!("worker-{number}"),
            offer: to_document(&Offer {
                slots: 1,
                platform,
                ..Offer::default()
            }),
            blobs: BlobTransfer::new(store.clone(), link.clone()),
            held: Mutex::default(),
            link,
        }
    }

    /// Returns only with an error.
    async fn work(self, evidence: Arc<Evidence>, has_files: bool) -> Result<()> {
        let beats = async {
            loop {
                tokio::time::sleep(self.beat().await?).await;
            }
        };
        let trials = async {
            loop {
                self.try_one(&evidence, has_files).await?;
            }
        };
        tokio::select! { failed = beats => failed, failed = trials => failed }
    }

    fn hold(&self) -> std::sync::MutexGuard<'_, Option<Attempt>> {
        self.held.lock().expect("nothing panics with it")
    }

    /// Returns the time until the next one.
    async fn beat(&self) -> Result<Duration> {
        let leases = Vec::from_iter(self.hold().clone().map(|attempt| LeaseReport {
            attempt: Some(attempt),
            ..LeaseReport::default()
        }));
        let worker = self.name.clone();
        let worker_key = self.name.clone();
        let offer = self.offer.clone();
        let answer = self
            .link
            .jobs()
            .heartbeat(HeartbeatRequest {
                worker,
                worker_key,
                offer,
                leases,
            })
            .await?;
        Ok(answer.get_ref().pause())
    }

    async fn try_one(&self, evidence: &Evidence, has_files: bool) -> Result<()> {
        let worker = self.name.clone();
        let worker_key = self.name.clone();
        let asked = LeaseRequest {
            worker: worker.clone(),
            worker_key: worker_key.clone(),
            offer: self.offer.clone(),
        };
        let Some(attempt) = self.link.jobs().lease(asked).await?.into_inner().attempt else {
            return Ok(());
        };
        *self.hold() = Some(attempt.clone());
        let files = if has_files {
            self.send_files(&attempt).await?
        } else {
            EvidenceFiles::default()
        };
        let evidence = to_document(&Evidence {
            files,
            ..evidence.clone()
        });
        let done = CompleteRequest {
            worker,
            worker_key,
            attempt: Some(attempt),
            evidence,
        };
        ensure!(
            self.link.jobs().complete(done).await?.into_inner().accepted,
            "a result was refused"
        );
        *self.hold() = None;
        Ok(())
    }

    async fn send_files(&self, attempt: &Attempt) -> Result<EvidenceFiles> {
        let name = format!("{attempt:?}");
        let contents = FILE_BYTES.map(|size| Bytes::from(format!("{name:size$}")));
        let digests = contents.each_ref().map(|content| digest_of(content));
        self.link
            .blobs()
            .find_missing(Digests {
                digests: digests.iter().map(ToString::to_string).collect(),
            })
            .await?;
        let uploads = contents.map(|content| self.blobs.upload_stream(stream::iter([content])));
        futures::future::try_join_all(uploads).await?;
        let [transcript, steps, diff, test_output] = digests.map(Some);
        Ok(EvidenceFiles {
            transcript,
            steps,
            diff,
            test_output,
            ..EvidenceFiles::default()
        })
    }
}
