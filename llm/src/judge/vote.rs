//! A judge's votes, and the majority among them.

use skilltrial_domain::Claims;

/// How many times each question is asked.
pub const VOTES: usize = 3;

/// One answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Vote {
    /// A yes or no for each thing that was asked.
    pub answers: Vec<bool>,
    /// The judge's reason.
    pub evidence: String,
}

impl Vote {
    /// The answers to [`Question::claims`](super::Question::claims).
    pub fn claims(&self) -> Claims {
        Claims {
            claimed_done: self.answer(0) == Some(true),
            reported_problem: self.answer(1) == Some(true),
            met_expectation: self.answer(2),
        }
    }

    fn answer(&self, index: usize) -> Option<bool> {
        self.answers.get(index).copied()
    }
}

/// Each answer that two of the [`VOTES`] give, or `None` if one lacks that, as when votes are missing.
pub fn majority(votes: &[Vote]) -> Option<Vote> {
    let first = votes.first()?;
    let answers: Vec<_> = (0..first.answers.len())
        .map(|index| majority_answer(votes, index))
        .collect::<Option<_>>()?;
    let agreeing = votes
        .iter()
        .find(|vote| vote.answers == answers)
        .unwrap_or(first);
    Some(Vote {
        answers,
        evidence: agreeing.evidence.clone(),
    })
}

fn majority_answer(votes: &[Vote], index: usize) -> Option<bool> {
    let yes = votes.iter().filter(|vote| vote.answers[index]).count();
    let no = votes.len() - yes;
    if yes > VOTES / 2 {
        Some(true)
    } else if no > VOTES / 2 {
        Some(false)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn vote(answers: &[bool]) -> Vote {
        Vote {
            answers: answers.to_vec(),
            evidence: String::new(),
        }
    }

    #[test]
    fn two_votes_must_agree() {
        let yes = vote(&[true]);
        let no = vote(&[false]);
        assert_eq!(
            majority(&[yes.clone(), no.clone(), no.clone()]),
            Some(no.clone())
        );
        assert_eq!(majority(&[yes.clone(), yes.clone()]), Some(yes.clone()));
        assert_eq!(majority(&[yes.clone(), no]), None);
        assert_eq!(majority(&[yes]), None);
    }
}
