//! Hands each command to the library, prints what comes back, and picks the exit code.

use std::io::Write;

use serde::Serialize;
use skilltrial_client::{Client, Error, FinishedRun};
use skilltrial_domain::text::one_line;

use crate::{
    Exit,
    args::{Command, Output},
    display::{Display, spend},
    run_args::options,
};

pub async fn carry_out(
    command: Command,
    client: &Client,
    display: &Display,
) -> Result<Exit, Error> {
    let printer = |output| Printer { output, display };
    match command {
        Command::Run(run) => {
            let mut options = options(&[
                &run.tasks,
                &run.trials,
                &run.agent,
                &run.model,
                &run.sandbox,
                &run.folder,
            ]);
            options.skills = [run.skills, run.more_skills].concat();
            Ok(printer(run.output).run(&client.run(&options).await?))
        }
        Command::Demo(demo) => {
            let options = options(&[&demo.trials, &demo.sandbox, &demo.folder]);
            Ok(printer(demo.output)
                .run(&client.demo(&options, demo.sandbox.sandbox.is_none()).await?))
        }
        Command::Rehearse(rehearse) => {
            let mut options = options(&[&rehearse.tasks, &rehearse.agent, &rehearse.sandbox]);
            options.skills = rehearse.skills;
            let rehearsal = client.rehearse(&options).await?;
            printer(rehearse.output).print(&rehearsal, || rehearsal.terminal());
            Ok(gate(rehearsal.succeeded()))
        }
    }
}

fn gate(passed: bool) -> Exit {
    if passed { Exit::Done } else { Exit::GateFailed }
}

struct Printer<'a> {
    output: Output,
    display: &'a Display,
}

impl Printer<'_> {
    fn print(&self, result: &impl Serialize, for_people: impl FnOnce() -> String) {
        self.display.finish();
        let text = match self.output.json {
            true => {
                serde_json::to_string_pretty(result).expect("our documents have string keys") + "\n"
            }
            false => for_people(),
        };
        // A reader that has seen enough, such as `head`, is no failure of ours.
        let _ = std::io::stdout().write_all(text.as_bytes());
    }

    fn run(&self, run: &FinishedRun) -> Exit {
        self.print(&run.summary, || skilltrial_report::terminal(&run.summary));
        let spend = spend(&run.progress, run.summary.scripted);
        self.display.say(&one_line(&format!("{spend}; results are in {}", run.folder.display())));
        if run.is_sound() { Exit::Done } else { Exit::Incomplete }
    }
}
