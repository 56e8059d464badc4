//! Has an agent write prompts for the skills that have none.

use serde::Deserialize;
use serde_json::{Value, json};
use skilltrial_bundle::Tree;
use skilltrial_client::Error;
use skilltrial_domain::{Problem, text::clip};
use skilltrial_formats::RoutedPrompt;

use crate::{
    batches::SessionRequest,
    errors::permanent_failure,
    prompt::Prompt,
    study::{Study, Subject},
};

pub(super) const SKILLS_A_SESSION: usize = 20;

/// Of each `SKILL.md`. Its start says what it is for.
const MOST_CHARACTERS: usize = 6000;

#[derive(Deserialize)]
struct Reply {
    prompts: Vec<Written>,
}

#[derive(Deserialize)]
struct Written {
    skill: String,
    query: String,
}

pub(super) async fn prompts_for(
    study: &mut Study<'_>,
    skills: &[String],
    count: u32,
) -> Result<Vec<RoutedPrompt>, Error> {
    let groups: Vec<_> = skills.chunks(SKILLS_A_SESSION).collect();
    let mut requests = Vec::new();
    for (number, group) in (1..).zip(&groups) {
        let material = json!({
            "promptsForEach": count,
            "skills": texts_of(&study.inputs.subject, group)?,
        });
        let prompt = Prompt::named("study/triggers", material);
        requests.push(SessionRequest::new(
            &format!("prompts-{number}"),
            prompt,
            Tree::default(),
        ));
    }
    let answers = study
        .runner
        .ask(
            "prompts",
            "writing prompts",
            requests,
            |_, index, request| read(request.read_reply()?, groups[index], count as usize),
        )
        .await?;

    let mut prompts = Vec::new();
    for answer in answers {
        prompts.extend(answer.map_err(|cause| {
            let remedy = "name another --generator-model, or your own prompts with --prompts";
            permanent_failure(format!("no prompts were written: {cause}"), remedy)
        })?);
    }
    Ok(prompts)
}

fn texts_of(subject: &Subject, names: &[String]) -> Result<Vec<Value>, Problem> {
    let mut texts = Vec::new();
    for skill in &subject.arm.skills {
        let files = subject.files_of(skill)?;
        for folder in &skill.folders {
            let name = skill.qualified_name(folder);
            if names.contains(&name) {
                let text = files
                    .content(&folder.file())
                    .and_then(|content| content.text().ok());
                texts.push(
                    json!({"name": name, "text": clip(&text.unwrap_or_default(), MOST_CHARACTERS)}),
                );
            }
        }
    }
    Ok(texts)
}

fn read(reply: Reply, skills: &[String], count: usize) -> Result<Vec<RoutedPrompt>, String> {
    let mut prompts = Vec::new();
    for name in skills {
        let written = reply
            .prompts
            .iter()
            .filter(|written| written.skill == *name);
        let queries: Vec<_> = written
            .map(|written| written.query.trim())
            .take(count)
            .collect();
        if queries.len() < count {
            return Err(format!("it has fewer than {count} prompts for `{name}`"));
        }
        if queries.iter().any(|query| query.starts_with('/')) {
            return Err(format!("a prompt for `{name}` is a slash command"));
        }
        prompts.extend(queries.into_iter().map(|query| RoutedPrompt {
            text: query.to_owned(),
            skill: Some(name.clone()),
            should_trigger: true,
            ..RoutedPrompt::default()
        }));
    }
    Ok(prompts)
}
