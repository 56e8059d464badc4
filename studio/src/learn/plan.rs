//! What `learn` would do, and what it might cost.

use skilltrial_client::internal::SessionSize;
use skilltrial_domain::format;

use super::{Method, inputs::LearningInputs};
use crate::{StudyPlan, prices::round_to_cents};

#[derive(Default)]
struct Sessions {
    learner: u64,
    /// Trials of the learned skills.
    trials: u64,
    teacher: u64,
}

impl Sessions {
    fn cost(&self, learner_price: Option<f64>, teacher_price: Option<f64>) -> Option<f64> {
        let of_learner = learner_price? * (self.learner + self.trials) as f64;
        let of_teacher = teacher_price? * self.teacher as f64;
        Some(round_to_cents(of_learner + of_teacher))
    }
}

impl LearningInputs<'_> {
    pub fn plan(&self) -> StudyPlan {
        let tasks = self.seen().count() as u64;
        let mut least = Sessions::default();
        let mut most = Sessions::default();
        for method in &self.how.methods {
            let rounds = u64::from(method.rounds(self.how.rounds));
            most.learner += tasks * rounds;
            if *method == Method::TeacherFeedback {
                // It stops at the first pass, and the last round is not tried.
                let tried_rounds = rounds - 1;
                least.learner += tasks;
                least.trials += tasks * tried_rounds.min(1);
                most.trials += tasks * tried_rounds;
                most.teacher += tasks * tried_rounds;
            } else {
                least.learner += tasks * rounds;
            }
        }
        let learner = self.tested.priced(self.options);
        let teacher = self.teacher.priced(self.options);
        let learner_price = learner.agent.price_of(SessionSize::READING_OR_SOLVING);
        let teacher_price = teacher.agent.price_of(SessionSize::READING_OR_SOLVING);
        let low = least.cost(learner_price, teacher_price);
        let high = most.cost(learner_price, teacher_price);
        let estimate_usd = low.zip(high).map(Into::into);
        StudyPlan {
            format_version: format::PRINTED,
            sections: Vec::new(),
            parts: Vec::new(),
            trials: [least.trials, most.trials],
            sessions: [least.learner + least.teacher, most.learner + most.teacher],
            paid: estimate_usd != Some([0.0; 2]),
            estimate_usd,
            estimated_from: learner.basis,
            folder: self.folder.path.clone(),
        }
    }
}
