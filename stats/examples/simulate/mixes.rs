//! Suites of seven tasks, with baseline pass rates like those that users meet.

use rand::RngExt;
use statrs::distribution::{Beta, ContinuousCDF};

use crate::trials::Random;
use crate::worlds::Rates;

pub const TASKS: usize = 7;

pub struct Mix {
    pub name: &'static str,
    draw_rate: fn(&mut Random) -> f64,
}

pub const FITTED: Mix = Mix {
    name: "fitted",
    draw_rate: |random| beta(0.43, 0.13, random),
};

pub const MIXES: [Mix; 3] = [
    FITTED,
    Mix {
        name: "calibrated",
        draw_rate: |random| match random.random_range(0..5) {
            0 | 1 => 0.98,
            2 => 0.02,
            _ => beta(2.0, 2.0, random),
        },
    },
    Mix {
        name: "middling",
        draw_rate: |random| beta(4.0, 4.0, random),
    },
];

impl Mix {
    /// Tasks share the gain by the room that each has. A suite with too little is drawn again.
    pub fn draw(&self, gain: f64, random: &mut Random) -> Vec<Rates> {
        loop {
            let rates: Vec<f64> = (0..TASKS).map(|_| (self.draw_rate)(random)).collect();
            let room = 1.0 - rates.iter().sum::<f64>() / TASKS as f64;
            if room > gain {
                let suite = rates.iter().map(|rate| Rates::closing(*rate, gain / room));
                return suite.collect();
            }
        }
    }

    /// As many suites as a figure needs, so that designs can be compared on the same ones.
    pub fn suites(&self, gain: f64, count: u32, random: &mut Random) -> Vec<Vec<Rates>> {
        (0..count).map(|_| self.draw(gain, random)).collect()
    }
}

fn beta(a: f64, b: f64, random: &mut Random) -> f64 {
    let distribution = Beta::new(a, b).expect("both shapes are positive");
    distribution.inverse_cdf(random.random())
}
