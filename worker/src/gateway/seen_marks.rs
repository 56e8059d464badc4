//! Watches requests for a skill's text and an arm's set-up. The requests themselves are never kept.

use std::collections::BTreeSet;

use skilltrial_domain::text::clip;
use skilltrial_llm::ModelRequest;

use super::Expected;

/// Which of the watched-for texts reached the model.
#[derive(Clone, Debug, Default)]
pub(crate) struct SeenMarks {
    unseen: BTreeSet<String>,
    /// Seen before the agent could have done anything itself.
    in_first_request: BTreeSet<String>,
    in_later_requests: BTreeSet<String>,
    pub first_request: Option<FirstRequest>,
    expected: Expected,
    /// In a trigger task: the marks of each skill's body.
    bodies: Vec<Vec<String>>,
}

#[derive(Clone, Debug)]
pub(crate) struct FirstRequest {
    pub model: String,
    /// Those of its options that change the price.
    pub options: String,
    pub effort: Option<String>,
    pub bytes: u64,
}

impl SeenMarks {
    pub fn watching(marks: impl IntoIterator<Item = String>, expected: Expected) -> Self {
        Self {
            unseen: marks.into_iter().collect(),
            expected,
            ..Self::default()
        }
    }

    /// The same, for a trial that has its answer once the agent has opened one of those bodies.
    pub fn until_one_of(self, bodies: Vec<Vec<String>>) -> Self {
        Self { bodies, ..self }
    }

    pub fn has_chosen_skill(&self) -> bool {
        let mut known = self.bodies.iter().filter(|marks| !marks.is_empty());
        known.any(|marks| marks.iter().all(|mark| self.only_later(mark)))
    }

    /// For a request that no answer has preceded: how it departs from the arm's set-up, if it does.
    pub fn mismatch(&self, request: &ModelRequest) -> Option<String> {
        let Some(first) = &self.first_request else {
            return self.expected.mismatch(request, None);
        };
        // One with no tools is a side request of the agent's, and not a further try at its first.
        request.tool_names().next()?;
        self.expected.mismatch(request, Some(&first.model))
    }

    pub fn inspect(&mut self, request: &ModelRequest, bytes: u64) {
        if !self.unseen.is_empty() {
            let text = request.text();
            let seen = match self.first_request {
                None => &mut self.in_first_request,
                Some(_) => &mut self.in_later_requests,
            };
            seen.extend(
                self.unseen
                    .extract_if(.., |mark| text.contains(mark.as_str())),
            );
        }
        self.first_request.get_or_insert_with(|| FirstRequest {
            model: request.model().to_owned(),
            options: request.price_options(),
            effort: request.effort().map(|effort| clip(effort, 40).to_owned()),
            bytes,
        });
    }

    pub fn at_first(&self, mark: &str) -> bool {
        self.in_first_request.contains(mark)
    }

    pub fn only_later(&self, mark: &str) -> bool {
        self.in_later_requests.contains(mark)
    }

    pub fn ever(&self, mark: &str) -> bool {
        self.at_first(mark) || self.only_later(mark)
    }
}
