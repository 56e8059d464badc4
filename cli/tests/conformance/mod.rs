//! What every sandbox backend must do. Isolation, which `process` lacks, is tested apart.

use std::time::Duration;

use skilltrial_bundle::{Content, Node, Tree};
use skilltrial_worker::{
    guest::{Command, Finished, GuestError, Output},
    sandbox::{Backend, Sandbox, SandboxSpec},
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

pub const LONG: Duration = Duration::from_secs(300);

/// One test for each check. `$set_up` gives a backend and a spec, or `None` to skip.
macro_rules! suite {
    ($set_up:path) => {
        $crate::conformance::suite!(
            $set_up:
            a_command_has_its_input_its_variables_and_its_exit_code,
            a_command_that_cannot_start_is_refused,
            large_streams_flow_both_ways_at_once,
            a_command_may_leave_a_server_running,
            killing_all_reaches_detached_grandchildren,
            files_arrive_whole_and_belong_to_the_agent,
            changes_are_found_by_content,
            a_write_never_follows_a_link,
            a_tunnel_carries_several_connections,
            a_destroyed_sandbox_is_lost,
        );
    };
    ($set_up:path: $($check:ident,)*) => {
        $(#[tokio::test]
        async fn $check() {
            if let Some((backend, spec)) = $set_up().await {
                $crate::conformance::within(&backend, spec, $crate::conformance::$check).await;
            }
        })*
    };
}
pub(crate) use suite;

pub async fn within(backend: &dyn Backend, spec: SandboxSpec, check: impl AsyncFnOnce(&Sandbox)) {
    let sandbox = backend.start(&spec).await.unwrap();
    sandbox
        .guest
        .replace(&sandbox.workspace(), &Tree::default())
        .await
        .unwrap();
    check(&sandbox).await;
    sandbox.handle.destroy().await.unwrap();
}

pub async fn run(sandbox: &Sandbox, script: &str) -> Finished {
    sandbox
        .guest
        .run(Command::shell(script, &sandbox.workspace()), LONG)
        .await
        .unwrap()
}

pub async fn changes(sandbox: &Sandbox) -> Vec<String> {
    let mut spool = tempfile::NamedTempFile::new().unwrap();
    let describe = |change: &skilltrial_worker::guest::Change| match &change.node {
        Node::File {
            content,
            executable,
        } => {
            format!("{} {executable} {}", change.path, content.text().unwrap())
        }
        other => format!("{} {other:?}", change.path),
    };
    let mut found: Vec<_> = sandbox
        .guest
        .changes(&mut spool)
        .await
        .unwrap()
        .iter()
        .map(describe)
        .collect();
    found.sort();
    found
}

pub async fn a_command_has_its_input_its_variables_and_its_exit_code(sandbox: &Sandbox) {
    let command = Command {
        env: vec![("WORD".into(), "a=b".into())],
        input: b"typed".into(),
        ..Command::shell(
            "cat; echo $WORD $CARGO >/dev/stderr; exit 3",
            &sandbox.workspace(),
        )
    };
    let finished = sandbox.guest.run(command, LONG).await.unwrap();
    assert_eq!(
        (
            &*finished.stdout,
            &*finished.stderr,
            finished.exit.unwrap().code
        ),
        ("typed", "a=b\n", 3)
    );
    assert_eq!(run(sandbox, "kill -9 $$").await.exit.unwrap().code, 137);
}

pub async fn a_command_that_cannot_start_is_refused(sandbox: &Sandbox) {
    let command = Command {
        argv: vec!["/nonesuch".into()],
        folder: sandbox.workspace(),
        ..Command::default()
    };
    let refusal = sandbox.guest.run(command, LONG).await.unwrap_err();
    assert!(matches!(refusal, GuestError::Refused(reason) if reason.contains("/nonesuch")));
    assert!(run(sandbox, "true").await.succeeded());
}

pub async fn large_streams_flow_both_ways_at_once(sandbox: &Sandbox) {
    let input: String = (0..1_000_000).map(|line| format!("{line}\n")).collect();
    let command = Command {
        input: input.clone().into(),
        ..Command::shell("tee /dev/stderr", &sandbox.workspace())
    };
    let finished = sandbox.guest.run(command, LONG).await.unwrap();
    assert!(finished.stdout == input && finished.stderr == input);
}

pub async fn a_command_may_leave_a_server_running(sandbox: &Sandbox) {
    let serve = "(until [ -f go ]; do sleep 0.05; done; echo logged; touch alive) & echo started";
    assert_eq!(run(sandbox, serve).await.stdout, "started\n");
    assert!(
        run(sandbox, "touch go; until [ -f alive ]; do sleep 0.05; done")
            .await
            .succeeded()
    );
}

pub async fn killing_all_reaches_detached_grandchildren(sandbox: &Sandbox) {
    let script = "trap '' TERM INT; (setsid sh -c 'echo $$; exec sleep 9999' &); sleep 9999";
    let mut process = sandbox
        .guest
        .spawn(Command::shell(script, &sandbox.workspace()))
        .await
        .unwrap();
    let Output::Stdout(pid) = process.next().await.unwrap() else {
        panic!("it prints its id first")
    };
    let probe = format!("kill -0 {}", String::from_utf8(pid).unwrap());
    assert!(run(sandbox, &probe).await.succeeded());
    sandbox.guest.kill_all().await.unwrap();
    assert!(matches!(process.next().await.unwrap(), Output::Exited(exit) if exit.code == 137));
    assert!(!run(sandbox, &probe).await.succeeded());
}

pub async fn files_arrive_whole_and_belong_to_the_agent(sandbox: &Sandbox) {
    let script = Node::File {
        content: Content::Memory(b"#!/bin/sh\necho ran".as_slice().into()),
        executable: true,
    };
    let tree = Tree::from_iter([
        ("a b/é/big", Node::file(vec![7; 20 << 20])),
        ("empty", Node::Folder),
        ("link", Node::Link("run".into())),
        ("run", script),
    ]);
    sandbox
        .guest
        .write(&sandbox.workspace(), &tree)
        .await
        .unwrap();
    let finished = run(
        sandbox,
        "./link && wc -c <'a b/é/big' && touch empty/new 'a b/é/big' && rm -r 'a b'",
    )
    .await;
    assert_eq!(
        (&*finished.stdout, finished.succeeded()),
        ("ran\n20971520\n", true)
    );
}

pub async fn changes_are_found_by_content(sandbox: &Sandbox) {
    let tree = ["same", "edited", "gone/file", "mode"]
        .map(|path| (path, Node::file("old")))
        .into_iter()
        .collect();
    sandbox
        .guest
        .write(&sandbox.workspace(), &tree)
        .await
        .unwrap();
    sandbox.guest.remember(&sandbox.workspace()).await.unwrap();
    let edit = "printf new >edited; touch -r same edited; printf old >same; rm -r gone; chmod +x mode; \
        ln -s /etc/passwd link; printf x >.dot; mkfifo pipe; mkdir .git";
    assert!(run(sandbox, edit).await.succeeded());
    let expected = [
        ".dot false x",
        "edited false new",
        "gone Removed",
        "gone/file Removed",
        "link Link(\"/etc/passwd\")",
        "mode true old",
    ];
    assert_eq!(changes(sandbox).await, expected);
}

pub async fn a_write_never_follows_a_link(sandbox: &Sandbox) {
    run(sandbox, "mkdir real; echo kept >real/file; ln -s real folder; ln -s real other; ln -s real/file file").await;
    let tree = Tree::from_iter([
        ("folder/file", Node::file("new\n")),
        ("file", Node::file("new\n")),
        ("other/file", Node::Removed),
    ]);
    sandbox
        .guest
        .write(&sandbox.workspace(), &tree)
        .await
        .unwrap();
    assert_eq!(
        run(sandbox, "cat real/file folder/file file").await.stdout,
        "kept\nnew\nnew\n"
    );
    let escape = sandbox
        .guest
        .rewrite(&sandbox.workspace(), &[b"../workspace"], &Tree::default())
        .await;
    assert!(
        escape
            .unwrap_err()
            .to_string()
            .contains("escapes its folder")
    );
}

pub async fn a_tunnel_carries_several_connections(sandbox: &Sandbox) {
    let mut tunnel = sandbox.guest.listen().await.unwrap();
    let dial = format!(
        "bash -c 'exec 3<>/dev/tcp/127.0.0.1/{0} 4<>/dev/tcp/127.0.0.1/{0}; echo a >&3; echo b >&4; cat <&4; cat <&3'",
        tunnel.port
    );
    let answer = async {
        for mut connection in [
            tunnel.accept().await.unwrap(),
            tunnel.accept().await.unwrap(),
        ] {
            let mut question = [0; 2];
            connection.read_exact(&mut question).await.unwrap();
            connection
                .write_all(&question.to_ascii_uppercase())
                .await
                .unwrap();
        }
    };
    assert_eq!(tokio::join!(run(sandbox, &dial), answer).0.stdout, "B\nA\n");
}

pub async fn a_destroyed_sandbox_is_lost(sandbox: &Sandbox) {
    let mut tunnel = sandbox.guest.listen().await.unwrap();
    sandbox.handle.destroy().await.unwrap();
    assert!(tunnel.accept().await.is_none());
    assert!(matches!(
        sandbox.guest.kill_all().await,
        Err(GuestError::Lost)
    ));
}
