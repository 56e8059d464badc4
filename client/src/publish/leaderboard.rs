//! Builds a static site from run folders.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use skilltrial_bundle::digest_of;
use skilltrial_domain::{Problem, text::clip};
use skilltrial_proto::to_document;
use skilltrial_report::{Entrant, Leaderboard, Page};

use crate::{
    Client,
    files::{write_atomically, write_json},
    publish::copy::{Outputs, copy},
    store::{
        reports::{INDEX, write_reports},
        run_folder::{RESULTS, RunFolder, STATE},
        stored_run::{PLUGIN_EVAL_RESULTS, StoredRun},
    },
};

const RUNS: &str = "runs";

/// Its figures. It also marks a folder as a site, whose files may be rewritten.
const FIGURES: &str = "leaderboard.json";

/// How far below a named folder runs are looked for.
const MAX_DEPTH: usize = 4;

/// The settings of a leaderboard.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LeaderboardOptions {
    /// Run folders, or folders that hold them.
    pub runs: Vec<PathBuf>,
    /// The site. The runs that it has already stay in it.
    pub out: PathBuf,
    /// Its heading.
    pub title: String,
    /// Whether the whole site is marked as a sample. Only then may it have scripted runs.
    pub sample: bool,
}

impl Default for LeaderboardOptions {
    fn default() -> Self {
        Self {
            runs: Vec::new(),
            out: "site".into(),
            title: "Leaderboard".to_owned(),
            sample: false,
        }
    }
}

impl Client {
    /// Writes the site, with a copy of each run's evidence. Nothing is written if a run is refused.
    pub fn leaderboard(&self, options: &LeaderboardOptions) -> Result<Leaderboard, Problem> {
        let out = &options.out;
        check_is_site(out)?;
        // One run at a time is in memory, so each is read twice.
        let mut chosen = BTreeMap::<String, (usize, PathBuf)>::new();
        let mut folders = Vec::new();
        find_runs(&out.join(RUNS), 1, &mut folders);
        for named in &options.runs {
            named
                .metadata()
                .map_err(|error| Problem::unreadable(named, error))?;
            find_runs(named, MAX_DEPTH, &mut folders);
        }
        for folder in folders {
            if folder
                .join(RESULTS)
                .metadata()
                .is_ok_and(|it| it.len() == 0)
            {
                self.note(format!(
                    "{} has no finished trial, and is left out",
                    folder.display()
                ));
                continue;
            }
            let run = StoredRun::open(&folder)?;
            let is_scripted = run.results.rows.iter().any(|row| row.scripted)
                || run.meta.as_ref().is_some_and(|meta| meta.scripted);
            if is_scripted && !options.sample {
                let remedy = "leave it out, or mark the whole site as a sample with --sample";
                return Err(Problem::at(
                    &folder,
                    "ran on the scripted model, so its figures are not real",
                    remedy,
                ));
            }
            // Of two states of one run, the one that got further, or else the one named last.
            let (trials, place) = chosen.entry(name_in_site(&run)).or_default();
            if run.results.rows.len() >= *trials {
                *trials = run.results.rows.len();
                *place = folder;
            }
        }
        if chosen.is_empty() {
            let cause = format!("no folder that was named has a {RESULTS} in or below it");
            return Err(Problem::new(
                cause,
                "name run folders, or a folder of them such as results",
            ));
        }

        let unwritable = |error| Problem::unwritable(out, error);
        if !out.join(FIGURES).exists() {
            write_atomically(&out.join(FIGURES), "{}\n").map_err(unwritable)?;
        }
        let entrants = chosen
            .iter()
            .map(|(name, (_, folder))| add_run(folder, out, name));
        let entrants = entrants.collect::<Result<Vec<_>, _>>()?;
        let board = Leaderboard::new(&options.title, &entrants, options.sample);
        write_json(&out.join(FIGURES), &board).map_err(unwritable)?;
        write_atomically(&out.join(INDEX), &board.html()).map_err(unwritable)?;
        // GitHub Pages would otherwise run agents' text through its templates.
        write_atomically(&out.join(".nojekyll"), "").map_err(unwritable)?;
        Ok(board)
    }
}

/// A new checkout of a branch may hold `.git` and the like.
fn check_is_site(out: &Path) -> Result<(), Problem> {
    let is_visible = |entry: &fs::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
    let is_taken = out.read_dir().map_or(out.exists(), |entries| {
        entries.flatten().any(|it| is_visible(&it))
    });
    if is_taken && !out.join(FIGURES).is_file() {
        return Err(Problem::at(
            out,
            "is neither empty nor a leaderboard",
            "choose another with --out",
        ));
    }
    let runs = out.join(RUNS);
    match runs.symlink_metadata() {
        Ok(it) if it.is_dir() => RunFolder::check_has_no_link(&runs),
        Ok(_) => Err(Problem::at(&runs, "is not a folder", "remove it")),
        Err(_) => Ok(()),
    }
}

fn find_runs(path: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    if path.is_file()
        || [RESULTS, PLUGIN_EVAL_RESULTS]
            .iter()
            .any(|it| path.join(it).is_file())
    {
        return found.push(path.to_owned());
    }
    let entries = path
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter(|_| depth > 0);
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let mut folders = Vec::from_iter(folders.map(|entry| entry.path()));
    folders.sort();
    folders
        .iter()
        .for_each(|folder| find_runs(folder, depth - 1, found));
}

/// The same for a run and its copies, and safe in a URL.
fn name_in_site(run: &StoredRun) -> String {
    let rows = &run.results.rows;
    let identity = match &run.meta {
        Some(meta) => to_document(&(&meta.run_id, &meta.spec_hash, &meta.started_at)),
        None => to_document(&Vec::from_iter(
            rows.iter().map(|it| (&it.ts, &it.skill, &it.task, it.pass)),
        )),
    };
    let id = clip(rows[0].run_id.as_deref().unwrap_or("run"), 60);
    let name = id
        .replace(|it: char| !it.is_ascii_alphanumeric(), "-")
        .to_lowercase();
    format!(
        "{}-{}",
        name.trim_matches('-'),
        digest_of(identity.as_bytes()).short()
    )
}

/// Puts a copy of the run in the site, with pages that are made here and never taken from it.
fn add_run(folder: &Path, site: &Path, name: &str) -> Result<Entrant, Problem> {
    let place = site.join(RUNS).join(name);
    let run = StoredRun::open(folder)?;
    let summary = run.summary(None);
    let add = || {
        if place.canonicalize().ok() != Some(run.folder().canonicalize()?) {
            let new = tempfile::tempdir_in(site)?;
            copy(
                std::slice::from_ref(&run),
                run.meta.as_ref(),
                &new.path().join(name),
                Outputs::LeftOut,
            )?;
            if place.join(STATE).exists() {
                return Err(io::Error::other(
                    "it is a run's own folder, and is never replaced",
                ));
            }
            let _ = fs::remove_dir_all(&place);
            fs::create_dir_all(site.join(RUNS))?;
            fs::rename(new.path().join(name), &place)?;
        }
        write_reports(&place, run.view(&summary), true)
    };
    add().map_err(|error| Problem::unwritable(&place, error))?;
    Ok(Entrant {
        summary,
        meta: run.meta,
        href: format!("{RUNS}/{name}/{INDEX}"),
    })
}
