//! In a repository of skills, evals that can't run are left out, so that they stop no other skill.

use std::collections::BTreeMap;

use skilltrial_domain::{
    Caveat, CaveatCode, Problem, RunSpec, Task,
    text::{clip, counted, one_line},
};

use crate::Client;

const MOST_CHARACTERS: usize = 500;

/// The tasks that are to be left out, each with its problem.
#[derive(Default)]
pub(crate) struct UnfitEvals(BTreeMap<String, Problem>);

impl UnfitEvals {
    /// Any other task's problem is the run's.
    pub fn add(&mut self, task: &Task, problem: Problem) -> Result<(), Problem> {
        if task.eval_of.is_none() {
            return Err(problem);
        }
        self.0.entry(task.id.clone()).or_insert(problem);
        Ok(())
    }

    /// Takes them out, with a caveat for each skill. A run that would have no task is refused.
    pub fn leave_out(mut self, client: &Client, spec: &mut RunSpec) -> Result<(), Problem> {
        if self.0.len() == spec.tasks.len()
            && let Some((_, problem)) = self.0.pop_first()
        {
            return Err(problem);
        }
        let mut by_skill = BTreeMap::<_, Vec<_>>::new();
        for task in spec
            .tasks
            .extract_if(.., |task| self.0.contains_key(&task.id))
        {
            let skill = task.eval_of.map(|owner| owner.name).unwrap_or_default();
            by_skill.entry(skill).or_default().push(&self.0[&task.id]);
        }
        for (skill, problems) in by_skill {
            let evals = counted(problems.len(), "eval");
            let cause = one_line(clip(&problems[0].cause, MOST_CHARACTERS));
            let message = format!("Left out: {evals} of {skill}, because {cause}.");
            client.note(format!("{message} Hint: {}", problems[0].remedy));
            spec.caveats
                .push(Caveat::new(CaveatCode::TaskLeftOut, message));
        }
        Ok(())
    }
}
