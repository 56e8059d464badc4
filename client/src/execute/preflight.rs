//! The checks that come before a run's first trial.

use skilltrial_domain::AgentKind;

use crate::{
    Client, Error,
    execute::{rehearse::check_before_spending, required_tests::require_solutions_tests},
    plan::run_plan::RunPlan,
    request::options::RunOptions,
};

/// Makes every check that comes before a plan's first trial, and gives its spec what they found.
pub(crate) async fn check_plan(
    client: &Client,
    plan: &mut RunPlan,
    options: &RunOptions,
) -> Result<(), Error> {
    // The oracle is how a user finds out whether the solutions pass.
    if plan
        .spec
        .agents()
        .any(|agent| agent.kind != AgentKind::Oracle)
    {
        require_solutions_tests(client, plan).await?;
    }
    check_before_spending(client, plan).await?;
    plan.keep_to_checked_platform(options)?;
    plan.spec.spent_before = client.take_cost_of_questions();
    Ok(())
}
