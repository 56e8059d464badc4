//! Downloads a release of an agent from its makers' package, once.
//!
//! pip and npm do the fetching, so that the user's mirrors and proxies apply. Neither runs any of
//! the package's code.

use std::{
    env::consts::ARCH,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use skilltrial_bundle::entries_of;
use skilltrial_domain::{AgentKind, Package, Problem, format, is_version};

use crate::{
    Client, Error,
    request::{
        cache::cache_folder,
        command::{keyless, run_to_completion},
    },
};

const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);

enum Requirement {
    /// A line of a pip requirements file.
    Wheel(String),
    Npm(String),
}

pub(super) fn is_published(kind: &AgentKind) -> bool {
    release(kind, None).is_ok()
}

/// The version, and its package.
///
/// Only our own choice has a hash here; the index has the others'.
fn release(kind: &AgentKind, version: Option<&str>) -> Result<(String, Requirement), Problem> {
    if version.is_some_and(|version| !is_version(version)) {
        return Err(Problem::new(
            "the agent's version is not a valid version number",
            "give a release's number",
        ));
    }
    let Some(download) = kind
        .descriptor()
        .program
        .and_then(|program| program.download)
    else {
        let cause = format!("{} has no release with a checksum to download", kind.name());
        return Err(Problem::new(
            cause,
            "install it yourself, and name it with --agent-bin",
        ));
    };
    let version = version.unwrap_or(download.version);
    let requirement = match (download.pinned, download.package) {
        (Some((wheel, hashes)), _) if version == download.version => {
            let hashes = hashes.join(" --hash=sha256:");
            Requirement::Wheel(format!("{wheel} --hash=sha256:{hashes}"))
        }
        (_, Package::Wheel(name)) => Requirement::Wheel(format!("{name}=={version}")),
        (_, Package::Npm(name)) => {
            let cpu = if ARCH == "aarch64" { "arm64" } else { "x64" };
            Requirement::Npm(format!("{}@{version}", name.replace("{cpu}", cpu)))
        }
    };
    Ok((version.to_owned(), requirement))
}

fn place_of(kind: &AgentKind, version: &str) -> Result<PathBuf, Problem> {
    let cache = cache_folder().ok_or_else(|| {
        Problem::new(
            "this user has no cache folder",
            "name one in SKILLTRIAL_CACHE",
        )
    })?;
    Ok(cache.join(format!(
        "agents-v{}/{}-{version}-{ARCH}",
        format::CACHE,
        kind.name()
    )))
}

impl Requirement {
    fn fetcher(&self) -> &'static str {
        match self {
            Self::Wheel(_) => "python3",
            Self::Npm(_) => "npm",
        }
    }

    fn remedy(&self) -> String {
        let tool = match self {
            Self::Wheel(_) => "`python3 -m pip`",
            Self::Npm(_) => "npm",
        };
        format!(
            "check the version, and that {tool} is installed and can reach its index; or name a Linux build with --agent-bin"
        )
    }
}

pub(super) fn describe(kind: &AgentKind, version: Option<&str>) -> Result<String, Problem> {
    let (version, package) = release(kind, version)?;
    if place_of(kind, &version)?.is_dir() {
        return Ok(format!("{version}, downloaded"));
    }
    let fetcher = package.fetcher();
    if which::which(fetcher).is_err() {
        let cause = format!(
            "{} must be downloaded, and `{fetcher}` is not on PATH",
            kind.name()
        );
        return Err(Problem::new(cause, package.remedy()));
    }
    Ok(format!("{version}, to be downloaded on first use"))
}

/// The folder into which that release has been unpacked.
pub(super) async fn download(
    client: &Client,
    kind: &AgentKind,
    version: Option<&str>,
) -> Result<PathBuf, Error> {
    let (version, package) = release(kind, version)?;
    let place = place_of(kind, &version)?;
    let name = kind.name();
    if !place.is_dir() {
        client.note(format!("downloading {name} {version}, once"));
        let fetched = client
            .interrupted
            .run_until_cancelled(fetch(client, &package, &place))
            .await;
        if let Err(error) = fetched.ok_or(Error::Interrupted)? {
            let cause = format!("{name} {version} cannot be downloaded: {error:#}");
            return Err(Problem::new(cause, package.remedy()).into());
        }
    }
    Ok(place)
}

/// `place` appears only when it is whole, whoever else is fetching the same.
async fn fetch(client: &Client, package: &Requirement, place: &Path) -> anyhow::Result<()> {
    let parent = place.parent().context("the cache has no folder")?;
    fs::create_dir_all(parent)?;
    let work = tempfile::TempDir::with_prefix_in(".", parent)?;
    fs::create_dir(work.path().join("files"))?;

    match package {
        Requirement::Wheel(requirement) => {
            fs::write(work.path().join("wanted.txt"), requirement)?;
            let flags = "--quiet --no-input --no-deps --no-compile --only-binary=:all: --python-version=3.12 --target=files";
            let line = format!(
                "python3 -m pip install {flags} --platform=manylinux_2_17_{ARCH} --platform=musllinux_1_1_{ARCH} -r"
            );
            run_in(client, work.path(), &line, "wanted.txt").await?;
        }
        Requirement::Npm(name) => {
            let line = "npm pack --ignore-scripts --loglevel=error";
            run_in(client, work.path(), line, name).await?;
            let archive = entries_of(work.path())
                .find(|path| path.is_file())
                .context("npm left no archive")?;
            let line = "tar --no-same-owner -C files -xzf";
            run_in(client, work.path(), line, &archive.to_string_lossy()).await?;
        }
    }
    match fs::rename(work.path().join("files"), place) {
        Err(error) if !place.is_dir() => Err(error.into()),
        _ => Ok(()),
    }
}

/// Runs the words of `line` with one more argument, which may hold spaces.
async fn run_in(client: &Client, folder: &Path, line: &str, last: &str) -> anyhow::Result<()> {
    let mut words = line.split_whitespace();
    let mut command = keyless(words.next().unwrap_or_default());
    command.args(words).arg(last).current_dir(folder);
    run_to_completion(client, command, TIME_LIMIT).await
}
