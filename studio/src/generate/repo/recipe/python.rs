//! Sets a Python project up, in an environment outside the workspace.
//!
//! The project is installed as editable, so its code is whatever the workspace holds.

use std::collections::BTreeSet;

use skilltrial_bundle::Tree;
use toml::{Table, Value};

use super::{super::layout::text_at, hints::Hints, quoted};

pub(super) const START: &str = "export VIRTUAL_ENV=/opt/venv UV_PROJECT_ENVIRONMENT=/opt/venv UV_PYTHON_INSTALL_DIR=/opt/python\n\
    export PATH=\"/opt/venv/bin:$PATH\"\n\
    uv venv --quiet --seed --no-config --python-preference system /opt/venv\n";

/// A set-up has no git history to take a version from.
const ANY_VERSION: &str = "SETUPTOOLS_SCM_PRETEND_VERSION=99.0 PDM_BUILD_SCM_VERSION=99.0";

/// The last line lets `uv run` work with no network, since instructions often say to use it.
const END: &str = "python -c 'import pytest' 2>/dev/null || uv pip install pytest\n\
    rm -rf build\n\
    export UV_NO_SYNC=1 UV_OFFLINE=1\n";

const POETRY: &str = "UV_TOOL_DIR=/opt/tools UV_TOOL_BIN_DIR=/usr/local/bin uv tool install --quiet poetry\n\
    poetry install --no-interaction --no-cache";

const TEST_NAMES: [&str; 3] = ["test", "testing", "tests"];
const DEVELOPMENT_NAMES: [&str; 3] = ["dev", "develop", "development"];

/// What CI installs for other ends than the tests.
const TOOLING: [&str; 16] = [
    "build",
    "codecov",
    "coveralls",
    "flit",
    "hatch",
    "nox",
    "pdm",
    "pip",
    "pipenv",
    "poetry",
    "pre-commit",
    "setuptools",
    "tox",
    "twine",
    "uv",
    "wheel",
];

/// What is asked of the installer.
#[derive(Clone, Default)]
struct Wanted {
    extras: BTreeSet<String>,
    groups: BTreeSet<String>,
    requirement_files: BTreeSet<String>,
    packages: BTreeSet<String>,
}

struct Project<'a> {
    files: &'a Tree,
    extras: BTreeSet<String>,
    groups: BTreeSet<String>,
    has_metadata: bool,
    is_package: bool,
}

pub(super) fn test(files: &Tree) -> String {
    let path = if files.has("src") {
        "PYTHONPATH=src "
    } else {
        ""
    };
    format!("{path}python3 -m pytest --continue-on-collection-errors {{files}}")
}

pub(super) fn setups(files: &Tree, hints: &Hints, commit_date: &str) -> Vec<String> {
    let project = Project::read(files);
    let least = project.for_tests();
    let mut hinted = least.clone();
    hinted.add_arguments(&tox_dependencies(files), &project);
    for arguments in &hints.pip_arguments {
        hinted.add_arguments(arguments, &project);
    }
    let most = project.everything(&hinted);

    let mut installs = Vec::new();
    if files.has("uv.lock") {
        installs.push(project.install_locked(&least));
        installs.push(project.install_locked(&most));
    } else if files.has("poetry.lock") {
        installs.push(POETRY.to_owned());
        installs.push(format!("{POETRY} --all-extras --all-groups"));
    } else if files.has("Pipfile.lock") {
        installs.push("uvx pipenv requirements --dev | uv pip install -r -".to_owned());
    }
    // The newest versions may break what worked at the last commit. But some mirrors give no dates.
    let as_then = format!("--exclude-newer {commit_date} ");
    for (flags, wanted) in [
        (&*as_then, &hinted),
        ("", &hinted),
        ("", &most),
        ("", &least),
    ] {
        installs.push(project.install(flags, wanted));
    }
    let application = Project {
        is_package: false,
        ..project
    };
    installs.push(application.install("", &hinted));
    installs.into_iter().map(script_with).collect()
}

fn script_with(install: String) -> String {
    if install.is_empty() {
        return install;
    }
    format!("{START}{install}\n{END}")
}

impl<'a> Project<'a> {
    fn read(files: &'a Tree) -> Self {
        let manifest = Value::from(
            text_at(files, "pyproject.toml")
                .parse::<Table>()
                .unwrap_or_default(),
        );
        let metadata = manifest.get("project");
        let mut extras =
            keys_of(metadata.and_then(|metadata| metadata.get("optional-dependencies")));
        // The installer passes over an extra that `setup.py` does not have.
        if metadata.is_none() {
            extras.extend(
                TEST_NAMES
                    .into_iter()
                    .chain(["all", "dev"])
                    .map(str::to_owned),
            );
        }
        Self {
            groups: keys_of(manifest.get("dependency-groups")),
            has_metadata: metadata.is_some(),
            is_package: metadata.is_some()
                || manifest.get("build-system").is_some()
                || files.has("setup.py"),
            extras,
            files,
        }
    }

    /// What is named for tests, or else what is named for development.
    fn for_tests(&self) -> Wanted {
        let mut wanted = self.named(&TEST_NAMES);
        if wanted.extras.is_empty()
            && wanted.groups.is_empty()
            && wanted.requirement_files.is_empty()
        {
            wanted = self.named(&DEVELOPMENT_NAMES);
        }
        let usual = [
            "requirements.txt",
            "test/requirements.txt",
            "tests/requirements.txt",
        ];
        let usual = usual.into_iter().filter(|path| self.files.has(path));
        wanted.requirement_files.extend(usual.map(str::to_owned));
        wanted
    }

    fn everything(&self, wanted: &Wanted) -> Wanted {
        let mut most = self.named(&DEVELOPMENT_NAMES);
        most.extras.extend(
            self.extras
                .iter()
                .filter(|name| !name.contains("doc"))
                .cloned(),
        );
        most.groups.extend(wanted.groups.clone());
        most.requirement_files
            .extend(wanted.requirement_files.clone());
        most.packages.clone_from(&wanted.packages);
        most
    }

    fn named(&self, names: &[&str]) -> Wanted {
        let mut wanted = Wanted::default();
        for name in names {
            wanted.extras.extend(self.extras.get(*name).cloned());
            wanted.groups.extend(self.groups.get(*name).cloned());
            let paths = [
                format!("requirements/{name}.txt"),
                format!("requirements-{name}.txt"),
                format!("requirements_{name}.txt"),
                format!("{name}-requirements.txt"),
                format!("{name}_requirements.txt"),
            ];
            let present = paths.into_iter().filter(|path| self.files.has(path));
            wanted.requirement_files.extend(present);
        }
        wanted
    }

    /// An export, so that the packages come from the user's mirror and not the lock file's addresses.
    fn install_locked(&self, wanted: &Wanted) -> String {
        let mut words = Vec::new();
        for group in &wanted.groups {
            words.extend(["--group".to_owned(), group.clone()]);
        }
        for extra in &wanted.extras {
            words.extend(["--extra".to_owned(), extra.clone()]);
        }
        let choice = if wanted.groups.is_empty() {
            ""
        } else {
            "--no-default-groups "
        };
        format!(
            "uv export --frozen --no-hashes {choice}{} >\"$TMPDIR/locked.txt\"\n\
             {ANY_VERSION} uv pip install -r \"$TMPDIR/locked.txt\"",
            quoted(&words)
        )
    }

    /// Nothing if there is nothing to install.
    fn install(&self, flags: &str, wanted: &Wanted) -> String {
        let mut words = Vec::new();
        if self.is_package && wanted.extras.is_empty() {
            words.extend(["-e".to_owned(), ".".to_owned()]);
        } else if self.is_package {
            let extras = Vec::from_iter(wanted.extras.clone()).join(",");
            words.extend(["-e".to_owned(), format!(".[{extras}]")]);
        } else if self.has_metadata {
            words.extend(["-r".to_owned(), "pyproject.toml".to_owned()]);
            for extra in &wanted.extras {
                words.extend(["--extra".to_owned(), extra.clone()]);
            }
        }
        for group in &wanted.groups {
            words.extend(["--group".to_owned(), group.clone()]);
        }
        for path in &wanted.requirement_files {
            words.extend(["-r".to_owned(), path.clone()]);
        }
        words.extend(wanted.packages.clone());
        if words.is_empty() {
            return String::new();
        }
        format!("{ANY_VERSION} uv pip install {flags}{}", quoted(&words))
    }
}

impl Wanted {
    /// Adds what those arguments of `pip install` name.
    fn add_arguments(&mut self, arguments: &[String], project: &Project) {
        let mut previous = "";
        for word in arguments {
            let path = word.trim_start_matches("-r").trim_start_matches("./");
            if previous == "--group" {
                self.groups.extend(project.groups.get(word).cloned());
            } else if let Some(extras) = word.strip_prefix(".[") {
                let names = extras.trim_end_matches(']').split(',');
                self.extras.extend(names.map(|name| name.trim().to_owned()));
            } else if path.ends_with(".txt") {
                if previous != "-c" && project.files.has(path) {
                    self.requirement_files.insert(path.to_owned());
                }
            } else if is_test_package(word) && !takes_value(previous) {
                self.packages.insert(word.clone());
            }
            previous = word;
        }
    }
}

fn takes_value(flag: &str) -> bool {
    [
        "--no-binary",
        "--only-binary",
        "--upgrade-strategy",
        "--python",
        "--resolution",
    ]
    .contains(&flag)
}

fn is_test_package(word: &str) -> bool {
    let name = word
        .split(['=', '<', '>', '!', '~', '['])
        .next()
        .unwrap_or(word);
    word.starts_with(|c: char| c.is_ascii_alphabetic())
        && !word.contains(['/', ':', '{', '*'])
        && !TOOLING.contains(&name)
        && !name.starts_with("tox-")
}

/// The `deps` of tox's default environment, less those that have a condition.
fn tox_dependencies(files: &Tree) -> Vec<String> {
    let text = text_at(files, "tox.ini");
    let section = text
        .lines()
        .skip_while(|line| line.trim() != "[testenv]")
        .skip(1);
    let mut lines = section
        .take_while(|line| !line.starts_with('['))
        .skip_while(|line| !line.starts_with("deps"));
    let first = lines.next().and_then(|line| line.split_once('='));
    let rest = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t']));
    let entries = first.map(|(_, value)| value).into_iter().chain(rest);
    entries
        .map(|entry| entry.split(['#', ';']).next().unwrap_or_default())
        .map(|entry| {
            entry
                .replace(' ', "")
                .replace("{toxinidir}/", "")
                .trim()
                .to_owned()
        })
        .collect()
}

fn keys_of(table: Option<&Value>) -> BTreeSet<String> {
    let entries = table.and_then(Value::as_table).into_iter().flatten();
    entries.map(|(key, _)| key.clone()).collect()
}
