//! The coordinator as a client or worker on another machine sees it.

use skilltrial_bundle::BlobStore;
use skilltrial_coordinator::{Coordinator, stored_blobs, stored_results};
use skilltrial_domain::{Arm, Digest, Ending, Evidence, Outcome, Progress, RunSpec, Task};
use skilltrial_proto::{
    BlobTransfer, Link, from_document, to_document,
    v1::{jobs_client::JobsClient, runs_client::RunsClient, watch_response::Update, *},
};
use tempfile::TempDir;
use tonic::{
    Code,
    transport::{Channel, Server, server::TcpIncoming},
};

struct Cluster {
    folder: TempDir,
    channel: Channel,
}

impl Cluster {
    async fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let routes = Coordinator::open(&folder.path().join("state"))
            .unwrap()
            .routes();
        let incoming = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let url = format!("http://{}", incoming.local_addr().unwrap());
        tokio::spawn(
            Server::builder()
                .add_routes(routes)
                .serve_with_incoming(incoming),
        );
        Self {
            folder,
            channel: Channel::from_shared(url).unwrap().connect().await.unwrap(),
        }
    }

    fn peer(&self, name: &str) -> BlobTransfer {
        BlobTransfer::new(
            BlobStore::scratch(&self.folder.path().join(name)).unwrap(),
            self.channel.clone(),
        )
    }

    async fn submit(&self, spec: &RunSpec) -> Result<(), Code> {
        let client = self.peer("client");
        let digest = client.local().put(to_document(spec).as_bytes()).unwrap();
        client.upload(&[&digest]).await.unwrap();
        let submitted = Link::from(self.channel.clone())
            .runs()
            .submit(SubmitRequest {
                spec: digest.to_string(),
            })
            .await;
        submitted.map(drop).map_err(|status| status.code())
    }

    /// How many results a watcher is sent, and how the run ended.
    async fn watch(&self, skip_results: u64) -> (usize, Option<Ending>) {
        let request = WatchRequest {
            run_id: "run".to_owned(),
            skip_results,
            ..Default::default()
        };
        let mut updates = Link::from(self.channel.clone())
            .runs()
            .watch(request)
            .await
            .unwrap()
            .into_inner();
        let mut results = 0;
        let mut ending = None;
        while let Some(WatchResponse { update }) = updates.message().await.unwrap() {
            match update.unwrap() {
                Update::Result(_) => results += 1,
                Update::Progress(progress) => {
                    ending = from_document::<Progress>(progress).unwrap().ending
                }
            }
        }
        (results, ending)
    }
}

fn spec() -> RunSpec {
    let arms = vec![Arm::baseline()];
    let tasks = vec![Task::default()];
    RunSpec {
        id: "run".to_owned(),
        arms,
        tasks,
        rounds: 3,
        ..RunSpec::default()
    }
}

#[tokio::test]
async fn a_blob_far_larger_than_a_message_goes_there_and_back() {
    let cluster = Cluster::start().await;
    let client = cluster.peer("client");
    let worker = cluster.peer("worker");
    let bytes: Vec<u8> = (0..20 << 20)
        .map(|index: u32| (index % 251) as u8)
        .collect();
    let digest = client.local().put(&bytes).unwrap();
    assert_eq!(
        worker.download(&digest).await.unwrap_err().code(),
        Code::NotFound
    );
    client.upload(&[&digest]).await.unwrap();
    worker.download(&digest).await.unwrap();
    assert!(worker.local().read(&digest).unwrap() == bytes);
}

#[tokio::test]
async fn a_run_that_could_not_be_served_is_refused() {
    let cluster = Cluster::start().await;
    assert_eq!(
        cluster
            .submit(&RunSpec {
                rounds: 0,
                ..spec()
            })
            .await,
        Err(Code::InvalidArgument)
    );
    let tasks = vec![Task {
        workspace: Some(Digest::from_hash(&[0; 32])),
        ..Task::default()
    }];
    assert_eq!(
        cluster.submit(&RunSpec { tasks, ..spec() }).await,
        Err(Code::FailedPrecondition)
    );
    assert_eq!(
        (cluster.submit(&spec()).await, cluster.submit(&spec()).await),
        (Ok(()), Ok(()))
    );
    assert_eq!(
        cluster.submit(&RunSpec { seed: 1, ..spec() }).await,
        Err(Code::AlreadyExists)
    );
}

#[tokio::test]
async fn a_result_is_stored_once_before_it_is_acknowledged() {
    let cluster = Cluster::start().await;
    cluster.submit(&spec()).await.unwrap();
    let mut jobs = Link::from(cluster.channel.clone()).jobs();
    let request = LeaseRequest {
        worker: "w".into(),
        worker_key: "key".into(),
        ..Default::default()
    };
    let attempt = jobs.lease(request).await.unwrap().into_inner().attempt;
    let evidence = to_document(&Evidence {
        outcome: Outcome::Passed,
        ..Evidence::default()
    });
    for (worker, key, expected) in [
        ("stranger", "key", false),
        ("w", "guess", false),
        ("w", "key", true),
        ("w", "key", false),
    ] {
        let request = CompleteRequest {
            worker: worker.to_owned(),
            worker_key: key.to_owned(),
            attempt: attempt.clone(),
            evidence: evidence.clone(),
            inline: None,
        };
        assert_eq!(
            jobs.complete(request).await.unwrap().into_inner().accepted,
            expected
        );
    }
    assert_eq!(
        stored_results(&cluster.folder.path().join("state"), "run")
            .unwrap()
            .len(),
        1
    );

    Link::from(cluster.channel.clone())
        .runs()
        .cancel(CancelRequest {
            run_id: "run".to_owned(),
        })
        .await
        .unwrap();
    assert_eq!(cluster.watch(0).await, (1, Some(Ending::Cancelled)));
    assert_eq!(cluster.watch(1).await, (0, Some(Ending::Cancelled)));
}

#[tokio::test]
async fn pruning_takes_only_what_was_asked_for_and_what_no_run_needs() {
    let cluster = Cluster::start().await;
    let client = cluster.peer("client");
    let used = client.local().put(b"used").unwrap();
    let unused = client.local().put(b"unused").unwrap();
    let fresh = client.local().put(b"fresh").unwrap();

    client.upload(&[&used, &unused]).await.unwrap();
    let tasks = vec![Task {
        workspace: Some(used.clone()),
        ..Task::default()
    }];
    cluster.submit(&RunSpec { tasks, ..spec() }).await.unwrap();
    let blobs = stored_blobs(&cluster.folder.path().join("state")).unwrap();
    for file in blobs.files(&Default::default()).unwrap() {
        std::fs::File::open(file)
            .unwrap()
            .set_modified(std::time::UNIX_EPOCH)
            .unwrap();
    }
    client.upload(&[&fresh]).await.unwrap();

    let mut runs = Link::from(cluster.channel.clone()).runs();
    let prune = async |runs_older_than_seconds| {
        let mut runs = Link::from(cluster.channel.clone()).runs();
        runs.prune(PruneRequest {
            runs_older_than_seconds,
        })
        .await
        .unwrap();
        [&used, &unused, &fresh].map(|digest| blobs.has(digest))
    };
    assert_eq!(
        prune(Some(0)).await,
        [true, false, true],
        "the run is going on"
    );
    runs.cancel(CancelRequest {
        run_id: "run".to_owned(),
    })
    .await
    .unwrap();
    tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    assert_eq!(prune(None).await, [true, false, true]);
    assert_eq!(prune(Some(0)).await, [false, false, true]);
    let gone = runs
        .status(StatusRequest {
            run_id: "run".to_owned(),
        })
        .await;
    assert_eq!(gone.unwrap_err().code(), Code::NotFound);
}

#[tokio::test]
async fn a_peer_of_the_first_release_is_told_to_upgrade_and_may_still_look_and_finish() {
    let cluster = Cluster::start().await;
    let mut runs = RunsClient::new(cluster.channel.clone());
    let mut jobs = JobsClient::new(cluster.channel.clone());
    let refusals = [
        runs.submit(SubmitRequest::default()).await.unwrap_err(),
        runs.resume(ResumeRequest::default()).await.unwrap_err(),
        jobs.lease(LeaseRequest::default()).await.unwrap_err(),
        jobs.heartbeat(HeartbeatRequest::default())
            .await
            .unwrap_err(),
    ];
    for refusal in refusals {
        assert!(
            refusal
                .message()
                .ends_with("upgrade skilltrial on this machine")
        );
    }
    let leases = vec![LeaseReport::default()];
    let heartbeat = HeartbeatRequest {
        leases,
        ..HeartbeatRequest::default()
    };
    assert_eq!(
        jobs.heartbeat(heartbeat)
            .await
            .unwrap()
            .get_ref()
            .orders
            .len(),
        1
    );
    assert!(runs.status(StatusRequest::default()).await.is_ok());
}
