//! Progress on standard error: a bar on a terminal, and plain lines in a log.

use std::{
    io::Write,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use skilltrial_client::Event;
use skilltrial_domain::{Pause, Progress, Waiting, text::one_line};
use skilltrial_report::{spend, standstill};

#[derive(Default)]
pub struct Display(Mutex<State>);

#[derive(Default)]
struct State {
    bar: Option<ProgressBar>,
    title: String,
    scripted: bool,
    /// Results whose lines wait for the progress that includes them.
    trials: Vec<String>,
    pause: Option<Pause>,
    waiting: Option<Waiting>,
    is_in_outage: bool,
}

impl Display {
    pub fn show(&self, event: Event) {
        match event {
            Event::Note(note) => self.say(&format!("note: {}", one_line(note))),
            Event::Building(step) | Event::Step(step) => self.say(&format!("  {}", one_line(step))),
            Event::Stage { title, scripted } => self.start_stage(title, scripted),
            Event::Trial(row) => {
                let mut state = self.state();
                state.scripted |= row.scripted;
                state.trials.push(row.headline());
            }
            Event::Progress(progress) => self.advance(progress),
            _ => {}
        }
    }

    /// Writes a line above the bar.
    pub fn say(&self, line: &str) {
        match &self.state().bar {
            Some(bar) => bar.suspend(|| write_line(line)),
            None => write_line(line),
        }
    }

    /// Takes the bar away.
    pub fn finish(&self) {
        if let Some(bar) = self.state().bar.take() {
            bar.finish_and_clear();
        }
    }

    fn start_stage(&self, title: &str, scripted: bool) {
        self.finish();
        // Several small runs may make one stage.
        if self.state().title != title {
            self.say(&one_line(title));
        }
        let template = ProgressStyle::with_template("{bar:24} {pos}/{len}  {elapsed}  {wide_msg}");
        let bar = ProgressBar::new(0).with_style(template.expect("the template is well formed"));
        bar.enable_steady_tick(Duration::from_secs(1));
        *self.state() = State {
            bar: Some(bar),
            title: title.to_owned(),
            scripted,
            ..State::default()
        };
    }

    fn advance(&self, progress: &Progress) {
        let mut state = self.state();
        let spend = spend(progress, state.scripted);
        let Some(bar) = state.bar.clone() else { return };
        let trials = std::mem::take(&mut state.trials);
        let delays = state.new_delays(progress);
        drop(state);
        for delay in delays {
            self.say(&one_line(&delay));
        }
        bar.set_length(progress.total);
        bar.set_position(progress.finished);
        let waiting = if progress.outage.is_some() {
            ", waiting for the provider"
        } else {
            ""
        };
        bar.set_message(format!("{} running, {spend}{waiting}", progress.running));
        let first_number = progress.finished + 1 - trials.len() as u64;
        for (line, number) in trials.iter().zip(first_number..) {
            let so_far = if bar.is_hidden() {
                format!("; {spend}")
            } else {
                String::new()
            };
            self.say(&format!("[{number}/{}] {line}{so_far}", progress.total));
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// A line for each delay that has begun since the last progress.
    fn new_delays(&mut self, progress: &Progress) -> Vec<String> {
        let mut lines = Vec::new();
        if !self.is_in_outage
            && let Some(why) = &progress.outage
        {
            lines.push(format!(
                "waiting for the provider, for up to --outage-wait: {why}"
            ));
        }
        if progress.waiting.is_some()
            && progress.waiting != self.waiting
            && let Some(why) = standstill(progress)
        {
            lines.push(why);
        }
        if progress.pause != self.pause
            && let Some(pause) = &progress.pause
            && pause.seconds >= 2
        {
            let length = HumanDuration(Duration::from_secs(pause.seconds));
            lines.push(format!("pausing every arm for {length}: {}", pause.reason));
        }
        self.is_in_outage = progress.outage.is_some();
        self.waiting.clone_from(&progress.waiting);
        self.pause.clone_from(&progress.pause);
        lines
    }
}

/// Unlike `eprintln!`, it does not panic when standard error is closed.
fn write_line(line: &str) {
    let _ = writeln!(std::io::stderr(), "{line}");
}
