//! Harbor's task folders, which Terminal-Bench 2, SkillsBench, SkillLearnBench and BenchFlow share.

mod benchflow;
mod compose;
mod config;
mod dockerfile;
mod files;
mod heredocs;
mod machine;
mod network;
mod values;
mod verifier;

use std::path::{Path, PathBuf};

use config::Config;
pub use heredocs::without_heredocs;
use serde_json::Value;

use skilltrial_domain::{
    AgentSettings, Check, Environment, Grader, Problem, SOLVE_SCRIPT, Task, TaskKind,
    json::items,
    text::{one_line, slug},
};

use crate::{
    document::{read_text, read_toml},
    intake::Intake,
    layout,
    paths::{checked_entry, has_entry, name_of},
};

const MANUAL: &str = "docs/guides/harbor.md";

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

fn unsupported(path: &Path, key: &str, what: &str) -> Problem {
    let cause = format!("`{key}` asks for {what}, which skilltrial cannot provide");
    Problem::at(
        path,
        cause,
        "remove that setting if the task works without it, or leave the task out with --tasks",
    )
}

/// Whether `folder` is a task of Terminal-Bench 1, whose file has the same name as skillarena's.
pub(crate) fn is_terminal_bench_1(folder: &Path) -> bool {
    let Some(path) = layout::task_file(folder) else {
        return false;
    };
    let text = read_text(&path).unwrap_or_default();
    text.lines().any(|line| line.starts_with("instruction:"))
        && !text.lines().any(|line| line.starts_with("prompt:"))
}

/// Why `folder` can't be read, if it is nearly a task.
pub(crate) fn near_miss(folder: &Path) -> Option<Problem> {
    if is_terminal_bench_1(folder) {
        let remedy = "convert it to Harbor's format, or leave it out with --tasks";
        return Some(Problem::at(folder, "is a Terminal-Bench 1 task", remedy));
    }
    if !has_entry(folder, "instruction.md") || !has_entry(folder, "tests") {
        return None;
    }
    let cause = "looks like a Harbor task but has no task.toml";
    Some(Problem::at(
        folder,
        cause,
        "add a task.toml, which may be empty, or leave the task out with --tasks",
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
    let (place, hidden) = verifier::place_and_tests(&definition, &machine, intake)?;
    let solution = files::pin_scripts(folder, definition.solution, SOLVE_SCRIPT, intake)?;
    let prompt = match &config.agent.prompt_prefix {
        Some(prefix) => format!("{}\n\n{}", prefix.trim(), definition.instruction),
        None => definition.instruction.clone(),
    };
    Ok(Task {
        id: name.to_owned(),
        title: one_line(config.task["name"].as_str().unwrap_or(name)),
        kind: TaskKind::Case,
        cluster: family(name, folder).unwrap_or_else(|| name.to_owned()),
        tags: tags(&config.metadata["tags"]),
        messages: vec![prompt],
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
        network: network::read(config, path)?,
        environment: Some(Environment {
            user: config.agent.user.clone().map(|user| user.0),
            ..machine.environment
        }),
        verifier: Some(verifier::read(&definition, place, solution.is_some())?),
        hidden,
        solution,
        own_skills: machine.skills.into_iter().collect(),
        ..Task::default()
    })
}

/// A task that has been converted has both forms, and Harbor's is the plainer.
fn define<'a>(folder: &'a Path, intake: &mut Intake) -> Result<Definition<'a>, Problem> {
    let settings = checked_entry(folder, "task.toml")?;
    let instruction = checked_entry(folder, "instruction.md")?;
    let document = checked_entry(folder, "task.md")?;
    let path = match settings {
        Some(path) if instruction.is_some() || document.is_none() => path,
        _ => {
            let path = document.unwrap_or_else(|| folder.join("task.md"));
            return benchflow::define(folder, path, intake);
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
    let lines: Vec<_> = text
        .trim_end()
        .lines()
        .skip_while(|line| line.trim().is_empty())
        .skip_while(|line| is_canary(line))
        .skip_while(|line| line.trim().is_empty())
        .collect();
    lines.join("\n")
}

fn is_canary(line: &str) -> bool {
    let line = line.trim().to_lowercase();
    let is_comment = line.starts_with('#') || (line.starts_with("<!--") && line.ends_with("-->"));
    is_comment && line.contains("canary")
}

/// The instances `poem/poem-1` and `poem/poem-2` are one piece of evidence.
fn family(name: &str, folder: &Path) -> Option<String> {
    let (stem, number) = name.rsplit_once('-')?;
    number.parse::<u64>().ok()?;
    let paths = [std::path::absolute(folder), folder.canonicalize()];
    paths
        .into_iter()
        .flatten()
        .any(|path| path.parent().is_some_and(|parent| name_of(parent) == stem))
        .then(|| stem.to_owned())
}

fn tags(listed: &Value) -> Vec<String> {
    let tags = items(listed).chain([listed]).filter_map(Value::as_str);
    tags.map(one_line).filter(|tag| !tag.is_empty()).collect()
}
