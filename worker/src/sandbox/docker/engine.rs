//! Finds the Docker engine.

use std::{
    env, fs,
    path::{Path, PathBuf},
    time::Duration,
};

use bollard::{Docker, models::SystemInfo};
use serde_json::Value;
use sha2::{Digest, Sha256};
use skilltrial_domain::Problem;

use super::CALL_LIMIT;
use crate::sandbox::LocalProcess;

const SYSTEM_SOCKET: &str = "/var/run/docker.sock";
const CONNECT_LIMIT: Duration = Duration::from_secs(20);

pub(super) async fn connect() -> Result<(Docker, SystemInfo), Problem> {
    let host = find_host(&|name| env::var(name).ok().filter(|value| !value.is_empty()))?;
    let engine = Docker::connect_with_host(&host).map_err(|error| unreachable(&host, &error))?;
    let info = engine.clone().with_timeout(CONNECT_LIMIT).info().await;
    let info = info.map_err(|error| unreachable(&host, &error))?;
    if let Some(other) = info.architecture.as_deref().and_then(foreign) {
        let cause = format!(
            "the Docker engine is {other}, and this build is {}",
            env::consts::ARCH
        );
        return Err(Problem::new(
            cause,
            format!("use a skilltrial built for {other}"),
        ));
    }
    Ok((engine.with_timeout(CALL_LIMIT), info))
}

fn unreachable(host: &str, error: &bollard::errors::Error) -> Problem {
    let mut remedy =
        "start Docker and check that `docker info` works, or set DOCKER_HOST".to_owned();
    if LocalProcess::check_host().is_ok() {
        remedy += "; --sandbox process needs no Docker, but isolates nothing";
    }
    Problem::new(
        format!("the Docker engine at {host} cannot be reached: {error}"),
        remedy,
    )
}

/// Rust's name for a processor that is not ours. Images, and Podman's engine, go by Go's names.
pub(super) fn foreign(architecture: &str) -> Option<&str> {
    let name = match architecture {
        "amd64" => "x86_64",
        "arm64" => "aarch64",
        other => other,
    };
    (!name.is_empty() && name != env::consts::ARCH).then_some(name)
}

/// `DOCKER_HOST`, then the current context, then the first usual socket that exists.
fn find_host(variable: &dyn Fn(&str) -> Option<String>) -> Result<String, Problem> {
    if let Some(host) = variable("DOCKER_HOST") {
        return Ok(host);
    }
    let home = PathBuf::from(variable("HOME").unwrap_or_default());
    let config = config_folder(variable);
    let context = variable("DOCKER_CONTEXT")
        .or_else(|| json_text(&config.join("config.json"), "/currentContext"))
        .filter(|context| !context.is_empty() && context != "default");
    if let Some(context) = context {
        let meta = config.join(format!(
            "contexts/meta/{:x}/meta.json",
            Sha256::digest(&context)
        ));
        return json_text(&meta, "/Endpoints/docker/Host").ok_or_else(|| {
            let remedy = "choose another with `docker context use`, or set DOCKER_HOST";
            Problem::new(
                format!("the Docker context `{context}` names no engine"),
                remedy,
            )
        });
    }
    let runtime = PathBuf::from(variable("XDG_RUNTIME_DIR").unwrap_or_else(|| "/run".to_owned()));
    let sockets = [
        PathBuf::from(SYSTEM_SOCKET),
        runtime.join("docker.sock"),
        home.join(".docker/run/docker.sock"),
        home.join(".colima/default/docker.sock"),
        home.join(".config/colima/default/docker.sock"),
        runtime.join("podman/podman.sock"),
    ];
    let socket = sockets
        .iter()
        .find(|socket| socket.exists())
        .unwrap_or(&sockets[0]);
    Ok(format!("unix://{}", socket.display()))
}

/// The folder of the `docker` command's settings.
pub(super) fn config_folder(variable: &dyn Fn(&str) -> Option<String>) -> PathBuf {
    let home = PathBuf::from(variable("HOME").unwrap_or_default());
    variable("DOCKER_CONFIG").map_or(home.join(".docker"), PathBuf::from)
}

pub(super) fn json_text(file: &Path, pointer: &str) -> Option<String> {
    let json: Value = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
    Some(json.pointer(pointer)?.as_str()?.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_processor_is_known_by_both_its_names() {
        let other = if env::consts::ARCH == "x86_64" {
            "aarch64"
        } else {
            "x86_64"
        };
        let names = ["amd64", "x86_64", "arm64", "aarch64", ""];
        assert_eq!(
            Vec::from_iter(names.into_iter().filter_map(foreign)),
            [other; 2]
        );
    }

    fn host_with(config: &Path, variable: &str, value: &str) -> Result<String, Problem> {
        find_host(&|name| match name {
            "DOCKER_CONFIG" => Some(config.display().to_string()),
            _ if name == variable => Some(value.to_owned()),
            _ => None,
        })
    }

    #[test]
    fn the_host_variable_beats_the_current_context() {
        let config = tempfile::tempdir().unwrap();
        let meta = config
            .path()
            .join(format!("contexts/meta/{:x}", Sha256::digest("desk")));
        fs::create_dir_all(&meta).unwrap();
        fs::write(
            meta.join("meta.json"),
            r#"{"Endpoints":{"docker":{"Host":"unix:///desk"}}}"#,
        )
        .unwrap();
        fs::write(
            config.path().join("config.json"),
            r#"{"currentContext":"desk"}"#,
        )
        .unwrap();
        let host = |variable, value| host_with(config.path(), variable, value);
        assert_eq!(host("HOME", "/home").unwrap(), "unix:///desk");
        assert_eq!(
            host("DOCKER_HOST", "unix:///named").unwrap(),
            "unix:///named"
        );
        let problem = host("DOCKER_CONTEXT", "gone").unwrap_err();
        assert!(problem.cause.contains("`gone`"));
    }
}
