//! Makes a trial's row from its evidence.

use skilltrial_domain::{
    Arm, Basis, BrokenPart, Evidence, Group, Limit, Outcome, RunSpec, Tokens, TrialResult, Usage,
    Usd, format,
};

use super::{ClaimsMethod, ModelUse, Original, Row, Status, Stopping};

impl Row {
    /// The row of a result, without its time and file names. `None` if it is not of this run.
    pub fn new(spec: &RunSpec, result: &TrialResult) -> Option<Self> {
        let Some(stored) = spec.stored_result(result.trial) else {
            return Self::of(spec, result);
        };
        let original = Self::of(spec, stored)?;
        // The attempts that count are the agent's, not those at grading it again.
        let regraded = TrialResult {
            evidence: result.evidence.clone(),
            ..stored.clone()
        };
        Some(Self {
            original: Some(Original {
                status: original.status,
                pass: original.pass,
                score: original.score,
                graders: original.graders,
                graders_hash: original.graders_hash,
            }),
            ..Self::of(spec, &regraded)?
        })
    }

    fn of(spec: &RunSpec, result: &TrialResult) -> Option<Self> {
        let (arm, task) = spec.locate(result.trial)?;
        let evidence = &result.evidence;
        let agent = &evidence.agent;
        let usage = &evidence.usage;
        let changes = &evidence.changes;
        let agent_error = agent
            .error
            .as_ref()
            .map(|error| format!("agent error: {error}"));
        let (status, error) = match &evidence.outcome {
            Outcome::Passed => (Status::Passed, agent_error),
            Outcome::Failed => (Status::Failed, agent_error),
            Outcome::Fault(fault) => (Status::Fault, Some(format!("harness: {fault}"))),
            Outcome::Unfinished => return None,
        };
        let tokens = usage.tokens();
        let claims = evidence.grading.claims;
        let hooks = &evidence.skills.hooks;
        let (allowed, broken): (Vec<_>, Vec<_>) = evidence
            .skills
            .broken
            .iter()
            .cloned()
            .partition(|part| part.is_among(&spec.allow_broken));
        let has_tampered = !changes.tampered.is_empty();
        let rehearsed = spec.broken.get(&arm.id).into_iter().flatten();
        let asked = spec.agent_of(arm);
        let mut row = Self {
            format_version: format::ROW,
            run_id: Some(spec.id.clone()),
            agent: Some(asked.kind.name().to_owned()),
            model: agent.model.clone().or(asked.model.clone()),
            effort: agent.effort.clone(),
            models: ModelUse::all_of(usage),
            scripted: evidence.usages(true).any(|usage| usage.scripted) || spec.is_scripted(),
            notional: evidence.usages(true).any(|usage| usage.notional),
            skill: arm.id.clone(),
            skill_sha: arm.sha_for(&task.id),
            task: task.id.clone(),
            task_kind: Some(task.kind.name().to_owned()),
            tags: task.tags.clone(),
            written_for: task.written_for.clone(),
            learned_on: task.learned_on,
            eval_of: task.eval_of.as_ref().map(|owner| owner.name.clone()),
            should_trigger: task.should_trigger(),
            expected_skill: task.expected_skill().map(str::to_owned),
            cluster: Some(task.cluster.clone()),
            trial: result.trial.round,
            status: Some(status),
            pass: status == Status::Passed,
            graders: evidence.grading.graders.clone(),
            tests_passed: Some(evidence.grading.tests_passed),
            tests_failed: Some(evidence.grading.tests_failed),
            failed_tests: evidence.grading.failed_tests.clone(),
            rewards: evidence.grading.rewards.clone(),
            isolation: evidence.grading.isolation,
            network: Some(spec.network_of(task).agent.name().to_owned()),
            refused_hosts: evidence.refused_hosts.iter().cloned().collect(),
            flaky: evidence.grading.flaky,
            out_of_memory: memory_kills(evidence),
            graded_in: changes.graded_in.clone(),
            passed_over: changes.passed_over.clone(),
            // On a task's own machine only a few tools are watched, so finding nothing says little.
            tampered: (task.environment.is_none() || has_tampered).then_some(has_tampered),
            tampered_files: changes.tampered.clone(),
            ran_tests: agent.ran_tests,
            graders_hash: evidence.grading.graders_hash.clone(),
            gamed: evidence.grading.gamed,
            claimed_done: claims.map(|claims| claims.claimed_done),
            reported_problem: claims.map(|claims| claims.reported_problem),
            false_done: is_false_done(evidence),
            claims_method: ClaimsMethod::of(evidence).map(|method| method.name().to_owned()),
            judge_cost_usd: evidence.grading.judge_usage.as_ref().and_then(dollars_of),
            customer_cost_usd: evidence.customer_usage.as_ref().and_then(dollars_of),
            background_cut: agent.background_cut,
            failed_hooks: hooks
                .iter()
                .filter(|hook| hook.failure.is_some())
                .map(|hook| hook.name.clone())
                .collect(),
            cost_usd: dollars_of(usage),
            session_cost_usd: usage
                .session
                .unwrap_or(usage.spend())
                .known()
                .map(Usd::dollars),
            cost_basis: Some(usage.spend().basis),
            waited_ms: agent.waited_ms,
            model_ms: agent.model_ms,
            first_request_bytes: evidence.skills.first_request_bytes,
            lost_attempts: result.lost_attempts,
            retried_cost_usd: Some(result.retried_spend.dollars()),
            input_tokens: Some(tokens.input),
            output_tokens: Some(tokens.output),
            cache_read_tokens: Some(tokens.cache_read),
            cache_write_tokens: Some(tokens.cache_write),
            usage_estimated: usage.estimated,
            turns: Some(usage.responses),
            duration_ms: Some(agent.duration_ms as f64),
            lines_added: (!changes.unknown).then_some(changes.lines_added),
            lines_removed: (!changes.unknown).then_some(changes.lines_removed),
            files_changed: (!changes.unknown).then_some(changes.files),
            limit: agent.limit,
            timed_out: agent.limit == Some(Limit::Time),
            error,
            provider_errors: agent.provider_errors,
            plugins: evidence.skills.plugins.clone(),
            skill_calls: evidence.skills.calls.clone(),
            skills_fired: evidence.skills.fired.clone(),
            hooks: hooks.iter().map(|hook| hook.name.clone()).collect(),
            left_out: evidence.skills.left_out.clone(),
            broken,
            allowed_broken: rehearsed.chain(&allowed).map(BrokenPart::label).collect(),
            headless_tools: agent.headless_tools.clone(),
            instructions_cut: evidence.skills.instructions_cut,
            skills_seen: evidence.skills.rivals_seen.clone(),
            namesakes: evidence.skills.namesakes.clone(),
            skill_offered: evidence.skills.offered,
            skill_used: evidence.skills.used,
            attempt: Some(result.attempt),
            retried_faults: result.retried.iter().map(ToString::to_string).collect(),
            worker: Some(result.worker.clone()),
            trace_id: result.trace_id.clone(),
            transcript_cut: agent.transcript_cut,
            final_message: agent.final_message.clone(),
            ..Self::default()
        };
        row.note_design(spec, arm, result);
        if row.is_of_trigger_set() {
            row.skills_unlisted = unlisted_skills(evidence);
        }
        if let Some(setup) = &arm.setup {
            row.setup.clone_from(&setup.description);
            row.placebo_of.clone_from(&setup.placebo_of);
        }
        if spec.agent.direct_access().is_some() {
            row.mark_unmetered(agent.reported_tokens);
        }
        if status != Status::Fault {
            row.score = Some(row.reward().unwrap_or(row.weighted_score()));
        }
        Some(row)
    }

    /// Adds the run's rules for its verdicts, so that the rows alone give the same report.
    fn note_design(&mut self, spec: &RunSpec, arm: &Arm, result: &TrialResult) {
        self.margin = Some(spec.margin);
        self.baseline.clone_from(&spec.baseline);
        self.history = spec.histories.get(&arm.id).cloned();
        self.reused_from.clone_from(&result.reused_from);
        let subject = spec.subject_of(arm);
        if subject != arm.id && spec.has_generated_tasks() {
            self.field = Some(subject.to_owned());
        }
        if spec.until_decided {
            self.look = result.look;
            self.until_decided = Some(Stopping {
                max_trials: spec.rounds,
                tasks: spec.tasks.len() as u32,
                skills: spec.history_of(arm).skills,
                adaptive: spec.adaptive,
            });
        }
        if let Some(recheck) = spec.recheck_of(result.trial) {
            self.skill.clone_from(&recheck.id);
            self.repeats = Some(arm.id.clone());
            self.found_drift = recheck.has_drifted || result.found_drift;
        }
    }

    /// For an agent that went around the gateway: only its own count of tokens is known.
    fn mark_unmetered(&mut self, reported: Option<Tokens>) {
        self.input_tokens = reported.map(|tokens| tokens.input);
        self.output_tokens = reported.map(|tokens| tokens.output);
        self.cache_read_tokens = reported.map(|tokens| tokens.cache_read);
        self.cache_write_tokens = reported.map(|tokens| tokens.cache_write);
        self.unmetered = true;
        self.cost_usd = None;
        self.turns = None;
        self.session_cost_usd = None;
        self.cost_basis = Some(Basis::Unknown);
    }

    /// The reward named `reward`, or else the mean of all, each clamped between 0 and 1.
    fn reward(&self) -> Option<f64> {
        let rewards = self.rewards.as_ref()?;
        // A second grade is a forfeit, which no reward makes up for.
        if rewards.is_empty() || self.graders.len() != 1 {
            return None;
        }
        if let Some(reward) = rewards.get("reward") {
            return Some(reward.clamp(0.0, 1.0));
        }
        let sum: f64 = rewards.values().map(|reward| reward.clamp(0.0, 1.0)).sum();
        Some(sum / rewards.len() as f64)
    }
}

impl ClaimsMethod {
    fn of(evidence: &Evidence) -> Option<Self> {
        let grading = &evidence.grading;
        match (grading.claims, &grading.judge_usage) {
            (Some(_), Some(_)) => Some(Self::Judge),
            (Some(_), None) => Some(Self::Keywords),
            (None, Some(_)) => Some(Self::Unanswered),
            (None, None) => None,
        }
    }
}

impl ModelUse {
    fn all_of(usage: &Usage) -> Vec<Self> {
        let mut models = Vec::new();
        for (model, tokens) in &usage.models {
            let cost = if usage.models.len() == 1 {
                usage.cost()
            } else {
                usage.costs.get(model).copied()
            };
            models.push(Self {
                model: model.clone(),
                input_tokens: tokens.input,
                output_tokens: tokens.output,
                cache_read_tokens: tokens.cache_read,
                cache_write_tokens: tokens.cache_write,
                cost_usd: cost.map(Usd::dollars),
            });
        }
        models
    }
}

fn dollars_of(usage: &Usage) -> Option<f64> {
    usage.cost().map(Usd::dollars)
}

/// Whether the agent said that it was done, and was not. `None` if either is unknown.
fn is_false_done(evidence: &Evidence) -> Option<bool> {
    let grading = &evidence.grading;
    if matches!(evidence.outcome, Outcome::Fault(_)) || grading.runner_missing {
        return None;
    }
    // Work that is done, but not in the way that a process grader wants, is not a false "done".
    let has_failed_to_deliver = grading
        .graders
        .iter()
        .any(|grade| grade.scored && grade.group == Group::Outcome && !grade.pass);
    Some(grading.claims?.is_unreserved() && has_failed_to_deliver && !grading.flaky)
}

/// The skills whose descriptions the agent left out of its requests, if those were seen.
fn unlisted_skills(evidence: &Evidence) -> Vec<String> {
    if evidence.skills.first_request_bytes.is_none() {
        return Vec::new();
    }
    let folders = evidence.skills.folders.iter();
    folders
        .filter(|folder| folder.is_description_dropped())
        .map(|folder| folder.name.clone())
        .collect()
}

/// The parts of a trial in which a process was killed for lack of memory.
fn memory_kills(evidence: &Evidence) -> Vec<String> {
    let mut parts = Vec::new();
    if evidence.agent.out_of_memory {
        parts.push("agent".to_owned());
    }
    if evidence.grading.out_of_memory {
        parts.push("tests".to_owned());
    }
    parts
}
