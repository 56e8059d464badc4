//! The `environment/` folder and the `config.yml` beside a file of evals.

use serde_json::Value;
use skilltrial_bundle::{Node, Tree};
use skilltrial_domain::{
    Build, Limits, MAX_TIMEOUT_SEC, Problem, Scaffold, SetupScript, Task, as_text,
};

use super::{EvalsFile, MANUAL, entry::take_pass_score, fields::Fields, inputs::Inputs};
use crate::{
    document::{read_text, read_yaml},
    intake::Intake,
    paths::{checked_entry, find_entry, read_folder},
    skillarena::BUILD_TIMEOUT_SEC,
};

/// Every trial starts with an empty `/workspace`, so the image keeps a copy of its own.
const KEEP_WORKSPACE: &str = r#"RUN mkdir -p /workspace && case "$PWD" in / | /workspace*) kept=/workspace ;; *) kept=$PWD ;; esac && cp -a "$kept" /opt/skilltrial-environment && chmod -R a+rX /opt/skilltrial-environment"#;

const COPY_KEPT_WORKSPACE: &str = "cp -R /opt/skilltrial-environment/. .\n";

const COPY_INPUTS: &str = r#"set -e
here=$(dirname "$0")
[ ! -d "$here/inputs" ] || cp -R "$here/inputs/." .
"#;

/// Files of an environment that ask for more than one container.
const UNSUPPORTED_FILES: [&str; 5] = [
    "compose.yaml",
    "docker-compose.yaml",
    "docker-compose.yml",
    "mcp_servers.toml",
    "mcp_servers.json",
];

/// What all the evals of one file run in.
#[derive(Default)]
pub(super) struct Environment {
    build: Option<Build>,
    setup: Option<SetupScript>,
    timeout_sec: Option<u64>,
    pass_score: Option<f64>,
}

impl Environment {
    pub fn read(file: &EvalsFile, intake: &Intake) -> Result<Self, Problem> {
        let mut environment = Self::default();
        // Elsewhere, a folder or a file of those names is no part of the evals.
        if !file.folder().ends_with("evals") {
            return Ok(environment);
        }
        let folder = file.folder();
        let mut commands = Vec::new();
        for name in ["config.yml", "config.yaml"] {
            if let Some(path) = checked_entry(folder, name)? {
                let config: Value = read_yaml(&path, MANUAL)?;
                commands = environment.take_settings(&config).map_err(|cause| {
                    Problem::at(&path, cause, "take it out, or name other tasks")
                })?;
            }
        }

        let Some(source) = checked_entry(folder, "environment")? else {
            if !commands.is_empty() {
                environment.setup = Some(SetupScript {
                    script: commands.join("\n"),
                    files: intake.pin(&Tree::default(), folder)?,
                });
            }
            return Ok(environment);
        };
        let remedy = "describe the one container that the agent works in with a Dockerfile";
        if let Some(name) = UNSUPPORTED_FILES
            .iter()
            .find_map(|name| find_entry(&source, name))
        {
            return Err(Problem::at(&source.join(name), "is not supported", remedy));
        }
        let dockerfile = checked_entry(&source, "Dockerfile")?
            .ok_or_else(|| Problem::at(&source, "has no Dockerfile", remedy))?;
        let mut text = read_text(&dockerfile)? + "\nUSER root\n";
        for command in commands {
            text += &format!("RUN {}\n", Value::from(vec!["sh", "-c", &command]));
        }
        let mut context = read_folder(&source)?;
        context.insert(
            "Dockerfile",
            Node::file(format!("{text}{KEEP_WORKSPACE}\n")),
        );
        environment.build = Some(Build {
            context: intake.pin(&context, &source)?,
            timeout_sec: BUILD_TIMEOUT_SEC,
        });
        Ok(environment)
    }

    /// Returns the commands that prepare the machine. The other settings are about scheduling.
    fn take_settings(&mut self, config: &Value) -> Result<Vec<String>, String> {
        if let Some(mode) = config["grading"]["mode"].as_str()
            && mode.contains("custom")
        {
            return Err(format!("its grading mode `{mode}` is not supported"));
        }
        let Some(mut fields) = config["harbor"].as_object().map(Fields::of) else {
            return Ok(Vec::new());
        };
        if let Some((key, _)) = fields.take(&["runtime_env", "env"]) {
            return Err(format!(
                "`{key}` would change what the agent is given, and is not supported"
            ));
        }
        self.pass_score = take_pass_score(&mut fields)?;
        if let Some(factor) = fields.take_number(&["timeout_multiplier"])?
            && factor > 1.0
        {
            let seconds = factor * Limits::default().timeout_sec as f64;
            self.timeout_sec = Some((seconds as u64).min(MAX_TIMEOUT_SEC));
        }
        Ok(fields
            .take_items(&["pre_agent_setup"])
            .iter()
            .map(as_text)
            .collect())
    }

    /// Has the task run in it, with those input files.
    pub fn apply(
        &self,
        task: &mut Task,
        inputs: &Inputs,
        file: &EvalsFile,
        intake: &Intake,
    ) -> Result<(), Problem> {
        task.timeout_sec = task.timeout_sec.or(self.timeout_sec);
        task.pass_score = task.pass_score.or(self.pass_score);
        task.setup.clone_from(&self.setup);
        task.dockerfile.clone_from(&self.build);
        if self.build.is_none() && inputs.scripts.is_empty() {
            task.workspace = Some(intake.pin(&inputs.files, &file.path)?);
            return Ok(());
        }

        let mut files = inputs.files.under("inputs");
        let mut text = COPY_INPUTS.to_owned();
        if self.build.is_some() {
            text.insert_str(0, COPY_KEPT_WORKSPACE);
        }
        for (number, script) in inputs.scripts.iter().enumerate() {
            files.insert(format!("fixture-{number}.sh"), Node::file(script.as_str()));
            text += &format!("bash \"$here/fixture-{number}.sh\"\n");
        }
        let script = "scaffold.sh".to_owned();
        files.insert(&script, Node::file(text));
        task.scaffold = Some(Scaffold {
            files: intake.pin(&files, &file.path)?,
            script,
        });
        Ok(())
    }
}
