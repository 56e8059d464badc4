//! The GitHub workflow that makes a draft's run on each pull request.

use std::path::Path;

use serde_json::Value;
use skilltrial_client::internal::{WorkflowAccount, may_set, workflow_account};
use skilltrial_domain::{Problem, text::listed};
use skilltrial_report::{DryRun, figures::dollars};

use super::draft::{Draft, LEAST_CAP_USD};

pub const PATH: &str = ".github/workflows/skilltrial.yml";

/// The flags that are inputs of the action. Any other goes into its `args`.
const INPUTS: [&str; 8] = [
    "tasks-dir",
    "suite",
    "trials",
    "agent",
    "provider",
    "model",
    "effort",
    "judge",
];

/// The flags that the workflow gives in another way.
const REPLACED: [&str; 2] = ["skills", "max-run-usd"];

/// The action refuses these, since it must compare the skill's two versions.
const REFUSED: [&str; 2] = ["vary", "baseline"];

pub struct Workflow {
    pub text: String,
    /// What the user must know of it, or still do.
    pub notes: Vec<String>,
}

impl Workflow {
    pub fn of(draft: &Draft, plan: &DryRun) -> Result<Self, Problem> {
        let skill = only_skill(draft)?;
        let mut inputs = vec![("skill", skill.to_owned())];
        if !["tasks-dir", "suite", "from-repo"]
            .iter()
            .any(|flag| draft.has(flag))
        {
            if !draft.skill.as_ref().is_some_and(|found| found.has_evals) {
                let cause = "a workflow needs tasks that are in the repository, and there are none";
                let remedy = format!(
                    "write them with `skilltrial generate {skill} --out tasks`, and give \
                     --tasks-dir tasks; or choose built-in ones with --suite"
                );
                return Err(Problem::new(cause, remedy));
            }
            inputs.push(("suite", "evals".to_owned()));
        }
        let mut args = Vec::new();
        let mut left_out = Vec::new();
        for flag in &draft.flags {
            let name = flag.name.as_str();
            if REFUSED.contains(&name) {
                let cause = format!(
                    "the workflow compares two versions of a skill, and so cannot have --{name}"
                );
                return Err(Problem::new(cause, "leave that flag or --workflow out"));
            } else if REPLACED.contains(&name) {
                continue;
            } else if !may_set(name, &flag.values) {
                left_out.push(format!("--{name}"));
            } else if INPUTS.contains(&name) {
                inputs.push((name, flag.values.join(",")));
            } else {
                args.extend(flag.words());
            }
        }
        if !args.is_empty() {
            let words = args.iter().map(String::as_str);
            inputs.push(("args", shlex::try_join(words).unwrap_or_default()));
        }
        // The base version is one more arm.
        let growth = 1.0 + 1.0 / plan.arms.len() as f64;
        let cap = match plan.max_run_usd {
            Some(cap) if draft.options.max_spend.is_some() => cap,
            cap => (cap.unwrap_or(LEAST_CAP_USD) * growth).ceil(),
        };
        inputs.push(("max-run-usd", cap.to_string()));

        let account = workflow_account(&draft.options)?;
        let mut notes =
            vec!["In it, replace OWNER with the owner of skilltrial's repository.".to_owned()];
        notes.push(match &account.key {
            Some(key) => format!("Add {key} to your repository's Actions secrets."),
            None => "Put the variables of your account under its `env`; docs/guides/accounts.md lists them.".to_owned(),
        });
        if !left_out.is_empty() {
            let flags = listed(left_out, 10);
            notes.push(format!(
                "It does not have {flags}. If a runner needs that, add it to `args`."
            ));
        }
        if let Some(cost) = plan.estimate_usd {
            notes.push(format!(
                "It also tests the skill's base version, so each push that changes the skill costs about {}.",
                dollars(cost * growth)
            ));
        }
        Ok(Self {
            text: text_of(&account, &inputs)?,
            notes,
        })
    }
}

fn only_skill(draft: &Draft) -> Result<&str, Problem> {
    let skills = &draft.options.skills;
    let [skill] = &skills[..] else {
        return Err(Problem::new(
            "the workflow tests one skill",
            "name exactly one",
        ));
    };
    if !Path::new(".git").exists() || !skill.starts_with("./") || !may_set("skills", skills) {
        let cause = "the workflow belongs at the top of the git repository that holds the skill";
        return Err(Problem::new(
            cause,
            "run `skilltrial init ./PATH --workflow` there",
        ));
    }
    Ok(skill)
}

fn text_of(account: &WorkflowAccount, inputs: &[(&str, String)]) -> Result<String, Problem> {
    let mut variables = String::new();
    if let Some((name, url)) = &account.address {
        variables += &line(name, url)?;
    }
    variables += &match &account.key {
        Some(key) => format!("          {key}: ${{{{ secrets.{key} }}}}\n"),
        None => "          {} # Put your account's variables here.\n".to_owned(),
    };
    let mut text = include_str!("workflow.yml")
        .replace("VERSION", env!("CARGO_PKG_VERSION"))
        .replace("          # The variables\n", &variables);
    for (name, value) in inputs {
        text += &line(name, value)?;
    }
    Ok(text)
}

fn line(name: &str, value: &str) -> Result<String, Problem> {
    // GitHub would evaluate it, quoted or not.
    if value.contains("${{") {
        let cause = format!("the workflow's `{name}` would hold an expression");
        return Err(Problem::new(cause, "give a value without `${{` in it"));
    }
    Ok(format!("          {name}: {}\n", Value::from(value)))
}
