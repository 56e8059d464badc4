//! Turns `skilltrial.toml` into the flags that the command line lacks.

use std::{error::Error, ffi::OsString, path::Path};

use clap::{
    Arg, ArgAction, Command,
    error::{ContextKind, ErrorKind},
    parser::ValueSource,
};
use skilltrial_client::internal::{PROJECT_FILE, PROJECT_FLAGS, Setting, read_project_file};
use skilltrial_domain::Problem;

const SWITCH: &str = "no-defaults";

/// Flags that mean something else to one command, such as a change to what a run has stored.
const NOT_FOR: [(&str, &str); 4] = [
    ("resume", "max-run-usd"),
    ("resume", "sandbox"),
    ("regrade", "tasks-dir"),
    ("worker", "image"),
];

/// Each address, and the flags that decide which key is sent to it.
const CHOOSE_KEY: [(&str, &[&str]); 2] = [
    ("base-url", &["provider", "agent"]),
    ("judge-base-url", &["judge"]),
];

/// Adds `--no-defaults` to a command that the file can affect.
pub fn with_switch(command: Command) -> Command {
    if PROJECT_FLAGS
        .iter()
        .all(|name| flag(&command, name).is_none())
    {
        return command;
    }
    let switch = Arg::new(SWITCH)
        .long(SWITCH)
        .action(ArgAction::SetTrue)
        .help_heading(None);
    command.arg(switch.help(format!("Do not read {PROJECT_FILE}")))
}

/// What the file adds to a command line.
#[derive(Default)]
pub struct Defaults {
    pub flags: Vec<String>,
    /// The lines that they come from.
    pub settings: Vec<Setting>,
}

/// The flags to add to `words`, or `None` if no file is read.
pub fn flags_for(grammar: &Command, words: &[OsString]) -> Result<Option<Defaults>, Problem> {
    // A required flag may be in the file. Any other error comes again in the real parse.
    let Ok(matches) = grammar
        .clone()
        .ignore_errors(true)
        .try_get_matches_from(words)
    else {
        return Ok(None);
    };
    let Some((name, given)) = matches.subcommand() else {
        return Ok(None);
    };
    let Some(command) = grammar.find_subcommand(name) else {
        return Ok(None);
    };
    let is_given =
        |arg: &Arg| given.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine);
    if flag(command, SWITCH).is_none_or(is_given) {
        return Ok(None);
    }
    let run = grammar
        .find_subcommand("run")
        .expect("it is the default command");
    let run_flags: Vec<_> = run.get_arguments().filter_map(Arg::get_long).collect();
    let Some(settings) = read_project_file(&run_flags)? else {
        return Ok(None);
    };
    check(run, &settings)?;
    if name == "doctor" {
        settings.iter().try_for_each(check_paths)?;
    }

    let mut defaults = Defaults::default();
    for setting in settings
        .iter()
        .filter(|it| !NOT_FOR.contains(&(name, it.flag.as_str())))
    {
        // `rehearse` has its skills only as arguments.
        let argument = || {
            command
                .get_positionals()
                .find(|arg| *arg.get_id() == *setting.flag)
        };
        let Some(arg) = flag(command, &setting.flag).or_else(argument) else {
            continue;
        };
        let overrides = |other: &Arg| {
            other == arg
                || (other.get_id() == "skills" && setting.flag == "skills")
                || command.get_arg_conflicts_with(arg).contains(&other)
                || command.get_arg_conflicts_with(other).contains(&arg)
        };
        if command
            .get_arguments()
            .any(|other| is_given(other) && overrides(other))
        {
            continue;
        }
        // OpenCode takes its provider from a model's prefix.
        let names_provider = setting.flag == "model"
            && setting.values.iter().any(|model| model.contains('/'))
            && !flag(command, "provider").is_some_and(is_given);
        let chooser = if names_provider {
            "provider"
        } else {
            &setting.flag
        };
        if let Some((address, _)) = CHOOSE_KEY.iter().find(|(address, choosers)| {
            choosers.contains(&chooser) && flag(command, address).is_some_and(is_given)
        }) {
            let remedy = format!("give --{} on the command line too", setting.flag);
            return Err(setting.problem(format!("would choose the key for --{address}"), remedy));
        }
        defaults.flags.extend(spelt(setting, arg)?);
        defaults.settings.push(setting.clone());
    }
    Ok(Some(defaults))
}

/// Tries the settings on `run`, which has every flag, so that an error can name its line.
fn check(run: &Command, settings: &[Setting]) -> Result<(), Problem> {
    let mut words = vec!["run".to_owned()];
    for setting in settings {
        let arg = flag(run, &setting.flag).expect("`run` has every flag that a project can set");
        words.extend(spelt(setting, arg)?);
        let Err(error) = run.clone().try_get_matches_from(&words) else {
            continue;
        };
        let context = |kind| {
            error
                .get(kind)
                .map(ToString::to_string)
                .filter(|it| !it.is_empty())
        };
        if error.kind() == ErrorKind::ArgumentConflict {
            let other = context(ContextKind::InvalidArg).unwrap_or_default();
            let other = other
                .trim_start_matches('-')
                .split(' ')
                .next()
                .unwrap_or_default();
            return Err(setting.problem(format!("conflicts with `{other}`"), "keep one of them"));
        }
        let choices = context(ContextKind::ValidValue).map(|it| format!("choose from {it}"));
        let why = error.source().map(ToString::to_string).or(choices);
        let cause = format!(
            "has a wrong value: {}",
            why.as_deref().unwrap_or("it cannot be read")
        );
        return Err(setting.problem(cause, "`skilltrial run --help` says what it takes"));
    }
    Ok(())
}

/// The plain paths that a run would not find. Other commands may yet make them.
fn check_paths(setting: &Setting) -> Result<(), Problem> {
    let is_path = |value: &&String| match &*setting.flag {
        "skills" => value.starts_with("./") && !value.contains(['+', ',', ':']),
        flag => flag == "tasks-dir",
    };
    let missing = setting
        .values
        .iter()
        .filter(is_path)
        .find(|path| !Path::new(path).exists());
    missing.map_or(Ok(()), |path| {
        let cause = format!("names `{path}`, which does not exist");
        Err(setting.problem(cause, "correct it, or take the line out"))
    })
}

fn spelt(setting: &Setting, arg: &Arg) -> Result<Vec<String>, Problem> {
    let name = &setting.flag;
    match (arg.get_action(), &setting.values[..]) {
        (_, values) if arg.is_positional() => Ok(values
            .iter()
            .flat_map(|value| value.split(','))
            .map(|it| it.trim().to_owned())
            .collect()),
        (ArgAction::SetTrue, [value]) if value == "true" => Ok(vec![format!("--{name}")]),
        (ArgAction::SetTrue, [value]) if value == "false" => Ok(Vec::new()),
        (ArgAction::SetTrue, _) => Err(setting.problem("is a switch", "write true or false")),
        (ArgAction::Append, values) | (_, values @ [_]) => Ok(values
            .iter()
            .map(|value| format!("--{name}={value}"))
            .collect()),
        _ => Err(setting.problem("takes one value", "write it without brackets")),
    }
}

fn flag<'a>(command: &'a Command, name: &str) -> Option<&'a Arg> {
    command
        .get_arguments()
        .find(|arg| arg.get_long() == Some(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn run_has_every_flag_that_a_project_can_set_and_the_manual_lists_it() {
        let grammar = crate::args::grammar();
        for name in PROJECT_FLAGS {
            assert!(
                flag(grammar.find_subcommand("run").unwrap(), name).is_some(),
                "{name}"
            );
            assert!(
                include_str!("../../docs/setup.md").contains(&format!("`{name}`")),
                "{name}"
            );
        }
    }
}
