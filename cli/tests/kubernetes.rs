//! The Kubernetes backend, on the cluster that `kubectl` reaches.
//!
//! `SKILLTRIAL_TEST_KUBE_NAMESPACE` names a namespace, and `SKILLTRIAL_TEST_KUBE_IMAGE` a service
//! image of this very build.

mod conformance;

use std::io::Write;

use conformance::{LONG, run, within};
use serde_json::json;
use skilltrial_domain::Limits;
use skilltrial_worker::{
    guest::Command,
    sandbox::{Backend, Death, Kubernetes, KubernetesSettings, Sandbox, SandboxSpec},
};

fn setting(name: &str) -> String {
    let name = format!("SKILLTRIAL_TEST_KUBE_{name}");
    std::env::var(&name).unwrap_or_else(|_| panic!("{name} is not set"))
}

async fn connect(change: impl FnOnce(&mut KubernetesSettings)) -> (Kubernetes, SandboxSpec) {
    let mut settings = KubernetesSettings::default();
    settings.namespace = Some(setting("NAMESPACE"));
    settings.tools_image = Some(setting("IMAGE"));
    change(&mut settings);
    let spec = SandboxSpec {
        image: settings.tools_image.clone(),
        limits: Limits {
            memory_mb: 256,
            cpus: 1.0,
            ..Limits::default()
        },
        owner: std::thread::current()
            .name()
            .unwrap()
            .chars()
            .filter(char::is_ascii_alphabetic)
            .take(63)
            .collect(),
        ..SandboxSpec::default()
    };
    (Kubernetes::connect(settings).await.unwrap(), spec)
}

async fn set_up() -> Option<(Kubernetes, SandboxSpec)> {
    Some(connect(|_| {}).await)
}

conformance::suite!(set_up);

fn kubectl(arguments: &[&str], input: &str) -> String {
    let mut child = std::process::Command::new("kubectl")
        .args(["--namespace", &setting("NAMESPACE")])
        .args(arguments)
        .stdin(std::process::Stdio::piped())
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

fn pods_of(spec: &SandboxSpec) -> String {
    let selector = format!("--selector=skilltrial.dev/owner={}", spec.owner);
    kubectl(
        &[
            "get",
            "pods",
            &selector,
            "--output=jsonpath={.items[*].metadata.name}",
        ],
        "",
    )
}

/// Runs `script`, which the sandbox must not outlive.
async fn death_during(sandbox: &Sandbox, script: &str) -> Death {
    let mut tunnel = sandbox.guest.listen().await.unwrap();
    let _ = sandbox
        .guest
        .run(Command::shell(script, &sandbox.workspace()), LONG)
        .await;
    assert!(
        tokio::time::timeout(LONG, tunnel.accept())
            .await
            .unwrap()
            .is_none()
    );
    sandbox.handle.cause_of_death().await
}

#[tokio::test]
async fn an_agent_has_no_token_no_rights_and_no_log() {
    let (backend, spec) = connect(|_| {}).await;
    within(&backend, spec.clone(), async |sandbox: &Sandbox| {
        let snoop = "id -u; ls /var/run/secrets; grep -E 'CapEff|NoNewPrivs' /proc/self/status | cut -f2; \
            for target in /proc/1/fd/1 /proc/$PPID/fd/1 /opt/skilltrial/guest/guest; do (echo >>$target) && echo wrote; done";
        assert_eq!(run(sandbox, snoop).await.stdout, "1000\n0000000000000000\n1\n");
        assert_eq!(kubectl(&["logs", &pods_of(&spec), "--container=sandbox"], ""), "");
    })
    .await;
    assert_eq!(pods_of(&spec), "");
}

#[tokio::test]
async fn an_image_that_cannot_be_pulled_is_named_and_leaves_no_pod() {
    let (backend, spec) = connect(|_| {}).await;
    let spec = SandboxSpec {
        image: Some(format!("{}-nonesuch", setting("IMAGE"))),
        ..spec
    };
    let error = format!("{:#}", backend.start(&spec).await.err().unwrap());
    assert!(error.contains("-nonesuch cannot be pulled"), "{error}");
    assert_eq!(pods_of(&spec), "");
}

#[tokio::test]
async fn a_pod_keeps_to_its_limits_on_processes_and_memory_and_lives_on() {
    let (backend, mut spec) = connect(|_| {}).await;
    spec.limits.processes = 20;
    within(&backend, spec, async |sandbox: &Sandbox| {
        let run = async |script| {
            let command = Command::shell(script, &sandbox.workspace());
            sandbox.guest.run(command, LONG).await.unwrap().exit.unwrap()
        };
        // The timer starts first, since the newest processes are the ones that are killed.
        let crowd = "sleep 8 & timer=$!; for i in $(seq 30); do sleep 600 >/dev/null 2>&1 & done; wait $timer; set -- /proc/[0-9]*; exit $#";
        let count = run(crowd).await.code;
        assert!((15..=22).contains(&count), "{count}");
        sandbox.guest.kill_all().await.unwrap();
        let growth = "while head -c 2000000 /dev/zero; do sleep 0.02; done | tail";
        assert!(run(growth).await.out_of_memory);
        assert_eq!(run("true").await.code, 0);
    })
    .await;
}

#[tokio::test]
async fn running_out_of_memory_is_told() {
    let (backend, spec) = connect(|_| {}).await;
    within(&backend, spec, async |sandbox: &Sandbox| {
        // By the node's settings, the kernel kills either the whole container or the command alone.
        match sandbox
            .guest
            .run(Command::shell("tail /dev/zero", &sandbox.workspace()), LONG)
            .await
        {
            Ok(finished) => assert!(finished.exit.unwrap().out_of_memory),
            Err(_) => {
                let death = sandbox.handle.cause_of_death().await;
                assert!(death.out_of_memory, "{death:?}");
            }
        }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_eviction_is_told() {
    let (backend, spec) = connect(|_| {}).await;
    within(&backend, spec.clone(), async |sandbox: &Sandbox| {
        let pod = pods_of(&spec);
        let eviction =
            json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
        let path = format!(
            "/api/v1/namespaces/{}/pods/{pod}/eviction",
            setting("NAMESPACE")
        );
        kubectl(
            &["create", "--raw", &path, "--filename=-"],
            &eviction.to_string(),
        );
        let death = death_during(sandbox, "sleep 9999").await;
        assert!(
            death.description.contains("evicted") && !death.out_of_memory && !death.out_of_disk,
            "{death:?}"
        );
    })
    .await;
}

#[tokio::test]
async fn filling_the_disk_is_the_agents_doing() {
    let (backend, spec) = connect(|settings| settings.disk_mb = 16).await;
    within(&backend, spec, async |sandbox: &Sandbox| {
        let death = death_during(sandbox, "head -c 40M /dev/zero >big; sleep 9999").await;
        assert!(death.out_of_disk, "{death:?}");
    })
    .await;
}

#[tokio::test]
async fn a_pod_ends_when_its_worker_lets_go_and_is_reaped() {
    let (backend, spec) = connect(|_| {}).await;
    let sandbox = backend.start(&spec).await.unwrap();
    sandbox.guest.kill_all().await.unwrap();
    let pod = format!("pod/{}", pods_of(&spec));
    drop(sandbox);
    let ended = move || {
        kubectl(
            &[
                "wait",
                &pod,
                "--for=jsonpath={.status.phase}=Succeeded",
                "--timeout=420s",
            ],
            "",
        )
    };
    tokio::task::spawn_blocking(ended).await.unwrap();
    backend.reap(Some(&spec.owner)).await.unwrap();
    assert_eq!(pods_of(&spec), "");
}
