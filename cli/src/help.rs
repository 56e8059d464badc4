//! The order and the groups of `--help`.

use clap::{Arg, Command};

/// Every command, under what it is for.
pub const GROUPS: [(&str, &[&str]); 7] = [
    ("Get started", &["demo", "init", "login", "doctor"]),
    (
        "Run a comparison",
        &["run", "rehearse", "plan", "resume", "status", "cancel"],
    ),
    (
        "Read the results",
        &[
            "report",
            "show",
            "compare",
            "comment",
            "leaderboard",
            "regrade",
        ],
    ),
    (
        "Make tasks",
        &["generate", "new-task", "validate", "calibrate"],
    ),
    (
        "Improve a skill",
        &[
            "lint",
            "audit",
            "ablate",
            "sharpen",
            "triggers",
            "scenarios",
            "learn",
            "metrics",
        ],
    ),
    ("Run a cluster", &["coordinator", "worker"]),
    (
        "Other commands",
        &["list", "score-judge", "gc", "completions"],
    ),
];

/// The shared flags that most runs need, in the order in which a user meets them.
const COMMON: [&str; 11] = [
    "agent",
    "model",
    "tasks-dir",
    "from-repo",
    "trials",
    "vary",
    "arm",
    "max-run-usd",
    "dry-run",
    "out",
    "json",
];

/// A command with more flags than this shows only its own and the common ones under `-h`.
const MOST_IN_SHORT_HELP: usize = 20;

/// The parser can't put commands under headings, so their list is part of the help's template.
pub fn with_grouped_commands(cli: Command) -> Command {
    let heading = *cli.get_styles().get_header();
    let literal = *cli.get_styles().get_literal();
    let mut list = String::new();
    for (title, names) in GROUPS {
        list += &format!("{heading}{title}:{heading:#}\n");
        for name in names {
            let about = cli.find_subcommand(name).and_then(Command::get_about);
            let about = about.expect("a test finds each command");
            list += &format!("  {literal}{name:<12}{literal:#} {about}\n");
        }
        list.push('\n');
    }
    cli.help_template(format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{list}\
         {heading}Options:{heading:#}\n{{options}}{{after-help}}"
    ))
}

/// Moves the common flags up beside the command's own, which have no heading.
pub fn with_common_flags_first(command: Command) -> Command {
    if command.get_arguments().count() <= MOST_IN_SHORT_HELP {
        return command;
    }
    command.mut_args(|arg| match rank_of(&arg) {
        Some(rank) => arg.help_heading(None).display_order(rank),
        None if arg.get_help_heading().is_some() => arg.hide_short_help(true),
        None => {
            let after_common = COMMON.len() + arg.get_display_order();
            arg.display_order(after_common)
        }
    })
}

fn rank_of(arg: &Arg) -> Option<usize> {
    COMMON.iter().position(|name| arg.get_long() == Some(name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::args::grammar;

    #[test]
    fn each_command_is_in_one_group() {
        let grammar = grammar();
        let shown = grammar
            .get_subcommands()
            .filter(|command| !command.is_hide_set());
        let mut names = Vec::from_iter(shown.map(Command::get_name));
        let mut grouped = GROUPS.map(|(_, names)| names).concat();
        names.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, names);
    }

    #[test]
    fn the_short_help_of_a_run_has_only_what_most_runs_need() {
        let mut run = grammar().find_subcommand("run").unwrap().clone();
        let short = run.render_help().to_string();
        let long = run.render_long_help().to_string();
        assert!(short.contains("--max-run-usd") && !short.contains("--memory-mb"));
        assert!(long.find("--model ").unwrap() < long.find("--memory-mb").unwrap());
    }
}
