//! An arm is what a source's author ships, and the rest is accounted for.

use std::fs;

use serde_json::{Value, json};
use skilltrial_bundle::{BlobStore, Tree};
use skilltrial_domain::{Skill, SkillKind};
use skilltrial_formats::{
    Install, Intake, Need, Strength, hooks_of, needs_of, read_source, servers_of,
};

const MANIFEST: &str = ".claude-plugin/plugin.json";
const MARKETPLACE: &str = ".claude-plugin/marketplace.json";

struct Read {
    skills: Vec<(Skill, Tree)>,
    caveats: String,
    _scratch: tempfile::TempDir,
}

/// Reads `argument` in a folder with these files. A `SKILL.md` that is given no text gets a sound one.
fn try_read(argument: &str, files: &[(&str, &str)]) -> Result<Read, String> {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path().join("pond");
    for (file, text) in files {
        let path = root.join(file);
        let name = path.parent().unwrap().file_name().unwrap().display();
        let sound =
            format!("---\nname: {name}\ndescription: Counts birds.\n---\nCount each bird.\n");
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, if text.is_empty() { &sound } else { *text }).unwrap();
    }
    let store = BlobStore::scratch(&scratch.path().join("blobs")).unwrap();
    let mut intake = Intake::new(&store);
    let path = if argument.is_empty() {
        root
    } else {
        root.join(argument)
    };
    let found = read_source(&path, &Install::default(), None, &mut intake)
        .map_err(|problem| problem.cause)?;
    let mut skills = Vec::new();
    for skill in found.skills {
        let tree = store.tree(skill.bundle.as_ref().unwrap()).unwrap();
        skills.push((skill, tree));
    }
    Ok(Read {
        skills,
        caveats: intake
            .caveats
            .iter()
            .map(|caveat| format!("{}\n", caveat.message))
            .collect(),
        _scratch: scratch,
    })
}

fn read(files: &[(&str, &str)]) -> Read {
    try_read("", files).unwrap()
}

impl Read {
    /// The skills, as the agent names them.
    fn names(&self) -> Vec<String> {
        let skills = self.skills.iter().map(|(skill, _)| skill);
        skills
            .flat_map(|skill| {
                skill
                    .folders
                    .iter()
                    .map(|folder| skill.qualified_name(folder))
            })
            .collect()
    }

    #[track_caller]
    fn says(&self, words: &str) {
        assert!(
            self.caveats.contains(words),
            "no `{words}` in: {}",
            self.caveats
        );
    }
}

fn marketplace(plugins: Value) -> String {
    json!({"name": "birds", "plugins": plugins}).to_string()
}

#[test]
fn a_guide_for_contributors_gives_way_to_the_skills() {
    let guide = [
        ("AGENTS.md", "Format first."),
        (".claude/settings.json", "{}"),
    ];
    let found = read(&[
        guide[0],
        guide[1],
        ("skills/heron/SKILL.md", ""),
        (".claude/skills/release/SKILL.md", ""),
    ]);
    assert_eq!(found.names(), ["heron"]);
    found.says("not tested: AGENTS.md and .claude/settings.json");
    found.says("not tested: .claude/skills/release");
    assert_eq!(read(&[guide[0], ("heron/SKILL.md", "")]).names(), ["heron"]);
    assert_eq!(
        read(&[guide[0], ("examples/heron/SKILL.md", "")]).skills[0]
            .0
            .kind,
        SkillKind::Instructions
    );
}

#[test]
fn a_plugin_gets_no_skill_that_claude_code_would_not_load() {
    let found = read(&[
        (MANIFEST, r#"{"name": "p"}"#),
        ("SKILL.md", ""),
        ("skills/heron/SKILL.md", ""),
        ("skills/french/heron-fr/SKILL.md", ""),
    ]);
    assert_eq!(found.names(), ["p:heron"]);
    assert_eq!(
        found.skills[0].1.content(MANIFEST).unwrap().text().unwrap(),
        r#"{"name": "p"}"#
    );
    found.says("2 SKILL.md files of pond are not tested: the top one and skills/french/heron-fr");
}

#[test]
fn a_plugins_root_skill_goes_by_the_name_in_its_front_matter() {
    let root = (
        "SKILL.md",
        "---\nname: Grey Heron\ndescription: Counts.\n---\nCount.\n",
    );
    assert_eq!(
        read(&[(MANIFEST, r#"{"name": "p"}"#), root]).names(),
        ["p:Grey-Heron"]
    );
    let listed = (MANIFEST, r#"{"name": "p", "skills": "./"}"#);
    assert_eq!(
        read(&[listed, root, ("skills/a/SKILL.md", "")]).names(),
        ["p:Grey-Heron", "p:a"]
    );
}

#[test]
fn the_skills_below_a_top_one_are_installed_beside_it() {
    let internal = "---\nname: own\ndescription: Ours.\nmetadata:\n  internal: true\n---\nBody\n";
    let files = [
        ("SKILL.md", ""),
        ("heron/SKILL.md", ""),
        ("template/SKILL.md", ""),
        ("own/SKILL.md", internal),
    ];
    let found = read(&files);
    assert_eq!(found.names(), ["pond", "heron"]);
    assert!(
        found.skills[0].1.has("heron/SKILL.md") && found.skills[0].1.has("pond/heron/SKILL.md")
    );
    found.says("not tested: own and template");
    let top = (
        "SKILL.md",
        "---\nname: suite\ndescription: Routes.\n---\nBody\n",
    );
    let cloned = read(&[top, files[1], ("setup", "#!/bin/sh\n")]);
    assert!(cloned.names() == ["suite", "heron"] && cloned.skills[0].1.has("suite/setup"));
    cloned.says("not loaded or run: setup");
    assert_eq!(try_read("SKILL.md", &files).unwrap().names(), ["pond"]);
    read(&[("skills/a/SKILL.md", ""), ("skills/own/SKILL.md", internal)])
        .says("marks it as internal");
}

#[test]
fn a_skill_with_no_front_matter_is_tested_as_it_is() {
    let text = "# Counting herons\n\nWalk round the pond.\n";
    let found = read(&[("SKILL.md", text)]);
    assert_eq!(found.skills[0].0.folders[0].description, "Counting herons");
    assert_eq!(
        found.skills[0]
            .1
            .content("pond/SKILL.md")
            .unwrap()
            .text()
            .unwrap(),
        text
    );
    read(&[(MANIFEST, r#"{"name": "p"}"#), ("skills/a/SKILL.md", text)])
        .says("does not show it to the model");
}

#[test]
fn a_marketplace_gives_what_its_entries_install() {
    let plugin = [
        ("p/.claude-plugin/plugin.json", r#"{"name": "p"}"#),
        ("p/skills/a/SKILL.md", ""),
        ("p/more/b/SKILL.md", ""),
    ];
    let with = |plugins: Value, more: &[(&str, &str)]| {
        try_read(
            "",
            &[&plugin[..], more, &[(MARKETPLACE, &marketplace(plugins))]].concat(),
        )
    };
    let aliases = json!([{"name": "old", "source": "./p"}, {"name": "p", "source": "./p/"}]);
    assert_eq!(with(aliases, &[]).unwrap().names(), ["p:a"]);
    let adding = json!([{"name": "p", "source": "./p", "skills": ["./more/b"]}]);
    assert_eq!(with(adding, &[]).unwrap().names(), ["p:b", "p:a"]);
    let conflicting =
        json!([{"name": "p", "source": "./p", "strict": false, "skills": ["./more/b"]}]);
    assert!(
        with(conflicting, &[])
            .err()
            .unwrap()
            .contains("does not load the plugin")
    );
    // Users install the entry's folder, and not the manifest that lies beside the marketplace.
    let beside = [
        (MANIFEST, r#"{"name": "p"}"#),
        ("skills/draft/SKILL.md", ""),
    ];
    assert_eq!(
        with(json!([{"name": "p", "source": "./p"}]), &beside)
            .unwrap()
            .names(),
        ["p:a"]
    );
}

#[test]
fn hooks_and_servers_are_found_in_every_form() {
    let hook = |event: &str| json!({event: [{"hooks": [{"type": "command", "command": "true"}]}]});
    let manifest = json!({"name": "p", "hooks": ["./more.json", hook("Stop")], "mcpServers": {"b": {"url": "http://b"}}});
    let found = read(&[
        (MANIFEST, &manifest.to_string()),
        (
            "more.json",
            &json!({"hooks": hook("PreCompact")}).to_string(),
        ),
        (".mcp.json", r#"{"a": {"command": "serve"}}"#),
    ]);
    let (skill, tree) = &found.skills[0];
    assert_eq!(
        Vec::from_iter(
            hooks_of(skill.kind, tree)
                .into_iter()
                .map(|hook| hook.event)
        ),
        ["Stop", "PreCompact"]
    );
    assert_eq!(
        Vec::from_iter(
            servers_of(skill.kind, tree)
                .into_iter()
                .map(|server| server.name)
        ),
        ["a", "b"]
    );
}

#[test]
fn a_plugins_file_of_servers_finds_its_script_without_the_plugin() {
    let servers =
        r#"{"shop": {"command": "node", "args": ["${CLAUDE_PLUGIN_ROOT}/dist/server.js"]}}"#;
    let files = [(".mcp.json", servers), ("dist/server.js", "")];
    let (_, tree) = try_read(".mcp.json", &files).unwrap().skills.remove(0);
    assert!(tree.has(".carried/dist/server.js"));
}

#[test]
fn a_file_of_servers_is_a_project_with_the_scripts_that_it_runs() {
    let servers = r#"{"shop": {"command": "python3", "args": ["tools/server.py"]}}"#;
    let files = [
        (".mcp.json", servers),
        ("tools/server.py", "pass"),
        ("src/app.py", "pass"),
        ("package.json", "{}"),
    ];
    let (skill, tree) = try_read(".mcp.json", &files).unwrap().skills.remove(0);
    assert_eq!(
        (skill.kind, &skill.callables[..]),
        (SkillKind::Project, &["mcp__shop__".to_owned()][..])
    );
    assert!(tree.has(".carried/tools/server.py") && !tree.has(".carried/src"));
    assert!(
        try_read("package.json", &files)
            .err()
            .unwrap()
            .contains("lists no MCP server")
    );
}

/// The tools of a skill with that body: `!` marks a required one, and `?` an optional one.
fn needs(body: &str, files: &[(&str, &str)]) -> Vec<String> {
    let text = format!("---\nname: pond\ndescription: Makes sheets.\n---\n{body}");
    let found = read(&[&[("SKILL.md", text.as_str())], files].concat());
    let (skill, tree) = &found.skills[0];
    needs_of(skill, tree).iter().map(marked_name).collect()
}

fn marked_name(need: &Need) -> String {
    let mark = match need.strength {
        Strength::Required => "!",
        Strength::Shown => "",
        Strength::Optional => "?",
    };
    let described = need.tool.to_string();
    described.split('`').nth(1).unwrap().to_owned() + mark
}

#[test]
fn a_script_needs_what_it_always_imports() {
    let script = "\"\"\"\nimport prose\n\"\"\"\nimport openpyxl, helper\ntry:\n    import orjson\nexcept ImportError:\n    pass\n";
    let files = [
        ("scripts/make.py", script),
        (
            "scripts/helper.py",
            "from lxml.etree import parse\nrun([\"soffice\", \"-h\"])\n",
        ),
        ("scripts/unused.py", "import torch\n"),
        (
            "draw.js",
            "const { a } = require('@art/pens/fine');\nconst b = require('./b');\n",
        ),
    ];
    let insisting = [(
        "a.py",
        "try:\n    import yaml\nexcept ImportError:\n    sys.exit(1)\n",
    )];
    assert_eq!(needs("Run a.py.", &insisting), ["python3!", "yaml!"]);
    assert_eq!(
        needs("Run `python3 scripts/make.py`.", &files),
        ["python3!", "soffice?", "lxml!", "openpyxl!", "orjson?"]
    );
    assert_eq!(
        needs("Run ${CLAUDE_SKILL_DIR}/draw.js.", &files),
        ["node!", "@art/pens!"]
    );
}

#[test]
fn text_needs_its_own_tools_and_not_a_projects() {
    let body = "Run `pandoc in.md`.\n\n```bash\ncargo test\nsheetctl build\npip install 'pypdf>=3'\n```\n\n\
        ```python\nimport pandas\nfrom myapp import models\n```\n";
    assert_eq!(
        needs(body, &[]),
        ["pandoc", "pip", "sheetctl", "pandas", "pypdf"]
    );
    let long = format!(
        "{}\n\n```bash\ncodesign --verify App\n```\n",
        "Look for the cause. ".repeat(200)
    );
    assert_eq!(
        needs(&format!("{long}Or use `gcloud auth`."), &[]),
        ["codesign?", "gcloud?"]
    );
}

#[test]
fn a_plugin_that_the_installer_rejects_is_left_out() {
    let entries = json!([{"name": "good", "source": "./good"}, {"name": "bad", "source": "./bad"}]);
    let both = json!({"plugins": entries}).to_string();
    let alone = json!({"plugins": [entries[1]]}).to_string();
    // Claude Code 2.1.358 rejects each of these.
    for (manifest, flaw) in [
        (
            r#"{"name": "bad", "agents": "./agents/"}"#,
            "other than `.md` files",
        ),
        (
            r#"{"name": "bad", "skills": "skills"}"#,
            "does not start with `./`",
        ),
        (r#"{"name": "bad", "version": 1}"#, "not in quotes"),
        (r#"{"name": "a b"}"#, "has a space"),
        ("{}", "no `name`"),
        ("{", "not valid JSON"),
    ] {
        for file in ["bad/plugin.json", "bad/.claude-plugin/plugin.json"] {
            let mut files = [
                (MARKETPLACE, &*both),
                (
                    "good/plugin.json",
                    r#"{"name": "good", "author": "me", "skills": "./skills/"}"#,
                ),
                ("good/skills/wade/SKILL.md", ""),
                ("bad/skills/dive/SKILL.md", ""),
                (file, manifest),
            ];
            let found = read(&files);
            assert_eq!(found.names(), ["good:wade"]);
            found.says(flaw);
            found.says("not tested: bad/skills/dive");
            files[0].1 = &alone;
            assert!(try_read("", &files).err().unwrap().contains(flaw));
        }
    }
}

#[test]
fn a_skill_that_git_ignores_is_accounted_for() {
    let files = [
        (".git/HEAD", "ref: refs/heads/main"),
        (".gitignore", "built/"),
        ("skills/wade/SKILL.md", ""),
        ("built/dive/SKILL.md", ""),
    ];
    read(&files).says("not tested: built/dive");
}
