//! What a sandbox can reach in each phase. Every address here is a listener of the test's own.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use serde_json::json;

use crate::{needs, project::Project};

/// More than the guest would hold for a client that has stopped reading.
const LARGE: usize = 80 << 20;

/// Asks for each `HOST:PORT` by a plain request and through a tunnel, and prints the statuses.
const PROBE: &str = r#"
import http.client, os, sys, time
proxy = os.environ.get("http_proxy", "").removeprefix("http://")
def status(target, tunnel, path="/"):
    link = http.client.HTTPConnection(proxy or target)
    if tunnel and proxy:
        link.set_tunnel(target)
    try:
        link.request("GET", path if tunnel or not proxy else f"http://{target}{path}")
        response = link.getresponse()
    except OSError as error:
        return "403" if "403" in str(error) else "down"
    if path != "/":
        time.sleep(4)
        return str(len(response.read()))
    return str(response.status)
for target in sys.argv[1:]:
    target, _, path = target.partition("/")
    print(status(target, True, "/" + path) if path else status(target, False) + "/" + status(target, True))
"#;

/// Its `ADDRESS:PORT`, and how many connections it has had.
fn site(address: &str) -> (String, Arc<AtomicU32>) {
    let listener = TcpListener::bind((address, 0)).unwrap();
    let visits = Arc::<AtomicU32>::default();
    let place = listener.local_addr().unwrap().to_string();
    let counted = visits.clone();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            counted.fetch_add(1, Ordering::SeqCst);
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let size = if head.concat().contains("/large") {
                LARGE
            } else {
                0
            };
            let _ = write!(client, "HTTP/1.1 200 OK\r\ncontent-length: {size}\r\n\r\n")
                .and_then(|()| client.write_all(&vec![0; size]));
        }
    });
    (place, visits)
}

#[test]
fn only_listed_hosts_are_reached_and_a_private_one_only_by_its_address() {
    if !needs::docker() {
        return;
    }
    let project = Project::new();
    let [(listed, _), (other, other_visits), (local, local_visits)] =
        ["127.0.0.2", "127.0.0.3", "127.0.0.1"].map(site);
    let named = local.replace("127.0.0.1", "localhost");
    project.write("tasks/one/repo/probe.py", PROBE);
    project.write(
        "tasks/one/hidden/test.sh",
        &format!("python3 probe.py {listed}; echo 'ok - ran'\n"),
    );
    let said = |flags: &str, targets: &str| {
        project
            .trial(&format!(
                "calibrate {flags} --agent-command 'python3 probe.py {targets}'"
            ))
            .exits(0);
        let row = &project.rows()[0];
        (
            row["finalMessage"].as_str().unwrap().replace('\n', " "),
            project
                .evidence(row, "testOutput")
                .lines()
                .next()
                .unwrap()
                .to_owned(),
        )
    };
    let pair = |agent: &str, tests: &str| (agent.to_owned(), tests.to_owned());

    let targets = format!("{listed} {other} {named} {listed}/large");
    assert_eq!(
        said("--allow-host 127.0.0.2,localhost", &targets),
        pair(&format!("200/200 403/403 403/403 {LARGE}"), "down/down")
    );
    assert_eq!(
        project.column("refusedHosts"),
        json!([["127.0.0.3", "localhost"]])
    );
    project
        .run("report out")
        .says("a host was refused, such as 127.0.0.3, localhost");

    project.write(
        "tasks/one/task.yaml",
        &(project.read("tasks/one/task.yaml") + "network: {agent: ['*'], tests: [127.0.0.2]}\n"),
    );
    assert_eq!(
        said("--network task", &format!("{listed} {named}")),
        pair("403/403 403/403", "200/200")
    );
    assert_eq!(said("", &other), pair("403/403", "down/down"));
    assert_eq!(
        other_visits.load(Ordering::SeqCst) + local_visits.load(Ordering::SeqCst),
        0
    );
}

#[test]
fn a_public_network_is_there_only_in_its_own_phase() {
    if !needs::docker() {
        return;
    }
    let project = Project::new();
    let count = "grep -c eth /proc/net/dev; true";
    for (network, flags, expected) in [
        ("{agent: public}", "--network task", ["1", "0"]),
        ("{tests: Public}", "--network task", ["0", "1"]),
        ("{agent: public, tests: public}", "", ["0", "0"]),
        (
            "{agent: public, tests: public}",
            "--network none",
            ["0", "0"],
        ),
    ] {
        project.task("one", &format!("network: {network}\n"));
        project.write(
            "tasks/one/hidden/test.sh",
            &format!("{count}; echo 'ok - ran'\n"),
        );
        project
            .trial(&format!("calibrate {flags} --agent-command '{count}'"))
            .exits(0);
        let row = &project.rows()[0];
        assert_eq!(
            [
                row["finalMessage"].as_str().unwrap(),
                &project.evidence(row, "testOutput")[..1]
            ],
            expected,
            "{network}"
        );
    }
}

#[test]
fn a_sandbox_with_no_network_can_still_reach_itself_by_name() {
    if !needs::docker() {
        return;
    }
    let project = Project::new();
    project.task("one", "");
    project.write(
        "tasks/one/repo/look.py",
        "import os, socket\n\
         port = (server := socket.create_server(('127.0.0.1', 0))).getsockname()[1]\n\
         for name in 'localhost', socket.gethostname():\n    \
             print(socket.create_connection((name, port)).getpeername()[0])\n\
         print('routes', len(open('/proc/net/route').readlines()[1:]))\n\
         print('writable', os.access('/etc/hosts', os.W_OK))\n",
    );
    project
        .trial("calibrate --agent-command 'python3 look.py'")
        .exits(0);
    assert_eq!(
        project.column("finalMessage"),
        json!(["127.0.0.1\n127.0.0.1\nroutes 0\nwritable False"])
    );
}

#[test]
fn a_url_is_not_a_host() {
    let project = Project::new();
    project
        .trial("./heron --allow-host https://example.test")
        .exits(2)
        .says("with no port, scheme or path");
    project.task("one", "network: {agent: ['example.test:443']}\n");
    project
        .trial("./heron")
        .exits(2)
        .says("task.yaml: `example.test:443` is not a host");
}
