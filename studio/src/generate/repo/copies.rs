//! Finds fixes that an agent could read in an installed copy of the project.

use std::collections::BTreeMap;

use anyhow::ensure;
use skilltrial_bundle::{Node, Tree};
use skilltrial_client::{Error, internal::TestRun};
use skilltrial_domain::HIDDEN_FOLDER;

use super::{change::Change, layout::file_name, test_runner::TestRunner};

const FIND_COPIES: &str = include_str!("find-copies.sh");

const TIME_LIMIT_SEC: u64 = 900;

/// By each such change's id, the file that has its fix. The search sees what an agent would.
pub(super) async fn installed_copies(
    runner: &TestRunner<'_>,
    changes: &[Change],
) -> Result<BTreeMap<String, String>, Error> {
    let mut files = Tree::from_iter([("find-copies.sh", Node::file(FIND_COPIES))]);
    let mut list = String::new();
    let mut owners = Vec::new();
    for change in changes {
        for fix in change.fixes(runner.recipe.language) {
            let marks = Vec::from_iter(fix.marks());
            if marks.is_empty() {
                continue;
            }
            // A later version may have changed a few of the lines again.
            let needed = (4 * marks.len()).div_ceil(5);
            let number = owners.len();
            list += &format!("{number} {needed} {}\n", file_name(&fix.path));
            files.insert(
                format!("marks/{number}"),
                Node::file(marks.join("\n") + "\n"),
            );
            owners.push(&change.id);
        }
    }
    if owners.is_empty() || runner.options.has_no_images() {
        return Ok(BTreeMap::new());
    }
    files.insert("list", Node::file(list));
    let command = format!("sh {HIDDEN_FOLDER}/find-copies.sh");
    let task = runner.task(None, &files, command, TIME_LIMIT_SEC)?;
    let title = "looking for installed copies of the fixes";
    let runs = runner.run(title, vec![task], 1).await?.concat();
    Ok(copies_in(&runs[0], &owners)?)
}

fn copies_in(run: &TestRun, owners: &[&String]) -> anyhow::Result<BTreeMap<String, String>> {
    ensure!(
        run.is_green || !run.failed.is_empty(),
        "the image could not be searched for copies of the project: {}",
        run.error.as_deref().unwrap_or_default()
    );
    let mut copies = BTreeMap::new();
    for (number, file) in run.failed.iter().filter_map(|name| name.split_once(' ')) {
        if let Some(id) = number
            .parse()
            .ok()
            .and_then(|number: usize| owners.get(number))
        {
            copies.insert((*id).clone(), file.to_owned());
        }
    }
    Ok(copies)
}
