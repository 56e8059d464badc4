//! Hands each command to the library, prints what comes back, and picks the exit code.

use std::io::Write;

use serde::Serialize;
use skilltrial_client::{
    Client, Error, Event, FinishedRun, Planned, RunOptions, StoredRun,
    internal::{PROJECT_FILE, check_key_files, install_tools, new_task, note_borrowed_keys},
};
use skilltrial_domain::{ClusterStatus, Ending, format, text::one_line};
use skilltrial_report::{
    Check, Checkup, Plan, PlanOptions, Verdict, cluster_status, spend, terminal,
};
use skilltrial_studio::{Studied, Studio, StudyPlan};

use crate::{
    Exit,
    args::{Command, Invocation, Output},
    cluster_args::needs_coordinator,
    display::Display,
    run_args::options,
};

pub async fn carry_out(
    invocation: Invocation,
    client: &Client,
    display: &Display,
) -> Result<Exit, Error> {
    prepare(&invocation, client, display)?;
    let printer = |output| Printer { output, display };
    let dry_run = |options: &RunOptions, command, output| {
        let plan = client.dry_run(options, command)?;
        printer(output).print(&plan, || plan.terminal());
        Ok(Exit::Done)
    };
    match invocation.command {
        Command::Run(run) => {
            let mut options = options(&[&run.sources, &run.trials, &run.verdict]);
            options.skills = [run.skills, run.more_skills].concat();
            options.until_decided = run.until_decided;
            options.shard = run.shard;
            options.skill_sets = run.skill_path;
            let studio = Studio::new(&client.with_live_view(run.live.is_wanted));
            if run.trials.dry_run {
                let plan = studio.dry_run(&options, &run.generation.options())?;
                printer(run.trials.output).print(&plan, || plan.terminal());
                return Ok(Exit::Done);
            }
            if run.detach {
                options
                    .cluster
                    .as_mut()
                    .ok_or_else(|| needs_coordinator("--detach"))?
                    .detach = true;
            }
            let finished = studio.run(&options, &run.generation.options()).await?;
            Ok(printer(run.trials.output).run_or_receipt(
                &finished,
                run.detach,
                run.verdict.fail_on_regression,
            ))
        }
        Command::Resume(resume) => {
            let client = client.with_live_view(resume.live.is_wanted);
            let finished = client.resume(&resume.run, &resume.options()).await?;
            Studio::new(&client).update_counts(&finished).await;
            Ok(printer(resume.output).run_or_receipt(
                &finished,
                resume.detach,
                resume.fail_on_regression,
            ))
        }
        Command::Status(asked) => {
            let run = asked.run.as_deref();
            let remote = asked.remote.remote();
            let status = match run.filter(|_| asked.watch) {
                Some(run) => client.watch(run, remote.as_ref()).await?,
                None => client.status(run, remote.as_ref()).await?,
            };
            printer(asked.output).status(&status, remote.is_some());
            let is_complete = status
                .runs
                .iter()
                .all(|run| run.progress.ending == Some(Ending::Complete));
            Ok(if asked.watch && !is_complete {
                Exit::Incomplete
            } else {
                Exit::Done
            })
        }
        Command::Cancel(asked) => {
            let mut status = client
                .cancel(&asked.run, asked.remote.remote().as_ref())
                .await?;
            status.workers.clear();
            printer(asked.output).status(&status, false);
            Ok(Exit::Done)
        }
        Command::Gc(gc) => {
            let removed = client.gc(&gc.options()?).await?;
            printer(gc.output).print(&removed, || skilltrial_report::removed(&removed));
            Ok(Exit::Done)
        }
        Command::Coordinator(service) => client
            .coordinate(&service.options())
            .await
            .map(|()| Exit::Done),
        Command::Worker(service) => client.work(&service.options()?).await.map(|()| Exit::Done),
        Command::InstallTools(tools) => {
            install_tools(
                &tools.folder,
                &tools.guest,
                tools.agent.then_some(&tools.agent_name),
                tools.agent_hash.as_ref(),
            )?;
            Ok(Exit::Done)
        }
        Command::Login(login) => login.carry_out(client, display).map(|()| Exit::Done),
        Command::Doctor(asked) => {
            let options = options(&[&asked.agent, &asked.model, &asked.sandbox]);
            let mut checkup = client.doctor(&options, invocation.defaults).await;
            if asked.probe {
                checkup
                    .checks
                    .push(Check::of("probe", client.probe_provider(&options).await));
                checkup = Checkup::new(checkup.checks);
            }
            printer(asked.output).print(&checkup, || checkup.terminal());
            Ok(gate(checkup.ready))
        }
        Command::List(asked) => {
            let catalogue = asked.catalogue(client)?;
            printer(asked.output).print(&catalogue, || catalogue.terminal());
            Ok(Exit::Done)
        }
        Command::Completions(asked) => {
            let _ = std::io::stdout().write_all(&asked.script());
            Ok(Exit::Done)
        }
        Command::Demo(demo) => {
            let options = options(&[&demo.trials, &demo.sandbox, &demo.folder]);
            let client = client.with_live_view(demo.live.is_wanted);
            Ok(printer(demo.output).run(
                &client
                    .demo(&options, demo.sandbox.sandbox.is_none())
                    .await?,
                false,
            ))
        }
        Command::Validate(validate) => {
            let mut options = options(&[
                &validate.tasks,
                &validate.model,
                &validate.judge,
                &validate.sandbox,
            ]);
            options.trials = validate.trials;
            options.audit = validate.audit;
            if validate.dry_run {
                return dry_run(&options, Planned::Validate, validate.output);
            }
            let validation = client.validate(&options).await?;
            printer(validate.output).print(&validation, || validation.terminal());
            let is_undecided = validation.succeeded() && !validation.is_complete();
            Ok(if is_undecided {
                Exit::Incomplete
            } else {
                gate(validation.succeeded())
            })
        }
        Command::Generate(generate) => generate.carry_out(client, display).await,
        Command::Lint(lint) => lint.carry_out(display),
        Command::Scenarios(study) => study.carry_out(client, display).await,
        Command::Audit(study) => study.carry_out(client, display).await,
        Command::Ablate(study) => study.carry_out(client, display).await,
        Command::Sharpen(study) => study.carry_out(client, display).await,
        Command::Learn(learn) => learn.carry_out(client, display).await,
        Command::Metrics(metrics) => metrics.carry_out(client, display).await,
        Command::NewTask(asked) => {
            let folder = new_task(&asked.id, &asked.tasks_dir)?.display().to_string();
            let receipt = serde_json::json!({"formatVersion": format::PRINTED, "folder": folder});
            printer(asked.output).print(&receipt, || one_line(&folder) + "\n");
            display.say("edit it, and then check it with `skilltrial validate --tasks-dir`");
            Ok(Exit::Done)
        }
        Command::Calibrate(trials) if trials.dry_run => {
            dry_run(&options(&[&*trials]), Planned::Calibrate, trials.output)
        }
        Command::Calibrate(trials) => {
            let (run, _) = client.calibrate(&options(&[&*trials])).await?;
            Ok(printer(trials.output).run(&run, false))
        }
        Command::Plan(asked) => {
            let mut options = PlanOptions::default();
            options.effect = asked.effect;
            options.power = asked.power;
            options.skills = asked.skill_count;
            options.tasks = asked.task_count;
            options.baseline_rate = asked.baseline_rate;
            options.cost_per_trial = asked.cost_per_trial;
            let plan = match asked
                .run
                .as_deref()
                .map(StoredRun::open)
                .transpose()?
                .or_else(StoredRun::latest)
            {
                Some(past) => past.plan(&options)?,
                None => Plan::new(&options, None)?,
            };
            printer(asked.output).print(&plan, || plan.terminal());
            Ok(Exit::Done)
        }
        Command::Report(report) => report.carry_out(client, display),
        Command::Compare(compare) => compare.carry_out(display),
        Command::Leaderboard(leaderboard) => leaderboard.carry_out(client, display),
        Command::Comment(comment) => comment.carry_out(client, display).await,
        Command::Show(show) => {
            let trial = StoredRun::open(&show.run)?.trial(
                show.skill.as_deref(),
                show.task.as_deref(),
                show.trial,
            )?;
            printer(show.output).print(&trial, || trial.terminal());
            Ok(Exit::Done)
        }
        Command::Regrade(regrade) => {
            let mut options = options(&[&regrade.judging]);
            options.tasks_dir = regrade.tasks_dir;
            options.out = regrade.out;
            Ok(printer(regrade.output).run(
                &client.regrade(&regrade.run, &options).await?,
                regrade.fail_on_regression,
            ))
        }
        Command::ScoreJudge(asked) => {
            let score = client
                .score_judge(asked.samples.as_deref(), &options(&[&asked.judging]))
                .await?;
            printer(asked.output).print(&score, || score.terminal());
            Ok(if score.unanswered == 0 {
                Exit::Done
            } else {
                Exit::Incomplete
            })
        }
        Command::Rehearse(rehearse) => {
            let mut options = options(&[
                &rehearse.sources,
                &rehearse.tasks,
                &rehearse.agent,
                &rehearse.sandbox,
            ]);
            options.skills = rehearse.skills;
            let rehearsal = client.rehearse(&options).await?;
            printer(rehearse.output).print(&rehearsal, || rehearsal.terminal());
            Ok(gate(rehearsal.succeeded()))
        }
    }
}

/// Says what comes from elsewhere than the command line, and refuses what is damaged there.
fn prepare(invocation: &Invocation, client: &Client, display: &Display) -> Result<(), Error> {
    use Command::*;
    // It reports all this as checks.
    if matches!(invocation.command, Doctor(_)) {
        return Ok(());
    }
    if let Some(flags) = invocation
        .defaults
        .clone()
        .transpose()?
        .filter(|it| !it.is_empty())
    {
        display.show(Event::Note(&format!("{PROJECT_FILE} gives {flags}")));
    }
    invocation
        .notes
        .iter()
        .for_each(|note| display.show(Event::Note(note)));
    match invocation.command {
        Run(_) | Resume(_) | Calibrate(_) | Generate(_) | Validate(_) | Regrade(_)
        | ScoreJudge(_) | Scenarios(_) | Audit(_) | Ablate(_) | Sharpen(_) | Learn(_)
        | Metrics(_) | Worker(_) => {
            check_key_files()?;
            note_borrowed_keys(client);
        }
        Coordinator(_) => check_key_files()?,
        // A damaged file may explain a missing token, but must not keep a run from being stopped.
        Status(_) | Cancel(_) | Gc(_) => {
            if let Err(problem) = check_key_files() {
                display.show(Event::Note(&problem.cause));
            }
        }
        _ => {}
    }
    Ok(())
}

/// A verdict from an unsound run is no ground for failing a build as a regression.
pub fn exit_for(is_sound: bool, is_gated_regression: bool) -> Exit {
    if is_sound {
        gate(!is_gated_regression)
    } else {
        Exit::Incomplete
    }
}

pub fn gate(passed: bool) -> Exit {
    if passed { Exit::Done } else { Exit::GateFailed }
}

pub struct Printer<'a> {
    pub output: Output,
    pub display: &'a Display,
}

impl Printer<'_> {
    pub fn print(&self, result: &impl Serialize, for_people: impl FnOnce() -> String) {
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
        exit_for(studied.is_sound(), false)
    }

    fn run(&self, run: &FinishedRun, fail_on_regression: bool) -> Exit {
        match &run.calibration {
            Some(calibration) => self.print(calibration, || calibration.terminal()),
            None => self.print(&run.summary, || terminal(&run.summary)),
        }
        self.say_where(run);
        exit_for(
            run.is_sound,
            fail_on_regression && run.summary.has_verdict(Verdict::Hurts),
        )
    }

    /// A run that was left on purpose has no figures yet, and has not failed.
    fn run_or_receipt(&self, run: &FinishedRun, detached: bool, fail_on_regression: bool) -> Exit {
        if !detached || run.progress.ending.is_some() {
            return self.run(run, fail_on_regression);
        }
        let run_id = run.summary.run_id.as_deref().unwrap_or_default();
        let receipt = serde_json::json!({"formatVersion": format::PRINTED, "runId": run_id, "folder": run.folder.to_string_lossy()});
        self.print(&receipt, || one_line(run_id) + "\n");
        self.say_where(run);
        Exit::Done
    }

    fn status(&self, status: &ClusterStatus, has_coordinator: bool) {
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
            Some(Ending::Complete) => return,
            Some(Ending::BudgetSpent) => {
                format!("`skilltrial resume {folder} --max-run-usd MORE` finishes it")
            }
            Some(_) => format!("`skilltrial resume {folder}` finishes it"),
        };
        self.display.say(&one_line(&advice));
    }
}
