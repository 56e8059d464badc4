//! The reports that every run folder has.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use skilltrial_report::{EVIDENCE_FOLDER, ReportPage, RunView, markdown};

use crate::{
    files::{write_atomically, write_json},
    store::trial_files::TrialFiles,
};

pub(crate) const INDEX: &str = "index.html";
const SUMMARY: &str = "summary.json";
const MARKDOWN: &str = "report.md";

/// A file that [`write_reports`] would replace, and did not write.
pub(crate) fn someone_elses_report(folder: &Path) -> Option<PathBuf> {
    let are_ours =
        fs::read(folder.join(MARKDOWN)).is_ok_and(|text| text.starts_with(b"# skilltrial: "));
    let paths = [INDEX, SUMMARY, MARKDOWN, EVIDENCE_FOLDER].map(|name| folder.join(name));
    paths.into_iter().find(|path| !are_ours && path.exists())
}

/// Writes them beside the run's rows. The page of a run in a leaderboard links back to it.
pub(crate) fn write_reports(
    folder: &Path,
    run: RunView,
    is_in_leaderboard: bool,
) -> io::Result<()> {
    write_json(&folder.join(SUMMARY), run.summary)?;
    write_atomically(&folder.join(MARKDOWN), &markdown(run.summary))?;

    let files = TrialFiles::of(folder);
    let parts = folder.join(EVIDENCE_FOLDER);
    // Also unlinks a link, through which a stranger's folder could have us write elsewhere.
    match fs::remove_dir_all(&parts) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let mut page = ReportPage::new(run);
    if is_in_leaderboard {
        page = page.listed_in("Leaderboard", "../../index.html");
    }
    // No page names a part until all are written.
    let html = page.html_with_evidence(
        run.rows,
        |row| files.view(row),
        |name, text| {
            fs::create_dir_all(&parts)?;
            fs::write(parts.join(name), text)
        },
    )?;
    write_atomically(&folder.join(INDEX), &html)
}
