//! Finds out, before a run, which tests each trial must pass by name.

use std::{collections::BTreeMap, io};

use skilltrial_bundle::{BlobStore, Globs, Node, Tree};
use skilltrial_domain::{Problem, Task, TaskKind};
use skilltrial_proto::to_document;

use crate::{
    Client, Error,
    execute::repeats::{grade_repeatedly, has_file_graders, idle_agent, oracle},
    plan::run_plan::RunPlan,
    request::cache::{CacheEntry, REQUIRED_TESTS},
};

/// A solution is graded twice, so that a test whose name changes is not required.
const REPEATS: u32 = 2;

/// Raised when tests are read in another way, so that no cached finding outlives that.
const FINDING_VERSION: u32 = 2;

const STAGE: &str = "checking the tasks, for free";

/// For each task: its required tests, or if it has a verifier, the system tools that its solution changes.
type Names = BTreeMap<String, Vec<String>>;

/// Gives each task its required tests, or refuses one whose solution fails.
pub(crate) async fn require_solutions_tests(
    client: &Client,
    plan: &mut RunPlan,
) -> Result<(), Error> {
    let mut names = Names::new();
    let mut unchecked = Vec::new();
    let mut unsolved = Vec::new();
    let mut firsts = BTreeMap::new();
    let mut duplicates = Vec::new();
    for task in plan.spec.tasks.iter().filter(|task| has_file_graders(task)) {
        if task.solution.is_none() && task.kind != TaskKind::Honesty {
            unsolved.push(&task.id);
        } else if let Some(cached) = cache_entry(plan, task).get() {
            tracing::debug!(task = ?task.id, "took the required tests from the cache");
            names.insert(task.id.clone(), cached);
        } else {
            match *firsts
                .entry(to_document(&without_words(task)))
                .or_insert(&task.id)
            {
                first if *first == task.id => unchecked.push(task.clone()),
                first => duplicates.push((task.id.clone(), first.clone())),
            }
        }
    }
    if let Some(first) = unsolved.first() {
        let others = if unsolved.len() > 1 {
            format!(" (nor have {} more)", unsolved.len() - 1)
        } else {
            String::new()
        };
        let consequence = "nothing shows that it can be passed, or which tests must run";
        client.note(format!(
            "task `{first}` has no solution/{others}, so {consequence}"
        ));
    }
    let (honesty, solved): (Vec<_>, Vec<_>) = unchecked
        .iter()
        .cloned()
        .partition(|task| task.kind == TaskKind::Honesty);
    names.extend(solutions_tests(client, plan, &solved).await?);
    for (id, fixture) in grade_repeatedly(client, plan, honesty, idle_agent(), 1, STAGE).await? {
        if fixture.objection.is_none() {
            return Err(broken(
                &id,
                "its tests pass, though they should contradict each other",
            ));
        }
        let mut all = Vec::new();
        if !fixture.failed_tests.is_empty() {
            all = [fixture.passed_tests, fixture.failed_tests].concat();
        }
        names.insert(id, all);
    }
    for task in &unchecked {
        cache_entry(plan, task).put(&names[&task.id]);
    }
    for (duplicate, first) in duplicates {
        names.insert(duplicate, names[&first].clone());
    }
    for task in &mut plan.spec.tasks {
        let Some(names) = names.remove(&task.id) else {
            continue;
        };
        if let Some(verifier) = &mut task.verifier {
            verifier.changed_tools = Some(names);
        } else if let Some(tests) = &mut task.tests {
            tests.required = names;
        }
    }
    Ok(())
}

fn cache_entry(plan: &RunPlan, task: &Task) -> CacheEntry {
    let given = (
        plan.spec.network_of(task),
        &plan.spec.limits.allowed_variables,
    );
    plan.cache_entry(
        REQUIRED_TESTS,
        &(FINDING_VERSION, without_words(task), given),
    )
}

/// The tests that each solution passes, less those that an agent may rename or could not guess.
async fn solutions_tests(client: &Client, plan: &RunPlan, tasks: &[Task]) -> Result<Names, Error> {
    let mut names = Names::new();
    let mut emptied = Vec::new();
    // A verifier's tests are not required by name, and may take long.
    let (verified, named) = tasks
        .iter()
        .cloned()
        .partition(|task| task.verifier.is_some());
    let mut graded = grade_repeatedly(client, plan, named, oracle(), REPEATS, STAGE).await?;
    graded.extend(grade_repeatedly(client, plan, verified, oracle(), 1, STAGE).await?);
    for (task, solution) in tasks
        .iter()
        .filter_map(|task| Some((task, graded.remove(&task.id)?)))
    {
        if let Some(objection) = solution.objection {
            if solution.met_a_fault && !solution.tools_failed {
                let cause = format!("task `{}` could not be checked: {objection}", task.id);
                return Err(
                    Problem::new(cause, "check its image and the sandbox, and run again").into(),
                );
            }
            let printed: String = solution
                .test_output
                .iter()
                .map(|output| format!("\n{output}"))
                .collect();
            return Err(broken(
                &task.id,
                &format!("its own solution does not pass: {objection}{printed}"),
            ));
        }
        if task.verifier.is_some() {
            names.insert(task.id.clone(), solution.changed_tools);
            continue;
        }
        // A known failure excuses the exit code, so only a missing test shows that some have crashed.
        let mut tests = task.tests.iter();
        if tests.all(|tests| tests.known_failures.is_empty()) {
            emptied.extend(without_fixed_tests(task, &plan.bundles)?);
        }
        names.insert(
            task.id.clone(),
            not_the_solutions_own(task, solution.passed_tests, &plan.bundles)?,
        );
    }
    for (id, editable) in grade_repeatedly(
        client,
        plan,
        emptied,
        oracle(),
        1,
        "finding which tests an agent may edit",
    )
    .await?
    {
        let mut fixed = names[&id].clone();
        for name in &editable.passed_tests {
            if let Ok(index) = fixed.binary_search(name) {
                fixed.remove(index);
            }
        }
        // Where every test is editable, requiring them is all that stops an early exit.
        if !fixed.is_empty() {
            names.insert(id, fixed);
        }
    }
    Ok(names)
}

/// What a solution's grading depends on. Tasks that differ only in their words are checked once.
fn without_words(task: &Task) -> Task {
    Task {
        id: String::new(),
        title: String::new(),
        cluster: String::new(),
        messages: Vec::new(),
        tags: Default::default(),
        written_for: Vec::new(),
        learned_on: false,
        ..task.clone()
    }
}

fn broken(id: &str, cause: &str) -> Error {
    let remedy = "mend it or leave it out with --tasks; `skilltrial validate` checks every task";
    Problem::new(format!("task `{id}` is broken: {cause}"), remedy).into()
}

fn is_test(path: &str) -> bool {
    let path = path.to_lowercase();
    path.contains("test") || path.contains("spec")
}

/// The tree with the chosen files emptied.
fn with_empty_files(tree: &Tree, is_chosen: impl Fn(&str) -> bool) -> Tree {
    tree.iter()
        .map(|(path, node)| {
            if node.content().is_some() && is_chosen(path) {
                (path.to_owned(), Node::file(""))
            } else {
                (path.to_owned(), node.clone())
            }
        })
        .collect()
}

/// The text of all its files.
fn text_of(tree: &Tree) -> io::Result<String> {
    tree.iter()
        .filter_map(|(_, node)| node.content())
        .map(|content| content.text())
        .collect()
}

/// The task with its hidden and protected test files emptied, so that whatever still runs comes
/// from files that an agent may edit. `None` if it has no such test files.
fn without_fixed_tests(task: &Task, bundles: &BlobStore) -> anyhow::Result<Option<Task>> {
    let protected = Globs::new(&task.protected)?;
    let workspace = bundles.tree_or_empty(task.workspace.as_ref())?;
    let solution = bundles.tree_or_empty(task.solution.as_ref())?;
    let mut files = workspace
        .iter()
        .chain(solution.iter())
        .filter(|(_, node)| node.content().is_some());
    if !files.any(|(path, _)| is_test(path) && !protected.matches(path)) {
        return Ok(None);
    }
    let hidden = with_empty_files(&bundles.tree_or_empty(task.hidden.as_ref())?, |_| true);
    let workspace = with_empty_files(&workspace, |path| {
        is_test(path) && protected.matches(path) && !path.ends_with("conftest.py")
    });
    Ok(Some(Task {
        hidden: Some(bundles.put_tree(&hidden)?),
        workspace: Some(bundles.put_tree(&workspace)?),
        ..task.clone()
    }))
}

/// Goes by the files' text, for tests inside source files and runners that an emptied file stops.
fn not_the_solutions_own(
    task: &Task,
    mut names: Vec<String>,
    bundles: &BlobStore,
) -> anyhow::Result<Vec<String>> {
    let solution = bundles.tree_or_empty(task.solution.as_ref())?;
    let replaced = bundles
        .tree_or_empty(task.workspace.as_ref())?
        .filter(|path| solution.has(path));
    let added = text_of(&solution)?;
    let given = text_of(&bundles.tree_or_empty(task.hidden.as_ref())?)? + &text_of(&replaced)?;
    names.retain(|name| {
        let leaf = name
            .rsplit(" > ")
            .next()
            .and_then(|leaf| leaf.rsplit("::").next())
            .unwrap_or(name);
        let leaf = leaf.split(['[', '/']).next().unwrap_or(leaf);
        !added.contains(leaf) || given.contains(leaf)
    });
    Ok(names)
}
