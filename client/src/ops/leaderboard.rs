//! Chooses the runs of a leaderboard, and builds its site.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use skilltrial_domain::Problem;
use skilltrial_report::Leaderboard;

use crate::{
    Client,
    publish::site::{RUNS, check_is_site, name_in_site, write_site},
    store::{
        layout::RESULTS,
        reading::has_empty_results,
        stored_run::{PLUGIN_EVAL_RESULTS, StoredRun},
    },
};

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
            if has_empty_results(&folder) {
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
            let cause = format!("none of the given folders has a {RESULTS} in or below it");
            return Err(Problem::new(
                cause,
                "name run folders, or a folder of them such as results",
            ));
        }

        let runs = chosen
            .into_iter()
            .map(|(name, (_, folder))| (name, folder))
            .collect();
        write_site(out, &options.title, &runs, options.sample)
    }
}

fn find_runs(path: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    if path.is_file()
        || [RESULTS, PLUGIN_EVAL_RESULTS]
            .iter()
            .any(|name| path.join(name).is_file())
    {
        found.push(path.to_owned());
        return;
    }
    if depth == 0 {
        return;
    }
    let entries = path.read_dir().into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let mut folders = Vec::from_iter(folders.map(|entry| entry.path()));
    folders.sort();
    for folder in folders {
        find_runs(&folder, depth - 1, found);
    }
}
