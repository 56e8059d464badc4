//! Gets one commit's files with the user's own `git`, so that their credentials and proxies work.
//!
//! Nothing is checked out. Files are read as objects, so no filter, hook or attribute applies.

use std::{
    fs::{self, File},
    io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process_group};
use skilltrial_bundle::{
    Content, MAX_BYTES, MAX_ENTRIES, Node, Scratch, Tree, entries_of, is_inside,
};
use skilltrial_domain::{
    Problem,
    text::{clip, one_line},
};
use tokio_util::sync::CancellationToken;

use crate::request::{
    assets,
    credentials::variable,
    secret_names::secret_variables,
    sources::address::{Repository, SCHEMES, without_credentials},
};

const TIME_LIMIT_VARIABLE: &str = "SKILLTRIAL_FETCH_TIMEOUT";
const TIME_LIMIT_SEC: u64 = 300;

const CLONE_REMEDY: &str = "clone it yourself, and name the skill's folder";

/// A few small trees can list billions of files.
const MAX_LISTING_BYTES: u64 = 64 << 20;

/// With `unpackLimit`, all that is fetched lands in one folder, where its size can be watched.
const SETTINGS: [&str; 4] = [
    "core.hooksPath=/dev/null",
    "gc.auto=0",
    "maintenance.auto=false",
    "fetch.unpackLimit=1",
];

/// Neither git, ssh nor a credential manager may ask anything. `force` keeps ssh off the terminal.
const VARIABLES: [(&str, &str); 7] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
    ("GIT_DEFAULT_HASH", "sha1"),
    ("LC_ALL", "C"),
];

/// Inside a git hook, these would lead into the user's own repository.
const FOREIGN_VARIABLES: [&str; 7] = [
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
];

/// An empty repository to fetch into. Dropping it removes the files of the commit that it gave.
pub(super) struct Git<'a> {
    repository: Repository,
    interrupted: &'a CancellationToken,
    scratch: Scratch,
    time_limit: Duration,
}

pub(super) struct Commit {
    pub sha: String,
    pub tree: Tree,
    pub submodules: Vec<String>,
}

/// A file or a link, as `git ls-tree` lists it.
struct Blob<'a> {
    mode: &'a str,
    id: &'a str,
    len: u64,
    path: &'a str,
}

impl<'a> Git<'a> {
    pub fn new(
        repository: &Repository,
        interrupted: &'a CancellationToken,
    ) -> Result<Self, Problem> {
        let seconds = variable(TIME_LIMIT_VARIABLE).map_or(Ok(TIME_LIMIT_SEC), |text| text.parse());
        let time_limit = Duration::from_secs(seconds.map_err(|_| {
            Problem::new(
                format!("{TIME_LIMIT_VARIABLE} is not a number"),
                "give whole seconds",
            )
        })?);
        let repository = repository.clone();
        let scratch = assets::scratch()?;
        let git = Self {
            repository,
            interrupted,
            scratch,
            time_limit,
        };
        git.text(&["init", "--quiet", "--bare", "--template="])?;
        Ok(git)
    }

    /// The names of the repository's branches and tags.
    pub fn refs(&self) -> Result<Vec<String>, Problem> {
        let listing = self.text(&["ls-remote", "--heads", "--tags", "--", &self.repository.url])?;
        Ok(listing
            .lines()
            .filter_map(|line| Some(line.splitn(3, '/').nth(2)?.to_owned()))
            .collect())
    }

    /// The ids that a branch, a tag or `HEAD` has at the remote now. A tag has its own and its commit's.
    pub fn ids_of(&self, reference: &str) -> Result<Vec<String>, Problem> {
        let peeled = format!("{reference}^{{}}");
        let listing = self.text(&["ls-remote", "--", &self.repository.url, reference, &peeled])?;
        // In the order in which `git fetch` tries them.
        for prefix in ["", "refs/", "refs/tags/", "refs/heads/"] {
            let wanted = format!("{prefix}{reference}");
            let lines = listing.lines().filter_map(|line| line.split_once('\t'));
            let own = lines.filter(|(_, name)| name.trim_end_matches("^{}") == wanted);
            let ids: Vec<_> = own.map(|(id, _)| id.to_owned()).collect();
            if !ids.is_empty() {
                return Ok(ids);
            }
        }
        Ok(Vec::new())
    }

    pub fn fetch(&self, reference: &str) -> Result<Commit, Problem> {
        self.commit(self.fetch_history(reference, 1)?)
    }

    /// Fetches so many commits, and returns the id of the newest.
    pub fn fetch_history(&self, reference: &str, depth: u32) -> Result<String, Problem> {
        let depth = format!("--depth={depth}");
        let options = [
            "fetch",
            "--quiet",
            &depth,
            "--no-tags",
            "--no-recurse-submodules",
        ];
        self.text(&[&options[..], &["--", &self.repository.url, reference]].concat())?;
        Ok(self
            .text(&["rev-parse", "--verify", "FETCH_HEAD^{commit}"])?
            .trim()
            .to_owned())
    }

    /// The files of a fetched commit. They can be read until the next command.
    pub fn commit(&self, sha: String) -> Result<Commit, Problem> {
        let listing = self.text(&["ls-tree", "-r", "-z", "--long", &sha])?;
        let mut blobs = Vec::new();
        let mut submodules = Vec::new();
        for (fields, path) in listing
            .split('\0')
            .filter_map(|entry| entry.split_once('\t'))
        {
            let is_safe = is_inside(path)
                && !path
                    .split('/')
                    .any(|part| part.eq_ignore_ascii_case(".git"));
            match fields.split_whitespace().collect::<Vec<_>>()[..] {
                [_, "commit", ..] => submodules.push(path.to_owned()),
                [mode, "blob", id, size] if is_safe && let Ok(len) = size.parse::<u64>() => {
                    blobs.push(Blob {
                        mode,
                        id,
                        len,
                        path,
                    });
                }
                _ => {
                    return Err(
                        self.problem(&format!("it has the unusable path `{path}`"), CLONE_REMEDY)
                    );
                }
            }
        }
        if blobs.len() > MAX_ENTRIES || blobs.iter().map(|blob| blob.len).sum::<u64>() > MAX_BYTES {
            return Err(self.too_large());
        }
        let ids = self.scratch.path().join("ids");
        let list: String = blobs.iter().map(|blob| format!("{}\n", blob.id)).collect();
        let input = fs::write(&ids, list).and_then(|()| File::open(&ids));
        let input = input.map_err(|error| Problem::unwritable(&ids, error))?;
        let file: Arc<Path> = self
            .run(&["cat-file", "--batch"], input.into(), u64::MAX)?
            .into();
        let mut tree = Tree::default();
        let mut offset = 0;
        for Blob {
            mode,
            id,
            len,
            path,
        } in blobs
        {
            offset += format!("{id} blob {len}\n").len() as u64;
            let content = Content::Disk {
                path: file.clone(),
                offset,
                len,
            };
            offset += len + 1;
            let node = match mode {
                "120000" if len > 4096 => return Err(self.too_large()),
                "120000" => Node::Link(
                    content
                        .text()
                        .map_err(|error| Problem::unreadable(&file, error))?,
                ),
                _ => Node::File {
                    content,
                    executable: mode == "100755",
                },
            };
            tree.insert(path, node);
        }
        Ok(Commit {
            sha,
            tree,
            submodules,
        })
    }

    pub fn text(&self, arguments: &[&str]) -> Result<String, Problem> {
        let output = self.run(arguments, Stdio::null(), MAX_LISTING_BYTES)?;
        let bytes = fs::read(&output).map_err(|error| Problem::unreadable(&output, error))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Returns the file that holds the command's output until the next command.
    fn run(&self, arguments: &[&str], input: Stdio, max_bytes: u64) -> Result<PathBuf, Problem> {
        let output = self.scratch.path().join("output");
        let errors = self.scratch.path().join("errors");
        let mut command = self.command();
        command
            .args(arguments)
            .stdin(input)
            .stdout(create(&output)?)
            .stderr(create(&errors)?);
        let mut child = command.spawn().map_err(|error| self.cannot_run(error))?;
        let started = Instant::now();
        let problem = loop {
            let status = child.try_wait().map_err(|error| self.cannot_run(error))?;
            if file_size(&output) > max_bytes || self.largest_pack_bytes() > MAX_BYTES {
                break self.too_large();
            }
            if file_size(&errors) > MAX_LISTING_BYTES {
                break self.problem("its server does not stop sending messages", CLONE_REMEDY);
            }
            match status {
                Some(status) if status.success() => return Ok(output),
                Some(_) => return Err(self.failure(&fs::read(&errors).unwrap_or_default())),
                None if self.interrupted.is_cancelled() => {
                    break self.problem("interrupted", "run the command again");
                }
                None if started.elapsed() > self.time_limit => {
                    let cause = format!("git took over {} s", self.time_limit.as_secs());
                    let remedy =
                        format!("check the network, or give {TIME_LIMIT_VARIABLE} more seconds");
                    break self.problem(&cause, &remedy);
                }
                None => std::thread::sleep(Duration::from_millis(10)),
            }
        };
        // The whole group, since ssh or git's own helper does the waiting.
        if child.try_wait().is_ok_and(|status| status.is_none()) {
            let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
            let _ = child.wait();
        }
        Err(problem)
    }

    fn largest_pack_bytes(&self) -> u64 {
        let packs = self.scratch.path().join("git/objects/pack");
        entries_of(&packs)
            .map(|pack| file_size(&pack))
            .max()
            .unwrap_or(0)
    }

    fn command(&self) -> Command {
        let mut command = Command::new("git");
        let users_choice = variable("GIT_ALLOW_PROTOCOL");
        let allowed = SCHEMES.into_iter().filter(|scheme| {
            users_choice
                .as_ref()
                .is_none_or(|list| list.split(':').any(|named| named == *scheme))
        });
        for name in secret_variables().chain(FOREIGN_VARIABLES.map(str::to_owned)) {
            command.env_remove(name);
        }
        command
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
            .envs(VARIABLES)
            .env("GIT_ALLOW_PROTOCOL", allowed.collect::<Vec<_>>().join(":"))
            .env("GIT_DIR", self.scratch.path().join("git"))
            .process_group(0);
        command
    }

    fn failure(&self, errors: &[u8]) -> Problem {
        let mut said = without_credentials(&String::from_utf8_lossy(errors));
        // A server can repeat a password, outside any URL.
        let authority = self.repository.url.split('/').nth(2).unwrap_or_default();
        let login = authority.rsplit_once('@').map_or("", |(login, _)| login);
        for secret in login.splitn(2, ':').filter(|secret| secret.len() > 3) {
            said = said.replace(secret, "***");
        }
        let remedy = if ["couldn't find remote ref", "not our ref"]
            .iter()
            .any(|words| said.contains(words))
        {
            "name a branch, a tag, or a commit by all its 40 digits"
        } else if self.repository.is_on_github() {
            "check the name and the network, and that `git clone` works on it without asking \
             anything; begin a local path with ./"
        } else {
            "check the address and the network, and that `git clone` works on it without asking anything"
        };
        self.problem(clip(&one_line(&said), 400), remedy)
    }

    fn cannot_run(&self, error: io::Error) -> Problem {
        self.problem(
            &format!("`git` cannot be run: {error}"),
            "install git, or name a local copy",
        )
    }

    fn too_large(&self) -> Problem {
        self.problem(
            &format!("it has over {MAX_ENTRIES} files or {} GiB", MAX_BYTES >> 30),
            CLONE_REMEDY,
        )
    }

    fn problem(&self, cause: &str, remedy: &str) -> Problem {
        Problem::new(
            format!("cannot fetch {}: {cause}", self.repository.shown),
            remedy,
        )
    }
}

fn create(path: &Path) -> Result<File, Problem> {
    File::create(path).map_err(|error| Problem::unwritable(path, error))
}

fn file_size(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}
