//! What a pull request is told: a changed skill against its base version, and against no skill.

use serde::Serialize;
use skilltrial_domain::{
    BASELINE, Caveat, Problem,
    text::{clip, one_line},
};

use crate::{
    ArmSummary, Comparison, RunView, Verdict,
    markdown::{Document, text},
    sentence,
};

/// GitHub's limit is this many characters. Bytes are never fewer.
const MAX_COMMENT_BYTES: usize = 65_536;

/// More tasks than this would bury the conversation.
const MAX_TASKS: usize = 20;

/// What to review.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReviewOptions {
    /// The arm of the changed skill. Unset: every skill but the base.
    pub skill: Option<String>,
    /// The arm of its base version.
    pub base: Option<String>,
    /// Where the full results are.
    pub link: Option<String>,
    /// The commit that was tested, so that an old comment can't pass for that of a later push.
    pub commit: Option<String>,
}

/// A comment for a pull request, and the findings that it rests on.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Review {
    /// Whether a script played the model.
    pub scripted: bool,
    /// Whether the changed skill hurts, against its base version or against no skill.
    pub regression: bool,
    /// The changed skill against no skill, if it is one skill.
    pub against_none: Option<Comparison>,
    /// The changed skill against its base version.
    pub against_base: Option<Comparison>,
    /// The comment, in Markdown.
    pub body: String,
}

impl Review {
    /// The body begins with `marker`, by which the comment is found again.
    pub fn new(run: RunView, options: &ReviewOptions, marker: &str) -> Result<Self, Problem> {
        let summary = run.summary;
        let (changed, base) = choose_arms(run, options)?;
        let against_base = base.map(|base| {
            let [changed, base] = [changed[0], base].map(|arm| run.counted_rows_of(&arm.skill));
            let bare = run.counted_rows_of(BASELINE);
            // The gate has two comparisons, and this level is raised for two skills or more.
            Comparison::between_versions([&changed, &base], &bare, summary.level, summary.margin)
        });

        let names = Vec::from_iter(changed.iter().take(3).map(|arm| &*arm.skill)).join(", ");
        let more = match changed.len() {
            0 => "no skill has results",
            1..=3 => "",
            _ => " and more",
        };
        let commit = options
            .commit
            .as_ref()
            .map(|it| format!(" at {}", text(clip(it, 10))));
        let title = format!(
            "{marker}\n### skilltrial: {}{more}{}",
            text(&names),
            commit.unwrap_or_default()
        );
        let mut document =
            Document::new(MAX_COMMENT_BYTES, &title, summary, options.link.as_deref());
        if let Some((base, comparison)) = base.zip(against_base.clone()) {
            let arm = ArmSummary {
                skill: "The change".to_owned(),
                comparison,
                ..Default::default()
            };
            let finding = text(&sentence::verdict(&arm, &[], summary.margin));
            document.block(&format!(
                "**Against its base version** ({}): {finding}",
                text(&base.skill)
            ));
        }
        let label = if summary.has_baseline() {
            "**Against no skill:** "
        } else {
            ""
        };
        for finding in changed.iter().filter_map(|arm| arm.sentence.as_ref()) {
            document.block(&format!("{label}{}", text(finding)));
        }
        // The base version's sentence is not shown, so its caveats go among the notes.
        let is_of_hidden_arm = |caveat: &&Caveat| {
            summary.is_in_a_sentence(caveat)
                && !changed.iter().any(|arm| caveat.concerns(&arm.skill))
        };
        let hidden = summary.caveats.iter().filter(is_of_hidden_arm);
        document.figures(summary, hidden.chain(summary.remarks()));
        let mut differing =
            Vec::from_iter(summary.task_results.iter().filter(|it| it.spread() > 0.0));
        differing.sort_by(|a, b| b.spread().total_cmp(&a.spread()));
        let heading = match differing.len() {
            ..=MAX_TASKS => "**Tasks on which the arms differ**".to_owned(),
            count => format!("**The {MAX_TASKS} of {count} tasks on which the arms differ most**"),
        };
        differing.truncate(MAX_TASKS);
        document.tasks(&heading, summary, differing);

        let mut comparisons = changed
            .iter()
            .map(|arm| &arm.comparison)
            .chain(&against_base);
        Ok(Self {
            scripted: summary.scripted,
            regression: comparisons.any(|it| it.verdict == Some(Verdict::Hurts)),
            against_none: Some(&changed)
                .filter(|arms| arms.len() == 1 && summary.has_baseline())
                .map(|arms| arms[0].comparison.clone()),
            against_base,
            body: document.finish(),
        })
    }
}

/// The changed skills, and the base. With a base, there is one changed skill.
fn choose_arms<'a>(
    run: RunView<'a>,
    options: &ReviewOptions,
) -> Result<(Vec<&'a ArmSummary>, Option<&'a ArmSummary>), Problem> {
    let summary = run.summary;
    // An arm of a run that was cut short may have no results yet, which the comment then says.
    let is_planned = |name: &String| run.meta.is_some_and(|meta| meta.arms.contains(name));
    let named = |name: &Option<String>| match name.as_ref().map(|name| (name, summary.arm(name))) {
        Some((_, Ok(arm))) if arm.skill == BASELINE => Err(Problem::new(
            "`none` is the baseline, with which every skill is compared anyway",
            "give --skill and --base the arms of skills",
        )),
        Some((name, Err(_))) if is_planned(name) => Ok(None),
        found => found.map(|(_, arm)| arm).transpose(),
    };
    let skill = named(&options.skill)?;
    let base = named(&options.base)?;
    let is_base = |arm: &ArmSummary| base.is_some_and(|base| base.skill == arm.skill);
    let changed = match &options.skill {
        Some(_) => Vec::from_iter(skill),
        None => summary.skill_arms().filter(|arm| !is_base(arm)).collect(),
    };
    let Some(base) = base.filter(|_| !changed.is_empty()) else {
        return Ok((changed, None));
    };
    if run.rows.iter().any(|row| row.until_decided.is_some()) {
        return Err(Problem::new(
            "the run stopped its arms at different rounds, so two skills can't be compared",
            "run them without --until-decided, or leave out --base",
        ));
    }
    if changed.len() > 1 || is_base(changed[0]) {
        let cause = format!(
            "there is not one skill to compare with `{}`",
            one_line(&base.skill)
        );
        return Err(Problem::new(cause, "name another arm with --skill"));
    }
    Ok((changed, Some(base)))
}
