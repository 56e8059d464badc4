//! Watches requests for a skill's text. The requests themselves are never kept.

use std::collections::BTreeSet;

use skilltrial_llm::ModelRequest;

/// Which of the watched-for texts reached the model.
#[derive(Clone, Debug, Default)]
pub(crate) struct SeenMarks {
    unseen: BTreeSet<String>,
    /// Seen before the agent could have done anything itself.
    in_first_request: BTreeSet<String>,
    in_later_requests: BTreeSet<String>,
    /// The model and size of the first request, once there has been one.
    pub first_request: Option<(String, u64)>,
}

impl SeenMarks {
    pub fn watching(marks: impl IntoIterator<Item = String>) -> Self {
        Self {
            unseen: marks.into_iter().collect(),
            ..Self::default()
        }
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
        self.first_request.get_or_insert_with(|| {
            (
                format!("{}{}", request.model(), request.price_options()),
                bytes,
            )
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
