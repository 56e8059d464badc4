//! Reads the files that an arm names, and gives it its set-up.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use skilltrial_domain::{
    AgentKind, AgentSpec, Arm, ArmKey, ArmSetup, Digest, Parts, Problem, Provider, Skill,
    SkillKind, Task,
};
use skilltrial_formats::{Install, Intake, read_source, read_text};

use crate::{
    Client,
    request::{
        agents::agent_in_file,
        arms::read_arms,
        options::RunOptions,
        provider::{self, Keys},
        setups::{design::ArmRequest, flags::items_of},
        sources::expand_home,
    },
};

/// Claude Code takes the prompt as one argument, and Linux allows 128 KiB in one.
const MAX_PROMPT_BYTES: usize = 100_000;

/// The id of the skill that an arm's file of servers becomes.
pub(super) const SERVERS_SKILL: &str = "mcp-servers";

pub(super) struct ArmReader<'a, 'b> {
    client: &'a Client,
    options: &'a RunOptions,
    tasks: &'a [Task],
    intake: &'a mut Intake<'b>,
    /// By the value of `skills`, so that each is fetched and read once.
    skills: BTreeMap<String, Arm>,
}

impl<'a, 'b> ArmReader<'a, 'b> {
    pub fn new(
        client: &'a Client,
        options: &'a RunOptions,
        tasks: &'a [Task],
        intake: &'a mut Intake<'b>,
    ) -> Self {
        Self {
            client,
            options,
            tasks,
            intake,
            skills: BTreeMap::new(),
        }
    }

    pub fn read(&mut self, request: &ArmRequest) -> Result<Arm, Problem> {
        let agent = agent_of(request, &self.options.agent)?;
        check_agent_takes(&agent.kind, request)?;
        let provider = if request.settings.contains_key(&ArmKey::Provider) {
            request.value(ArmKey::Provider)
        } else {
            self.options.provider.as_deref()
        };
        let options = self.options.of_arm(&agent, provider);
        let (provider, _) = provider::choose(&options, &Keys::Promised)?;
        let mut arm = self.skills_of(request, options)?;
        let mut setup = ArmSetup {
            denied_tools: list(request, ArmKey::DenyTools),
            without: list(request, ArmKey::Without),
            prompt: request.value(ArmKey::Prompt).map(read_prompt).transpose()?,
            agent,
            provider,
            ..ArmSetup::default()
        };
        let skills_name = arm.all_skills().next().map(|_| arm.id.clone());
        if let Some(file) = request.value(ArmKey::Mcp) {
            let servers = self.read_servers(file)?;
            setup.servers = names_of_servers(&servers);
            for skills in arm.per_task.values_mut().chain([&mut arm.skills]) {
                skills.push(servers.clone());
            }
        }
        setup.description = describe(&setup, skills_name, request.value(ArmKey::Prompt));
        Ok(Arm {
            id: request.id.clone(),
            setup: Some(setup),
            ..arm
        })
    }

    /// An arm with only the request's skills, under their own name.
    fn skills_of(&mut self, request: &ArmRequest, mut options: RunOptions) -> Result<Arm, Problem> {
        let Some(value) = request.value(ArmKey::Skills) else {
            return Ok(request.skills.clone().unwrap_or_default());
        };
        if !self.skills.contains_key(value) {
            options.skills = vec![value.to_owned()];
            let arms = read_arms(self.client, &options, self.tasks, self.intake)?;
            self.skills.insert(
                value.to_owned(),
                arms.into_iter().next().unwrap_or_default(),
            );
        }
        Ok(self.skills[value].clone())
    }

    fn read_servers(&mut self, file: &str) -> Result<Skill, Problem> {
        let path = expand_home(file);
        if !path.is_file() {
            let remedy = "give `mcp` the path of a file such as .mcp.json";
            return Err(Problem::at(&path, "is not a file", remedy));
        }
        let install = Install {
            kind: Some(SkillKind::Project),
            ..Install::default()
        };
        let found = read_source(&path, &install, Some(SERVERS_SKILL), self.intake)?;
        Ok(found.skills.into_iter().next().unwrap_or_default())
    }
}

/// The run's agent, changed by the request. Its arguments and version are only for that agent.
fn agent_of(request: &ArmRequest, usual: &AgentSpec) -> Result<AgentSpec, Problem> {
    let mut agent = usual.clone();
    if let Some(name) = request.value(ArmKey::Agent) {
        let (kind, version) = if name.ends_with(".yaml") || name.ends_with(".yml") {
            (agent_in_file(Path::new(name))?, None)
        } else {
            AgentKind::parse(name)
                .map_err(|remedy| Problem::new(format!("there is no agent `{name}`"), remedy))?
        };
        if kind != usual.kind {
            agent = AgentSpec {
                kind,
                model: agent.model,
                effort: agent.effort,
                ..AgentSpec::default()
            };
        }
        agent.version = version.or(agent.version);
    }
    if request.settings.contains_key(&ArmKey::Model) {
        agent.model = request.value(ArmKey::Model).map(str::to_owned);
    }
    if request.settings.contains_key(&ArmKey::Effort) {
        agent.effort = request.value(ArmKey::Effort).map(str::to_lowercase);
    }
    Ok(agent)
}

/// An agent that went without a setting in silence would be the baseline under another name.
fn check_agent_takes(kind: &AgentKind, request: &ArmRequest) -> Result<(), Problem> {
    let descriptor = kind.descriptor();
    for (key, is_taken, remedy) in [
        (
            ArmKey::Mcp,
            descriptor.parts != Parts::Nothing,
            "use claude-code or codex",
        ),
        (
            ArmKey::Prompt,
            descriptor.takes_prompt,
            "use claude-code, codex or builtin, or name the file as a skill",
        ),
        (
            ArmKey::DenyTools,
            descriptor.takes_denied_tools,
            "use claude-code",
        ),
        (
            ArmKey::Model,
            !kind.needs_no_model(),
            "use an agent that asks a model",
        ),
    ] {
        if request.value(key).is_some() && !is_taken {
            let cause = format!("the agent {} can't be given `{}`", kind.name(), key.name());
            return Err(Problem::new(cause, remedy));
        }
    }
    Ok(())
}

fn list(request: &ArmRequest, key: ArmKey) -> BTreeSet<String> {
    let items = request.value(key).map(|value| items_of(key, value));
    items.into_iter().flatten().collect()
}

fn read_prompt(file: &str) -> Result<String, Problem> {
    let path = expand_home(file);
    if !path.is_file() {
        let remedy = "give `prompt` the path of a file that has the text";
        return Err(Problem::at(&path, "is not a file", remedy));
    }
    let text = read_text(&path)?.trim().to_owned();
    let (cause, remedy) = if text.is_empty() {
        ("is empty", "write the text to be tested in it")
    } else if text.contains('\0') {
        ("is not text", "save it with the UTF-8 encoding")
    } else if text.len() > MAX_PROMPT_BYTES {
        ("is larger than 100 kB", "shorten it, or name it as a skill")
    } else {
        return Ok(text);
    };
    Err(Problem::at(&path, cause, remedy))
}

fn names_of_servers(skill: &Skill) -> BTreeSet<String> {
    let callables = skill.callables.iter();
    let names = callables.filter_map(|name| name.strip_prefix("mcp__")?.strip_suffix("__"));
    names.map(str::to_owned).collect()
}

fn describe(
    setup: &ArmSetup,
    skills: Option<String>,
    prompt_file: Option<&str>,
) -> BTreeMap<String, String> {
    let agent = match &setup.agent.version {
        Some(version) => format!("{}@{version}", setup.agent.kind.name()),
        None => setup.agent.kind.name().to_owned(),
    };
    let prompt = prompt_file.map(|file| {
        let path = expand_home(file);
        let name = path.file_name().unwrap_or_default();
        with_hash(&name.to_string_lossy(), &Digest::of_json(&setup.prompt))
    });
    let mut description = BTreeMap::new();
    for (key, value) in [
        (ArmKey::Agent, Some(agent)),
        (ArmKey::Provider, setup.provider.name().map(str::to_owned)),
        (ArmKey::Model, setup.agent.model.clone()),
        (ArmKey::Effort, setup.agent.effort.clone()),
        (ArmKey::Skills, skills),
        (ArmKey::Mcp, joined(&setup.servers)),
        (ArmKey::Prompt, prompt),
        (ArmKey::DenyTools, joined(&setup.denied_tools)),
        (ArmKey::Without, joined(&setup.without)),
    ] {
        if let Some(value) = value {
            description.insert(key.name().to_owned(), value);
        }
    }
    description
}

fn joined(items: &BTreeSet<String>) -> Option<String> {
    (!items.is_empty()).then(|| Vec::from_iter(items.iter().map(String::as_str)).join("+"))
}

fn with_hash(name: &str, hash: &Digest) -> String {
    format!("{name} ({})", &hash.short()[..6])
}

/// Adds a hash wherever arms describe different files with the same words.
pub(super) fn tell_files_apart(arms: &mut [Arm]) {
    for key in [ArmKey::Provider, ArmKey::Skills, ArmKey::Mcp] {
        let mut contents = BTreeMap::<_, BTreeSet<_>>::new();
        for arm in arms.iter() {
            contents
                .entry(described(arm, key).cloned())
                .or_default()
                .insert(content_of(arm, key));
        }
        for arm in arms.iter_mut() {
            let content = content_of(arm, key);
            if contents[&described(arm, key).cloned()].len() > 1
                && let Some(setup) = &mut arm.setup
                && let Some(words) = setup.description.get_mut(key.name())
            {
                *words = with_hash(words, &content);
            }
        }
    }
}

/// What an arm has under that key, in words.
pub(super) fn described(arm: &Arm, key: ArmKey) -> Option<&String> {
    arm.setup.as_ref()?.description.get(key.name())
}

fn content_of(arm: &Arm, key: ArmKey) -> Digest {
    if key == ArmKey::Provider {
        let provider = arm.setup.as_ref().map(|setup| &setup.provider);
        return Digest::of_json(&provider.unwrap_or(&Provider::None));
    }
    let skills = arm
        .all_skills()
        .filter(|skill| (skill.id == SERVERS_SKILL) == (key == ArmKey::Mcp));
    Digest::of_json(&Vec::from_iter(skills.map(|skill| &skill.bundle)))
}
