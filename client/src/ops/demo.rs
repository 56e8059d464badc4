//! The whole pipeline on a bundled example, with no key and nothing to install.

use skilltrial_domain::{AgentKind, AgentSpec, Problem};
use skilltrial_worker::sandbox::{Docker, LocalProcess};

use crate::{
    Client, Error,
    backends::SandboxKind,
    image_names::default_image,
    ops::run::measure,
    plan::images::get_image,
    request::{assets, options::RunOptions},
    store::recording::FinishedRun,
};

impl Client {
    /// Runs the built-in agent and the scripted model on four shell tasks, with and without a skill.
    ///
    /// The skill, tasks, agent and provider of `options` are ignored. With `may_fall_back`, Linux
    /// uses the process sandbox where no image can be had; only the demo's own commands run in it.
    pub async fn demo(
        &self,
        options: &RunOptions,
        may_fall_back: bool,
    ) -> Result<FinishedRun, Error> {
        let scratch = assets::scratch()?;
        let files = assets::unpack(&assets::DEMO, scratch.path())?;
        let mut options = RunOptions {
            skills: vec![files.join("careful-shell").display().to_string()],
            tasks: Vec::new(),
            tags: Vec::new(),
            tasks_dir: Some(files.join("tasks")),
            agent: AgentSpec {
                kind: AgentKind::Builtin,
                ..AgentSpec::default()
            },
            provider: Some(format!("scripted:{}", files.join("script.yaml").display())),
            base_url: None,
            judge: None,
            ..options.clone()
        };
        if may_fall_back && options.cluster.is_none() && options.sandbox == SandboxKind::Docker {
            let image = options.image.clone().unwrap_or_else(default_image);
            match async { get_image(self, &Docker::connect().await?, &image).await }.await {
                Ok(_) => {}
                Err(Error::Input(problem)) if LocalProcess::check_host().is_err() => {
                    let cause = format!("outside Linux the demo needs Docker, and {problem}");
                    return Err(Problem::new(cause, problem.remedy).into());
                }
                Err(Error::Input(problem)) => {
                    self.note(format!(
                        "no sandbox image is available, so the demo uses the process backend \
                         ({problem})"
                    ));
                    options.sandbox = SandboxKind::Process;
                }
                Err(error) => return Err(error),
            }
        }
        measure(self, &options, Some("demo")).await
    }
}
