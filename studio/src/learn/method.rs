//! The ways of learning a skill.

use std::{path::PathBuf, str::FromStr};

use serde::Serialize;
use skilltrial_domain::Problem;

/// A way of having an agent write skills from tasks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Method {
    /// It looks at the task and writes them, once.
    OneShot,
    /// It tries them, and revises them by its own critique.
    SelfFeedback,
    /// They are tried and graded, and it revises them by a teacher's hints.
    TeacherFeedback,
    /// As one-shot, with a skill on writing skills.
    SkillCreator,
    /// A user's own.
    Command {
        /// Its name in results.
        name: String,
        /// What `sh -c` runs in the task's sandbox.
        script: String,
        /// A folder that it finds at `$SKILLTRIAL_SKILL_DIR`.
        files: Option<PathBuf>,
    },
}

impl Method {
    /// Those of SkillLearnBench, in its order.
    pub const BUILT_IN: [Self; 4] = [
        Self::OneShot,
        Self::SelfFeedback,
        Self::TeacherFeedback,
        Self::SkillCreator,
    ];

    /// Its name in results, which for the built-in ones is SkillLearnBench's.
    pub fn name(&self) -> &str {
        match self {
            Self::OneShot => "b1-one-shot",
            Self::SelfFeedback => "b2-self-feedback",
            Self::TeacherFeedback => "b3-teacher-feedback",
            Self::SkillCreator => "b4-skill-creator",
            Self::Command { name, .. } => name,
        }
    }

    pub(super) fn rounds(&self, asked: Option<u32>) -> u32 {
        match self {
            Self::OneShot | Self::SkillCreator => 1,
            Self::SelfFeedback => asked.unwrap_or(2),
            Self::TeacherFeedback => asked.unwrap_or(3),
            Self::Command { .. } => asked.unwrap_or(1),
        }
    }

    /// The files of its prompt. A command gets only the details.
    pub(super) fn prompt(&self) -> &'static [&'static str] {
        match self {
            Self::OneShot => &["learn/write", "learn/only-write", "learn/details"],
            Self::SelfFeedback => &["learn/write", "learn/self-feedback", "learn/details"],
            Self::TeacherFeedback => &[
                "learn/write",
                "learn/hints",
                "learn/only-write",
                "learn/details",
            ],
            Self::SkillCreator => &[
                "learn/write",
                "learn/use-guide",
                "learn/only-write",
                "learn/details",
            ],
            Self::Command { .. } => &[],
        }
    }
}

impl FromStr for Method {
    type Err = Problem;

    /// A built-in one, as `one-shot`, `b1-one-shot` or `b1`.
    fn from_str(text: &str) -> Result<Self, Problem> {
        let text = text.trim().to_lowercase().replace('_', "-");
        for method in Self::BUILT_IN {
            let name = method.name();
            let (number, words) = name.split_once('-').unwrap_or_default();
            if text == name || text == number || text == words {
                return Ok(method);
            }
        }
        Err(Problem::new(
            format!("there is no method `{text}`"),
            "choose from one-shot, self-feedback, teacher-feedback and skill-creator",
        ))
    }
}
