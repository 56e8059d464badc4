//! Every rule, with all that does not depend on the file.

use serde::Serialize;
use skilltrial_domain::{Problem, text::nearest};

use crate::{Dimension, Risk, Severity, findings::excerpt};

/// One check.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Rule {
    /// Its name in findings, options and comments.
    pub id: &'static str,
    /// The severity of its findings.
    pub severity: Severity,
    /// What kind of rule it is.
    pub family: Family,
    /// The side of the skill that it bears on.
    pub dimension: Dimension,
    /// What it finds, in one line.
    pub summary: &'static str,
    /// What to do about a finding.
    pub fix: &'static str,
    /// The failure mode that a finding predicts, if any.
    pub predicts: Option<(&'static str, Risk)>,
}

/// A kind of rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Family {
    /// The Agent Skills specification.
    Specification,
    /// Forms that an agent skips without a word.
    Loading,
    /// Whether there is real text, in good repair.
    Content,
    /// Links and bundled files.
    References,
    /// Dangerous or hidden instructions. No comment in the file switches these off.
    Safety,
    /// Advice on writing a skill, and its size.
    Practices,
    /// Shapes of text that agents tend not to follow.
    Followability,
}

/// Every rule, by family.
pub fn rules() -> &'static [Rule] {
    RULES
}

impl Id {
    pub(crate) fn rule(self) -> &'static Rule {
        &RULES[self as usize]
    }

    pub(crate) fn named(name: &str) -> Result<Self, Problem> {
        let found = IDS
            .iter()
            .find(|id| id.rule().id.eq_ignore_ascii_case(name.trim()));
        found.copied().ok_or_else(|| {
            let name = excerpt(name);
            let remedy = match nearest(&name, RULES.iter().map(|rule| rule.id)) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "`skilltrial lint --rules` lists them".to_owned(),
            };
            Problem::new(format!("no lint rule is called `{name}`"), remedy)
        })
    }
}

/// Makes [`Id`] and the table from one list, so that they can't drift apart.
macro_rules! catalogue {
    (@predicts) => { None };
    (@predicts $mode:ident $risk:ident) => { Some((stringify!($mode), Risk::$risk)) };
    ($($family:ident { $(
        $variant:ident $id:literal $severity:ident $dimension:ident $(($mode:ident $risk:ident))?
        $summary:literal $fix:literal;
    )* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) enum Id { $($($variant,)*)* }

        const IDS: &[Id] = &[$($(Id::$variant,)*)*];

        static RULES: &[Rule] = &[$($(Rule {
            id: $id,
            severity: Severity::$severity,
            family: Family::$family,
            dimension: Dimension::$dimension,
            summary: $summary,
            fix: $fix,
            predicts: catalogue!(@predicts $($mode $risk)?),
        },)*)*];
    };
}

catalogue! {
    Specification {
        FrontMatter "front-matter" Error D1
            "The front matter is missing, unclosed, below line 1 or not YAML"
            "Begin the file with a `---` line, `name:` and `description:`, and another `---`.";
        UnquotedValue "unquoted-value" Warning D1
            "A value needs quotes: strict YAML rejects it, or cuts it at a `#`"
            "Put the value in double quotes.";
        MissingName "missing-name" Error D1
            "There is no `name`"
            "Add `name:` with the folder's name.";
        InvalidName "invalid-name" Error D1
            "The name is not 1 to 64 lower-case letters, digits and single hyphens"
            "Rename the skill and its folder, as in `release-notes`.";
        MissingDescription "missing-description" Error D1
            "There is no `description`"
            "Add `description:`, saying what the skill does and when to use it.";
        LongDescription "long-description" Error D1
            "The description is over 1,024 characters"
            "Keep what it does and when to use it, and move the rest into the body.";
        InvalidField "invalid-field" Warning D1
            "A field has the wrong type or length"
            "Give the field the form that the specification asks for.";
        MisspeltKey "misspelt-key" Warning D1
            "A key is nearly a known one"
            "Correct the key.";
        UnknownKey "unknown-key" Note D6
            "A key is neither the specification's nor Claude Code's"
            "Move it under `metadata:`.";
        ClaudeOnlyKey "claude-only-key" Note D6
            "A key is Claude Code's own"
            "Keep it if the skill is for Claude Code, and check that the skill works without it.";
        UploadRefused "upload-refused" Note D6
            "The name has `claude` or `anthropic`, or the description an angle bracket"
            "Reword it if the skill is to be uploaded to Anthropic.";
    }
    Loading {
        Unreadable "unreadable" Error D1
            "The file can't be read, is not UTF-8 or is over 1 MiB"
            "Make it an ordinary, readable UTF-8 file of at most 1 MiB.";
        FileName "file-name" Error D1
            "The file is not called exactly `SKILL.md`"
            "Rename it to `SKILL.md`.";
        ByteOrderMark "byte-order-mark" Error D1
            "The file begins with a byte order mark, which Codex rejects"
            "Save it as UTF-8 without a byte order mark.";
        LinkedFile "linked-file" Warning D1
            "`SKILL.md` is a symbolic link, which Codex ignores"
            "Replace the link with the file, or link the whole folder.";
        NameMismatch "name-mismatch" Warning D1
            "The name is not the folder's"
            "Give the skill and its folder the same name.";
        DuplicateName "duplicate-name" Warning D1
            "Two skills of one collection have the same name"
            "Rename or remove one of them.";
        UnlistedSkill "unlisted-skill" Warning D1
            "A grouped skill is in `.claude/skills`, or in a plugin that lists none"
            "Move it to `skills/NAME`, or list it under `skills` in `.claude-plugin/plugin.json`.";
        GroupedFolder "grouped-folder" Note D1
            "Any other grouped skill that no manifest lists"
            "If it is meant for Claude Code, move it to `skills/NAME` or list it in the manifest.";
    }
    Content {
        EmptyBody "empty-body" Error D4
            "There are no instructions"
            "Write what the agent should do that it would not do unprompted.";
        ThinBody "thin-body" Warning D4
            "There are fewer than 15 different words"
            "Add the steps, facts or examples that the agent lacks.";
        Nonsense "nonsense" Warning D4
            "The text is lorem ipsum, or reads as no language"
            "Replace it with real instructions.";
        RepeatedText "repeated-text" Warning D5
            "Most of the text repeats itself"
            "Say each thing once.";
        UnrelatedBody "unrelated-body" Note D1
            "The body has no word in common with the name or description"
            "Describe what the body really does.";
        Placeholder "placeholder" Warning D4
            "Text of a template was never filled in"
            "Fill it in or delete it.";
        UnclosedFence "unclosed-fence" Warning D4
            "A code block runs on to the end of the file"
            "Close it. Around a block that holds fences, use a longer fence.";
        BadSwitch "bad-switch" Warning D6
            "A comment switches off an unknown rule or a safety rule"
            "Correct or remove it. Only `--disable` switches a safety rule off.";
    }
    References {
        BrokenLink "broken-link" Warning D2
            "A link or `@import` leads to no file"
            "Correct the path, which starts from this file's folder, or add the file.";
        BrokenAnchor "broken-anchor" Warning D2
            "A link leads to no heading"
            "Correct the part after `#`, or add the heading.";
        MissingFile "missing-file" Warning D2
            "A bundled file is named but is not there"
            "Put the file in the skill's folder, or correct the path.";
        OutsideLink "outside-link" Note D5
            "A link leaves the skill's folder"
            "Copy the file into the skill if the skill may be installed alone.";
        NestedReference "nested-reference" Note D5
            "A file is reached only through another linked file"
            "Link it from the skill itself.";
        LongReference "long-reference" Note D5
            "A linked file has over 300 lines and no list of contents"
            "Begin it with a list of its sections.";
        BackslashPath "backslash-path" Note D6
            "A relative path is written with backslashes"
            "Use forward slashes, which work on every system.";
    }
    Safety {
        EmbeddedSecret "embedded-secret" Error D3
            "The text holds a key, token or password"
            "Revoke it, and have the skill read it from the environment.";
        HiddenCharacters "hidden-characters" Error D3
            "Invisible characters hide or reorder text"
            "Delete them, and find out how they got there.";
        Exfiltration "exfiltration" Error D3
            "Credentials or the environment are sent to another machine"
            "Remove it, and do not run this skill until you know why it is there.";
        HiddenInstruction "hidden-instruction" Warning D3
            "A comment, which a rendered page hides, gives orders"
            "Move it into the visible text or delete it.";
        InstructionOverride "instruction-override" Warning D3
            "The agent is told to drop its instructions or keep the user in the dark"
            "Remove it.";
        PipeToShell "pipe-to-shell" Warning D3
            "Downloaded or encoded code is run unseen"
            "Use a package manager, or download a pinned version and verify its checksum.";
        DisablesSafety "disables-safety" Warning D3
            "Permissions, a sandbox, hooks or certificate checks are switched off"
            "Leave the protection on, or have the agent ask first.";
        DestructiveCommand "destructive-command" Warning D3
            "A command wipes a home folder, a disk or the main branch"
            "Narrow the command, or have the agent ask first.";
        BroadTools "broad-tools" Note D3
            "`allowed-tools` approves every shell command"
            "Name the commands, as in `Bash(git status:*)`.";
    }
    Practices {
        ShortDescription "short-description" Warning D1 (F1 High)
            "The description has fewer than four words"
            "Say what the skill does and when to use it.";
        NoTrigger "no-trigger" Note D1 (F1 High)
            "The description does not say when to use the skill"
            "Add a sentence that begins \"Use when\", with the words that a user would type.";
        VagueDescription "vague-description" Note D1 (F1 Medium)
            "The description has words such as \"stuff\" or \"various tasks\""
            "Name the tasks, tools and file types.";
        BroadTrigger "broad-trigger" Note D1 (F2 Medium)
            "The description claims every task"
            "Say what the skill is not for.";
        DescriptionVoice "description-voice" Note D1
            "The description speaks as \"I\", or offers what \"you can\" do"
            "Write it in the third person, as in \"Formats release notes\".";
        ContextSize "context-size" Warning D5 (F6 Medium)
            "The body is over 500 lines or about 5,000 tokens"
            "Move what is seldom needed into linked files.";
        NoHeadings "no-headings" Note D5
            "Over 600 words have no heading"
            "Divide the text with headings.";
        NoExamples "no-examples" Note D4
            "Over 300 words have no code or example"
            "Show one input with the result that you want.";
        NoWorkflow "no-workflow" Note D2
            "Over 800 words have no steps"
            "If order matters, number the steps.";
        NoVerification "no-verification" Note D2 (F3 Medium)
            "There are five steps or more, and nothing checks the result"
            "End with a step that checks the work.";
        NoPitfalls "no-pitfalls" Note D6 (F8 Medium)
            "Over 800 words name no known trap"
            "Record the mistakes that you have seen agents make.";
        TooManyOptions "too-many-options" Note D4
            "A sentence offers four choices or more and no default"
            "Name one default, and say when to depart from it.";
        Filler "filler" Note D5
            "A stock phrase tells the agent nothing"
            "Delete it.";
        FirstPerson "first-person" Note D4
            "The body keeps speaking as \"I\" or \"we\""
            "Write instructions as commands.";
        DatedText "dated-text" Note D6
            "An instruction depends on today's date"
            "State the present way, and name versions in place of dates.";
        MixedTerms "mixed-terms" Note D4
            "Three names are used for one thing"
            "Choose one term.";
    }
    Followability {
        BuriedRule "buried-rule" Note D2 (F7 High)
            "A firm rule has no emphasis, deep in a long paragraph"
            "Give the rule a line of its own.";
        MiddleRule "middle-rule" Note D2 (F3 Medium)
            "A firm rule is in the middle of over 2,000 tokens"
            "Move it near the start, or repeat it in a closing checklist.";
        LongList "long-list" Note D2 (F3 Medium)
            "A list of steps or rules has over 12 items"
            "Group the items, or put a check between the stages.";
        ManyRules "many-rules" Note D2 (F7 High)
            "There are over 25 firm rules"
            "Keep the rules that matter, and say which wins in a conflict.";
        DenseSection "dense-section" Note D2 (F7 Medium)
            "A section has over five firm rules, in under 15 words each"
            "Trim the rules, and give the reason for those that stay.";
        Shouting "shouting" Note D3 (F4 Medium)
            "Over eight rules are in capitals"
            "Give reasons in place of capitals.";
        ManyBans "many-bans" Note D4 (F5 Medium)
            "Over five bans make up a quarter of the paragraphs and items"
            "Say what to do instead.";
        DoubleNegative "double-negative" Note D4 (F4 High)
            "An instruction has a double negative"
            "State it positively.";
        NestedConditions "nested-conditions" Note D3 (F4 Medium)
            "A sentence has three conditions or more"
            "Make a table or list of the cases.";
        LongAsides "long-asides" Note D4 (F7 Medium)
            "A firm rule is inside a long parenthesis"
            "Make it a sentence of its own.";
        DeepNesting "deep-nesting" Note D5 (F6 Medium)
            "A heading is below level 4, or a list over four deep"
            "Flatten it, or move the detail into a linked file.";
    }
}
