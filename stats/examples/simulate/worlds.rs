//! Populations of tasks with known pass rates.

use rand::RngExt;

use crate::trials::Random;

/// A task's true pass rates.
#[derive(Clone, Copy)]
pub struct Rates {
    pub skill: f64,
    pub baseline: f64,
}

impl Rates {
    pub fn gaining(baseline: f64, gain: f64) -> Self {
        Self {
            skill: baseline + gain,
            baseline,
        }
    }

    /// The skill turns `share` of the baseline's failures into passes.
    pub fn closing(baseline: f64, share: f64) -> Self {
        Self::gaining(baseline, share * (1.0 - baseline))
    }
}

pub struct World {
    pub name: &'static str,
    /// Δ over the whole population.
    pub delta: f64,
    pub draw_task: fn(&mut Random) -> Rates,
}

impl World {
    pub fn draw(&self, tasks: usize, random: &mut Random) -> Vec<Rates> {
        (0..tasks).map(|_| (self.draw_task)(random)).collect()
    }

    /// The same baselines, with a skill that does nothing.
    pub fn draw_without_effect(&self, tasks: usize, random: &mut Random) -> Vec<Rates> {
        (0..tasks)
            .map(|_| Rates::gaining((self.draw_task)(random).baseline, 0.0))
            .collect()
    }
}

pub fn true_delta(tasks: &[Rates]) -> f64 {
    tasks
        .iter()
        .map(|task| task.skill - task.baseline)
        .sum::<f64>()
        / tasks.len() as f64
}

pub const EVEN_GAIN: World = World {
    name: "even gain",
    delta: 0.25,
    draw_task: |random| Rates::gaining(random.random_range(0.1..0.7), 0.25),
};

pub const WORLDS: [World; 7] = [
    World {
        name: "saturated",
        delta: 0.02,
        draw_task: |_| Rates::closing(0.98, 1.0),
    },
    World {
        name: "near ceiling",
        delta: 0.0625,
        draw_task: |random| Rates::closing(random.random_range(0.8..0.95), 0.5),
    },
    World {
        name: "middling",
        delta: 0.1,
        draw_task: |random| Rates::gaining(random.random_range(0.35..0.55), 0.1),
    },
    World {
        name: "bimodal",
        delta: 0.1,
        draw_task: |random| Rates::closing(if random.random() { 0.05 } else { 0.95 }, 0.2),
    },
    EVEN_GAIN,
    World {
        name: "one in five",
        delta: 0.16,
        draw_task: |random| {
            if random.random_bool(0.2) {
                Rates::gaining(0.1, 0.8)
            } else {
                Rates::gaining(0.9, 0.0)
            }
        },
    },
    World {
        name: "mixed",
        delta: 0.0,
        draw_task: |random| {
            Rates::gaining(
                random.random_range(0.3..0.7),
                if random.random() { 0.3 } else { -0.3 },
            )
        },
    },
];
