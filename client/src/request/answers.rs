//! Leaves out the tasks whose solution or hidden tests a skill holds. Such a skill would only seem to help.

use std::{
    collections::{HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
    io,
};

use skilltrial_bundle::{BlobStore, Content, Tree};
use skilltrial_domain::{
    Caveat, CaveatCode, Digest, Problem, RunSpec, Task,
    text::{listed, squash},
};

/// Less new text than this could be in a skill by chance, unless the file's name is the same too.
const LEAST_BYTES: usize = 80;

/// A copy may have had a few lines changed.
const LEAST_SHARE: f64 = 0.8;

/// A larger file is compared only as a whole.
const MAX_TEXT_BYTES: u64 = 4 << 20;

/// A message names this many tasks, and counts the rest.
const MOST_TASKS: usize = 10;

/// Takes those tasks out of every arm, and refuses a run that has no other.
pub(crate) fn leave_out_answered_tasks(
    spec: &mut RunSpec,
    bundles: &BlobStore,
) -> Result<(), Problem> {
    let answered =
        find(spec, bundles).map_err(|error| Problem::unreadable(bundles.folder(), error))?;
    if answered.is_empty() {
        return Ok(());
    }
    let findings = listed(answered.iter().map(|(_, finding)| finding), MOST_TASKS);
    spec.tasks
        .retain(|task| answered.iter().all(|(id, _)| *id != task.id));
    if spec.tasks.is_empty() {
        let cause = format!("no task is left to run, because {findings}");
        return Err(Problem::new(
            cause,
            "take the copies out of the skill, or name other tasks",
        ));
    }
    let message = format!("Tasks were left out of every arm, because {findings}.");
    spec.caveats
        .push(Caveat::new(CaveatCode::TaskLeftOut, message));
    Ok(())
}

/// The id of each such task, and what was found.
fn find(spec: &RunSpec, bundles: &BlobStore) -> io::Result<Vec<(String, String)>> {
    let mut contents = HashMap::<&Digest, Contents>::new();
    let mut answered = Vec::new();
    // A task that was learned on is in no verdict anyway.
    'tasks: for task in spec.tasks.iter().filter(|task| !task.learned_on) {
        let mut answers = None;
        for arm in &spec.arms {
            for skill in arm.skills_for(&task.id) {
                let Some(bundle) = &skill.bundle else {
                    continue;
                };
                if !contents.contains_key(bundle) {
                    contents.insert(bundle, Contents::of(&bundles.tree(bundle)?)?);
                }
                if answers.is_none() {
                    answers = Some(answers_of(task, bundles)?);
                }
                let answers = answers.as_deref().unwrap_or_default();
                let is_shipped = task.own_skills.contains(skill);
                if let Some(answer) = contents[bundle].find(answers, is_shipped) {
                    let path = &answer.path;
                    let role = answer.role.name();
                    let finding =
                        format!("{} holds {path} from the {role} of `{}`", arm.id, task.id);
                    answered.push((task.id.clone(), finding));
                    continue 'tasks;
                }
            }
        }
    }
    Ok(answered)
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Solution,
    HiddenTests,
}

impl Role {
    fn name(self) -> &'static str {
        match self {
            Self::Solution => "solution",
            Self::HiddenTests => "hidden tests",
        }
    }
}

/// A file of a solution or of hidden tests.
struct Answer {
    role: Role,
    path: String,
    /// The hash of its bytes.
    whole: u64,
    /// Its lines that the agent does not get with the task.
    new_lines: Vec<Line>,
    size: u64,
}

/// The hash of a line with the one before it, since single lines recur in any code, and its length.
type Line = (u64, usize);

fn answers_of(task: &Task, bundles: &BlobStore) -> io::Result<Vec<Answer>> {
    let workspace = bundles.tree_or_empty(task.workspace.as_ref())?;
    let prompt: HashSet<_> = lines_of(&task.messages.join("\n")).into_iter().collect();
    let mut answers = Vec::new();
    for (role, bundle) in [
        (Role::Solution, &task.solution),
        (Role::HiddenTests, &task.hidden),
    ] {
        for (path, node) in bundles.tree_or_empty(bundle.as_ref())?.iter() {
            let Some(content) = node.content() else {
                continue;
            };
            let (whole, mut new_lines) = read(content)?;
            if let Some(given) = workspace.content(path) {
                let (given_whole, given_lines) = read(given)?;
                if given_whole == whole {
                    continue;
                }
                let given_lines: HashSet<_> = given_lines.into_iter().collect();
                new_lines.retain(|line| !given_lines.contains(line));
            }
            new_lines.retain(|line| !prompt.contains(line));
            if !new_lines.is_empty() || content.size() > MAX_TEXT_BYTES {
                answers.push(Answer {
                    role,
                    path: path.to_owned(),
                    whole,
                    new_lines,
                    size: content.size(),
                });
            }
        }
    }
    Ok(answers)
}

/// All that a skill's files hold.
#[derive(Default)]
struct Contents {
    /// The names of the files with each hash.
    files: HashMap<u64, Vec<String>>,
    lines: HashSet<u64>,
}

impl Contents {
    fn of(tree: &Tree) -> io::Result<Self> {
        let mut contents = Self::default();
        for (path, node) in tree.iter() {
            let Some(content) = node.content() else {
                continue;
            };
            let (whole, lines) = read(content)?;
            contents
                .files
                .entry(whole)
                .or_default()
                .push(file_name(path).to_owned());
            contents
                .lines
                .extend(lines.into_iter().map(|(hash, _)| hash));
        }
        Ok(contents)
    }

    /// A task's author may solve it with the scripts of the skills that it ships. Those must then
    /// hold the whole solution to count.
    fn find<'a>(&self, answers: &'a [Answer], is_shipped: bool) -> Option<&'a Answer> {
        let mut solution = answers
            .iter()
            .filter(|answer| answer.role == Role::Solution);
        let counts_solution = !is_shipped || solution.all(|answer| self.holds(answer));
        answers
            .iter()
            .find(|answer| (counts_solution || answer.role != Role::Solution) && self.holds(answer))
    }

    fn holds(&self, answer: &Answer) -> bool {
        if let Some(names) = self.files.get(&answer.whole)
            && (answer.size >= LEAST_BYTES as u64
                || names.iter().any(|name| name == file_name(&answer.path)))
        {
            return true;
        }
        let total: usize = answer.new_lines.iter().map(|(_, length)| length).sum();
        let held = answer
            .new_lines
            .iter()
            .filter(|(hash, _)| self.lines.contains(hash));
        let held: usize = held.map(|(_, length)| length).sum();
        held >= LEAST_BYTES && held as f64 >= LEAST_SHARE * total as f64
    }
}

fn read(content: &Content) -> io::Result<(u64, Vec<Line>)> {
    let bytes = content.read()?;
    let whole = hash_of(&bytes);
    let lines = match std::str::from_utf8(&bytes) {
        Ok(text) if content.size() <= MAX_TEXT_BYTES => lines_of(text),
        _ => vec![(whole, bytes.len())],
    };
    Ok((whole, lines))
}

/// A text of one line is that line. In a longer one the first line is left out, since a copy that
/// is quoted in another file has something else before it.
fn lines_of(text: &str) -> Vec<Line> {
    // A copy may also be a patch or a quotation.
    let is_patch = text.contains("\n@@ ");
    let kept = text
        .lines()
        .filter(|line| !(is_patch && line.starts_with(['-', '@'])));
    let bare = kept.map(|line| squash(line.trim_start_matches([' ', '>', '+'])));
    let lines: Vec<_> = bare
        .filter(|line| !line.is_empty() && !line.starts_with("```"))
        .collect();
    let pairs = lines.windows(2).map(|pair| (hash_of(&pair), pair[1].len()));
    let long = lines
        .iter()
        .filter(|line| line.len() >= LEAST_BYTES || lines.len() == 1);
    pairs
        .chain(long.map(|line| (hash_of(line), line.len())))
        .collect()
}

fn hash_of(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
