//! A task while it is being written.
//!
//! Invariant: its `task.yaml` is ours. An author gives only its [`TaskTexts`], and so can ask
//! for no network, image or command.

use std::{collections::HashSet, io};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skilltrial_bundle::{Content, Node, Tree, digest_of};
use skilltrial_domain::{HIDDEN_FOLDER, SetupScript, instructs_agents};

use super::language::Language;
use crate::{
    batches::SessionRequest,
    files::{contents, json_file, total_size},
    prompt::{Prompt, REPLY},
    task_folder::task_yaml,
};

/// Where an agent has the task in its workspace.
const FOLDER: &str = "task";

/// Where a suite keeps the files among which its tasks' set-up runs.
pub(super) const SETUP_FILES: &str = ".setup/repo";

const MAX_FILES: usize = 2000;
const MAX_BYTES: u64 = 20 << 20;

/// What trying a task out leaves behind.
const LEFTOVERS: [&str; 6] = [
    ".git",
    "node_modules",
    "__pycache__",
    ".pytest_cache",
    HIDDEN_FOLDER,
    ".skillarena-run",
];

/// A shorter file may be the same in two places by chance.
const SHORTEST_TEST_BYTES: u64 = 64;

/// The sort of task.
#[derive(Clone)]
pub(super) enum Form {
    Code(Language),
    /// With the names of the tools that it must have.
    Workflow(Vec<String>),
    Writing,
    /// Its files are a real repository's, and only its texts can change.
    History(RepoTests),
}

/// How a task that is made of a repository is tested.
#[derive(Clone, Default)]
pub(super) struct RepoTests {
    pub test: String,
    pub image: Option<String>,
    pub setup: Option<SetupScript>,
    pub timeout_sec: u64,
    pub known_failures: Vec<String>,
    pub cluster: Option<String>,
}

/// An author's reply. Each form's schema requires the fields that it uses.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct TaskTexts {
    pub title: String,
    pub prompt: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protected: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub persona: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deliverable: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rubric: Option<Vec<String>>,
}

#[derive(Clone)]
pub(super) struct Draft {
    pub id: String,
    pub form: Form,
    pub tags: Vec<&'static str>,
    pub texts: TaskTexts,
    /// `repo/`, `hidden/`, `solution/` and `mock/`.
    pub files: Tree,
}

impl Form {
    /// The name of its prompt and of its schema.
    fn name(&self) -> &'static str {
        match self {
            Self::Code(_) => "code",
            Self::Workflow(_) => "workflow",
            Self::Writing => "writing",
            Self::History(_) => "history",
        }
    }

    fn folders(&self) -> &'static [&'static str] {
        match self {
            Self::Workflow(_) => &["repo", "hidden", "solution", "mock"],
            Self::Writing => &["repo", "solution"],
            _ => &["repo", "hidden", "solution"],
        }
    }

    /// Whether a file that an author left belongs to the task.
    fn keeps(&self, path: &str) -> bool {
        let folder = path.split('/').next().unwrap_or(path);
        self.folders().contains(&folder) && !path.split('/').any(|name| LEFTOVERS.contains(&name))
    }

    pub fn test(&self) -> Option<&str> {
        match self {
            Self::Code(language) => Some(language.test_command()),
            Self::Workflow(_) => Some(Language::JavaScript.test_command()),
            Self::Writing => None,
            Self::History(tests) => Some(&tests.test),
        }
    }

    pub fn image(&self) -> Option<String> {
        match self {
            Self::Code(language) => language.image(),
            Self::History(tests) => tests.image.clone(),
            _ => None,
        }
    }
}

impl Draft {
    /// The work of writing or changing it. `parts` are the prompts that come before its form's own.
    pub fn writing_request(&self, parts: &[&'static str], mut material: Value) -> SessionRequest {
        if let Form::Code(language) = self.form {
            material["language"] = json!(language);
            material["hiddenTests"] = language.hidden_tests().into();
        }
        if let Some(test) = self.form.test() {
            material["testCommand"] = test.into();
        }
        let mut workspace = self.files.under(FOLDER);
        if self.texts != TaskTexts::default() {
            workspace.insert(REPLY, json_file(&json!(self.texts)));
        }
        let name = self.form.name();
        let image = self.form.image();
        let prompt = Prompt {
            parts: [parts, &[name]].concat(),
            schema: name,
            material,
        };
        SessionRequest {
            id: self.id.clone(),
            prompt,
            workspace,
            image,
        }
    }

    /// The work of reviewing it, without its solution.
    pub fn review_request(&self, parts: Vec<&'static str>) -> SessionRequest {
        let TaskTexts {
            prompt,
            persona,
            rubric,
            ..
        } = &self.texts;
        let material = json!({
            "prompt": prompt,
            "persona": persona,
            "rubric": rubric,
            "testCommand": self.form.test(),
        });
        let mut files = self.files.clone();
        files.remove("solution");
        SessionRequest {
            id: self.id.clone(),
            prompt: Prompt {
                parts,
                schema: "review",
                material,
            },
            workspace: files.under(FOLDER),
            image: self.form.image(),
        }
    }

    /// What an author made of it in a [`Self::writing_request`], or what is wrong with that.
    pub fn after(&self, request: &SessionRequest) -> Result<Self, String> {
        let mut draft = Self {
            texts: request.read_reply()?,
            ..self.clone()
        };
        if matches!(self.form, Form::History(_)) {
            return Ok(draft);
        }
        draft.files = request
            .workspace
            .subtree(FOLDER)
            .filter(|path| self.form.keeps(path));
        match draft.objection().map_err(|error| error.to_string())? {
            Some(objection) => Err(objection),
            None => Ok(draft),
        }
    }

    fn objection(&self) -> io::Result<Option<String>> {
        if contents(&self.files).count() > MAX_FILES || total_size(&self.files) > MAX_BYTES {
            return Ok(Some(format!(
                "the task has over {MAX_FILES} files or {} MiB",
                MAX_BYTES >> 20
            )));
        }
        for folder in self.form.folders() {
            if contents(&self.files.subtree(folder)).next().is_none() {
                return Ok(Some(format!("{FOLDER}/{folder}/ has no files")));
            }
        }
        for (path, node) in self.files.iter() {
            if matches!(node, Node::Link(_)) {
                return Ok(Some(format!("{FOLDER}/{path} is a symbolic link")));
            }
            if instructs_agents(path) {
                return Ok(Some(format!("{FOLDER}/{path} would instruct the agent")));
            }
        }
        if let Form::Workflow(names) = &self.form {
            let tools = self
                .files
                .content("mock/tools.mjs")
                .map(Content::text)
                .transpose()?;
            for name in names {
                if !tools.as_ref().is_some_and(|text| text.contains(name)) {
                    return Ok(Some(format!(
                        "{FOLDER}/mock/tools.mjs lacks the tool `{name}`"
                    )));
                }
            }
        }
        if let Some(path) = &self.texts.deliverable
            && !self.texts.prompt.contains(path)
        {
            return Ok(Some(format!(
                "the prompt does not name the deliverable, {path}"
            )));
        }
        Ok(self
            .leaked_test()?
            .map(|path| format!("{FOLDER}/repo/{path} is a copy of a hidden test")))
    }

    fn leaked_test(&self) -> io::Result<Option<String>> {
        let mut tests = HashSet::new();
        for (path, content) in contents(&self.files.subtree("hidden")) {
            if Language::of(path).is_some() && content.size() >= SHORTEST_TEST_BYTES {
                tests.insert(digest_of(&content.read()?));
            }
        }
        for (path, content) in contents(&self.files.subtree("repo")) {
            if tests.contains(&digest_of(&content.read()?)) {
                return Ok(Some(path.to_owned()));
            }
        }
        Ok(None)
    }

    /// Its whole folder.
    pub fn folder(&self) -> Tree {
        let TaskTexts {
            title,
            prompt,
            kind,
            protected,
            persona,
            deliverable,
            rubric,
        } = &self.texts;
        let usual_kind = if persona.is_some() {
            "workflow"
        } else {
            "feature"
        };
        let graders = deliverable
            .as_ref()
            .map(|path| document_graders(path, rubric.as_deref().unwrap_or_default()));
        let mut keys = json!({
            "id": self.id,
            "title": title,
            "kind": kind.as_deref().unwrap_or(usual_kind),
            "tags": self.tags,
            "image": self.form.image(),
            "prompt": prompt,
            "test": self.form.test(),
            "protected": protected,
            "customer": persona.as_ref().map(|persona| json!({"persona": persona})),
            "graders": graders,
        });
        if let Form::History(tests) = &self.form {
            keys["cluster"] = json!(tests.cluster);
            keys["testTimeoutSec"] = json!(tests.timeout_sec);
            if !tests.known_failures.is_empty() {
                keys["knownFailures"] = json!(tests.known_failures);
            }
            if let Some(setup) = &tests.setup {
                keys["setup"] = json!(setup.script);
                keys["setupDir"] = json!(format!("../{SETUP_FILES}"));
            }
        }
        let mut folder = self.files.clone();
        folder.insert("task.yaml", task_yaml(keys));
        folder
    }
}

fn document_graders(path: &str, rubric: &[String]) -> Vec<Value> {
    let mut graders = vec![json!({"type": "file_exists", "path": path})];
    for (number, criteria) in (1..).zip(rubric) {
        graders.push(json!({
            "type": "llm",
            "name": format!("rubric-{number}"),
            "criteria": criteria,
            "focus": {"source": "file", "path": path},
        }));
    }
    graders
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEST: &str =
        "test('the sum is right', () => assert.equal(add(2, 3), 5)); // A hidden one.";

    fn written(prompt: &str, more: &[(&str, Node)]) -> Result<Draft, String> {
        let form = Form::Code(Language::JavaScript);
        let texts = TaskTexts::default();
        let files = Tree::default();
        let draft = Draft {
            id: "gen-a".to_owned(),
            form,
            tags: vec!["generated"],
            texts,
            files,
        };
        let mut request = draft.writing_request(&["write"], json!({}));
        let reply = json!({"title": "no", "prompt": prompt, "kind": "bugfix", "protected": []});
        let usual = [
            (REPLY, reply.to_string()),
            ("task/repo/a.js", "".into()),
            ("task/hidden/a.test.js", TEST.into()),
            ("task/solution/a.js", "1".into()),
        ];
        request.workspace = usual
            .map(|(path, text)| (path, Node::file(text)))
            .into_iter()
            .chain(more.iter().cloned())
            .collect();
        draft.after(&request)
    }

    #[test]
    fn an_author_cannot_show_the_tests_instruct_the_agent_or_link_out() {
        for (path, node, objection) in [
            (
                "task/repo/test/copy.js",
                Node::file(TEST),
                "is a copy of a hidden test",
            ),
            (
                "task/repo/docs/Claude.md",
                Node::file("Be careful."),
                "would instruct the agent",
            ),
            (
                "task/repo/key",
                Node::Link("/etc/passwd".to_owned()),
                "is a symbolic link",
            ),
            ("task/hidden", Node::Folder, ""),
        ] {
            let problem = written("Fix it.", &[(path, node)])
                .err()
                .unwrap_or_default();
            assert!(
                problem.ends_with(objection) && problem.is_empty() == objection.is_empty(),
                "{problem}"
            );
        }
    }

    #[test]
    fn only_the_parts_of_a_task_are_taken_and_any_prompt_stays_a_string() {
        let more = [
            "task/task.yaml",
            "task/repo/.skillarena-hidden/a.test.js",
            "notes.md",
        ];
        for prompt in [
            "x\nnetwork: {agent: public}\n",
            " indented\n\ttab \n\n",
            "null",
            "a: b # c\u{1b}\r\n",
            &"long  words ".repeat(40),
        ] {
            let folder = written(prompt, &more.map(|path| (path, Node::file(TEST))))
                .unwrap()
                .folder();
            let paths = Vec::from_iter(folder.iter().map(|(path, _)| path));
            assert_eq!(
                paths,
                [
                    "hidden/a.test.js",
                    "repo/a.js",
                    "solution/a.js",
                    "task.yaml"
                ]
            );
            let keys: Value =
                serde_saphyr::from_str(&folder.content("task.yaml").unwrap().text().unwrap())
                    .unwrap();
            assert_eq!(
                (&keys["prompt"], &keys["title"], &keys["network"]),
                (&json!(prompt), &json!("no"), &Value::Null)
            );
        }
    }
}
