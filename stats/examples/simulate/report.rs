//! Markdown tables on stdout, missed bounds on stderr.

use std::fmt;
use std::process::ExitCode;

/// A measured share, and the world it was measured in.
#[derive(Clone, Copy)]
pub struct Figure {
    pub share: f64,
    pub world: &'static str,
}

impl Figure {
    pub fn new(share: f64, world: &'static str) -> Self {
        Self { share, world }
    }

    pub fn lowest(figures: impl IntoIterator<Item = Self>) -> Self {
        figures
            .into_iter()
            .min_by(|a, b| a.share.total_cmp(&b.share))
            .expect("worlds exist")
    }

    pub fn highest(figures: impl IntoIterator<Item = Self>) -> Self {
        figures
            .into_iter()
            .max_by(|a, b| a.share.total_cmp(&b.share))
            .expect("worlds exist")
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} ({})", percent(self.share), self.world)
    }
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// The share of `runs` in which `happens` returns true.
pub fn share_of(runs: u32, mut happens: impl FnMut() -> bool) -> f64 {
    let mut count = 0;
    for _ in 0..runs {
        count += u32::from(happens());
    }
    f64::from(count) / f64::from(runs)
}

#[derive(Default)]
pub struct Report {
    title: String,
    misses: Vec<String>,
}

impl Report {
    pub fn table(&mut self, title: &str, columns: &[&str]) {
        if !self.title.is_empty() {
            println!();
        }
        self.title = title.to_owned();
        println!(
            "### {title}\n\n| {} |\n|{}",
            columns.join(" | "),
            "---|".repeat(columns.len())
        );
    }

    pub fn row(&self, cells: &[String]) {
        println!("| {} |", cells.join(" | "));
    }

    pub fn require_at_least(&mut self, bound: f64, figure: Figure, row: impl fmt::Display) {
        if figure.share < bound {
            self.misses.push(format!(
                "{}, {row}: {figure} < {}",
                self.title,
                percent(bound)
            ));
        }
    }

    pub fn require_at_most(&mut self, bound: f64, figure: Figure, row: impl fmt::Display) {
        if figure.share > bound {
            self.misses.push(format!(
                "{}, {row}: {figure} > {}",
                self.title,
                percent(bound)
            ));
        }
    }

    pub fn finish(self) -> ExitCode {
        for miss in &self.misses {
            eprintln!("missed: {miss}");
        }
        if self.misses.is_empty() {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        }
    }
}
