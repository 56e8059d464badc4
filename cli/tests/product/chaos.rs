//! A coordinator, a bucket and four workers in containers, and each way of losing one.

use std::{collections::BTreeSet, fs::File, process::Command};

use crate::{
    bucket::{Bucket, VARIABLES},
    needs::{self, containers_of, docker_says},
    project::{Project, eventually},
};

const TOKEN: &str = "a-token-for-this-test";
const WORKERS: [&str; 3] = ["killed", "frozen", "cut-off"];

/// Its containers and its network go when it is dropped.
struct Cluster<'a> {
    project: &'a Project,
    network: String,
}

impl Cluster<'_> {
    fn name(&self, service: &str) -> String {
        format!("{}-{service}", self.network)
    }

    fn start(&self, service: &str, flags: &[&str], line: &str) {
        let binary = format!(
            "--volume={}:/usr/local/bin/skilltrial:ro",
            env!("CARGO_BIN_EXE_skilltrial")
        );
        let name = self.name(service);
        let image = skilltrial_client::internal::default_image();
        let token = format!("--env=SKILLTRIAL_TOKEN={TOKEN}");
        let common = [
            "run",
            "--detach",
            "--name",
            &name,
            "--network",
            &self.network,
            &binary,
            &token,
        ];
        docker_says(
            &[
                &common,
                flags,
                &[&image, "skilltrial"],
                &line.split(' ').collect::<Vec<_>>(),
            ]
            .concat(),
        );
    }

    fn on(&self, verb: &str, service: &str) {
        docker_says(&[verb, &self.name(service)]);
    }

    fn log(&self, service: &str) -> String {
        let output = Command::new("docker")
            .args(["logs", &self.name(service)])
            .output()
            .unwrap();
        String::from_utf8_lossy(&output.stderr).into_owned()
    }

    fn wait_for_rows(&self, count: usize) {
        eventually(&format!("{count} trials have finished"), || {
            self.project.lines_in("out/results.jsonl") >= count
        });
    }

    /// Waits until the coordinator has passed one of the worker's trials on.
    fn wait_until_lost(&self, worker: &str) {
        let taken = format!("is taken from worker {worker}");
        eventually(&taken, || self.log("coordinator").contains(&taken));
    }

    fn on_network(&self, verb: &str, service: &str) {
        docker_says(&["network", verb, &self.network, &self.name(service)]);
    }
}

impl Drop for Cluster<'_> {
    fn drop(&mut self) {
        for service in WORKERS.iter().chain(&["coordinator", "wrong"]) {
            if std::thread::panicking() {
                eprintln!("{service}:\n{}", self.log(service));
            }
            let _ = Command::new("docker")
                .args(["rm", "--force", &self.name(service)])
                .output();
        }
        let _ = Command::new("docker")
            .args(["network", "rm", &self.network])
            .output();
    }
}

#[test]
fn three_hundred_trials_finish_once_each_through_kills_a_freeze_a_partition_and_bad_parts() {
    if needs::seaweedfs().is_none() {
        return;
    }
    let project = Project::new().with("SKILLTRIAL_TOKEN", TOKEN);
    let cluster = Cluster {
        network: project.run_id().to_lowercase(),
        project: &project,
    };
    docker_says(&["network", "create", &cluster.network]);
    let bucket = Bucket::start(&project, &cluster.network).unwrap();
    let [id, secret] = VARIABLES.map(|(name, value)| format!("--env={name}={value}"));
    // A port that the engine chose would change when the container starts again.
    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    cluster.start(
        "coordinator",
        &[&format!("--publish=127.0.0.1:{port}:7420"), &id, &secret],
        &format!(
            "coordinator --listen 0.0.0.0:7420 --lease-ttl 10 --blob-store http://{}:8333/evidence",
            bucket.container
        ),
    );
    let host = docker_says(&["context", "inspect", "--format={{.Endpoints.docker.Host}}"]);
    let socket = format!(
        "--volume={}:/var/run/docker.sock",
        host.trim_start_matches("unix://")
    );
    for worker in WORKERS.into_iter().chain(["wrong"]) {
        let coordinator = cluster.name("coordinator");
        cluster.start(
            worker,
            &[&socket],
            &format!("worker --coordinator http://{coordinator}:7420 --slots 2 --name {worker} --data-dir /tmp/data"),
        );
    }

    // Each attempt says something that no other does, which ties a row to one run of the agent.
    let agent =
        "'cat /proc/sys/kernel/random/uuid; [ -z \"$SKILLTRIAL_SKILL_DIR\" ] || touch answer'";
    let line = project.trial_line(&format!(
        "./heron --trials 150 --agent-command {agent} --coordinator http://127.0.0.1:{port}"
    ));
    let log = File::create(project.path("client.log")).unwrap();
    let mut client = project
        .command(&line)
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .spawn()
        .unwrap();

    cluster.wait_for_rows(10);
    // With no cache, it stays up and fails every trial.
    docker_says(&[
        "exec",
        &cluster.name("wrong"),
        "mv",
        "/tmp/data/1/blobs",
        "/tmp/gone",
    ]);
    eventually("it is quarantined", || {
        cluster
            .log("coordinator")
            .contains("worker wrong is quarantined")
    });
    // The faults overlap, so that the run cannot end before the last of them, however slow the test is.
    docker_says(&["pause", &bucket.container]);
    cluster.on("pause", "frozen");
    cluster.on_network("disconnect", "cut-off");
    cluster.wait_until_lost("frozen");
    cluster.wait_until_lost("cut-off");
    cluster.on("kill", "killed");
    // A lapsed lease is taken only while another worker could use it.
    cluster.on("unpause", "frozen");
    cluster.on_network("connect", "cut-off");
    cluster.wait_until_lost("killed");
    cluster.on("start", "killed");
    cluster.on("kill", "coordinator");
    docker_says(&["unpause", &bucket.container]);
    cluster.on("start", "coordinator");

    assert!(
        client.wait().unwrap().success(),
        "{}",
        project.read("client.log")
    );
    let rows = project.rows();
    let distinct = |fields: &[&str]| {
        let key = |row: &serde_json::Value| {
            fields
                .iter()
                .map(|field| row[field].to_string())
                .collect::<Vec<_>>()
        };
        rows.iter().map(key).collect::<BTreeSet<_>>().len()
    };
    assert_eq!(
        [
            rows.len(),
            distinct(&["skill", "trial"]),
            distinct(&["finalMessage"]),
        ],
        [300, 300, 300]
    );
    assert!(distinct(&["worker"]) >= 3 && bucket.packs() > 0);
    for row in &rows {
        assert!(
            row["transcript"].is_string(),
            "{row}\n{}",
            project.read("client.log")
        );
    }
    assert!(rows.iter().all(|row| row["status"]
        == if row["skill"] == "none" {
            "failed"
        } else {
            "passed"
        }));
    for worker in WORKERS {
        let fault = format!("worker {worker} stopped answering");
        assert!(
            rows.iter()
                .any(|row| row["retriedFaults"].to_string().contains(&fault)),
            "{fault}"
        );
    }
    assert!(
        project
            .read("client.log")
            .contains("the coordinator is back")
    );
    eventually("no sandbox remains", || {
        containers_of(&project.run_id()).is_empty()
    });
}
