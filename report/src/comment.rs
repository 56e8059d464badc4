//! What a pull request is told: a changed skill against its base version, and against no skill.

use serde::Serialize;
use skilltrial_domain::{
    Caveat, CaveatCode, Problem,
    text::{clip, one_line},
};
use skilltrial_stats::corrected_level;

use crate::{
    ArmSummary, Comparison, Gate, Gates, RunView, Summary, Verdict, Why, advice,
    baselines::Rechecks,
    by_skill,
    fields::Fields,
    gates::BaseVersion,
    markdown::{Document, page_at, text},
    sentence,
    why::sections_on,
};

/// GitHub's limit is this many characters. Bytes are never fewer.
const MAX_COMMENT_BYTES: usize = 65_536;

/// More tasks than this would bury the conversation.
const MAX_TASKS: usize = 20;

/// What to review.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReviewOptions {
    /// The arm of the changed skill. Unset: every arm but the base and placebos.
    pub skill: Option<String>,
    /// The arm of its base version.
    pub base: Option<String>,
    /// Where the full results are.
    pub link: Option<String>,
    /// The commit that was tested, so that an old comment can't pass for that of a later push.
    pub commit: Option<String>,
    /// The gates that the changed skill must pass.
    pub gates: Gates,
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
    /// How its trials differ from the base version's.
    pub why_against_base: Option<Why>,
    /// How it fared at each gate.
    pub gates: Vec<Gate>,
    /// The comment, in Markdown.
    pub body: String,
}

impl Review {
    /// The body begins with `marker`, by which the comment is found again.
    pub fn new(run: RunView, options: &ReviewOptions, marker: &str) -> Result<Self, Problem> {
        let summary = run.summary;
        let ReviewedArms { changed, base } = ReviewedArms::choose(run, options)?;
        let title = format!("{marker}\n{}", heading(&changed, options.commit.as_deref()));
        let mut document =
            Document::new(MAX_COMMENT_BYTES, &title, summary, options.link.as_deref());

        let (against_base, why_against_base) = base
            .map(|base| compare_versions(run, changed[0], base))
            .unzip();
        let why_against_base = why_against_base.flatten();
        let base_version = base
            .zip(against_base.as_ref())
            .map(|(base, comparison)| BaseVersion {
                arm: &base.skill,
                comparison,
            });
        let gates = options.gates.check_arms(summary, &changed, base_version);
        let conclusion = match &against_base {
            Some(comparison) => advice::on_change(comparison),
            None => advice::conclusion(summary, &changed),
        };
        document.conclusion(conclusion.as_deref(), &gates);
        if let Some(base) = base_version {
            let mut finding = finding_against_base(base, summary.margin);
            if has_older_baseline(summary, &changed[0].skill)
                != has_older_baseline(summary, base.arm)
            {
                finding += " The two versions did not run at the same time, so a small drift in \
                    the model would look like an effect.";
            }
            document.block(&finding);
        }
        let label = label_of_findings(summary);
        for finding in summary.sentences_of(&changed) {
            document.block(&format!("{label}{}", text(finding)));
        }
        let notes = caveats_of_other_arms(summary, &changed).chain(summary.remarks());
        document.figures(summary, notes);
        let page = options.link.as_deref().and_then(page_at);
        if let Some(why) = &why_against_base {
            let heading = "**Why: the change against its base version**";
            document.why(heading, why, page.as_deref());
        }
        for section in sections_on(changed.iter().copied()) {
            let heading = format!("**{}**", text(&section.title));
            document.why(&heading, &section.why, page.as_deref());
        }
        document.skills(&format!("**{}**", by_skill::TITLE), summary);
        add_differing_tasks(&mut document, summary);

        let against_none = match changed[..] {
            [only] if summary.has_baseline() => Some(only.comparison.clone()),
            _ => None,
        };
        let mut comparisons = changed
            .iter()
            .map(|arm| &arm.comparison)
            .chain(&against_base);
        Ok(Self {
            scripted: summary.scripted,
            regression: comparisons.any(|comparison| comparison.verdict == Some(Verdict::Hurts)),
            against_none,
            against_base,
            why_against_base,
            gates,
            body: document.finish(),
        })
    }
}

fn has_older_baseline(summary: &Summary, arm: &str) -> bool {
    let mut caveats = summary.caveats.iter();
    caveats.any(|caveat| caveat.code == CaveatCode::OlderBaseline && caveat.concerns(arm))
}

fn label_of_findings(summary: &Summary) -> String {
    if !summary.has_baseline() {
        String::new()
    } else if summary.is_against_no_skill() {
        "**Against no skill:** ".to_owned()
    } else {
        format!("**Against {}:** ", text(&summary.baseline))
    }
}

fn heading(changed: &[&ArmSummary], commit: Option<&str>) -> String {
    let names: Vec<_> = changed
        .iter()
        .take(3)
        .map(|arm| arm.skill.as_str())
        .collect();
    let mut heading = format!("### skilltrial: {}", text(&names.join(", ")));
    if changed.is_empty() {
        heading += "no skill has results";
    } else if changed.len() > names.len() {
        heading += " and more";
    }
    if let Some(commit) = commit {
        heading += &format!(" at {}", text(clip(commit, 10)));
    }
    heading
}

fn compare_versions(
    run: RunView,
    changed: &ArmSummary,
    base: &ArmSummary,
) -> (Comparison, Option<Why>) {
    let mut changed = run.counted_rows_of(&changed.skill);
    let mut base = run.counted_rows_of(&base.skill);
    let mut bare = run.counted_rows_of(&run.summary.baseline);
    let fields = Fields::of(run.rows);
    let field = &fields.of_arm(&changed) | &fields.of_arm(&base);
    for rows in [&mut changed, &mut base, &mut bare] {
        rows.retain(|row| field.contains(row.task.as_str()));
    }
    // The gate has two comparisons, and this level is raised for two skills or more.
    let level = corrected_level(run.summary.skill_arms().count());
    let mut comparison =
        Comparison::between_versions([&changed, &base], &bare, level, run.summary.margin);
    if run.summary.incomplete {
        comparison.withhold_until_finished();
        return (comparison, None);
    }
    let why = Why::of(&changed, &base, &comparison);
    (comparison, why)
}

fn finding_against_base(base: BaseVersion, margin: f64) -> String {
    let change = ArmSummary {
        skill: "The change".to_owned(),
        comparison: base.comparison.clone(),
        ..ArmSummary::default()
    };
    let finding = text(&sentence::verdict(&change, &[], margin));
    format!(
        "**Against its base version** ({}): {finding}",
        text(base.arm)
    )
}

/// The other arms' sentences are not shown, so their caveats go among the notes.
fn caveats_of_other_arms<'a>(
    summary: &'a Summary,
    changed: &[&ArmSummary],
) -> impl Iterator<Item = &'a Caveat> {
    summary.caveats.iter().filter(|caveat| {
        summary.is_in_a_sentence(caveat) && !changed.iter().any(|arm| caveat.concerns(&arm.skill))
    })
}

fn add_differing_tasks(document: &mut Document, summary: &Summary) {
    let mut tasks = Vec::from_iter(&summary.task_results);
    tasks.retain(|task| task.spread() > 0.0);
    tasks.sort_by(|a, b| b.spread().total_cmp(&a.spread()));
    let count = tasks.len();
    let heading = if count <= MAX_TASKS {
        "**Tasks on which the arms differ**".to_owned()
    } else {
        format!("**The {MAX_TASKS} of {count} tasks on which the arms differ most**")
    };
    tasks.truncate(MAX_TASKS);
    document.tasks(&heading, summary, tasks);
}

/// With a base, there is one changed skill.
struct ReviewedArms<'a> {
    changed: Vec<&'a ArmSummary>,
    base: Option<&'a ArmSummary>,
}

impl<'a> ReviewedArms<'a> {
    fn choose(run: RunView<'a>, options: &ReviewOptions) -> Result<Self, Problem> {
        let mut changed = match &options.skill {
            Some(name) => Vec::from_iter(find_skill(run, name)?),
            None => run
                .summary
                .skill_arms()
                .filter(|arm| arm.placebo_of.is_none())
                .collect(),
        };
        let base = match &options.base {
            Some(name) => find_skill(run, name)?,
            None => None,
        };
        let Some(base) = base else {
            return Ok(Self {
                changed,
                base: None,
            });
        };
        if options.skill.is_none() {
            changed.retain(|arm| arm.skill != base.skill);
        }
        if changed.is_empty() {
            return Ok(Self {
                changed,
                base: None,
            });
        }
        if run.rows.iter().any(|row| row.until_decided.is_some()) {
            return Err(Problem::new(
                "the run stopped its arms at different rounds, so two skills can't be compared",
                "run them without --until-decided, or leave out --base",
            ));
        }
        let rows = run.rows_of(&changed[0].skill);
        if Rechecks::of(run.rows, &run.summary.baseline).separate(&rows, &run.rows_of(&base.skill))
        {
            return Err(Problem::new(
                "the model drifted between the trials of the two skills",
                "run both afresh, or leave out --base",
            ));
        }
        if changed.len() > 1 || changed[0].skill == base.skill {
            let base = one_line(&base.skill);
            let cause = format!("there is not one skill to compare with `{base}`");
            return Err(Problem::new(cause, "name another arm with --skill"));
        }
        Ok(Self {
            changed,
            base: Some(base),
        })
    }
}

/// `None` for an arm of a run that was cut short before the arm had results.
fn find_skill<'a>(run: RunView<'a>, name: &str) -> Result<Option<&'a ArmSummary>, Problem> {
    let is_planned = run
        .meta
        .is_some_and(|meta| meta.arms.iter().any(|arm| arm == name));
    match run.summary.arm(name) {
        Ok(arm) if arm.skill == run.summary.baseline => Err(Problem::new(
            format!(
                "`{}` is the baseline, with which every skill is compared anyway",
                one_line(&arm.skill)
            ),
            "give --skill and --base the arms of skills",
        )),
        Ok(arm) => Ok(Some(arm)),
        Err(_) if is_planned => Ok(None),
        Err(problem) => Err(problem),
    }
}
