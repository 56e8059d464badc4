//! Tokens and TLS, as their users meet them. The coordinator's own tests cover every call.

use crate::{project::Project, services::Service};

const CLIENT: &str = "token-of-the-clients";
const WORKER: &str = "token-of-the-workers";

#[test]
fn a_cluster_works_over_tls_and_turns_the_wrong_tokens_away() {
    let project = Project::new()
        .with("SKILLTRIAL_TOKEN", CLIENT)
        .with("SKILLTRIAL_WORKER_TOKEN", WORKER);
    for name in ["ours", "other"] {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        // As Windows saves it.
        project.write(
            &format!("{name}.crt"),
            &format!("\u{feff}{}", made.cert.pem().replace('\n', "\r\n")),
        );
        project.write(&format!("{name}.key"), &made.signing_key.serialize_pem());
    }
    let (coordinator, url) =
        Service::coordinator(&project, "--tls-cert ours.crt --tls-key ours.key");
    let reach = format!("--coordinator {url} --ca-cert ours.crt");
    let worker = Service::worker(&project, &url, "--ca-cert ours.crt");
    project
        .trial(&format!(
            "./heron --agent-command 'env; touch answer' {reach}"
        ))
        .exits(0);
    assert!(!project.any_file_holds("", CLIENT) && !project.any_file_holds("", WORKER));

    let as_user = |token: &str, line: &str| {
        Project::new()
            .with("SKILLTRIAL_TOKEN", token)
            .run(&line.replace("ours.crt", project.path("ours.crt").to_str().unwrap()))
    };
    as_user("", &format!("status {reach}"))
        .exits(2)
        .says("wants a token");
    as_user("wrong", &format!("status {reach}"))
        .exits(2)
        .says("is not the coordinator's");
    as_user(WORKER, &format!("demo {reach}"))
        .exits(2)
        .says("that is the workers' token");
    as_user(CLIENT, &format!("worker --sandbox process {reach}"))
        .exits(2)
        .says("that is the clients' token");
    project
        .run(&format!("status --coordinator {url} --ca-cert other.crt"))
        .exits(2)
        .says("invalid peer certificate");
    drop((worker, coordinator));

    let start = |files: &str| {
        project.run(&format!(
            "coordinator --listen 127.0.0.1:0 --data-dir data {files}"
        ))
    };
    start("--tls-cert ours.crt --tls-key other.key")
        .exits(2)
        .says("cannot be used with other.key");
    start("--tls-cert ours.key --tls-key ours.crt")
        .exits(2)
        .says("ours.key: holds no certificate");
}

#[test]
fn a_coordinator_refuses_to_start_unsafely() {
    let project = Project::new();
    project
        .run("coordinator --listen 0.0.0.0:0 --data-dir data")
        .exits(2)
        .says("set SKILLTRIAL_TOKEN");
    let half = Project::new().with("SKILLTRIAL_WORKER_TOKEN", WORKER);
    half.run("coordinator --listen 127.0.0.1:0 --data-dir data")
        .exits(2)
        .says("clients would need no token");
    Project::new()
        .with("SKILLTRIAL_TOKEN", "tökén")
        .run("coordinator --listen 127.0.0.1:0 --data-dir data")
        .exits(2)
        .says("ASCII");
    let _first = Service::coordinator(&project, "");
    project
        .run("coordinator --listen 127.0.0.1:0 --data-dir data")
        .exits(2)
        .says("another coordinator has it open");
}
