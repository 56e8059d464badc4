//! Results on standard output, for people or as JSON.

use std::{
    io::{self, Write},
    sync::OnceLock,
};

use clap::Args;
use serde::Serialize;
use skilltrial_client::FinishedRun;
use skilltrial_domain::{
    CaveatCode, ClusterStatus, Ending, format,
    text::{counted, one_line},
};
use skilltrial_report::{Purchase, cluster_status, spend, terminal};
use skilltrial_studio::{Studied, StudyPlan};

use crate::{display::Display, exit::Exit};

/// Why standard output first failed. A command goes on, so that it still says where its results are.
static FAILURE: OnceLock<io::Error> = OnceLock::new();

pub fn write_output(bytes: &[u8]) {
    let mut output = io::stdout();
    match output.write_all(bytes).and_then(|()| output.flush()) {
        // A reader that has seen enough, such as `head`, is no failure of ours.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => drop(FAILURE.set(error)),
        _ => {}
    }
}

pub fn failure() -> Option<&'static io::Error> {
    FAILURE.get()
}

#[derive(Args, Clone, Copy)]
pub struct Output {
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub struct Printer<'a> {
    output: Output,
    display: &'a Display,
}

impl<'a> Printer<'a> {
    pub fn new(output: Output, display: &'a Display) -> Self {
        Self { output, display }
    }

    pub fn print(&self, result: &impl Serialize, for_people: impl FnOnce() -> String) {
        self.display.finish();
        let text = if self.output.json {
            serde_json::to_string_pretty(result).expect("our documents have string keys") + "\n"
        } else {
            for_people()
        };
        write_output(text.as_bytes());
    }

    pub fn plan(&self, plan: &StudyPlan) -> Exit {
        self.print(plan, || plan.terminal());
        Exit::Done
    }

    pub fn study(&self, studied: &Studied<impl Serialize>) -> Exit {
        self.print(studied, || studied.dossier.terminal());
        let cost = studied.cost;
        let page = studied.folder.join("index.html");
        self.display.say(&one_line(&format!(
            "{cost} in all; open {} for the report",
            page.display()
        )));
        Exit::of_work(studied.is_sound())
    }

    pub fn run(&self, run: &FinishedRun) -> Exit {
        match &run.calibration {
            Some(calibration) => self.print(calibration, || calibration.terminal()),
            None => self.print(&run.summary, || terminal(&run.summary)),
        }
        self.say_where(run);
        Exit::of_verdict(run.is_sound, &run.summary.gates)
    }

    /// A run that was left on purpose has no figures yet, and has not failed.
    pub fn run_or_receipt(&self, run: &FinishedRun, detached: bool) -> Exit {
        if !detached || run.progress.ending.is_some() {
            return self.run(run);
        }
        let run_id = run.summary.run_id.as_deref().unwrap_or_default();
        let receipt = serde_json::json!({
            "formatVersion": format::PRINTED,
            "runId": run_id,
            "folder": run.folder.to_string_lossy(),
        });
        self.print(&receipt, || one_line(run_id) + "\n");
        self.say_where(run);
        Exit::Done
    }

    pub fn status(&self, status: &ClusterStatus, has_coordinator: bool) {
        self.print(status, || {
            cluster_status(status, has_coordinator || !status.workers.is_empty())
        });
    }

    fn say_where(&self, run: &FinishedRun) {
        let spend = spend(&run.progress, run.summary.scripted);
        let folder = run.folder.to_string_lossy();
        self.display
            .say(&one_line(&format!("{spend}; results are in {folder}")));
        self.display.say(&one_line(&format!(
            "open {} to read the trials",
            run.folder.join("index.html").display()
        )));
        let folder = shlex::try_quote(&folder).unwrap_or(folder.clone());
        let has_faults = run.summary.skills.iter().any(|arm| arm.excluded > 0);
        let advice = match run.progress.ending {
            None => format!(
                "THE RUN GOES ON, and spends: `skilltrial resume {folder}` follows it, and `skilltrial cancel {folder}` stops it"
            ),
            Some(Ending::Complete) if has_faults => {
                format!(
                    "`skilltrial resume {folder}` tries its faults again; one that only lacks a grade needs `regrade`"
                )
            }
            Some(Ending::Complete) => match way_to_grow(run, &folder) {
                Some(advice) => advice,
                None => return,
            },
            Some(Ending::BudgetSpent) => {
                format!("`skilltrial resume {folder} --max-run-usd MORE` finishes it")
            }
            Some(_) => format!("`skilltrial resume {folder}` finishes it"),
        };
        self.display.say(&one_line(&advice));
    }
}

/// The command that would decide the inconclusive arm that is nearest to a verdict.
fn way_to_grow(run: &FinishedRun, folder: &str) -> Option<String> {
    let arms = run.summary.skills.iter();
    let steps = arms.filter_map(|arm| Some((arm, arm.comparison.next_step?)));
    let (arm, step) = steps.min_by_key(|(_, step)| step.trials)?;
    let cap = cap_flag(run, step.cost_usd.unwrap_or(0.0));
    let resume = format!("`skilltrial resume {folder} --trials {}{cap}`", step.trials);
    if step.buy == Purchase::Trials {
        return Some(format!("to decide {}, run {resume}", arm.skill));
    }
    let tasks = counted(step.more_tasks, "more task");
    let source = if arm.written_for.is_empty() {
        "add them to the suite"
    } else {
        "raise --generate-count by that"
    };
    let mut codes = run.summary.caveats.iter().map(|caveat| caveat.code);
    let flags = if codes.any(|code| code == CaveatCode::EarlyStopping) {
        format!("`--reuse {folder}{cap}` and a new --out")
    } else {
        let trials = step.trials.saturating_sub(arm.comparison.more_trials?);
        format!("`--out {folder} --trials {trials}{cap}`")
    };
    Some(format!(
        "to decide {} with {tasks}, {source} and give the same command with {flags}; \
         to add trials instead, run {resume}",
        arm.skill
    ))
}

/// Nothing if the run's cap has room for `cost`. A growth that stops halfway has no verdict.
fn cap_flag(run: &FinishedRun, cost: f64) -> String {
    const HEADROOM: f64 = 1.5;
    let needed = run.progress.spent.dollars() + HEADROOM * cost;
    if run.progress.cap.is_none_or(|cap| cap.dollars() >= needed) {
        return String::new();
    }
    let generation = run.summary.generation.unwrap_or_default().counted_usd;
    format!(" --max-run-usd {}", (needed + generation).ceil())
}
