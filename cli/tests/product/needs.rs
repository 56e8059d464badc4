//! The real components that some tests need. Without one, a test says that it is skipped.

use std::{
    env,
    io::Write,
    process::Command,
    sync::{LazyLock, Once},
};

/// `.ci/run` sets this, and a missing component is then a failure.
const NO_SKIPS: &str = "SKILLTRIAL_TEST_NO_SKIPS";

/// The path of a real Claude Code executable.
const CLAUDE: &str = "SKILLTRIAL_TEST_CLAUDE";

/// Whether Docker runs and has the default image. Tests never fetch one.
pub fn docker() -> bool {
    static READY: LazyLock<bool> =
        LazyLock::new(|| has_image(&skilltrial_client::internal::default_image()));
    *READY || skip("Docker with the sandbox image, which `skilltrial demo` builds")
}

/// As [`docker`], with the default image also under the name that fixtures' Dockerfiles start from.
pub fn base_image() -> bool {
    static TAG: Once = Once::new();
    let tag = || {
        drop(docker_says(&[
            "tag",
            &skilltrial_client::internal::default_image(),
            "skilltrial-test-base",
        ]))
    };
    docker().then(|| TAG.call_once(tag)).is_some()
}

pub fn registry() -> bool {
    Command::new("docker-registry")
        .arg("--version")
        .output()
        .is_ok()
        || skip("docker-registry on PATH")
}

pub fn go_image() -> bool {
    has_image(&skilltrial_client::internal::full_image_name(
        "skilltrial-sandbox-go",
    )) || skip("Docker with the Go image, which `skilltrial validate --suite go` builds")
}

fn has_image(name: &str) -> bool {
    Command::new("docker")
        .args(["image", "inspect", name])
        .output()
        .is_ok_and(|output| output.status.success())
}

/// The real Claude Code, if there is also a Docker to run it in.
pub fn claude() -> Option<String> {
    agent("Claude Code", CLAUDE)
}

/// Likewise, the folder of a real Codex package.
pub fn codex() -> Option<String> {
    agent("Codex", "SKILLTRIAL_TEST_CODEX")
}

/// A folder of Python packages that has Harbor.
pub fn harbor() -> Option<String> {
    let path = env::var("SKILLTRIAL_TEST_HARBOR").ok();
    (path.is_some() || skip("Harbor's package, in the folder SKILLTRIAL_TEST_HARBOR"))
        .then_some(path?)
}

/// A folder of Node packages that has Mocha and Chai.
pub fn mocha() -> Option<String> {
    let path = env::var("SKILLTRIAL_TEST_MOCHA").ok();
    (path.is_some() || skip("Mocha and Chai, in the folder SKILLTRIAL_TEST_MOCHA")).then_some(path?)
}

/// SeaweedFS's `weed`, if there is also a Docker to run it in.
pub fn seaweedfs() -> Option<String> {
    agent("SeaweedFS", "SKILLTRIAL_TEST_SEAWEEDFS")
}

fn agent(name: &str, variable: &str) -> Option<String> {
    let path = env::var(variable).ok();
    (docker() && (path.is_some() || skip(&format!("{name}, named by {variable}")))).then_some(path?)
}

fn skip(missing: &str) -> bool {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    assert!(env::var_os(NO_SKIPS).is_none(), "{test} needs {missing}");
    // Written past the test harness, which would hide it.
    let _ = writeln!(std::io::stderr(), "SKIPPED {test}: it needs {missing}");
    false
}

/// Runs the `docker` command, and returns what it printed.
pub fn docker_says(arguments: &[&str]) -> String {
    let output = Command::new("docker").args(arguments).output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// The ids of a run's containers, running or not.
pub fn containers_of(run_id: &str) -> Vec<String> {
    let listed = docker_says(&[
        "ps",
        "--all",
        "--quiet",
        "--filter",
        &format!("label=skilltrial.run={run_id}"),
    ]);
    listed.lines().map(str::to_owned).collect()
}
