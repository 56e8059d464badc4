//! Collects one file's findings, less those that are switched off.

use std::collections::{BTreeMap, HashSet};

use skilltrial_domain::text::{clip, one_line};

use crate::{Family, Finding, Prediction, document::Document, pattern::Pattern, rules::Id};

const MAX_PER_RULE: usize = 20;
const MAX_EXCERPT: usize = 100;
const MAX_REQUIREMENT: usize = 400;

static SWITCH: Pattern = Pattern::new(r"\A <!-- \s* skilltrial-lint-disable (-next-line)? \b");

/// A little of a stranger's text, safe to print.
pub(crate) fn excerpt(text: &str) -> String {
    shortened(text, MAX_EXCERPT)
}

fn shortened(text: &str, characters: usize) -> String {
    let kept = clip(text, characters);
    let mut shown = one_line(kept);
    if text.len() > kept.len() + 1 {
        shown.push('…');
    }
    shown
}

#[derive(Default)]
struct Hits {
    shown: Vec<(u32, String)>,
    more: usize,
}

pub(crate) struct Findings {
    /// Each rule that is off, on one line or on all.
    off: HashSet<(Id, Option<u32>)>,
    hits: BTreeMap<Id, Hits>,
}

impl Findings {
    pub fn new(disabled: &[Id]) -> Self {
        Self {
            off: disabled.iter().map(|id| (*id, None)).collect(),
            hits: BTreeMap::new(),
        }
    }

    /// Obeys the file's own comments. A stranger's skill must not vouch for its own safety.
    pub fn read_switches(&mut self, document: &Document) {
        let mut refused = Vec::new();
        for range in &document.markdown.comments {
            let comment = &document.text[range.clone()];
            let Some(switch) = SWITCH.first(comment) else {
                continue;
            };
            let scope = if comment[switch.clone()].to_lowercase().ends_with("line") {
                let rest = document.text[range.end..].trim_start();
                Some(document.line_at(document.text.len() - rest.len()))
            } else {
                None
            };
            let list = comment[switch.end..].split("--").next().unwrap_or_default();
            for why in self.switch_off(list, scope) {
                refused.push((document.line_at(range.start), why));
            }
            if refused.len() > MAX_PER_RULE {
                break;
            }
        }
        for (line, why) in refused {
            self.add(
                Id::BadSwitch,
                line,
                format!("This comment is not obeyed: {why}"),
            );
        }
    }

    /// Switches off the rules in `list`, on one line or on all. Returns the reason for each refusal.
    fn switch_off(&mut self, list: &str, line: Option<u32>) -> Vec<String> {
        let mut names = list
            .split([',', ' ', '\t', '\n'])
            .filter(|name| !name.is_empty())
            .take(crate::rules().len())
            .peekable();
        if names.peek().is_none() {
            return vec!["it names no rule".to_owned()];
        }
        let mut refusals = Vec::new();
        for name in names {
            match Id::named(name) {
                Ok(id) if id.rule().family == Family::Safety => {
                    refusals.push(format!("a file can't switch off `{}`", id.rule().id));
                }
                Ok(id) => {
                    self.off.insert((id, line));
                }
                // Each unknown name costs a search for the nearest, so the first ends the comment.
                Err(problem) => {
                    refusals.push(problem.with_remedy());
                    break;
                }
            }
        }
        refusals
    }

    pub fn add(&mut self, id: Id, line: u32, message: impl Into<String>) {
        if self.off.contains(&(id, None)) || self.off.contains(&(id, Some(line))) {
            return;
        }
        let hits = self.hits.entry(id).or_default();
        let hit = (line, message.into());
        if hits.shown.contains(&hit) {
            return;
        }
        if hits.shown.len() == MAX_PER_RULE {
            hits.more += 1;
        } else {
            hits.shown.push(hit);
        }
    }

    pub fn finish(self, document: &Document) -> (Vec<Finding>, Vec<Prediction>) {
        let mut findings = Vec::new();
        let mut predictions = Vec::new();
        for (id, Hits { mut shown, more }) in self.hits {
            let rule = id.rule();
            if more > 0
                && let Some((_, message)) = shown.last_mut()
            {
                message.push_str(&format!(" ({more} more of this rule are not shown.)"));
            }
            for (line, message) in shown {
                let message = one_line(&message);
                if let Some((failure_mode, risk)) = rule.predicts {
                    predictions.push(Prediction {
                        requirement: requirement(document, line),
                        line,
                        failure_mode,
                        probability: risk.prior(),
                        severity: risk,
                        reason: message.clone(),
                        recommendation: rule.fix,
                        check_name: rule.id,
                    });
                }
                findings.push(Finding {
                    rule: rule.id,
                    severity: rule.severity,
                    line,
                    message,
                    fix: rule.fix,
                    dimension: rule.dimension,
                });
            }
        }
        findings.sort_by_key(|finding| (finding.line, finding.severity));
        predictions.sort_by_key(|prediction| (prediction.severity, prediction.line));
        (findings, predictions)
    }
}

fn requirement(document: &Document, line: u32) -> String {
    let header = &document.header;
    let is_description = header
        .field("description")
        .is_some_and(|field| field.line == line);
    let text = if is_description {
        &header.description
    } else {
        document.line(line)
    };
    shortened(text.trim(), MAX_REQUIREMENT)
}
