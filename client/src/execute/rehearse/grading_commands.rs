//! Looks for the programs that graders run. Without one, every arm would fail alike.

use std::collections::{BTreeMap, BTreeSet};

use skilltrial_domain::{Arm, Check, Problem, RunSpec, Task};
use skilltrial_formats::{Tool, programs_in};

use crate::{
    Client, Error,
    execute::{
        check::run_free_check,
        rehearse::{probes, spec::rehearsal_of},
    },
    plan::{run_plan::RunPlan, unfit_evals::UnfitEvals},
};

pub(super) async fn check_grading_commands(
    client: &Client,
    plan: &RunPlan,
    unfit: &mut UnfitEvals,
) -> Result<(), Error> {
    let mut by_image = BTreeMap::<_, Vec<&Task>>::new();
    for task in &plan.spec.tasks {
        if !programs_of(task).is_empty() {
            by_image.entry(&task.image).or_default().push(task);
        }
    }
    if by_image.is_empty() {
        return Ok(());
    }
    let mut lookups = Vec::new();
    for tasks in by_image.values() {
        let programs = tasks.iter().flat_map(|task| programs_of(task)).collect();
        lookups.push(Task {
            probes: probes::for_tools(&programs),
            ..tasks[0].clone()
        });
    }
    let spec = RunSpec {
        arms: vec![Arm::baseline()],
        ..rehearsal_of(&plan.spec, lookups, None, 1)
    };
    let title = "looking for the graders' programs, for free";
    let results = run_free_check(client, plan, &spec, title).await?;
    for (tasks, result) in by_image.values().zip(results) {
        for task in tasks {
            let mut programs = programs_of(task).into_iter();
            if let Some(program) =
                programs.find_map(|program| probes::missing(&program, &result.evidence.probes))
            {
                let cause = format!(
                    "task `{}` is graded by running {program}, which the image lacks",
                    task.id
                );
                let remedy = "install it with --setup, name an --image that has it, or leave the task out with --tasks";
                unfit.add(task, Problem::new(cause, remedy))?;
            }
        }
    }
    Ok(())
}

fn programs_of(task: &Task) -> BTreeSet<Tool> {
    let mut programs = BTreeSet::new();
    for check in task.graders.iter().flat_map(|grader| grader.check.parts()) {
        if let Check::Command { command, .. } = check {
            programs.extend(programs_in(command).into_iter().map(Tool::Program));
        }
    }
    programs
}
