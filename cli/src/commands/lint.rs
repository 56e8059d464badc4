//! The `lint` command.

use std::path::PathBuf;

use clap::Args;
use skilltrial_client::Error;
use skilltrial_domain::{Problem, format};
use skilltrial_studio::{
    lint::{lint, rules, rules_table},
    lint_dossier,
};

use crate::{
    display::Display,
    exit::Exit,
    flags::studio::RuleArgs,
    printer::{Output, Printer},
};

#[derive(Args)]
pub struct Lint {
    /// A skill's folder or file, a CLAUDE.md, or a folder to search for skills
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    switches: RuleArgs,
    /// List the rules
    #[arg(long, conflicts_with = "sarif")]
    rules: bool,
    /// Print the findings as SARIF 2.1.0, for code scanning
    #[arg(long, conflicts_with = "json")]
    sarif: bool,
    /// Also write the findings as an HTML page
    #[arg(long, value_name = "FILE", conflicts_with = "rules")]
    html: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

impl Lint {
    pub fn carry_out(self, display: &Display) -> Result<Exit, Error> {
        let printer = Printer::new(self.output, display);
        if self.rules {
            printer.print(
                &serde_json::json!({"formatVersion": format::PRINTED, "rules": rules()}),
                rules_table,
            );
            return Ok(Exit::Done);
        }
        let report = lint(&self.paths, &self.switches.options())?;
        if let Some(file) = &self.html {
            std::fs::write(file, lint_dossier(&report).html())
                .map_err(|error| Problem::unwritable(file, error))?;
        }
        printer.print(&report, || {
            if self.sarif {
                format!("{:#}\n", report.sarif())
            } else {
                report.terminal()
            }
        });
        Ok(Exit::of_gate(!report.has_errors()))
    }
}
