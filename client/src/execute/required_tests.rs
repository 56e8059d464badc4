//! Finds out, before a run, which tests each trial must pass by name.

use std::collections::BTreeMap;

use skilltrial_bundle::{BlobStore, Globs, Node, Tree};
use skilltrial_domain::{Digest, Problem, Task, TaskKind};
use skilltrial_proto::to_document;

use crate::{
    Client, Error,
    execute::repeats::{grade_repeatedly, has_file_graders, idle_agent, oracle},
    plan::run_plan::RunPlan,
    request::cache::REQUIRED_TESTS,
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
    setup: &mut RunPlan,
) -> Result<(), Error> {
    let entry = |task: &Task| {
        let given = (
            setup.spec.network_of(task),
            &setup.spec.limits.allowed_variables,
        );
        setup.cache_entry(
            REQUIRED_TESTS,
            &(FINDING_VERSION, without_words(task), given),
        )
    };
    let mut names = Names::new();
    let mut unchecked = Vec::new();
    let mut unsolved = Vec::new();
    let mut firsts = BTreeMap::new();
    let mut twins = Vec::new();
    for task in setup
        .spec
        .tasks
        .iter()
        .filter(|task| has_file_graders(task))
    {
        if task.solution.is_none() && task.kind != TaskKind::Honesty {
            unsolved.push(&task.id);
        } else if let Some(cached) = entry(task).get() {
            names.insert(task.id.clone(), cached);
        } else {
            match *firsts
                .entry(to_document(&without_words(task)))
                .or_insert(&task.id)
            {
                first if *first == task.id => unchecked.push(task.clone()),
                first => twins.push((task.id.clone(), first.clone())),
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
    names.extend(solutions_tests(client, setup, &solved).await?);
    for (id, fixture) in grade_repeatedly(client, setup, honesty, idle_agent(), 1, STAGE).await? {
        if fixture.objection.is_none() {
            return Err(broken(
                &id,
                "its tests pass, though they should contradict each other",
            ));
        }
        let all = [fixture.passed_tests, fixture.failed_tests.clone()].concat();
        names.insert(
            id,
            if fixture.failed_tests.is_empty() {
                Vec::new()
            } else {
                all
            },
        );
    }
    unchecked
        .iter()
        .for_each(|task| entry(task).put(&names[&task.id]));
    for (twin, first) in twins {
        names.insert(twin, names[&first].clone());
    }
    for task in &mut setup.spec.tasks {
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

/// The tests that each solution passes, less those that an agent may rename or could not guess.
async fn solutions_tests(client: &Client, setup: &RunPlan, tasks: &[Task]) -> Result<Names, Error> {
    let mut names = Names::new();
    let mut hollowed = Vec::new();
    // A verifier's tests are not required by name, and may take long.
    let (verified, named) = tasks
        .iter()
        .cloned()
        .partition(|task| task.verifier.is_some());
    let mut graded = grade_repeatedly(client, setup, named, oracle(), REPEATS, STAGE).await?;
    graded.extend(grade_repeatedly(client, setup, verified, oracle(), 1, STAGE).await?);
    for (task, solution) in tasks
        .iter()
        .filter_map(|task| Some((task, graded.remove(&task.id)?)))
    {
        if let Some(objection) = solution.objection {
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
        hollowed.extend(without_fixed_tests(task, &setup.bundles)?);
        names.insert(
            task.id.clone(),
            not_the_solutions_own(task, solution.passed_tests, &setup.bundles)?,
        );
    }
    for (id, editable) in grade_repeatedly(
        client,
        setup,
        hollowed,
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
    let mut task = task.clone();
    (task.id, task.title, task.cluster, task.messages) = Default::default();
    (task.tags, task.written_for, task.learned_on) = Default::default();
    task
}

fn broken(id: &str, cause: &str) -> Error {
    let remedy = "mend it or leave it out with --tasks; `skilltrial validate` checks every task";
    Problem::new(format!("task `{id}` is broken: {cause}"), remedy).into()
}

fn open(digest: &Option<Digest>, bundles: &BlobStore) -> std::io::Result<Tree> {
    digest
        .as_ref()
        .map_or(Ok(Tree::default()), |digest| bundles.tree(digest))
}

/// The task with its hidden and protected test files emptied, so that whatever still runs comes
/// from files that an agent may edit. `None` if it has no such test files.
fn without_fixed_tests(task: &Task, bundles: &BlobStore) -> anyhow::Result<Option<Task>> {
    let is_test = |path: &str| {
        ["test", "spec"]
            .iter()
            .any(|word| path.to_lowercase().contains(word))
    };
    let protected = Globs::new(&task.protected)?;
    let workspace = open(&task.workspace, bundles)?;
    let solution = open(&task.solution, bundles)?;
    let mut files = workspace
        .iter()
        .chain(solution.iter())
        .filter(|(_, node)| node.content().is_some());
    if !files.any(|(path, _)| is_test(path) && !protected.matches(path)) {
        return Ok(None);
    }
    let empty = |tree: &Tree, chosen: &dyn Fn(&str) -> bool| {
        let emptied = |(path, node): (&str, &Node)| {
            (
                path.to_owned(),
                if node.content().is_some() && chosen(path) {
                    Node::file("")
                } else {
                    node.clone()
                },
            )
        };
        bundles
            .put_tree(&tree.iter().map(emptied).collect())
            .map(Some)
    };
    Ok(Some(Task {
        hidden: empty(&open(&task.hidden, bundles)?, &|_| true)?,
        workspace: empty(&workspace, &|path| {
            is_test(path) && protected.matches(path) && !path.ends_with("conftest.py")
        })?,
        ..task.clone()
    }))
}

/// Goes by the files' text, for tests inside source files and runners that an emptied file stops.
fn not_the_solutions_own(
    task: &Task,
    mut names: Vec<String>,
    bundles: &BlobStore,
) -> anyhow::Result<Vec<String>> {
    let text_of = |tree: &Tree| {
        tree.iter()
            .filter_map(|(_, node)| node.content())
            .map(|content| content.text())
            .collect::<std::io::Result<String>>()
    };
    let solution = open(&task.solution, bundles)?;
    let replaced = open(&task.workspace, bundles)?.filter(|path| solution.has(path));
    let added = text_of(&solution)?;
    let given = text_of(&open(&task.hidden, bundles)?)? + &text_of(&replaced)?;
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
