//! How a task is graded: where its tests run, and what is collected for them.

use std::path::Path;

use skilltrial_bundle::Globs;
use skilltrial_domain::{
    Artifact, CollectHook, Digest, GradingPlace, Problem, Scoring, TEST_SCRIPT, Variable,
    Variables, Verifier,
};

use super::{
    Definition,
    config::{ArtifactEntry, Config, Place},
    files, machine,
};
use crate::intake::Intake;

const ARTIFACTS_FOLDER: &str = "/logs/artifacts";
const DEFAULT_TEST_TIMEOUT_SEC: u64 = 600;
const DEFAULT_HOOK_TIMEOUT_SEC: u64 = 60;

/// Where the tests run, and their files unless the image there has them.
pub(super) fn place_and_tests(
    definition: &Definition,
    agent_machine: &machine::Machine,
    intake: &mut Intake,
) -> Result<(GradingPlace, Option<Digest>), Problem> {
    let Definition {
        folder,
        path,
        config,
        tests,
        ..
    } = definition;
    let (place, has_tests) = match (
        config.verifier.environment_mode,
        &config.verifier.environment,
    ) {
        (Some(Place::Shared), Some(_)) => {
            let cause = "`environment_mode` is shared, but there is a [verifier.environment]";
            return Err(Problem::at(path, cause, "remove one of the two"));
        }
        (Some(Place::Shared) | None, None) => (GradingPlace::Shared, false),
        _ => machine::for_verifier(definition, agent_machine, intake)?,
    };
    if has_tests {
        return Ok((place, None));
    }
    let hidden = files::pin_scripts(folder, tests, TEST_SCRIPT, intake)?.ok_or_else(|| {
        let remedy = "add a script that writes a number to /logs/verifier/reward.txt";
        Problem::at(folder, format!("has no {tests}/{TEST_SCRIPT}"), remedy)
    })?;
    Ok((place, Some(hidden)))
}

pub(super) fn read(
    definition: &Definition,
    place: GradingPlace,
    has_solution: bool,
) -> Result<Verifier, Problem> {
    let Definition {
        path,
        config,
        tests,
        solution,
        ..
    } = definition;
    let mut collect = Vec::new();
    for hook in &config.verifier.collect {
        if hook.command.trim().is_empty() {
            return Err(Problem::at(
                path,
                "a `collect` hook has no `command`",
                "give it one",
            ));
        }
        collect.push(CollectHook {
            command: hook.command.clone(),
            user: hook.user.clone().map(|user| user.0),
            timeout_sec: hook
                .timeout_sec
                .map_or(DEFAULT_HOOK_TIMEOUT_SEC, |limit| limit.0),
        });
    }
    // BenchFlow makes this link for scripts that were written for Harbor.
    if *tests != "tests" {
        collect.push(CollectHook {
            command: format!("[ -e /tests ] || ln -sfn /{tests} /tests"),
            user: Some("0".to_owned()),
            timeout_sec: DEFAULT_HOOK_TIMEOUT_SEC,
        });
    }
    let mut solution_env = Variables::new();
    if has_solution {
        let frontend = Variable::Text("noninteractive".to_owned());
        solution_env.insert("DEBIAN_FRONTEND".to_owned(), frontend);
        solution_env.extend(config.solution.env.0.clone());
    }
    Ok(Verifier {
        changed_tools: None,
        solution_folder: format!("/{solution}"),
        solution_env,
        tests_folder: format!("/{tests}"),
        user: config.verifier.user.clone().map(|user| user.0),
        env: config.verifier.env.0.clone(),
        timeout_sec: config
            .verifier
            .timeout_sec
            .map_or(DEFAULT_TEST_TIMEOUT_SEC, |limit| limit.0),
        collect,
        artifacts: artifacts(config, path)?,
        place,
        scoring: Scoring::Reward,
    })
}

/// The first entry for a path decides what is excluded from it.
fn artifacts(config: &Config, path: &Path) -> Result<Vec<Artifact>, Problem> {
    let mut artifacts = Vec::new();
    for entry in &config.artifacts {
        match entry {
            ArtifactEntry::Path(source) => add_artifact(&mut artifacts, &source.0, &[]),
            ArtifactEntry::Table {
                source, exclude, ..
            } => {
                Globs::new(exclude).map_err(|error| {
                    Problem::at(path, error, "correct that pattern of `exclude`")
                })?;
                add_artifact(&mut artifacts, &source.0, exclude);
            }
        }
    }
    for file in &config.evaluation.required_files {
        add_artifact(&mut artifacts, &file.0, &[]);
    }
    add_artifact(&mut artifacts, ARTIFACTS_FOLDER, &[]);
    Ok(artifacts)
}

fn add_artifact(artifacts: &mut Vec<Artifact>, path: &str, exclude: &[String]) {
    if artifacts.iter().all(|earlier| earlier.path != path) {
        artifacts.push(Artifact {
            path: path.to_owned(),
            exclude: exclude.to_vec(),
        });
    }
}
