//! A real coordinator, and workers that make a real one's calls but start no sandbox.

use std::{
    sync::{Arc, LazyLock, Mutex},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use rand::{
    RngExt, SeedableRng,
    distr::{Alphabetic, SampleString},
    rngs::StdRng,
};
use skilltrial_bundle::{BlobStore, digest_of};
use skilltrial_coordinator::stored_results;
use skilltrial_domain::{
    Arm, Ending, Evidence, EvidenceFiles, Offer, Platform, Progress, RunSpec, Task, format,
};
use skilltrial_proto::{
    BlobTransfer, COMPRESSION_LEVEL, Link, from_document, to_document,
    v1::{watch_response::Update, *},
};
use tokio::task::JoinSet;

use crate::{
    figures::{Series, digits, row},
    harness::Harness,
    service::Service,
};

/// Of a short trial's transcript, steps, diff and test output.
const FILE_SIZES: [usize; 4] = [40_000, 20_000, 2000, 1000];

/// Each file ends with this many bytes that no other attempt's has.
const TAIL_BYTES: usize = 64;

/// Four files as text, with each one's compressed form. The workers' own processors would compress
/// them, and here they share the coordinator's, so that is done once.
static FILES: LazyLock<[(Vec<u8>, Vec<u8>); 4]> = LazyLock::new(|| {
    FILE_SIZES.map(|size| {
        let text = prose(size - TAIL_BYTES);
        let compressed = zstd::bulk::compress(&text, COMPRESSION_LEVEL).expect("it is in memory");
        (text, compressed)
    })
});

/// Words from a small vocabulary, which compress about as well as English does.
fn prose(bytes: usize) -> Vec<u8> {
    let mut random = StdRng::seed_from_u64(bytes as u64);
    let vocabulary = Vec::from_iter((0..500).map(|_| Alphabetic.sample_string(&mut random, 6)));
    let mut text = Vec::new();
    while text.len() < bytes {
        text.extend(vocabulary[random.random_range(..vocabulary.len())].bytes());
        text.push(b' ');
    }
    text.truncate(bytes);
    text
}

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

pub fn throughput(harness: &Harness) -> Result<()> {
    let workers = harness.size(1000, 10);
    let load = Load {
        workers,
        trials: harness.size(40_000, 200),
        has_files: false,
    };
    let work = format!("A coordinator with {workers} simulated workers");
    measure_throughput(harness, &work, load)?;
    let load = Load {
        workers,
        trials: harness.size(40_000, 200),
        has_files: true,
    };
    let work = "The same, with four new files of 63 kB in all for each result";
    measure_throughput(harness, work, load)
}

fn measure_throughput(harness: &Harness, work: &str, load: Load) -> Result<()> {
    let mut rate = Series::default();
    let mut cpu = Series::default();
    let mut peak = Series::default();
    for _ in 0..harness.repeats {
        let outcome = run(harness, load)?;
        rate.push(outcome.per_second);
        cpu.push(outcome.cpu_us);
        peak.push(outcome.peak_mb);
    }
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
}

/// The large run takes minutes, and is made once.
pub fn large_run(harness: &Harness) -> Result<()> {
    let small = harness.size(100_000, 200);
    let large = harness.size(1_000_000, 400);
    let mut load = Load {
        workers: harness.size(1000, 10),
        trials: small,
        has_files: false,
    };
    let mut rate = Series::default();
    let mut cpu = Series::default();
    for _ in 0..harness.repeats {
        let outcome = run(harness, load)?;
        rate.push(outcome.per_second);
        cpu.push(outcome.cpu_us);
    }
    load.trials = large;
    let outcome = run(harness, load)?;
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
async fn run(harness: &Harness, load: Load) -> Result<Outcome> {
    let run_id = harness.json("demo/meta.json")?["runId"].take();
    let sample = stored_results(
        &harness.path("demo/state"),
        run_id.as_str().unwrap_or_default(),
    )?
    .remove(0);
    let evidence = Arc::new(Evidence {
        files: EvidenceFiles::default(),
        ..sample.evidence
    });
    let (coordinator, address) = Service::coordinator(harness)?;
    let url = format!("http://{address}");
    let store = BlobStore::scratch(&harness.path("blobs"))?;

    let mut workers = JoinSet::new();
    for number in 0..load.workers {
        let worker = Worker::new(number, Link::to(&url, None, None)?);
        // Each is connected before the clock starts.
        worker.heartbeat().await?;
        workers.spawn(worker.work(evidence.clone(), load.has_files));
    }
    let client = Link::to(&url, None, None)?;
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
    let tasks = (0..TASKS).map(|number| Task {
        id: format!("task-{number}"),
        ..Task::default()
    });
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
        tasks: tasks.collect(),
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
        let update = updates.message().await?.and_then(|message| message.update);
        match update.context("the run broke off")? {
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
                    ending == Ending::Complete && results == trials && lost == 0,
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
    held: Mutex<Option<Attempt>>,
}

impl Worker {
    fn new(number: u32, link: Link) -> Self {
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
            held: Mutex::default(),
            link,
        }
    }

    /// Returns only with an error.
    async fn work(self, evidence: Arc<Evidence>, has_files: bool) -> Result<()> {
        let heartbeats = async {
            loop {
                tokio::time::sleep(self.heartbeat().await?).await;
            }
        };
        let trials = async {
            loop {
                self.run_trial(&evidence, has_files).await?;
            }
        };
        tokio::select! { failed = heartbeats => failed, failed = trials => failed }
    }

    fn held(&self) -> std::sync::MutexGuard<'_, Option<Attempt>> {
        self.held.lock().expect("nothing panics with it")
    }

    /// Returns the time until the next one.
    async fn heartbeat(&self) -> Result<Duration> {
        let leases = Vec::from_iter(self.held().clone().map(|attempt| LeaseReport {
            attempt: Some(attempt),
            ..LeaseReport::default()
        }));
        let request = HeartbeatRequest {
            worker: self.name.clone(),
            worker_key: self.name.clone(),
            offer: self.offer.clone(),
            leases,
        };
        let answer = self.link.jobs().heartbeat(request).await?;
        Ok(answer.get_ref().pause())
    }

    async fn run_trial(&self, evidence: &Evidence, has_files: bool) -> Result<()> {
        let asked = LeaseRequest {
            worker: self.name.clone(),
            worker_key: self.name.clone(),
            offer: self.offer.clone(),
        };
        let Some(attempt) = self.link.jobs().lease(asked).await?.into_inner().attempt else {
            return Ok(());
        };
        *self.held() = Some(attempt.clone());
        let (files, inline) = if has_files {
            files_of(&attempt)?
        } else {
            Default::default()
        };
        let evidence = to_document(&Evidence {
            files,
            ..evidence.clone()
        });
        let done = CompleteRequest {
            worker: self.name.clone(),
            worker_key: self.name.clone(),
            attempt: Some(attempt),
            evidence,
            inline: Some(inline),
        };
        ensure!(
            self.link.jobs().complete(done).await?.into_inner().accepted,
            "a result was refused"
        );
        *self.held() = None;
        Ok(())
    }
}

fn files_of(attempt: &Attempt) -> Result<(EvidenceFiles, InlineBlobs)> {
    let tail = format!("{:TAIL_BYTES$}", format!("{:?}", attempt.trial()));
    let compressed_tail = zstd::bulk::compress(tail.as_bytes(), 1)?;
    let mut data = Vec::new();
    let [transcript, steps, diff, test_output] = FILES.each_ref().map(|(text, compressed)| {
        data.extend_from_slice(compressed);
        data.extend_from_slice(&compressed_tail);
        Some(digest_of(&[text, tail.as_bytes()].concat()))
    });
    let files = EvidenceFiles {
        transcript,
        steps,
        diff,
        test_output,
        ..EvidenceFiles::default()
    };
    let inline = InlineBlobs {
        data: data.into(),
        sizes: FILE_SIZES.map(|size| size as u32).into(),
    };
    Ok((files, inline))
}
