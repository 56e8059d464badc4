//! Has an agent read a skill, and turns what it finds into briefs for the tasks' authors.
//!
//! Invariant: a [`Brief`] is all that an author learns of the skill. It has none of its promises,
//! and nothing that quotes it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use skilltrial_client::Error;
use skilltrial_domain::text::clip;

use super::language::Language;
use crate::{
    batches::{BatchRunner, SessionRequest},
    prompt::Prompt,
    skill_text::SkillText,
};

/// The analyst thinks of at least this many, so that a small suite gets the most typical.
const LEAST_SCENARIOS: usize = 8;
const LEAST_NEGATIVE_SCENARIOS: usize = 2;

/// What kind of work a skill is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Domain {
    /// Code, which hidden tests grade.
    Coding,
    /// Serving someone with tools, by rules.
    ToolWorkflow,
    /// Documents, which a judge grades.
    Writing,
    /// Nothing that a task could test.
    Other,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Analysis {
    summary: String,
    pub domain: Domain,
    languages: Vec<String>,
    promises: Vec<String>,
    tools: Vec<Tool>,
    rules: Vec<String>,
    scenarios: Vec<Scenario>,
    negative_scenarios: Vec<Scenario>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Tool {
    pub name: String,
    description: String,
    inputs: BTreeMap<String, String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Scenario {
    pub title: String,
    request: String,
    outcome: String,
    #[serde(skip_serializing)]
    pub language: Language,
}

#[derive(Clone, Serialize)]
pub(super) struct Brief {
    pub scenario: Scenario,
    pub negative: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<Tool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    rules: Vec<String>,
}

/// How many of a suite's tasks are of each kind.
struct Shares {
    positive: usize,
    negative: usize,
}

/// About a quarter are negative.
fn shares(count: u32) -> Shares {
    let negative = (count as usize + 1) / 4;
    Shares {
        positive: count as usize - negative,
        negative,
    }
}

/// The analysis, or why there is none.
pub(super) async fn understand(
    runner: &mut BatchRunner,
    skill: &SkillText,
    count: u32,
) -> Result<Result<Analysis, String>, Error> {
    if skill.is_empty() {
        return Ok(Err("the skill has no text to read".to_owned()));
    }
    skill.note_overflow(&runner.client);
    let shares = shares(count);
    let mut material = skill.material().map_err(anyhow::Error::from)?;
    material["scenariosWanted"] = shares.positive.max(LEAST_SCENARIOS).into();
    material["negativeScenariosWanted"] = shares.negative.max(LEAST_NEGATIVE_SCENARIOS).into();
    let prompt = Prompt {
        parts: vec!["understand"],
        schema: "analysis",
        material,
    };
    let request = SessionRequest::new("analysis", prompt, skill.workspace());
    let answer = runner
        .ask_one("understand", "reading the skill", request, |request| {
            let analysis: Analysis = request.read_reply()?;
            analysis.check(skill, count)?;
            Ok(analysis)
        })
        .await?;
    Ok(answer.map_err(|problem| format!("the skill's analyst gave {problem}")))
}

impl Analysis {
    pub fn briefs(&self, count: u32) -> Vec<Brief> {
        let shares = shares(count);
        let mut briefs = Vec::new();
        for scenario in self.scenarios.iter().take(shares.positive) {
            briefs.push(self.brief(scenario, false));
        }
        for scenario in self.negative_scenarios.iter().take(shares.negative) {
            briefs.push(self.brief(scenario, true));
        }
        briefs
    }

    fn brief(&self, scenario: &Scenario, negative: bool) -> Brief {
        let mut brief = Brief {
            scenario: scenario.clone(),
            negative,
            tools: Vec::new(),
            rules: Vec::new(),
        };
        // Of any other skill, these could only give its method away.
        if self.domain == Domain::ToolWorkflow {
            brief.tools = self.tools.clone();
            brief.rules = self.rules.clone();
        }
        brief
    }

    fn check(&self, skill: &SkillText, count: u32) -> Result<(), String> {
        let briefs = self.briefs(count);
        match self.domain {
            Domain::Other => return Ok(()),
            Domain::ToolWorkflow if self.tools.is_empty() => {
                return Err("a tool workflow needs its `tools`".to_owned());
            }
            _ if briefs.len() < count as usize => {
                return Err("it has fewer scenarios of a kind than were asked for".to_owned());
            }
            _ => {}
        }
        let texts = Vec::from_iter(briefs.iter().flat_map(Brief::texts).map(String::as_str));
        match skill.quoted_in(&texts).map_err(|error| error.to_string())? {
            Some(text) => Err(format!(
                "this quotes the skill, and must be in your own words: {}",
                clip(text, 300)
            )),
            None => Ok(()),
        }
    }
}

impl Brief {
    fn texts(&self) -> impl Iterator<Item = &String> {
        let Scenario {
            title,
            request,
            outcome,
            language: _,
        } = &self.scenario;
        let tools = self
            .tools
            .iter()
            .flat_map(|tool| tool.inputs.values().chain([&tool.description]));
        [title, request, outcome]
            .into_iter()
            .chain(tools)
            .chain(&self.rules)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn about_a_quarter_of_the_tasks_are_negative() {
        for (count, positive, negative) in [(1, 1, 0), (2, 2, 0), (3, 2, 1), (6, 5, 1), (8, 6, 2)] {
            let shares = super::shares(count);
            assert_eq!((shares.positive, shares.negative), (positive, negative));
        }
    }
}
