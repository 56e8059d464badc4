//! Puts a difference between two groups of trials into words.

use skilltrial_domain::text::{clip, counted, listed};

use super::{
    contrast::{Contrast, Split, TaskTrials},
    feature::{Feature, FindingKind},
};
use crate::{
    Row,
    aggregate::mean,
    figures::{count, seconds},
};

/// A sentence names this many tasks or checks.
const MOST_NAMED: usize = 3;

pub(super) struct Difference<'a, 'rows> {
    pub contrast: &'a Contrast<'rows>,
    pub feature: Feature<'rows>,
    pub is_higher: bool,
}

impl Difference<'_, '_> {
    pub fn text(&self, kind: FindingKind) -> String {
        let subject = quoted(self.feature.subject);
        let trials = self.in_trials();
        match kind {
            FindingKind::Passes => self.on_passes(),
            FindingKind::Task => format!("It passes {subject} {trials}."),
            FindingKind::Failures => self.on_failures(),
            FindingKind::Test => format!(
                "{}, the hidden test {subject} fails {trials}.",
                self.place()
            ),
            FindingKind::Check => format!("{}, the check {subject} fails {trials}.", self.place()),
            FindingKind::Firing => {
                format!("When a skill fires it passes {trials} on the same tasks when none does.")
            }
            FindingKind::Skill => format!("The skill {subject} fires {trials}."),
            FindingKind::TestsCutShort => format!("The hidden tests do not all run {trials}."),
            FindingKind::Limit => format!("It hits the {} limit {trials}.", self.feature.subject),
            FindingKind::Crash => format!("The agent ends with an error {trials}."),
            FindingKind::Tampering => format!("It changes the protected file {subject} {trials}."),
            FindingKind::Hook => format!("The hook {subject} fails {trials}."),
            FindingKind::Host => format!("It is refused the host {subject} {trials}."),
            FindingKind::Error => format!("It meets the error {subject} {}.", self.how_often()),
            FindingKind::Command => format!("It runs {subject} {}.", self.how_often()),
            FindingKind::Tool => format!("It calls the tool {subject} {}.", self.how_often()),
            FindingKind::Tokens => self.on_tokens(),
            FindingKind::Context => {
                let [own, other] = self.means().map(count);
                format!(
                    "Its first request has {own} bytes, against {other}, and each later request repeats that text."
                )
            }
            FindingKind::Output => {
                let [own, other] = self.means().map(count);
                format!("The tool {subject} returns {own} bytes in a trial, against {other}.")
            }
            FindingKind::Time => self.on_time(),
        }
    }

    fn means(&self) -> [f64; 2] {
        self.contrast.means(self.feature)
    }

    fn splits(&self) -> &[Split] {
        &self.contrast.splits[&self.feature]
    }

    /// For each group: the trials that have the feature, and all trials.
    fn shares(&self) -> [(usize, usize); 2] {
        let tasks = self.contrast.tasks_of(self.feature);
        [0, 1].map(|group| {
            let present = self.splits().iter().map(|split| split.present[group]);
            let all = tasks.iter().map(|task| task.groups()[group].len());
            (present.sum(), all.sum())
        })
    }

    fn in_trials(&self) -> String {
        let [(own, own_trials), (other, other_trials)] = self.shares();
        let own_trials = counted(own_trials, "trial");
        format!("in {own} of {own_trials}, against {other} of {other_trials}")
    }

    /// By trials, unless both groups do it about as widely, and one does it more times.
    fn how_often(&self) -> String {
        let [own, other] = self
            .shares()
            .map(|(present, all)| present as f64 / all as f64);
        let lead = if self.is_higher {
            own - other
        } else {
            other - own
        };
        if lead >= 0.25 {
            return self.in_trials();
        }
        let [own, other] = self.means();
        format!("{own:.1} times in a trial, against {other:.1}")
    }

    fn place(&self) -> String {
        match self.contrast.tasks_of(self.feature)[..] {
            [only] => format!("On {}", quoted(only.id())),
            ref tasks => format!("On the {} tasks where it ever fails", tasks.len()),
        }
    }

    /// "3/3 against 0/3".
    fn counts_of(&self, split: &Split) -> String {
        let [own, other] = self.contrast.tasks[split.task].groups().map(<[_]>::len);
        let [in_own, in_other] = split.present;
        format!("{in_own}/{own} against {in_other}/{other}")
    }

    fn task_of(&self, split: &Split) -> String {
        quoted(self.contrast.tasks[split.task].id())
    }

    /// The descriptions of those splits that lean this way, the furthest first.
    fn leaning(&self, mut described: Vec<(&Split, String)>) -> Vec<String> {
        described.retain(|(split, _)| split.gap(self.is_higher) > 1e-9);
        described.sort_by(|(a, _), (b, _)| b.gap(self.is_higher).total_cmp(&a.gap(self.is_higher)));
        described.into_iter().map(|(_, text)| text).collect()
    }

    fn on_passes(&self) -> String {
        let described = self.splits().iter().map(|split| {
            let text = format!("{} ({})", self.task_of(split), self.counts_of(split));
            (split, text)
        });
        let moved = self.leaning(described.collect());
        format!(
            "It passes {} often on {} of {}: {}.",
            if self.is_higher { "more" } else { "less" },
            moved.len(),
            counted(self.contrast.tasks.len(), "task"),
            listed(moved, MOST_NAMED)
        )
    }

    fn on_failures(&self) -> String {
        let mut described = Vec::new();
        for (feature, splits) in &self.contrast.splits {
            if !feature.is_failure() {
                continue;
            }
            for split in splits {
                let name = quoted(feature.subject);
                let counts = self.counts_of(split);
                let text = format!("{name} on {} (fails {counts})", self.task_of(split));
                described.push((split, text));
            }
        }
        let [own, other] = self.means();
        format!(
            "It fails {own:.1} tests and checks in a trial, against {other:.1}. The largest moves are {}.",
            listed(self.leaning(described), MOST_NAMED)
        )
    }

    /// Each group's mean of something else, with every task weighing the same.
    fn means_of(&self, measure: fn(&Row) -> Option<f64>) -> Option<[f64; 2]> {
        let tasks = &self.contrast.tasks;
        Some([
            mean_by_task(tasks, 0, measure)?,
            mean_by_task(tasks, 1, measure)?,
        ])
    }

    fn on_tokens(&self) -> String {
        let [own, other] = self.means().map(count);
        let parts = self.parts_of_tokens().unwrap_or_default();
        format!("It uses {own} tokens in a trial, against {other}.{parts}")
    }

    /// The three parts add up to the whole difference.
    fn parts_of_tokens(&self) -> Option<String> {
        let [own_turns, other_turns] = self.means_of(|row| row.turns.map(f64::from))?;
        let [own_output, other_output] = self.means_of(|row| Some(row.output_tokens? as f64))?;
        if other_turns == 0.0 {
            return None;
        }
        let [own, other] = self.means();
        let of_replies = own_output - other_output;
        let of_number = (own_turns - other_turns) * (other - other_output) / other_turns;
        let of_size = own - other - of_replies - of_number;
        Some(format!(
            " The number of requests ({own_turns:.1} against {other_turns:.1}) accounts for {}, their size for {}, and the replies for {}.",
            signed(of_number, count),
            signed(of_size, count),
            signed(of_replies, count)
        ))
    }

    fn on_time(&self) -> String {
        let [own, other] = self.means().map(|milliseconds| milliseconds / 1000.0);
        let mut text = format!(
            "A trial takes {}, against {}.",
            seconds(own),
            seconds(other)
        );
        if let Some([own_model, other_model]) =
            self.means_of(|row| Some(row.model_ms? as f64 / 1000.0))
        {
            let of_model = own_model - other_model;
            text += &format!(
                " The model accounts for {}, and tools, hooks and the agent itself for {}.",
                signed(of_model, seconds),
                signed(own - other - of_model, seconds)
            );
        }
        text
    }
}

fn mean_by_task(
    tasks: &[TaskTrials],
    group: usize,
    measure: fn(&Row) -> Option<f64>,
) -> Option<f64> {
    let mut means = Vec::new();
    for task in tasks {
        let rows = task.groups()[group].iter();
        means.push(mean(rows.filter_map(|row| measure(row)))?);
    }
    mean(means.into_iter())
}

fn signed(value: f64, write: fn(f64) -> String) -> String {
    let size = write(value.abs());
    if size == write(0.0) {
        size
    } else if value < 0.0 {
        format!("-{size}")
    } else {
        format!("+{size}")
    }
}

fn quoted(name: &str) -> String {
    format!("“{}”", clip(name, 160))
}
