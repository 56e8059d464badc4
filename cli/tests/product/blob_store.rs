//! A coordinator's evidence, in packs on its disk and in a bucket.

use std::{fs, path::PathBuf};

use crate::{
    bucket::{Bucket, VARIABLES},
    needs::docker_says,
    project::{Project, eventually, quoted},
    services::Service,
};

/// The skill's arm writes a transcript that is too long to go inline.
fn run(project: &Project, url: &str) {
    let agent = quoted(r#"[ -z "$SKILLTRIAL_SKILL_DIR" ] || seq 300000; date +%N | tee answer"#);
    project
        .trial(&format!(
            "./heron --agent-command {agent} --coordinator {url}"
        ))
        .exits(0);
}

fn files_in(project: &Project, folder: &str) -> Vec<PathBuf> {
    skilltrial_bundle::entries_of(&project.path(folder)).collect()
}

fn size_of(project: &Project, folder: &str) -> u64 {
    let files = files_in(project, folder);
    files
        .iter()
        .flat_map(|file| file.metadata())
        .map(|file| file.len())
        .sum()
}

fn collect_line(project: &Project, url: &str, out: &str) -> String {
    format!(
        "resume {} --collect --coordinator {url} --out {out}",
        project.run_id()
    )
}

fn assert_same_evidence(project: &Project, copy: &str) {
    for row in project.rows() {
        for name in ["transcript", "steps", "diff"].map(|field| row[field].as_str().unwrap()) {
            assert!(
                project.read(&format!("out/{name}")) == project.read(&format!("{copy}/{name}"))
            );
        }
    }
}

#[test]
fn evidence_is_packed_and_a_damaged_pack_costs_no_result() {
    let project = Project::new();
    let (_coordinator, url) = Service::coordinator(&project, "");
    let _worker = Service::worker(&project, &url, "");
    run(&project, &url);
    eventually("the long transcript is packed", || {
        size_of(&project, "data/blobs") < 100_000
    });
    assert!(size_of(&project, "data/packs") < size_of(&project, "out/transcripts") / 4);
    project
        .run(&format!("gc --sandbox process --coordinator {url}"))
        .exits(0);
    project.run(&collect_line(&project, &url, "copy")).exits(0);
    assert_same_evidence(&project, "copy");

    for pack in files_in(&project, "data/packs") {
        fs::write(&pack, vec![7; pack.metadata().unwrap().len() as usize]).unwrap();
    }
    project
        .run(&collect_line(&project, &url, "bare"))
        .exits(0)
        .says("one of its files is missing");
    assert_eq!(project.lines_in("bare/results.jsonl"), 2);
}

#[test]
fn a_bucket_that_is_down_loses_nothing() {
    let mut project = Project::new();
    for (name, value) in VARIABLES {
        project = project.with(name, value);
    }
    let Some(bucket) = Bucket::start(&project, "bridge") else {
        return;
    };
    let flag = format!("--blob-store {}", bucket.url);
    let line = format!("coordinator --listen 127.0.0.1:0 --data-dir data {flag}");
    let mut wrong = project.command(&line);
    wrong.env("AWS_SECRET_ACCESS_KEY", "another");
    Service::start(&project, wrong).wait_to_say("can't be used");

    let (coordinator, url) = Service::coordinator(&project, &flag);
    let _worker = Service::worker(&project, &url, "");
    docker_says(&["kill", &bucket.container]);
    run(&project, &url);
    coordinator.wait_to_say("evidence waits on this disk");
    assert!(!coordinator.log().contains(VARIABLES[1].1));
    drop(coordinator);
    project
        .run(&line.replace(&flag, ""))
        .exits(2)
        .says("is in s3://evidence/trials");

    let (_coordinator, url) = Service::coordinator(&project, &flag);
    docker_says(&["start", &bucket.container]);
    eventually("the evidence has left the disk", || {
        size_of(&project, "data/blobs") < 100_000 && files_in(&project, "data/packs").is_empty()
    });
    assert!(bucket.packs() > 0);
    docker_says(&["kill", &bucket.container]);
    let mut client = Service::start(
        &project,
        project.command(&collect_line(&project, &url, "copy")),
    );
    client.wait_to_say("out of reach; retrying");
    docker_says(&["start", &bucket.container]);
    assert!(client.child.wait().unwrap().success());
    assert_same_evidence(&project, "copy");
}

#[test]
fn a_bucket_that_is_named_wrongly_is_refused_before_anything_is_sent() {
    let project = Project::new();
    for (url, cause) in [
        ("evidence", "is not the URL of a bucket"),
        ("http://127.0.0.1:1", "is not the URL of a bucket"),
        (
            "http://me:word@127.0.0.1:1/evidence",
            "is not the URL of a bucket",
        ),
        ("http://127.0.0.1:1/evidence", "has no key"),
    ] {
        let line = format!("coordinator --listen 127.0.0.1:0 --data-dir data --blob-store {url}");
        project.run(&line).exits(2).says(cause);
    }
}
