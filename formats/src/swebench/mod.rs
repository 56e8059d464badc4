//! SWE-bench's datasets, as JSON Lines: one instance on each line.

mod instance;
mod recipes;
mod row;

use std::{
    collections::{BTreeSet, HashMap},
    fs::File,
    path::Path,
};

use skilltrial_domain::{Problem, Task};

use self::row::{EXPORT_AGAIN, Row, shown};
use crate::{document::decode, intake::Intake};

/// The whole of SWE-bench's test split is 2,294.
const MAX_ROWS: usize = 20_000;

const MAX_FILE_BYTES: u64 = 1 << 30;
const MAX_LINE_BYTES: usize = 32 << 20;

/// Reads every instance in a file, in the file's order.
pub(crate) fn read_file(path: &Path, intake: &mut Intake) -> Result<Vec<Task>, Problem> {
    let text = decode(File::open(path), path, MAX_FILE_BYTES)?;
    let mut tasks = Vec::new();
    let mut lines_by_id = HashMap::new();
    let mut ignored = BTreeSet::new();
    for (index, line) in text.split_inclusive('\n').enumerate() {
        let number = index + 1;
        let here = |Problem { cause, remedy, .. }| {
            Problem::at(path, format!("line {number}: {cause}"), remedy)
        };
        let Some(row) = row_of(line).map_err(here)? else {
            continue;
        };
        if tasks.len() == MAX_ROWS {
            let cause = format!("has more than {MAX_ROWS} instances");
            return Err(Problem::at(
                path,
                cause,
                "split it, or keep only those that you will run",
            ));
        }
        let task = instance::task_of(&row, path, intake).map_err(here)?;
        // Images' names, and the choice of tasks, take no account of letter case.
        if let Some(first) = lines_by_id.insert(task.id.to_ascii_lowercase(), number) {
            let cause = format!("`{}` is on line {first} too", task.id);
            return Err(here(Problem::new(cause, "remove one of them")));
        }
        ignored.extend(row.unknown_fields().map(shown));
        tasks.push(task);
    }
    if tasks.is_empty() {
        return Err(Problem::at(path, "holds no instances", EXPORT_AGAIN));
    }
    for field in ignored {
        intake.note(path, format!("the field `{field}` is ignored"));
    }
    Ok(tasks)
}

/// A blank line holds none.
fn row_of(line: &str) -> Result<Option<Row>, Problem> {
    if line.len() > MAX_LINE_BYTES {
        let cause = format!("it is longer than {} MiB", MAX_LINE_BYTES >> 20);
        return Err(Problem::new(cause, EXPORT_AGAIN));
    }
    // Files that were joined end to end may each have begun with a byte order mark.
    let line = line.trim_start_matches('\u{feff}').trim_end();
    if line.is_empty() {
        return Ok(None);
    }
    Row::parse(line).map(Some)
}
