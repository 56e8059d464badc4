//! Finds the arms whose own settings choose a model that the run will not use.

use skilltrial_bundle::BlobStore;
use skilltrial_domain::{
    AgentKind, Caveat, CaveatCode, Problem, RunSpec, Skill, SkillKind, text::clip,
};

/// Claude Code's settings in a project, the one that wins first.
const SETTINGS: [&str; 2] = [".claude/settings.local.json", ".claude/settings.json"];

/// `--model` wins over a project's settings, as it does for the project's own users.
pub(super) fn note_overridden_models(
    spec: &mut RunSpec,
    bundles: &BlobStore,
) -> Result<(), Problem> {
    let mut caveats = Vec::new();
    for arm in &spec.arms {
        let agent = spec.agent_of(arm);
        let (AgentKind::ClaudeCode, Some(named)) = (&agent.kind, &agent.model) else {
            continue;
        };
        for skill in &arm.skills {
            let own = model_of(skill, bundles)
                .map_err(|error| Problem::unreadable(bundles.folder(), error))?;
            if let Some(own) = own
                && own != *named
            {
                let message = format!(
                    "The settings of {} choose the model `{}`, and --model overrides that with `{named}`. Give the arm that model, or leave --model out, to test them as they are.",
                    arm.id,
                    clip(&own, 100)
                );
                caveats.push(Caveat::of_arm(
                    CaveatCode::ModelOverridden,
                    &arm.id,
                    message,
                ));
            }
        }
    }
    spec.caveats.extend(caveats);
    Ok(())
}

fn model_of(skill: &Skill, bundles: &BlobStore) -> std::io::Result<Option<String>> {
    let (SkillKind::Project, Some(bundle)) = (skill.kind, &skill.bundle) else {
        return Ok(None);
    };
    let files = bundles.tree(bundle)?;
    for content in SETTINGS.into_iter().filter_map(|path| files.content(path)) {
        let settings: serde_json::Value =
            serde_json::from_str(&content.text()?).unwrap_or_default();
        if let Some(model) = settings["model"].as_str() {
            return Ok(Some(model.to_owned()));
        }
    }
    Ok(None)
}
