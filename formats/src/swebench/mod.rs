//! SWE-bench's datasets, as JSON Lines: one instance on each line.

mod instance;
mod recipes;
mod row;

use std::{
    collections::{BTreeSet, HashMap},
    fs::File,
    io::{BufRead, BufReader, Read},
    path::Path,
};

use skilltrial_domain::{Problem, Task};

use self::row::{EXPORT_AGAIN, Row, shown};
use crate::Intake;

/// The whole of SWE-bench's test split is 2,294.
const MAX_ROWS: usize = 20_000;

const MAX_LINE_BYTES: u64 = 32 << 20;

/// Reads every instance in a file, in the file's order.
pub(crate) fn read_file(path: &Path, intake: &mut Intake) -> Result<Vec<Task>, Problem> {
    let unreadable = |error| Problem::unreadable(path, error);
    let mut file = BufReader::new(File::open(path).map_err(unreadable)?);
    let mut tasks = Vec::new();
    let mut lines_by_id = HashMap::new();
    let mut ignored = BTreeSet::new();
    for number in 1u64.. {
        let mut line = Vec::new();
        if (&mut file)
            .take(MAX_LINE_BYTES + 1)
            .read_until(b'\n', &mut line)
            .map_err(unreadable)?
            == 0
        {
            break;
        }
        let here = |Problem { cause, remedy, .. }| {
            Problem::at(path, format!("line {number}: {cause}"), remedy)
        };
        let Some(row) = row_of(&line).map_err(here)? else {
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
fn row_of(line: &[u8]) -> Result<Option<Row>, Problem> {
    if line.len() as u64 > MAX_LINE_BYTES {
        let cause = format!("it is longer than {} MiB", MAX_LINE_BYTES >> 20);
        return Err(Problem::new(cause, EXPORT_AGAIN));
    }
    let text = str::from_utf8(line)
        .map_err(|_| Problem::new("it is not UTF-8 text", "save it with the UTF-8 encoding"))?;
    let text = text.trim_start_matches('\u{feff}').trim_end();
    (!text.is_empty()).then(|| Row::parse(text)).transpose()
}
