//! One eval, under any of the names that authors give its parts.
//!
//! Invariant: a key that could change a grade is honoured, or the eval is refused by that key's name.

use std::collections::BTreeMap;

use serde_json::Value;
use skilltrial_domain::{AgentSettings, MAX_TIMEOUT_SEC, SHELL_TOOL, as_text, text::nearest};

use super::{
    assertion::Assertion,
    fields::{Fields, has_stem, items_of, sounds_graded},
    mechanical,
};

pub(super) const PROMPT_KEYS: [&str; 10] = [
    "prompt",
    "question",
    "query",
    "user_request",
    "user_prompt",
    "user_message",
    "user_input",
    "task",
    "request",
    "input",
];

const ASSERTION_KEYS: [&str; 13] = [
    "expectations",
    "assertions",
    "expectation",
    "assertion",
    "assert",
    "checks",
    "criteria",
    "success_criteria",
    "acceptance_criteria",
    "expected_behavior",
    "expected_behaviors",
    "expected_behaviour",
    "shared_assertions",
];

const BAN_KEYS: [&str; 8] = [
    "anti_expectations",
    "anti_patterns",
    "failure_conditions",
    "forbidden_behavior",
    "forbidden_behaviors",
    "must_not",
    "negative_assertions",
    "should_not",
];

const FILE_KEYS: [&str; 4] = ["files", "input_files", "file", "attachments"];

const FIXTURE_KEYS: [&str; 3] = ["fixtures", "fixture", "fixture_dir"];

/// What only describes an eval, or sets up a runner that we are not. The agent has all its tools.
const LABELS: [&str; 27] = [
    "name",
    "eval_name",
    "title",
    "description",
    "desc",
    "note",
    "notes",
    "rationale",
    "trap",
    "category",
    "kind",
    "type",
    "scenario",
    "difficulty",
    "priority",
    "severity",
    "mode",
    "suite",
    "evaluation_modes",
    "routing_context",
    "baseline",
    "metadata",
    "skill",
    "skill_name",
    "tools",
    "allowed_tools",
    "runs",
];

/// An unknown key with one of these words is about what the agent is given.
const INPUT_STEMS: [&str; 14] = [
    "command",
    "conversation",
    "cwd",
    "env",
    "file",
    "fixture",
    "follow",
    "history",
    "input",
    "message",
    "mock",
    "precondition",
    "setup",
    "turn",
];

/// The starts of the names that agents, shells and the sandbox go by.
const RESERVED_VARIABLES: [&str; 14] = [
    "ANTHROPIC_",
    "BASH_",
    "CLAUDE_",
    "CODEX_",
    "GEMINI_",
    "HOME",
    "HTTP",
    "LD_",
    "NODE_",
    "NO_PROXY",
    "OPENAI_",
    "OPENCODE_",
    "PATH",
    "SKILLTRIAL_",
];

/// Which skill should take an eval's prompt, as far as it says.
#[derive(Clone, Debug, Default)]
pub(super) struct Routing {
    /// Whether the skill whose eval it is should.
    pub should_trigger: Option<bool>,
    pub expected: Option<String>,
    pub forbidden: Vec<String>,
    /// Whether several skills would each be right.
    pub has_alternatives: bool,
}

/// The parts of an eval that make a request.
#[derive(Clone)]
pub(super) struct Request {
    pub prompt: String,
    pub routing: Routing,
    pub files: Vec<Value>,
    /// As `files`, but a folder among these is the workspace itself.
    pub fixtures: Vec<Value>,
}

/// The rest.
pub(super) struct Grading {
    pub assertions: Vec<Assertion>,
    pub later_messages: Vec<String>,
    pub tags: Vec<String>,
    pub timeout_sec: Option<u64>,
    pub pass_score: Option<f64>,
    pub agent: AgentSettings,
    /// The keys that change nothing.
    pub ignored: Vec<String>,
}

impl Request {
    pub fn take(fields: &mut Fields) -> Result<Self, String> {
        fields.lift("execution");
        fields.lift("setup");
        if fields.get("input").is_some_and(Value::is_object) {
            fields.lift("input");
        }
        let mut prompt = fields
            .take_text(&PROMPT_KEYS)?
            .ok_or("the `prompt` is missing or empty, so it asks nothing of an agent")?;
        if let Some((_, context)) = fields.take(&["context"]) {
            prompt += &format!("\n\nContext: {}", as_text(&context));
        }
        // Some authors use `fixture` to note that they have yet to make one.
        if fields
            .get("fixture")
            .is_some_and(|fixture| fixture["status"].is_string())
        {
            fields.discard(&["fixture"]);
        }
        Ok(Self {
            prompt,
            routing: Routing::take(fields)?,
            files: fields.take_items(&FILE_KEYS),
            fixtures: fields.take_items(&FIXTURE_KEYS),
        })
    }
}

impl Routing {
    fn take(fields: &mut Fields) -> Result<Self, String> {
        let mut routing = Self {
            should_trigger: fields.take_flag(&[
                "should_trigger",
                "should_activate",
                "should_invoke",
            ])?,
            forbidden: fields.take_texts(&["forbidden_skills", "must_not_activate"]),
            has_alternatives: !fields.take_texts(&["acceptable_skills"]).is_empty(),
            expected: None,
        };
        let nested = fields.take_raw("routing");
        let nested = nested.and_then(|nested| {
            nested
                .pointer("/target_present/expected_selected_skill")
                .cloned()
        });
        let named = fields.take_raw("expected_skill");
        match named
            .or_else(|| fields.take_raw("expected_activation"))
            .or(nested)
        {
            Some(Value::String(name)) if !["", "none"].contains(&name.trim()) => {
                routing.expected = Some(name.trim().to_owned());
            }
            Some(Value::Array(_)) => routing.has_alternatives = true,
            Some(said) => routing.should_trigger = routing.should_trigger.or(Some(said == true)),
            None => {}
        }
        Ok(routing)
    }

    /// Whether the skill with those names should take the prompt, if the eval says.
    pub fn wants(&self, own_names: &[String]) -> Option<bool> {
        let is_own = |name: &String| is_among(name, own_names);
        if self.forbidden.iter().any(is_own) {
            return Some(false);
        }
        match &self.expected {
            Some(expected) if self.should_trigger.is_none() && !own_names.is_empty() => {
                Some(is_own(expected))
            }
            Some(_) => self.should_trigger.or(Some(true)),
            None => self.should_trigger,
        }
    }
}

/// Whether a key that no reader knows is named like one that says what the agent is given.
pub(super) fn sounds_given(key: &str) -> bool {
    has_stem(key, &INPUT_STEMS)
}

/// Whether `name`, with or without a plugin's before it, is one of those.
pub(super) fn is_among(name: &str, names: &[String]) -> bool {
    let short = name
        .trim_start_matches('/')
        .rsplit(':')
        .next()
        .unwrap_or(name);
    names.iter().any(|own| own.eq_ignore_ascii_case(short))
}

impl Grading {
    /// `is_file` says whether a text names a file beside the evals.
    pub fn read(mut fields: Fields, is_file: &dyn Fn(&str) -> bool) -> Result<Self, String> {
        let timeout = fields.take_number(&["timeout_seconds", "timeout_sec"])?;
        let turns = fields.take_number(&["max_turns"])?;
        let mut grading = Self {
            assertions: take_assertions(&mut fields)?,
            later_messages: take_later_messages(&mut fields)?,
            tags: fields.take_texts(&["tags"]),
            timeout_sec: timeout.map(|seconds| (seconds as u64).clamp(1, MAX_TIMEOUT_SEC)),
            pass_score: take_pass_score(&mut fields)?,
            agent: AgentSettings {
                max_turns: turns.map(|turns| (turns as u32).max(1)),
                system_prompt: fields.take_text(&["system_prompt", "append_system_prompt"])?,
                env: take_variables(&mut fields)?,
                ..AgentSettings::default()
            },
            ignored: Vec::new(),
        };
        if grading.pass_score.is_some_and(|share| share < 1.0)
            && grading.assertions.iter().any(|one| one.is_gate)
        {
            let cause =
                "`pass_threshold` would let it pass without an assertion that is `required`";
            return Err(cause.to_owned());
        }
        for assertion in &mut grading.assertions {
            grading.ignored.append(&mut assertion.ignored);
        }
        // skill-creator has this for people, and grades by the assertions alone.
        let description = fields.take(&["expected_output"]);
        let is_only_described = !grading.assertions.iter().any(Assertion::is_scored);
        if is_only_described && let Some((_, description)) = description {
            grading
                .assertions
                .push(Assertion::sentence(&as_text(&description)));
        }
        fields.discard(&LABELS);
        for (key, value) in fields.into_rest() {
            grading.add_unknown(key, value, is_file)?;
        }
        Ok(grading)
    }

    fn add_unknown(
        &mut self,
        key: String,
        value: Value,
        is_file: &dyn Fn(&str) -> bool,
    ) -> Result<(), String> {
        if mechanical::is_type(&key) && key != "command" {
            let title = format!("{key} {}", as_text(&value));
            let check = mechanical::read_short(&key, value)?;
            self.assertions.push(Assertion::new(&title, check));
        } else if sounds_graded(&key) {
            // A flag, a number or a script has a meaning that only its author's runner knows.
            let is_plain = !value.is_boolean() && !value.is_number();
            let items = items_of(value);
            if !is_plain || items.iter().filter_map(Value::as_str).any(is_file) {
                return Err(format!(
                    "`{key}` would change the grade, and is not supported"
                ));
            }
            let preface = format!("The work is as the eval's author asks under `{key}`");
            let text = Vec::from_iter(items.iter().map(as_text)).join("; ");
            self.assertions.push(Assertion::prefaced(&preface, &text));
        } else if sounds_given(&key) || PROMPT_KEYS.contains(&key.as_str()) {
            return Err(format!(
                "`{key}` would change what the agent is given, and is not supported"
            ));
        } else if let Some(meant) =
            nearest(&key, ["assertions", "expectations", "files"].into_iter())
        {
            return Err(format!("`{key}` is not a key; did you mean `{meant}`?"));
        } else {
            self.ignored.push(key);
        }
        Ok(())
    }
}

fn take_assertions(fields: &mut Fields) -> Result<Vec<Assertion>, String> {
    let mut assertions = Vec::new();
    for item in fields.take_items(&ASSERTION_KEYS) {
        assertions.push(Assertion::read(&item)?);
    }
    for item in fields.take_items(&BAN_KEYS) {
        assertions.push(Assertion::ban(&item)?);
    }
    for answer in fields.take_texts(&["ground_truth", "reference_answer", "expected_answer"]) {
        let preface = "The work agrees in substance with this account of the right result";
        assertions.push(Assertion::prefaced(preface, &answer));
    }
    for path in fields.take_texts(&["expected_script"]) {
        assertions.push(Assertion::call(
            "Runs",
            SHELL_TOOL,
            path.rsplit('/').next().unwrap_or(&path),
        )?);
    }
    for path in fields.take_texts(&["expected_references"]) {
        assertions.push(Assertion::call("Reads", "Read", &path)?);
    }
    Ok(assertions)
}

/// A variable that is null is one that the agent goes without, as it does anyway.
fn take_variables(fields: &mut Fields) -> Result<BTreeMap<String, String>, String> {
    let Some((_, given)) = fields.take(&["env"]) else {
        return Ok(BTreeMap::new());
    };
    let given = given.as_object().ok_or("`env` must map names to values")?;
    let mut variables = BTreeMap::new();
    for (name, value) in given.iter().filter(|(_, value)| !value.is_null()) {
        let is_plain =
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_plain
            || RESERVED_VARIABLES
                .iter()
                .any(|start| name.to_uppercase().starts_with(start))
        {
            return Err(format!(
                "`env` sets {name}, which could change how the agent itself runs"
            ));
        }
        variables.insert(name.clone(), as_text(value));
    }
    Ok(variables)
}

fn take_later_messages(fields: &mut Fields) -> Result<Vec<String>, String> {
    let Some((key, value)) = fields.take(&["follow_ups", "follow_up", "follow_up_prompts"]) else {
        return Ok(Vec::new());
    };
    let texts = items_of(value)
        .into_iter()
        .map(|item| item.as_str().map(str::to_owned));
    Option::from_iter(texts).ok_or(format!("`{key}` must be a list of texts"))
}

pub(super) fn take_pass_score(fields: &mut Fields) -> Result<Option<f64>, String> {
    match fields.take_number(&["pass_threshold"])? {
        Some(share) if share == 0.0 || share > 1.0 => {
            Err("`pass_threshold` must be a share of the checks, above 0 and at most 1".to_owned())
        }
        share => Ok(share),
    }
}
