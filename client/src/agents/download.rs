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
use skilltrial_domain::{AgentKind, Problem, format};

use crate::{Client, Error, builder::keyless, cache::cache_folder};

const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);

/// The wheels of the releases that skilltrial is tested with, and their SHA-256 for x86-64 and Arm.
const CLAUDE_CODE: (&str, &str, [&str; 2]) = (
    "2.1.358",
    "claude-agent-sdk==0.2.205",
    [
        "54c62ab2fca0ba1ecb5c6b90949e2bd67a0de24390534252a5170a984974ffa8",
        "c6e9fb6d6eac3a9b5486aac2e7f34ee13807b5022f869f77199752b62e2f1ade",
    ],
);
const CODEX: (&str, &str, [&str; 2]) = (
    "0.169.0",
    "openai-codex-cli-bin==0.169.0",
    [
        "8e0a30a55b05a44f2a8228afca04bbc5e231592be375d2f98fc99eb24bd1ebb5",
        "23ca658c8bf6b19807ab33cfa27d0d4fec240cf4679e9e7addd5af8870e40222",
    ],
);

enum Package {
    /// A line of a pip requirements file.
    Wheel(String),
    Npm(String),
}

pub(super) fn is_published(kind: &AgentKind) -> bool {
    release(kind, None).is_ok()
}

/// The version, and its package. Only our own choice has a hash here; the index vouches for others.
fn release(kind: &AgentKind, version: Option<&str>) -> Result<(String, Package), Problem> {
    let pinned = |(version, wheel, hashes): (&str, &str, [&str; 2])| {
        (
            version.to_owned(),
            Package::Wheel(format!(
                "{wheel} --hash=sha256:{}",
                hashes.join(" --hash=sha256:")
            )),
        )
    };
    let npm = |name: &str, version: &str| {
        (
            version.to_owned(),
            Package::Npm(format!("{name}@{version}")),
        )
    };
    let cpu = if ARCH == "aarch64" { "arm64" } else { "x64" };
    let is_plain = |it: &str| {
        it.starts_with(|c: char| c.is_ascii_digit())
            && it
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || ".-".contains(c))
    };
    Ok(match (kind, version) {
        (_, Some(version)) if !is_plain(version) => {
            return Err(Problem::new(
                "the agent's version is not one",
                "give a release's number",
            ));
        }
        (AgentKind::ClaudeCode, Some(version)) if version != CLAUDE_CODE.0 => {
            npm(&format!("@anthropic-ai/claude-code-linux-{cpu}"), version)
        }
        (AgentKind::ClaudeCode, _) => pinned(CLAUDE_CODE),
        (AgentKind::Codex, Some(version)) if version != CODEX.0 => (
            version.to_owned(),
            Package::Wheel(format!("openai-codex-cli-bin=={version}")),
        ),
        (AgentKind::Codex, _) => pinned(CODEX),
        (AgentKind::OpenCode, _) => npm(
            &format!("opencode-linux-{cpu}"),
            version.unwrap_or("1.19.5"),
        ),
        (AgentKind::GeminiCli, _) => npm("@google/gemini-cli", version.unwrap_or("0.72.0")),
        _ => {
            let cause = format!("{} has no release with a checksum to download", kind.name());
            return Err(Problem::new(
                cause,
                "install it yourself, and name it with --agent-bin",
            ));
        }
    })
}

fn place_of(kind: &AgentKind, version: &str) -> Result<PathBuf, Problem> {
    let no_cache = || {
        Problem::new(
            "this user has no cache folder",
            "name one in SKILLTRIAL_CACHE",
        )
    };
    Ok(cache_folder().ok_or_else(no_cache)?.join(format!(
        "agents-v{}/{}-{version}-{ARCH}",
        format::CACHE,
        kind.name()
    )))
}

impl Package {
    fn fetcher(&self) -> &'static str {
        if let Self::Wheel(_) = self {
            "python3"
        } else {
            "npm"
        }
    }

    fn remedy(&self) -> String {
        let tool = if let Self::Wheel(_) = self {
            "`python3 -m pip`"
        } else {
            "npm"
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
    let missing = |_| {
        Problem::new(
            format!(
                "{} must be downloaded, and `{}` is not on PATH",
                kind.name(),
                package.fetcher()
            ),
            package.remedy(),
        )
    };
    which::which(package.fetcher())
        .map(|_| format!("{version}, to be downloaded on first use"))
        .map_err(missing)
}

impl Client {
    /// The folder into which that release has been unpacked.
    pub(super) async fn download(
        &self,
        kind: &AgentKind,
        version: Option<&str>,
    ) -> Result<PathBuf, Error> {
        let (version, package) = release(kind, version)?;
        let place = place_of(kind, &version)?;
        let name = kind.name();
        if !place.is_dir() {
            self.note(format!("downloading {name} {version}, once"));
            let fetched = self
                .interrupted
                .run_until_cancelled(self.fetch(&package, &place))
                .await;
            let failed = |error| {
                Problem::new(
                    format!("{name} {version} cannot be downloaded: {error:#}"),
                    package.remedy(),
                )
            };
            fetched.ok_or(Error::Interrupted)?.map_err(failed)?;
        }
        Ok(place)
    }

    /// `place` appears only when it is whole, whoever else is fetching the same.
    async fn fetch(&self, package: &Package, place: &Path) -> anyhow::Result<()> {
        let parent = place.parent().context("the cache has no folder")?;
        fs::create_dir_all(parent)?;
        let work = tempfile::TempDir::with_prefix_in(".", parent)?;
        fs::create_dir(work.path().join("files"))?;
        let run = async |line: &str, last: &str| {
            let mut words = line.split_whitespace();
            let mut command = keyless(words.next().unwrap_or_default());
            command.args(words).arg(last).current_dir(work.path());
            self.see_through(command, TIME_LIMIT).await
        };
        match package {
            Package::Wheel(requirement) => {
                fs::write(work.path().join("wanted.txt"), requirement)?;
                let flags = "--quiet --no-input --no-deps --no-compile --only-binary=:all: --python-version=3.12 --target=files";
                run(&format!("python3 -m pip install {flags} --platform=manylinux_2_17_{ARCH} --platform=musllinux_1_1_{ARCH} -r"), "wanted.txt").await?;
            }
            Package::Npm(name) => {
                run("npm pack --ignore-scripts --loglevel=error", name).await?;
                let archive = skilltrial_bundle::entries_of(work.path())
                    .find(|path| path.is_file())
                    .context("npm left no archive")?;
                run(
                    "tar --no-same-owner -C files -xzf",
                    &archive.to_string_lossy(),
                )
                .await?;
            }
        }
        fs::rename(work.path().join("files"), place).or_else(|error| {
            if place.is_dir() {
                Ok(())
            } else {
                Err(error.into())
            }
        })
    }
}
