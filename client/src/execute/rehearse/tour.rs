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
pub(super) struct Visit {
    /// The user's message.
    pub message: String,
    replies: Vec<Reply>,
    /// The skills whose bodies must reach the model: each one's source, its folder's name, and the agent's name for it.
    pub opens: Vec<(String, String, String)>,
}

/// The conversations for those skills and their files. `first_number` keeps their messages apart from others'.
pub(super) fn visits(
    agent: &AgentKind,
    skills: &[(&Skill, Tree)],
    first_number: usize,
) -> Vec<Visit> {
    let Some(opening) = agent.descriptor().opens_skills else {
        return Vec::new();
    };
    let is_claude = opening == SkillOpening::SkillTool;
    let mut visits = Vec::new();
    let new_visit = |visits: &[Visit]| Visit {
        message: format!(
            "This is step {} of a rehearsal.",
            first_number + visits.len()
        ),
        replies: Vec::new(),
        opens: Vec::new(),
    };
    if is_claude && skills.iter().any(|(skill, _)| skill.has_machinery) {
        visits.push(Visit {
            replies: use_each_tool(),
            ..new_visit(&visits)
        });
    }
    let mut typed = Vec::new();
    let mut bytes = BYTES_AT_ONCE;
    for (skill, files) in skills {
        for folder in &skill.folders {
            let opens = (
                skill.id.clone(),
                folder.name.clone(),
                skill.qualified_name(folder),
            );

            // Claude Code does not know of such a skill until the agent touches its paths.
            if is_claude && (folder.conditional || (folder.manual_only && folder.model_only)) {
                continue;
            }
            if is_claude && folder.manual_only {
                typed.push(Visit {
                    message: format!("/{}", opens.2),
                    replies: Vec::new(),
                    opens: vec![opens],
                });
                continue;
            }
            if is_claude && has_own_hooks(folder, files) {
                let replies = [
                    vec![call("Skill", json!({"skill": opens.2}))],
                    use_each_tool(),
                ]
                .concat();
                visits.push(Visit {
                    replies,
                    opens: vec![opens],
                    ..new_visit(&visits)
                });
                bytes = BYTES_AT_ONCE;
                continue;
            }
            if bytes >= BYTES_AT_ONCE
                || visits
                    .last()
                    .is_some_and(|visit| visit.opens.len() == SKILLS_AT_ONCE)
            {
                visits.push(new_visit(&visits));
                bytes = 0;
            }
            bytes += files
                .content(&folder.file())
                .map_or(0, |content| content.size());
            if let Some(visit) = visits.last_mut() {
                visit.replies.push(if is_claude {
                    call("Skill", json!({"skill": opens.2}))
                } else {
                    read(folder)
                });
                visit.opens.push(opens);
            }
        }
    }
    visits.extend(typed);
    visits
}

/// A script that leads each of those conversations. Any subagent ends at once.
pub(super) fn script<'a>(visits: impl Iterator<Item = &'a Visit>) -> Script {
    let done = Reply {
        say: Some("The rehearsal is over.".to_owned()),
        ..reply()
    };
    let mut rules = Vec::new();
    for visit in visits.filter(|visit| !visit.replies.is_empty()) {
        let replies = visit.replies.iter().chain([&done]).cloned().collect();
        rules.push(Rule {
            when: vec![visit.message.clone()],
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
fn read(folder: &SkillFolder) -> Reply {
    let own_name = folder.path.rsplit('/').next().unwrap_or_default();
    let pattern = if own_name.is_empty() {
        "*/SKILL.md".to_owned()
    } else {
        format!("*/{own_name}/SKILL.md")
    };
    let pattern = shlex::try_quote(&pattern).unwrap_or_default();
    let command = format!(
        "find \"$HOME/.codex\" \"${SKILLS_FOLDER_VARIABLE}\" -path {pattern} -exec cat {{}} + 2>/dev/null; true"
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
