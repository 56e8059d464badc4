//! The conversations in which the scripted model has the real agent open each skill and fire its hooks.

use serde_json::{Value, json};
use skilltrial_bundle::Tree;
use skilltrial_domain::{
    AgentKind, Reply, Rule, SKILLS_FOLDER_VARIABLE, Script, Skill, SkillFolder, SkillOpening,
    Tokens,
};
use skilltrial_formats::front_matter::parse_skill_file;

/// One conversation opens this many skills, or about this many bytes of them, so that they fit any context.
const SKILLS_AT_ONCE: usize = 10;
const BYTES_AT_ONCE: u64 = 200_000;

/// Enough for the longest conversation, with its subagents.
pub(super) const TURN_LIMIT: u32 = 40;

/// One conversation.
pub(super) struct Conversation {
    /// The user's message.
    pub message: String,
    replies: Vec<Reply>,
    /// The skills whose bodies must reach the model.
    pub opens: Vec<SkillToOpen>,
}

pub(super) struct SkillToOpen {
    /// The id of its source.
    pub source: String,
    /// Its folder's name.
    pub name: String,
    /// The agent's name for it.
    pub qualified_name: String,
}

impl Conversation {
    fn numbered(number: usize) -> Self {
        Self {
            message: format!("This is step {number} of a rehearsal."),
            replies: Vec::new(),
            opens: Vec::new(),
        }
    }
}

/// The conversations for those skills and their files. `first_number` keeps their messages apart from others'.
pub(super) fn for_skills(
    agent: &AgentKind,
    skills: &[(&Skill, Tree)],
    first_number: usize,
) -> Vec<Conversation> {
    let Some(opening) = agent.descriptor().opens_skills else {
        return Vec::new();
    };
    let is_claude = opening == SkillOpening::SkillTool;
    let mut conversations = Vec::new();

    if is_claude && skills.iter().any(|(skill, _)| skill.has_machinery) {
        conversations.push(Conversation {
            replies: use_each_tool(),
            ..Conversation::numbered(first_number + conversations.len())
        });
    }
    let mut typed = Vec::new();
    let mut bytes = BYTES_AT_ONCE;
    for (skill, files) in skills {
        for folder in &skill.folders {
            let opens = SkillToOpen {
                source: skill.id.clone(),
                name: folder.name.clone(),
                qualified_name: skill.qualified_name(folder),
            };

            // Claude Code does not know of such a skill until the agent touches its paths.
            if is_claude && (folder.conditional || (folder.manual_only && folder.model_only)) {
                continue;
            }
            if is_claude && folder.manual_only {
                typed.push(Conversation {
                    message: format!("/{}", opens.qualified_name),
                    replies: Vec::new(),
                    opens: vec![opens],
                });
                continue;
            }
            if is_claude && has_own_hooks(folder, files) {
                let mut replies = vec![call("Skill", json!({"skill": opens.qualified_name}))];
                replies.extend(use_each_tool());
                conversations.push(Conversation {
                    replies,
                    opens: vec![opens],
                    ..Conversation::numbered(first_number + conversations.len())
                });
                bytes = BYTES_AT_ONCE;
                continue;
            }
            if bytes >= BYTES_AT_ONCE
                || conversations
                    .last()
                    .is_some_and(|conversation| conversation.opens.len() == SKILLS_AT_ONCE)
            {
                conversations.push(Conversation::numbered(first_number + conversations.len()));
                bytes = 0;
            }
            bytes += files
                .content(&folder.file())
                .map_or(0, |content| content.size());
            if let Some(conversation) = conversations.last_mut() {
                conversation.replies.push(if is_claude {
                    call("Skill", json!({"skill": opens.qualified_name}))
                } else {
                    read(folder, agent)
                });
                conversation.opens.push(opens);
            }
        }
    }
    conversations.extend(typed);
    conversations
}

/// A script that leads each of those conversations. Any subagent ends at once.
pub(super) fn script<'a>(conversations: impl Iterator<Item = &'a Conversation>) -> Script {
    let done = Reply {
        say: Some("The rehearsal is over.".to_owned()),
        ..reply()
    };
    let mut rules = Vec::new();
    for conversation in conversations.filter(|conversation| !conversation.replies.is_empty()) {
        let replies = conversation
            .replies
            .iter()
            .chain([&done])
            .cloned()
            .collect();
        rules.push(Rule {
            when: vec![conversation.message.clone()],
            replies,
            ..Rule::default()
        });
    }
    rules.push(Rule {
        replies: vec![done],
        ..Rule::default()
    });
    Script { version: 1, rules }
}

/// The hooks in a skill's front matter act only once it has been opened.
fn has_own_hooks(folder: &SkillFolder, files: &Tree) -> bool {
    let text = files
        .content(&folder.file())
        .and_then(|content| content.text().ok());
    let parsed = text.and_then(|text| parse_skill_file(&text).ok());
    parsed.is_some_and(|file| file.keys.iter().any(|key| key == "hooks"))
}

/// Calls the tools that hooks usually watch.
fn use_each_tool() -> Vec<Reply> {
    let file = "rehearsal.txt";
    vec![
        Reply {
            run: Some("true".to_owned()),
            ..reply()
        },
        call("Write", json!({"file_path": file, "content": "one\n"})),
        call("Read", json!({"file_path": file})),
        call(
            "Edit",
            json!({"file_path": file, "old_string": "one", "new_string": "two"}),
        ),
        call(
            "Agent",
            json!({"description": "Rehearse", "prompt": "Say hello.", "run_in_background": false}),
        ),
    ]
}

/// For an agent that opens a skill by reading its file.
fn read(folder: &SkillFolder, agent: &AgentKind) -> Reply {
    let own_name = folder.path.rsplit('/').next().unwrap_or_default();
    let pattern = if own_name.is_empty() {
        "*/SKILL.md".to_owned()
    } else {
        format!("*/{own_name}/SKILL.md")
    };
    let pattern = shlex::try_quote(&pattern).unwrap_or_default();
    let place = agent.acp().map_or("~/.codex", |agent| &agent.skills);
    let (root, place) = match place.strip_prefix("~/") {
        Some(in_home) => ("\"$HOME\"", in_home),
        None => (".", place),
    };
    let place = shlex::try_quote(place).unwrap_or_default();
    let command = format!(
        "find {root}/{place} \"${SKILLS_FOLDER_VARIABLE}\" -path {pattern} -exec cat {{}} + 2>/dev/null; true"
    );
    Reply {
        run: Some(command),
        ..reply()
    }
}

fn call(tool: &str, input: Value) -> Reply {
    Reply {
        tool: Some(tool.to_owned()),
        input: Some(input),
        ..reply()
    }
}

/// It reports few tokens, so that the agent never stops to compact its context.
fn reply() -> Reply {
    Reply {
        usage: Some(Tokens {
            input: 1,
            output: 1,
            ..Tokens::default()
        }),
        ..Reply::default()
    }
}
