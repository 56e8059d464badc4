//! The packages that a skill declares, in a requirements file, a `package.json` or a script's own metadata.
//!
//! Only packages of a registry are taken, by name. So none of the skill's files can enter an image.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use serde_json::Value;
use skilltrial_bundle::{Content, Tree};
use skilltrial_domain::{Skill, SkillKind};

/// A larger file is data, and is not read.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// What is in these is for the skill's users' projects, or for its own developers.
const ASIDES: [&str; 14] = [
    "assets",
    "benchmarks",
    "docs",
    "evals",
    "example",
    "examples",
    "fixtures",
    "node_modules",
    "references",
    "samples",
    "template",
    "templates",
    "test",
    "tests",
];

/// A name, any extras, any versions, and any condition.
static PYTHON_REQUIREMENT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^[A-Za-z0-9][\w.-]*\s*(\[[\w\s,.-]*\])?\s*(\(?[=<>!~][\w\s=<>!~,.*+-]*\)?)?\s*(;[^\n]*)?$";
    Regex::new(pattern).expect("a test uses it")
});

static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^\s*(?:-r|--requirement)[ =]*(\S+)").expect("a test uses it")
});

/// A name and a range of versions, but no path or address.
static NODE_DEPENDENCY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(@\w[\w.-]*/)?\w[\w.-]*@([\w^~<>=*][\w^~<>=*|. +-]*)?$").expect("a test uses it")
});

/// Packages to install, as their package managers take them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Packages {
    /// Python's.
    pub python: BTreeSet<String>,
    /// The Python packages of each script that lists its own, which `uv run` installs by itself.
    pub of_scripts: BTreeSet<Vec<String>>,
    /// Node's.
    pub node: BTreeSet<String>,
}

impl Packages {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.python.is_empty() && self.node.is_empty()
    }

    /// Adds those that `skill` declares in its bundle `tree`.
    pub fn add(&mut self, skill: &Skill, tree: &Tree) {
        for (path, node) in tree.iter() {
            let Some(content) = node.content() else {
                continue;
            };
            let Some(name) = name_if_own(skill, path) else {
                continue;
            };
            match name {
                "requirements.txt" => self.add_requirements(tree, path),
                "package.json" => self.node.extend(dependencies(&text_of(content))),
                _ if name.ends_with(".py") => {
                    let listed = inline_dependencies(&text_of(content)).unwrap_or_default();
                    self.python.extend(listed.clone());
                    if !listed.is_empty() {
                        self.of_scripts.insert(listed);
                    }
                }
                _ => {}
            }
        }
    }

    /// Those of a requirements file, and of the skill's files that it includes with `-r`.
    fn add_requirements(&mut self, tree: &Tree, path: &str) {
        let mut seen = BTreeSet::new();
        let mut due = vec![path.to_owned()];
        while let Some(path) = due.pop() {
            if let Some(content) = tree.content(&path)
                && seen.insert(path.clone())
            {
                let text = text_of(content);
                self.python.extend(requirements(&text));
                due.extend(
                    INCLUDE
                        .captures_iter(&text)
                        .map(|found| beside(&path, &found[1])),
                );
            }
        }
    }
}

/// The file's name, if it is among the skill's working parts.
fn name_if_own<'a>(skill: &Skill, path: &'a str) -> Option<&'a str> {
    let mut in_folders = skill.folders.iter().filter_map(|folder| {
        let rest = path.strip_prefix(&folder.path)?;
        rest.strip_prefix('/')
    });
    let inside = match in_folders.next() {
        Some(inside) => inside,
        // The rest of a project's files are those of the repository that it is for.
        None if skill.kind == SkillKind::Project => return None,
        None => path,
    };
    let mut parts = inside.rsplit('/');
    let name = parts.next()?;
    (!parts.any(|folder| ASIDES.contains(&folder))).then_some(name)
}

/// Where `relative` leads from the folder of `file`.
fn beside(file: &str, relative: &str) -> String {
    let mut parts: Vec<_> = file.split('/').collect();
    parts.pop();
    for part in relative.split('/').filter(|part| *part != ".") {
        if part == ".." {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    parts.join("/")
}

fn text_of(content: &Content) -> String {
    if content.size() > MAX_FILE_BYTES {
        return String::new();
    }
    let bytes = content.read().unwrap_or_default();
    encoding_rs::UTF_8.decode(&bytes).0.into_owned()
}

fn requirements(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    for line in text.split(['\n', '\r']) {
        let end = line.find(['#', '\\']).unwrap_or(line.len());
        let requirement = line[..end].split(" --").next().unwrap_or_default().trim();
        if PYTHON_REQUIREMENT.is_match(requirement) {
            found.push(requirement.to_owned());
        }
    }
    found
}

fn dependencies(text: &str) -> Vec<String> {
    let package: Value = serde_json::from_str(text).unwrap_or_default();
    let mut found = Vec::new();
    for (name, range) in package["dependencies"].as_object().into_iter().flatten() {
        let dependency = format!("{name}@{}", range.as_str().unwrap_or_default());
        if NODE_DEPENDENCY.is_match(&dependency) {
            found.push(dependency);
        }
    }
    found
}

/// Those of the `# /// script` block, as PEP 723 defines it.
fn inline_dependencies(script: &str) -> Option<Vec<String>> {
    let lines = script.lines().map(str::trim_end);
    let block = lines.skip_while(|line| *line != "# /// script").skip(1);
    let block: Vec<_> = block
        .take_while(|line| *line != "# ///")
        .map_while(|line| line.strip_prefix('#'))
        .collect();
    let metadata: toml::Table = block.join("\n").parse().ok()?;
    let listed = metadata.get("dependencies")?.as_array()?.iter();
    let listed = listed.filter_map(toml::Value::as_str);
    Some(listed.flat_map(requirements).collect())
}

#[cfg(test)]
mod tests {
    use skilltrial_bundle::Node;

    use super::*;

    fn packages_in(files: &[(&str, &str)]) -> Packages {
        let tree = files.iter().map(|(path, text)| (*path, Node::file(*text)));
        let mut packages = Packages::default();
        packages.add(&Skill::default(), &tree.collect());
        packages
    }

    #[test]
    fn only_a_registrys_packages_are_taken() {
        let requirements = "\u{feff}pillow>=10.0 # images\r\nrich[jupyter] == 13.* \\\n  --hash=sha256:0\n\
            -r ../base.txt\n-e .\n./wheel\n--index-url http://a.test\nown @ file:///own\ncolorama; os_name == 'nt'\n";
        let script = "# /// script\r\n# dependencies = [\r\n#   \"httpx<1\",\r\n# ]\r\n# ///\r\n";
        let package = r#"{"dependencies": {"@a/b": "^1.2", "own": "file:..", "fork": "a/b", "-x": "1"},
            "devDependencies": {"jest": "29"}}"#;
        let packages = packages_in(&[
            ("scripts/requirements.txt", requirements),
            ("base.txt", "six\n-r base.txt\n"),
            ("scripts/run.py", script),
            ("package.json", package),
            ("templates/app/requirements.txt", "django"),
        ]);
        assert_eq!(
            Vec::from_iter(&packages.python),
            [
                "colorama; os_name == 'nt'",
                "httpx<1",
                "pillow>=10.0",
                "rich[jupyter] == 13.*",
                "six"
            ]
        );
        assert_eq!(Vec::from_iter(packages.of_scripts), [["httpx<1"]]);
        assert_eq!(Vec::from_iter(&packages.node), ["@a/b@^1.2"]);
    }
}
