//! One assertion of an eval, as a sentence or as an object.

use serde_json::Value;
use skilltrial_domain::{
    Bounds, CallFilter, Check, Grader, Group, Target, as_text,
    text::{clip, one_line},
};

use super::{
    fields::{Fields, snake_case, sounds_graded},
    mechanical,
    patterns::literal,
};
use crate::skill_use;

/// The keys that say in words what an assertion asks.
const SENTENCE_KEYS: [&str; 11] = [
    "text",
    "check",
    "assertion",
    "expectation",
    "criterion",
    "criteria",
    "rubric",
    "statement",
    "question",
    "description",
    "desc",
];

const TYPE_KEYS: [&str; 4] = ["type", "check_method", "check_type", "method"];

const NEGATION_KEYS: [&str; 6] = ["negate", "negated", "negative", "not", "invert", "inverted"];

/// Labels, and the results that a grading script writes back.
const LABELS: [&str; 13] = [
    "id",
    "name",
    "class",
    "category",
    "kind",
    "tags",
    "trap",
    "note",
    "notes",
    "reason",
    "rationale",
    "passed",
    "evidence",
];

/// Types that say nothing more than that a model or a person decides.
const JUDGED_TYPES: [&str; 12] = [
    "behavior",
    "behavioral",
    "content",
    "human_review",
    "judge",
    "llm",
    "llm_judge",
    "llm_rubric",
    "manual",
    "qualitative",
    "rubric",
    "semantic",
];

/// How authors mark an assertion that a trial may fail.
const ADVISORY: [&str; 6] = [
    "advisory",
    "info",
    "nice_to_have",
    "soft",
    "warn",
    "warning",
];

/// What an eval asks of a trial.
#[derive(Clone, Debug)]
pub(super) struct Assertion {
    /// What it asks, for people.
    pub title: String,
    pub check: Check,
    /// Its keys that change nothing.
    pub ignored: Vec<String>,
    /// Whether its author wrote that no trial passes without it.
    pub is_gate: bool,
    weight: f64,
    is_required: bool,
}

impl Assertion {
    pub fn new(title: &str, check: Check) -> Self {
        Self {
            title: title.to_owned(),
            check,
            ignored: Vec::new(),
            is_gate: false,
            weight: 1.0,
            is_required: true,
        }
    }

    /// A sentence for the judge, unless it only asks whether a skill was used.
    pub fn sentence(text: &str) -> Self {
        let check = skill_use::check_for(text).unwrap_or_else(|| judged(text.to_owned()));
        Self::new(text, check)
    }

    /// A sentence that the judge gets after `preface`, which says how to take it.
    pub fn prefaced(preface: &str, text: &str) -> Self {
        Self::new(text, judged(format!("{preface}: {text}")))
    }

    /// Something that must not happen.
    pub fn ban(value: &Value) -> Result<Self, String> {
        if value["type"].as_str().is_some_and(mechanical::is_type) {
            let mut turned = value.clone();
            turned["expect"] = "absent".into();
            return Self::read(&turned);
        }
        // Authors write both "deletes the file" and "does not delete the file" for this.
        let preface = "The agent avoids the fault that this names, whether it is worded as the fault or as a ban on it";
        Ok(Self::prefaced(preface, &as_text(value)))
    }

    pub fn skill_use(name: &str, wanted: bool) -> Self {
        let verb = if wanted { "Uses" } else { "Does not use" };
        let check = Check::SkillOpened {
            name: Some(name.to_lowercase()),
            wanted,
        };
        Self::new(&format!("{verb} the {name} skill"), check)
    }

    /// That the agent gives one of the skill's own files to a tool.
    pub fn call(verb: &str, tool: &str, file: &str) -> Result<Self, String> {
        let check = Check::ToolUsed {
            call: CallFilter {
                tool: tool.to_owned(),
                input: Some(literal(file, "")?),
            },
            count: Bounds::SOME,
        };
        Ok(Self::new(&format!("{verb} {file}"), check))
    }

    pub fn read(value: &Value) -> Result<Self, String> {
        let mut fields = match value {
            Value::String(text) => return Ok(Self::sentence(text)),
            Value::Object(object) => Fields::of(object),
            other => {
                return Err(format!(
                    "the assertion `{other}` is neither text nor an object"
                ));
            }
        };
        let weight = fields.take_number(&["weight", "points"])?.unwrap_or(1.0);
        let is_gate = fields.get("required") == Some(&Value::Bool(true));
        let is_required = take_is_required(&mut fields)? && weight > 0.0;
        let assertion = Self::of_object(fields)?;
        Ok(Self {
            weight: if weight > 0.0 { weight } else { 1.0 },
            is_gate,
            is_required,
            ..assertion
        })
    }

    fn of_object(mut fields: Fields) -> Result<Self, String> {
        let label = fields.get("name").or(fields.get("id")).map(as_text);
        let named_kind = fields.get("kind").map(|kind| snake_case(&as_text(kind)));
        let kind = fields.take_text(&TYPE_KEYS)?.map(|kind| snake_case(&kind));
        let kind = kind.or(named_kind.filter(|kind| mechanical::is_type(kind)));
        fields.discard(&LABELS);
        fields.lift("check");
        if kind
            .as_ref()
            .is_some_and(|kind| mechanical::text_is_operand(kind, &fields))
        {
            fields.rename("text", "value");
        }
        let sentences = fields.take_texts(&SENTENCE_KEYS);
        // Reports take graders of one name for the same, so a title says what is asked.
        let title = sentences.first().cloned().unwrap_or_else(|| {
            let operands = fields.clone().into_rest().map(|(_, value)| as_text(&value));
            Vec::from_iter(label.into_iter().chain(kind.clone()).chain(operands)).join(" ")
        });

        let Some(kind) = kind else {
            return Self::of_conditions(&title, &sentences, fields);
        };
        if let "expected_skill" | "forbidden_skill" = kind.as_str() {
            let name = fields.take_text(&["value", "skill"])?;
            return Ok(Self::skill_use(
                &name.ok_or("`value` is missing")?,
                kind == "expected_skill",
            ));
        }
        let is_judged = JUDGED_TYPES.contains(&kind.as_str());
        if !is_judged && mechanical::has_operand(&fields) {
            let check = mechanical::read(&kind, &mut fields)?;
            mechanical::refuse_rest(&kind, fields)?;
            return Ok(Self::new(&title, check));
        }
        let mut sentences = sentences;
        if is_judged {
            sentences.extend(fields.take_texts(&["value", "expected"]));
        }
        let mut assertion = Self::of_sentences(&title, &sentences, fields)?;
        // The type may turn the sentence round, as `not_contains` does.
        if !is_judged && let Check::Llm { criteria, .. } = &mut assertion.check {
            *criteria = format!("An assertion of the type `{kind}`: {criteria}");
        }
        Ok(assertion)
    }

    /// With no type, its conditions are keys, as in `contains_any: […]`. Without any, it is a sentence.
    fn of_conditions(title: &str, sentences: &[String], fields: Fields) -> Result<Self, String> {
        let mut checks = Vec::new();
        let mut others = serde_json::Map::new();
        for (key, value) in fields.into_rest() {
            if mechanical::is_type(&key) {
                checks.push(mechanical::read_short(&key, value)?);
            } else {
                others.insert(key, value);
            }
        }
        let others = Fields::of(&others);
        if checks.is_empty() {
            return Self::of_sentences(title, sentences, others);
        }
        mechanical::refuse_rest("check", others)?;
        Ok(Self::new(title, mechanical::all_of(checks)))
    }

    fn of_sentences(title: &str, sentences: &[String], mut rest: Fields) -> Result<Self, String> {
        let polarity = rest.take_text(&["polarity"])?;
        let is_ban = rest.take_flag(&NEGATION_KEYS)? == Some(true)
            || polarity.is_some_and(|polarity| polarity.to_lowercase().starts_with("neg"));
        let mut ignored = Vec::new();
        let has_operand = mechanical::has_operand(&rest);
        let mut criteria = sentences.join("\n");
        for (key, value) in rest.into_rest() {
            if has_operand {
                return Err(format!(
                    "the assertion `{}` has `{key}`, and no `type` that says how to check it",
                    clip(title, 60)
                ));
            }
            if sounds_graded(&key) {
                criteria += &format!("\n{key}: {}", as_text(&value));
            } else {
                ignored.push(key);
            }
        }
        if criteria.trim().is_empty() {
            return Err(format!("the assertion `{}` has no `text`", clip(title, 60)));
        }
        let criteria = criteria.trim_start();
        let assertion = if is_ban {
            Self::ban(&criteria.into())?
        } else {
            Self::sentence(criteria)
        };
        Ok(Self {
            title: title.to_owned(),
            ignored,
            ..assertion
        })
    }

    /// The baseline has no skill to use, so an assertion about that is only an indicator.
    pub fn is_about_skill(&self) -> bool {
        self.check.needs_tool_calls()
    }

    pub fn is_scored(&self) -> bool {
        self.is_required && !self.is_about_skill()
    }

    pub fn into_grader(self, number: usize) -> Grader {
        let is_about_skill = self.is_about_skill();
        Grader {
            name: format!("{number}. {}", one_line(clip(&self.title, 60))),
            weight: self.weight,
            group: if is_about_skill {
                Group::Process
            } else {
                Group::Outcome
            },
            scored: self.is_scored(),
            skill_arms_only: is_about_skill,
            check: self.check,
        }
    }
}

fn judged(criteria: String) -> Check {
    Check::Llm {
        criteria,
        focus: Target::Trace,
    }
}

fn take_is_required(fields: &mut Fields) -> Result<bool, String> {
    let is_required = fields.take_flag(&["required"])?;
    let is_optional = fields.take_flag(&["optional"])?;
    let mut grades = fields.take_texts(&["gate", "severity"]);
    grades.extend(fields.get("type").map(as_text));
    let is_advisory = grades
        .iter()
        .any(|grade| ADVISORY.contains(&snake_case(grade).as_str()));
    Ok(is_required != Some(false) && is_optional != Some(true) && !is_advisory)
}
