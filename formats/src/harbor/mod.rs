//! Harbor's task folders, which Terminal-Bench 2, SkillsBench, SkillLearnBench and BenchFlow share.

mod benchflow;
mod compose;
mod config;
mod dockerfile;
mod files;
mod heredocs;
mod machine;
mod values;

use std::path::{Path, PathBuf};

use config::{ArtifactEntry, Config, MachineTable, NetworkMode, Place};
pub use heredocs::without_heredocs;
use serde_json::Value;
use skilltrial_bundle::Globs;
use skilltrial_domain::{
    Access, AgentSettings, Artifact, Check, CollectHook, Digest, Environment, Grader, GradingPlace,
    HostRule, Network, Problem, SOLVE_SCRIPT, Scoring, TEST_SCRIPT, Task, TaskKind, Variable,
    Verifier,
    text::{one_line, slug},
};

use crate::{
    Intake,
    document::{check_inside, find_entry, read_text, read_toml},
    skillarena,
    suite::name_of,
};

const MANUAL: &str = "docs/harbor.md";
const ARTIFACTS_FOLDER: &str = "/logs/artifacts";
const DEFAULT_TEST_TIMEOUT_SEC: u64 = 600;
const DEFAULT_HOOK_TIMEOUT_SEC: u64 = 60;

/// A task's folder, and what its own files say.
struct Definition<'a> {
    folder: &'a Path,
    /// The file that `config` is from.
    path: PathBuf,
    config: Config,
    instruction: String,
    /// The name of the tests' folder, in the task and at the sandbox's root alike.
    tests: &'static str,
    /// Likewise for the solution's.
    solution: &'static str,
}

fn entry(folder: &Path, name: &str) -> Option<PathBuf> {
    find_entry(folder, name).map(|name| folder.join(name))
}

/// As [`entry`], for one that is to be read.
fn own_entry(folder: &Path, name: &str) -> Result<Option<PathBuf>, Problem> {
    entry(folder, name)
        .map(|path| check_inside(&path, folder).map(|()| path))
        .transpose()
}

fn unsupported(path: &Path, key: &str, what: &str) -> Problem {
    let cause = format!("`{key}` asks for {what}, which skilltrial cannot provide");
    Problem::at(
        path,
        cause,
        "remove it if the task works without, or leave the task out with --tasks",
    )
}

/// Whether `folder` is a task. `task.md` is too common a name to go by alone.
pub(crate) fn is_task(folder: &Path) -> bool {
    let has = |name| entry(folder, name).is_some();
    has("task.toml")
        || (has("task.md")
            && ["environment", "verifier", "oracle", "tests"]
                .into_iter()
                .any(has))
}

/// Whether the task in `folder` has tests, and so is more than a template.
pub(crate) fn has_tests(folder: &Path) -> bool {
    ["tests", "verifier"]
        .iter()
        .any(|name| entry(folder, name).is_some())
}

/// Whether `folder` is a task of Terminal-Bench 1, whose file has the same name as skillarena's.
pub(crate) fn is_terminal_bench_1(folder: &Path) -> bool {
    let text = skillarena::task_file(folder).and_then(|path| read_text(&path).ok());
    let has = |key| {
        text.iter()
            .flat_map(|text| text.lines())
            .any(|line| line.starts_with(key))
    };
    has("instruction:") && !has("prompt:")
}

/// Why `folder` can't be read, if it is nearly a task.
pub(crate) fn near_miss(folder: &Path) -> Option<Problem> {
    if is_terminal_bench_1(folder) {
        let remedy = "convert it to Harbor's format, or leave it out with --tasks";
        return Some(Problem::at(folder, "is a Terminal-Bench 1 task", remedy));
    }
    entry(folder, "instruction.md").and(entry(folder, "tests"))?;
    let cause = "looks like a Harbor task but has no task.toml";
    Some(Problem::at(
        folder,
        cause,
        "add one, which may be empty, or leave it out with --tasks",
    ))
}

/// Reads the task in `folder`, which is called `name`.
pub(crate) fn read_task(name: &str, folder: &Path, intake: &mut Intake) -> Result<Task, Problem> {
    if name.contains(',') || slug(name) == "unnamed" {
        let remedy = "name its folder with letters, digits, `-` and `_`";
        return Err(Problem::at(folder, "cannot be named in --tasks", remedy));
    }
    let definition = define(folder, intake)?;
    let Definition { path, config, .. } = &definition;
    let machine = machine::for_agent(&definition, intake)?;
    let (place, hidden) = grading(&definition, &machine, intake)?;
    let solution = files::pin_scripts(folder, definition.solution, SOLVE_SCRIPT, intake)?;
    let prefix = config
        .agent
        .prompt_prefix
        .iter()
        .map(|prefix| format!("{}\n\n", prefix.trim()));
    Ok(Task {
        id: name.to_owned(),
        title: one_line(config.task["name"].as_str().unwrap_or(name)),
        kind: TaskKind::Case,
        cluster: family(name, folder).unwrap_or_else(|| name.to_owned()),
        tags: tags(&config.metadata["tags"]),
        messages: vec![prefix.collect::<String>() + &definition.instruction],
        image: machine.image,
        timeout_sec: config.agent.timeout_sec.map(|limit| limit.0),
        agent: AgentSettings {
            denied_tools: config.agent.disallowed_tools.clone(),
            ..AgentSettings::default()
        },
        workspace: machine.workspace,
        graders: vec![Grader {
            name: "reward".to_owned(),
            check: Check::Verifier,
            ..Grader::default()
        }],
        network: network(config, path)?,
        environment: Some(Environment {
            user: config.agent.user.clone().map(|user| user.0),
            ..machine.environment
        }),
        verifier: Some(verifier(&definition, place, solution.is_some())?),
        hidden,
        solution,
        own_skills: machine.skills.into_iter().collect(),
        ..Task::default()
    })
}

/// A task that has been converted has both forms, and Harbor's is the plainer.
fn define<'a>(folder: &'a Path, intake: &mut Intake) -> Result<Definition<'a>, Problem> {
    let find = |name| own_entry(folder, name);
    let (path, instruction) = match (
        find("task.toml")?,
        find("instruction.md")?,
        find("task.md")?,
    ) {
        (Some(path), instruction @ Some(_), _) | (Some(path), instruction, None) => {
            (path, instruction)
        }
        (.., path) => {
            return benchflow::define(folder, path.unwrap_or(folder.join("task.md")), intake);
        }
    };
    let config: Config = read_toml(&path, MANUAL)?;
    config.check(&path, intake)?;
    let remedy = "write the agent's prompt in instruction.md";
    let file = instruction.ok_or_else(|| Problem::at(folder, "has no instruction.md", remedy))?;
    let instruction = without_canary(&read_text(&file)?);
    if instruction.is_empty() {
        return Err(Problem::at(&file, "is empty", remedy));
    }
    Ok(Definition {
        folder,
        path,
        config,
        instruction,
        tests: "tests",
        solution: "solution",
    })
}

/// Benchmarks mark their files, to be found in training data, with comments at the top.
fn without_canary(text: &str) -> String {
    let is_blank = |line: &&str| line.trim().is_empty();
    let is_canary = |line: &&str| {
        let line = line.trim().to_lowercase();
        let is_comment =
            line.starts_with('#') || (line.starts_with("<!--") && line.ends_with("-->"));
        is_comment && line.contains("canary")
    };
    let lines = text
        .trim_end()
        .lines()
        .skip_while(is_blank)
        .skip_while(is_canary);
    lines.skip_while(is_blank).collect::<Vec<_>>().join("\n")
}

/// The instances `poem/poem-1` and `poem/poem-2` are one piece of evidence.
fn family(name: &str, folder: &Path) -> Option<String> {
    let (stem, number) = name.rsplit_once('-')?;
    number.parse::<u64>().ok()?;
    let is_in_family = |path: PathBuf| path.parent().is_some_and(|up| name_of(up) == stem);
    let paths = [std::path::absolute(folder), folder.canonicalize()];
    paths
        .into_iter()
        .flatten()
        .any(is_in_family)
        .then(|| stem.to_owned())
}

fn tags(listed: &Value) -> Vec<String> {
    let tags = listed
        .as_array()
        .into_iter()
        .flatten()
        .chain([listed])
        .filter_map(Value::as_str);
    tags.map(one_line).filter(|tag| !tag.is_empty()).collect()
}

fn network(config: &Config, path: &Path) -> Result<Network, Problem> {
    let access = |mode, hosts: &Option<Vec<HostRule>>, otherwise: Access| match (
        mode,
        hosts.clone().filter(|hosts| !hosts.is_empty()),
    ) {
        (Some(NetworkMode::Allowlist), Some(hosts)) => Ok(Access::Hosts(hosts)),
        (_, Some(_)) => Err(Problem::at(
            path,
            "`allowed_hosts` has no `network_mode` of allowlist beside it",
            "set that mode, or remove the hosts",
        )),
        (Some(NetworkMode::Public), None) => Ok(Access::Public),
        (Some(_), None) => Ok(Access::None),
        (None, None) => Ok(otherwise),
    };
    let baseline = |table: &MachineTable| {
        let old = if table.allow_internet == Some(false) {
            Access::None
        } else {
            Access::Public
        };
        access(table.network_mode, &table.allowed_hosts, old)
    };
    let Config {
        agent,
        verifier,
        environment,
        ..
    } = config;
    let graded_in = verifier.environment.as_ref().unwrap_or(environment);
    Ok(Network {
        start: baseline(environment)?,
        agent: access(
            agent.network_mode,
            &agent.allowed_hosts,
            baseline(environment)?,
        )?,
        grading: access(
            verifier.network_mode,
            &verifier.allowed_hosts,
            baseline(graded_in)?,
        )?,
    })
}

/// Where the tests run, and their files unless the image there has them.
fn grading(
    definition: &Definition,
    agents: &machine::Machine,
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
        _ => machine::for_verifier(definition, agents, intake)?,
    };
    if has_tests {
        return Ok((place, None));
    }
    let hidden = files::pin_scripts(folder, tests, TEST_SCRIPT, intake)?.ok_or_else(|| {
        let remedy = "add one that writes a number to /logs/verifier/reward.txt";
        Problem::at(folder, format!("has no {tests}/{TEST_SCRIPT}"), remedy)
    })?;
    Ok((place, Some(hidden)))
}

fn verifier(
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
    collect.extend((*tests != "tests").then(|| CollectHook {
        command: format!("[ -e /tests ] || ln -sfn /{tests} /tests"),
        user: Some("0".to_owned()),
        timeout_sec: DEFAULT_HOOK_TIMEOUT_SEC,
    }));
    let quiet = (
        "DEBIAN_FRONTEND".to_owned(),
        Variable::Text("noninteractive".to_owned()),
    );
    let solution_env = [quiet].into_iter().chain(config.solution.env.0.clone());
    Ok(Verifier {
        changed_tools: None,
        solution_folder: format!("/{solution}"),
        solution_env: solution_env.filter(|_| has_solution).collect(),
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

fn artifacts(config: &Config, path: &Path) -> Result<Vec<Artifact>, Problem> {
    let listed = config.artifacts.iter().map(|entry| match entry {
        ArtifactEntry::Path(source) => (source.0.as_str(), Vec::new()),
        ArtifactEntry::Table {
            source, exclude, ..
        } => (source.0.as_str(), exclude.clone()),
    });
    let required = config
        .evaluation
        .required_files
        .iter()
        .map(|file| file.0.as_str());
    let whole = required
        .chain([ARTIFACTS_FOLDER])
        .map(|source| (source, Vec::new()));
    let mut artifacts = Vec::<Artifact>::new();
    for (source, exclude) in listed.chain(whole) {
        Globs::new(&exclude)
            .map_err(|error| Problem::at(path, error, "correct that pattern of `exclude`"))?;
        if artifacts.iter().all(|earlier| earlier.path != source) {
            artifacts.push(Artifact {
                path: source.to_owned(),
                exclude,
            });
        }
    }
    Ok(artifacts)
}
