//! Writes the manual's list of commands and flags from the parser's own, and fails if it is stale.

use std::{collections::BTreeMap, fs};

use clap::{Arg, Command};

use crate::{args::grammar, help::GROUPS};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/reference/commands.md");

/// A flag that so many commands have alike is described once.
const SHARED_FROM: usize = 3;

const INTRODUCTION: &str = "# Commands

This page is generated from the code, and says what `--help` says. A command line that names no command is a `run`.
The flags that several commands have are described once, under [Shared flags](#shared-flags).
";

#[test]
fn the_reference_is_current() {
    let page = page();
    if std::env::var_os("SKILLTRIAL_UPDATE_REFERENCE").is_some() {
        fs::write(PAGE, &page).unwrap();
    }
    assert!(
        fs::read_to_string(PAGE).unwrap() == page,
        "run this test again with SKILLTRIAL_UPDATE_REFERENCE=1"
    );
}

fn page() -> String {
    let mut grammar = grammar();
    grammar.build();
    let mut uses = BTreeMap::<_, usize>::new();
    for arg in grammar.get_subcommands().flat_map(visible_arguments) {
        *uses.entry(row(arg)).or_default() += 1;
    }
    let mut page = INTRODUCTION.to_owned();
    let mut shared = BTreeMap::new();
    for (title, names) in GROUPS {
        page += &format!("\n## {title}\n");
        for name in names {
            let command = grammar.find_subcommand(name).unwrap();
            let (common, own): (Vec<_>, Vec<_>) = visible_arguments(command)
                .partition(|arg| !arg.is_positional() && uses[&row(arg)] >= SHARED_FROM);
            page += &section(command, &own, &common);
            for arg in common {
                shared.entry(row(arg)).or_insert(arg);
            }
        }
    }
    page += "\n## Shared flags\n";
    let mut by_heading = BTreeMap::<_, Vec<_>>::new();
    for arg in shared.into_values() {
        by_heading
            .entry(arg.get_help_heading())
            .or_default()
            .push(arg);
    }
    for (heading, args) in by_heading {
        page += &format!("\n### {}\n{}", heading.unwrap_or("Common"), table(&args));
    }
    page
}

fn visible_arguments(command: &Command) -> impl Iterator<Item = &Arg> {
    let all = command.get_arguments();
    all.filter(|arg| !arg.is_hide_set() && arg.get_id() != "help")
}

fn section(command: &Command, own: &[&Arg], shared: &[&Arg]) -> String {
    let about = command.get_about().unwrap();
    let mut text = format!("\n### `skilltrial {}`\n\n{about}.\n", command.get_name());
    if let Some(more) = command.get_after_help() {
        text += &format!("\n{more}\n");
    }
    if !own.is_empty() {
        text += &table(own);
    }
    if !shared.is_empty() {
        let names = shared
            .iter()
            .map(|arg| format!("`--{}`", arg.get_long().unwrap()));
        text += &format!("\nShared flags: {}.\n", Vec::from_iter(names).join(", "));
    }
    text
}

fn table(args: &[&Arg]) -> String {
    let rows: String = args.iter().map(|arg| row(arg)).collect();
    format!("\n| Argument | Meaning |\n|---|---|\n{rows}")
}

fn row(arg: &Arg) -> String {
    let mut meaning = arg.get_help().map(ToString::to_string).unwrap_or_default();
    if arg.get_action().takes_values() {
        let mut choices = arg.get_possible_values();
        choices.retain(|choice| !choice.is_hide_set());
        if !choices.is_empty() {
            let names = Vec::from_iter(choices.iter().map(|choice| choice.get_name()));
            meaning += &format!(" [one of: {}]", names.join(", "));
        }
        if let [default] = arg.get_default_values() {
            meaning += &format!(" [default: {}]", default.display());
        }
    }
    if let Some(variable) = arg.get_env() {
        meaning += &format!(" [variable: {}]", variable.display());
    }
    let meaning = meaning.replace('|', "\\|").replace('<', "\\<");
    format!("| `{arg}` | {meaning} |\n")
}
