//! Hands the command line to the command that it names.

use skilltrial_client::{
    Client, Error, Event,
    internal::{PROJECT_FILE, check_key_files, note_borrowed_keys},
};

use crate::{
    args::{Command, Invocation, grammar},
    display::Display,
    exit::Exit,
};

pub async fn carry_out(
    invocation: Invocation,
    client: &Client,
    display: &Display,
) -> Result<Exit, Error> {
    prepare(&invocation, client, display)?;
    match invocation.command {
        Command::Init(command) => command.carry_out(client, display, invocation.flags).await,
        Command::Run(command) => command.carry_out(client, display).await,
        Command::Resume(command) => command.carry_out(client, display).await,
        Command::Status(command) => command.carry_out(client, display).await,
        Command::Cancel(command) => command.carry_out(client, display).await,
        Command::Demo(command) => command.carry_out(client, display).await,
        Command::Rehearse(command) => command.carry_out(client, display).await,
        Command::Validate(command) => command.carry_out(client, display).await,
        Command::Generate(command) => command.carry_out(client, display).await,
        Command::Lint(command) => command.carry_out(display),
        Command::Scenarios(command) => command.carry_out(client, display).await,
        Command::Audit(command) => command.carry_out(client, display).await,
        Command::Ablate(command) => command.carry_out(client, display).await,
        Command::Triggers(command) => command.carry_out(client, display).await,
        Command::Sharpen(command) => command.carry_out(client, display).await,
        Command::Learn(command) => command.carry_out(client, display).await,
        Command::Metrics(command) => command.carry_out(client, display).await,
        Command::NewTask(command) => command.carry_out(display),
        Command::Calibrate(command) => command.carry_out(client, display).await,
        Command::Plan(command) => command.carry_out(display),
        Command::Report(command) => command.carry_out(client, display),
        Command::Compare(command) => command.carry_out(display),
        Command::Leaderboard(command) => command.carry_out(client, display),
        Command::Comment(command) => command.carry_out(client, display).await,
        Command::Show(command) => command.carry_out(display),
        Command::Regrade(command) => command.carry_out(client, display).await,
        Command::ScoreJudge(command) => command.carry_out(client, display).await,
        Command::Coordinator(command) => command.carry_out(client).await,
        Command::Worker(command) => command.carry_out(client).await,
        Command::Gc(command) => command.carry_out(client, display).await,
        Command::Login(command) => command.carry_out(client, display),
        Command::Doctor(command) => {
            command
                .carry_out(client, display, invocation.defaults)
                .await
        }
        Command::List(command) => command.carry_out(client, display),
        Command::Completions(command) => command.carry_out(grammar()),
        Command::InstallTools(command) => command.carry_out(),
    }
}

/// Says what comes from elsewhere than the command line, and refuses what is damaged there.
fn prepare(invocation: &Invocation, client: &Client, display: &Display) -> Result<(), Error> {
    use Command::*;
    // It reports all this as checks.
    if matches!(invocation.command, Doctor(_)) {
        return Ok(());
    }
    if let Some(flags) = invocation.defaults.clone().transpose()?
        && !flags.is_empty()
    {
        display.show(Event::Note(&format!("{PROJECT_FILE} gives {flags}")));
    }
    for note in &invocation.notes {
        display.show(Event::Note(note));
    }
    match invocation.command {
        Init(_) | Run(_) | Resume(_) | Calibrate(_) | Generate(_) | Validate(_) | Regrade(_)
        | ScoreJudge(_) | Scenarios(_) | Audit(_) | Ablate(_) | Triggers(_) | Sharpen(_)
        | Learn(_) | Metrics(_) | Worker(_) => {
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
