//! What a learner may have of a task, and what is taken from its session.

use std::io;

use skilltrial_bundle::{BlobStore, Node, Tree};
use skilltrial_domain::{Artifact, MAX_TIMEOUT_SEC, TEST_SCRIPT, Task, TaskKind, Verifier};

/// Where a learner leaves its skills, in its working folder.
const SKILLS_FOLDER: &str = "learned-skills";

/// A session in the task's own sandbox, with the skills so far.
///
/// Invariant: it names each part of the task that it takes. So it has no test, grader, solution,
/// mock's code or skill of the task's, nor any such part that tasks may gain.
pub(super) fn learning_session(
    task: &Task,
    usual_timeout_sec: u64,
    prompt: String,
    skills: &Tree,
    bundles: &BlobStore,
) -> io::Result<Task> {
    let mut workspace = bundles.tree_or_empty(task.workspace.as_ref())?;
    workspace.overlay(&skills.under(SKILLS_FOLDER));
    let mut session = Task {
        id: task.id.clone(),
        cluster: task.id.clone(),
        kind: TaskKind::Case,
        messages: vec![prompt],
        image: task.image.clone(),
        // It may both write skills and do the task.
        timeout_sec: Some(MAX_TIMEOUT_SEC.min(2 * task.timeout_sec.unwrap_or(usual_timeout_sec))),
        workspace: Some(bundles.put_tree(&workspace)?),
        scaffold: task.scaffold.clone(),
        network: task.network.clone(),
        environment: task.environment.clone(),
        outputs: vec![format!("{SKILLS_FOLDER}/**")],
        ..Task::default()
    };
    if task.environment.is_some() {
        // On a task's own machine, files come back as a verifier's artifacts. This one checks nothing.
        let script = Node::file("echo 1 >/logs/verifier/reward.txt\n");
        let tests = Tree::from_iter([(TEST_SCRIPT, script)]);
        let artifacts = vec![Artifact {
            path: SKILLS_FOLDER.to_owned(),
            exclude: Vec::new(),
        }];
        session.hidden = Some(bundles.put_tree(&tests)?);
        session.verifier = Some(Verifier {
            tests_folder: "/tests".to_owned(),
            timeout_sec: 60,
            artifacts,
            ..Verifier::default()
        });
    }
    Ok(session)
}

/// The plain files that a [`learning_session`] left as skills.
pub(super) fn skills_in(outputs: &Tree) -> Tree {
    let mut files = Vec::new();
    for (path, node) in outputs.iter() {
        if node.content().is_some()
            && let Some((_, path)) = path.split_once(&format!("{SKILLS_FOLDER}/"))
            && !path
                .split('/')
                .any(|name| ["__pycache__", ".git"].contains(&name))
        {
            files.push((path, node.clone()));
        }
    }
    Tree::from_iter(files)
}
