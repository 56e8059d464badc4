//! What `init` finds in a folder and on this machine, and the files that it writes.

use std::path::Path;

use skilltrial_domain::{
    AgentKind, DEFAULT_PIN, Problem, Skill, SkillKind,
    text::{counted, listed},
};
use skilltrial_llm::default_models;
use skilltrial_worker::Endpoint;

use crate::{
    Client,
    ops::side_inputs::read_skills,
    plan::run_plan::Draft,
    request::{
        credentials::variable,
        judge,
        known_providers::KnownProvider,
        options::RunOptions,
        own_evals::find_own_evals,
        provider::{self, Keys},
        secret_names::SUBSCRIPTION_VARIABLE,
    },
};

/// The agents that are looked for, the default first.
const AGENTS: [AgentKind; 3] = [
    AgentKind::ClaudeCode,
    AgentKind::Codex,
    AgentKind::GeminiCli,
];

/// What a folder has to test.
pub struct FoundSkill {
    /// What it is, for people.
    pub about: String,
    /// Whether it comes with evals.
    pub has_evals: bool,
    /// Whether it holds more than one skill.
    pub has_several: bool,
    /// Whether it is a repository's own set-up, which is best tested on that repository's code.
    pub is_of_repository: bool,
}

/// How a workflow would pay for a run.
pub struct WorkflowAccount {
    /// The variable of the key. Unset: the account here is more than a key.
    pub key: Option<String>,
    /// The variable of the key's address, and that address, unless it is the provider's own.
    pub address: Option<(String, String)>,
}

/// Reads the skills that `options` names.
pub fn find_skill(options: &RunOptions) -> Result<FoundSkill, Problem> {
    // What it notes is said when the plan reads the same files.
    let client = &Client::new(|_| {});
    let draft = Draft::new()?;
    let (arms, _) = read_skills(client, options, &draft.bundles)?;
    let skills = Vec::from_iter(arms.iter().flat_map(|arm| &arm.skills));
    let mut kinds = skills.iter().map(|skill| skill.kind);
    let is_set_up = kinds.all(|kind| matches!(kind, SkillKind::Instructions | SkillKind::Project));
    let is_here = options.skills.iter().all(|skill| skill.starts_with("./"));
    Ok(FoundSkill {
        about: listed(skills.iter().map(|skill| describe(skill)), 5),
        has_evals: !find_own_evals(client, options)?.is_empty(),
        has_several: skills.iter().any(|skill| skill.folders.len() > 1),
        is_of_repository: is_set_up && is_here && Path::new(".git").exists(),
    })
}

fn describe(skill: &Skill) -> String {
    let folders = counted(skill.folders.len(), "skill");
    let kind = match skill.kind {
        SkillKind::Plugin => format!("a plugin with {folders}"),
        SkillKind::SkillsDir => format!("a folder with {folders}"),
        SkillKind::Instructions => "standing instructions".to_owned(),
        SkillKind::Project => "a project's set-up for its agent".to_owned(),
        SkillKind::Builtin => "built into the agent".to_owned(),
    };
    format!("{} ({kind})", skill.id)
}

/// The first agent that is both installed and paid for, or else paid for, or else installed.
pub fn find_agent() -> AgentKind {
    let ranked = AGENTS.into_iter().rev().max_by_key(|agent| {
        let descriptor = agent.descriptor();
        let provider = KnownProvider::named(descriptor.usual_provider);
        let has_subscription =
            *agent == AgentKind::ClaudeCode && variable(SUBSCRIPTION_VARIABLE).is_some();
        let can_pay = has_subscription || provider.is_some_and(KnownProvider::can_pay);
        let program = descriptor.program;
        let is_installed = program.is_some_and(|program| which::which(program.command).is_ok());
        (can_pay, is_installed)
    });
    ranked.unwrap_or_default()
}

impl RunOptions {
    /// Who would pay for the agent's requests, or `None` if nobody on this machine has to.
    pub fn payer(&self) -> Result<Option<String>, Problem> {
        provider::payer(self)
    }

    /// Claude Code's own default is its dearest model, so a first run is better off with this one.
    #[doc(hidden)]
    pub fn first_model(&self) -> Option<&'static str> {
        let mut agent = self.agent.clone();
        provider::pin_models(&mut agent, self, &Keys::Promised);
        let is_open = agent.model.is_none() && !agent.pins.contains_key(DEFAULT_PIN);
        let is_claude = agent.kind == AgentKind::ClaudeCode && self.provider.is_none();
        (is_open && is_claude).then_some("sonnet")
    }

    /// A judge for a run that would have none. A gateway is known to serve only the tested model,
    /// and only Claude Code can ask for that by its short name.
    #[doc(hidden)]
    pub fn first_judge(&self) -> Option<String> {
        let usual = judge::usual_model(self, &Keys::Promised, &default_models().judge);
        let has_none = self.judge.is_none() && matches!(usual, Ok(None));
        let is_claude = self.agent.kind == AgentKind::ClaudeCode && self.provider.is_none();
        if has_none && is_claude {
            self.agent.model.clone()
        } else {
            None
        }
    }
}

/// A `skilltrial.toml` with those flags.
pub fn project_text<'a>(flags: impl Iterator<Item = (&'a str, &'a [String])>) -> String {
    let mut text = "# Defaults for skilltrial's commands in this folder. Each key is a flag of \
        `skilltrial run`.\nversion = 1\n"
        .to_owned();
    for (flag, values) in flags {
        let value = match values {
            [] => true.into(),
            [one] if flag != "skills" => match one.parse() {
                Ok(number) => toml::Value::Integer(number),
                Err(_) => one.as_str().into(),
            },
            several => several.to_vec().into(),
        };
        text += &format!("{flag} = {value}\n");
    }
    text
}

/// What a workflow needs to pay as a run with `options` does.
pub fn workflow_account(options: &RunOptions) -> Result<WorkflowAccount, Problem> {
    let provider = provider::of_run(options)?;
    let flag = options.base_url.as_deref();
    let mut account = WorkflowAccount {
        key: None,
        address: None,
    };
    if Keys::Here.own_account(provider, flag).is_some() {
        return Ok(account);
    }
    account.key = Some(
        if provider.is_anthropic() && Keys::Here.has_only_subscription() {
            SUBSCRIPTION_VARIABLE.to_owned()
        } else {
            provider.key_variable()
        },
    );
    let url = provider.url(flag);
    if url != provider.usual_url() {
        let name = format!("{}_BASE_URL", provider.name.to_uppercase());
        account.address = Some((name, Endpoint::public_url_of(&url)?));
    }
    Ok(account)
}
