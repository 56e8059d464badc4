//! The folder of a leaderboard's static site, and the copies of runs in it.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use skilltrial_bundle::digest_of;
use skilltrial_domain::{Problem, text::clip};
use skilltrial_proto::to_document;
use skilltrial_report::{Entrant, Leaderboard, Page, Summary};

use crate::{
    files::{write_atomically, write_json},
    publish::run_copy::{Outputs, copy_runs},
    store::{
        layout::STATE,
        reports::{INDEX, write_reports},
        run_folder::RunFolder,
        stored_run::StoredRun,
    },
};

pub(crate) const RUNS: &str = "runs";

/// Its figures. It also marks a folder as a site, whose files may be rewritten.
const FIGURES: &str = "leaderboard.json";

/// Writes the site of those run folders, each under its [`name_in_site`].
pub(crate) fn write_site(
    out: &Path,
    title: &str,
    runs: &BTreeMap<String, PathBuf>,
    is_sample: bool,
) -> Result<Leaderboard, Problem> {
    let unwritable = |error| Problem::unwritable(out, error);
    if !out.join(FIGURES).exists() {
        write_atomically(&out.join(FIGURES), "{}\n").map_err(unwritable)?;
    }
    let mut entrants = Vec::new();
    for (name, folder) in runs {
        entrants.push(add_run(folder, out, name)?);
    }
    let board = Leaderboard::new(title, &entrants, is_sample);
    write_json(&out.join(FIGURES), &board).map_err(unwritable)?;
    write_atomically(&out.join(INDEX), &board.html()).map_err(unwritable)?;
    // GitHub Pages would otherwise run agents' text through its templates.
    write_atomically(&out.join(".nojekyll"), "").map_err(unwritable)?;
    Ok(board)
}

fn is_hidden(entry: &fs::DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b".")
}

/// A new checkout of a branch may hold `.git` and the like.
pub(crate) fn check_is_site(out: &Path) -> Result<(), Problem> {
    let is_taken = match out.read_dir() {
        Ok(entries) => entries.flatten().any(|entry| !is_hidden(&entry)),
        Err(_) => out.exists(),
    };
    if is_taken && !out.join(FIGURES).is_file() {
        return Err(Problem::at(
            out,
            "is neither empty nor a leaderboard",
            "choose another with --out",
        ));
    }
    let runs = out.join(RUNS);
    match runs.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => RunFolder::check_has_no_link(&runs),
        Ok(_) => Err(Problem::at(&runs, "is not a folder", "remove it")),
        Err(_) => Ok(()),
    }
}

/// The same for a run and its copies, and safe in a URL.
pub(crate) fn name_in_site(run: &StoredRun) -> String {
    let rows = &run.results.rows;
    let identity = match &run.meta {
        Some(meta) => to_document(&(&meta.run_id, &meta.spec_hash, &meta.started_at)),
        None => to_document(&Vec::from_iter(
            rows.iter()
                .map(|row| (&row.ts, &row.skill, &row.task, row.pass)),
        )),
    };
    let id = clip(rows[0].run_id.as_deref().unwrap_or("run"), 60);
    let name = id
        .replace(|c: char| !c.is_ascii_alphanumeric(), "-")
        .to_lowercase();
    format!(
        "{}-{}",
        name.trim_matches('-'),
        digest_of(identity.as_bytes()).short()
    )
}

/// Puts a copy of the run in the site, with pages that are made here and never taken from it.
fn add_run(folder: &Path, site: &Path, name: &str) -> Result<Entrant, Problem> {
    let run = StoredRun::open(folder)?;
    let summary = run.summary(None);
    write_run(&run, &summary, site, name)
        .map_err(|error| Problem::unwritable(&site.join(RUNS).join(name), error))?;
    Ok(Entrant {
        summary,
        meta: run.meta,
        href: format!("{RUNS}/{name}/{INDEX}"),
    })
}

fn write_run(run: &StoredRun, summary: &Summary, site: &Path, name: &str) -> io::Result<()> {
    let place = site.join(RUNS).join(name);
    if place.canonicalize().ok() != Some(run.folder().canonicalize()?) {
        let new = tempfile::tempdir_in(site)?;
        let copy = new.path().join(name);
        copy_runs(
            std::slice::from_ref(run),
            run.meta.as_ref(),
            &copy,
            Outputs::LeftOut,
        )?;
        if place.join(STATE).exists() {
            return Err(io::Error::other(
                "it is a run's own folder, and is never replaced",
            ));
        }
        let _ = fs::remove_dir_all(&place);
        fs::create_dir_all(site.join(RUNS))?;
        fs::rename(copy, &place)?;
    }
    write_reports(&place, run.view(summary), true)
}
