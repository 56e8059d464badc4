//! Trials in workspaces of real sizes, beside containers that do nothing.

use anyhow::Result;

use crate::{
    containers::{time_container, time_run},
    figures::{Series, digits, row},
    harness::Harness,
};

/// Each number of files, with the most that a trial may cost in bare containers.
const SIZES: [(u32, f64); 3] = [(500, 1.2), (5000, 3.0), (50_000, 10.0)];

const FILES_A_FOLDER: u32 = 20;

/// Writes `count` different files of 4 kB, in two levels of folders.
pub fn write_files(harness: &Harness, place: &str, count: u32) -> Result<()> {
    for number in 0..count {
        let folder = number / FILES_A_FOLDER;
        let path = format!("{place}/{}/{folder}/{number}.py", folder / FILES_A_FOLDER);
        let line = format!("value = compute({number:>8}, scale=1000)\n");
        harness.write(&path, line.repeat(100))?;
    }
    Ok(())
}

pub fn sizes(harness: &Harness) -> Result<()> {
    let count = harness.size(40, 2);
    for (files, most) in SIZES {
        let place = format!("files-{files}");
        harness.task(&place, "Do nothing.")?;
        write_files(harness, &format!("{place}/repo"), harness.size(files, 5))?;
        // No earlier benchmark has saved a workspace with this text.
        let unique = harness.path("").display().to_string();
        harness.write(&format!("{place}/repo/README.md"), unique)?;
        let flags = format!("--tasks-dir {place} --agent-command 'echo edited >>README.md'");
        let first = time_run(harness, &flags, count, 1)?;
        let mut ours = Series::default();
        let mut container = Series::default();
        for _ in 0..harness.repeats {
            ours.push(time_run(harness, &flags, count, 1)? / f64::from(count));
            container.push(time_container(harness, count, 1)?);
        }
        let ratio = ours.over(&container);
        let preparation = first - ours.median() * f64::from(count);
        row(
            &format!("Graded trials in {files} files"),
            &format!(
                "{}: {} a trial against {}. The first run took {} s more",
                ratio.show("×"),
                ours.show(" ms"),
                container.show(" ms"),
                digits(preparation / 1000.0)
            ),
            &format!("At most {most} × `docker run`"),
            ratio.median() <= most,
        );
    }
    Ok(())
}
