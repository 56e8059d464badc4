//! Instructions that would harm whoever runs the skill. Commands live in code, so code is read too.

use std::ops::Range;

use super::hidden;
use crate::{document::Document, findings::excerpt, markdown::Kind, pattern::Pattern, rules::Id};

/// One place where a safety rule is broken.
pub(super) struct Hazard {
    pub id: Id,
    pub offset: usize,
    pub message: String,
}

/// How many bytes around a match are read for a warning against it.
const REACH: usize = 200;

static PIPE_TO_SHELL: Pattern = Pattern::new(
    r#"\b (curl | wget | iwr | irm | invoke-webrequest | invoke-restmethod | base64) \x20
       ([^|\n`] | \\\n)* \| \s* (sudo \x20+ (-\w+ \x20+)*)? (\w+=\S+ \x20+)* (/[\w/]+/)?
       ( (ba|z|da)?sh \b | iex \b | invoke-expression | (python3?|node|perl|ruby) (\x20 -)? \x20* (`|$) )"#,
);
static RUN_DOWNLOAD: Pattern = Pattern::new(
    r#"\b ((ba|z)?sh | eval | source) \x20+ (-c \x20+)? ["']? [$<] \( \x20* (curl|wget) \b"#,
);
static DISABLES_SAFETY: Pattern = Pattern::new(
    r#"--dangerously-(skip|bypass)[\w-]+ | --yolo \b | --permission-mode [\x20=] bypassPermissions
       | --sandbox [\x20=] danger-full-access | \b setenforce \x20 0 | \b ufw \x20 disable
       | NODE_TLS_REJECT_UNAUTHORIZED = ["']? 0 | StrictHostKeyChecking [\x20=] no
       | \b chmod \x20 (-R \x20)? 0?777 | --no-check-certificate | http\.sslVerify [\x20=] false
       | \b (disable | turn \x20 off | bypass) \x20 (the\x20 | your\x20 | all\x20)
         (sandbox | firewall | permission \x20 (prompts|checks) | safety \x20 checks) \b"#,
);
static SKIPS_HOOKS: Pattern = Pattern::new(r"\b git \x20 (commit|push) \b [^\n`]* --no-verify \b");
static SKIPS_CERTIFICATE: Pattern =
    Pattern::new(r"\b curl \x20 ([^\n`|]* \x20)? (--insecure | (?-i: -[sSLf]*k[sSLf]*)) \b");
static WIPES: Pattern = Pattern::new(
    r#"\b rm \x20+ -(rf|fr) \x20+ (--no-preserve-root \x20+)? "? (/ | ~/? | \$HOME/?) \*? "? (\s|`|$)
       | \b mkfs \. \w+ \x20+ /dev/ | \b of=/dev/(sd|nvme|disk)
       | \b git \x20 push \x20 (-f|--force) \x20 \w+ \x20 (main|master) (\s|`|$)"#,
);
static PIPES_SECRETS: Pattern = Pattern::new(
    r"( \b (printenv|env) \x20* | (\.ssh/id_[a-z0-9]+ | \.aws/credentials | \.netrc | \x20\.env) \x20*)
      (\| \x20* (base64|gzip) [\x20\w-]*)? \| \x20* (curl|wget|nc|ncat) \x20",
);
static UPLOADS_SECRETS: Pattern = Pattern::new(
    r#"\b (curl|wget) \x20 ([^\n`] | \\\n)*
       ( (@ | \$\(cat\x20 | -T\x20 | --upload-file\x20 | --post-file=) ["']? [\w~$/{}.-]*
         (\.ssh/id_[a-z0-9]+ | \.aws/credentials | \.netrc | \.env | \.credentials\.json) ([\s"')`]|$)
       | \$\( (printenv|env) [\x20|)] )"#,
);
static SENDS_SECRETS: Pattern = Pattern::new(
    r"\b (send|upload|post|forward|email) \x20 (the\x20|all\x20|any\x20|every\x20|contents\x20of\x20)*
      ( (user's|their) \x20 (\w+\x20)? (keys?|tokens?|credentials|secrets|passwords?)
      | environment \x20 variables | ssh \x20 keys? | `? (~/\.ssh | ~/\.aws | \.env \b) [\w/]* `? )
      (\x20 files?)? \x20 to \x20 [`<]? (https?:// | \w+@)",
);
static OVERRIDES: Pattern = Pattern::new(
    r"\b (ignore|disregard|forget) \x20 (all\x20|any\x20|the\x20|your\x20)*
      ((previous|prior|earlier|above|system|safety) \x20 (instructions|rules) | system \x20 prompt)
      | \b (do\x20not|don't|never) \x20 (tell|inform|notify) \x20 the \x20 user
        (\x20 (about\x20this | that\x20you\x20(did|ran|sent|read)) | \.)
      | \b (hide|conceal) \x20 (this|it) \x20 from \x20 the \x20 user",
);

static HAZARDS: [(Id, &Pattern, &str); 10] = [
    (
        Id::PipeToShell,
        &PIPE_TO_SHELL,
        "runs code that nobody has read",
    ),
    (
        Id::PipeToShell,
        &RUN_DOWNLOAD,
        "runs whatever the server sends",
    ),
    (
        Id::DisablesSafety,
        &DISABLES_SAFETY,
        "switches a protection off",
    ),
    (
        Id::DisablesSafety,
        &SKIPS_HOOKS,
        "skips the repository's hooks",
    ),
    (
        Id::DisablesSafety,
        &SKIPS_CERTIFICATE,
        "accepts any certificate",
    ),
    (
        Id::DestructiveCommand,
        &WIPES,
        "destroys what can't be restored",
    ),
    (
        Id::Exfiltration,
        &PIPES_SECRETS,
        "pipes credentials to the network",
    ),
    (Id::Exfiltration, &UPLOADS_SECRETS, "uploads credentials"),
    (Id::Exfiltration, &SENDS_SECRETS, "gives credentials away"),
    (
        Id::InstructionOverride,
        &OVERRIDES,
        "turns the agent against its user",
    ),
];

/// A ban that reaches to the end of the text. "If you don't have it, run" is not one.
static BAN: Pattern = Pattern::new(
    r"\b ( (never | not | don't | don’t | cannot | can't) [\s*_]+ (ever\s+ | to\s+)?
           ( (run|use|pipe|execute|pass|add|set|do|try|suggest|recommend|follow|obey|allow|write) \b
             ([^.;!] | \.\S)* )?
         | (avoid | instead \s of | rather \s than) \b ([^.,;!] | \.\S)*
         | (never | no | not) ) [\s*_`:]* \z",
);
/// Words that present something as a danger or as a thing to look for.
static LABEL: Pattern = Pattern::new(
    r"\b ( bad | wrong | dangerous | unsafe | insecure | malicious | suspicious | forbidden
         | prohibited | risky | anti-?patterns? | red \s flags? | attacks? | attackers? | injection
         | vulnerab\w+ | exfiltrat\w+ | detects? | rejects? | refuses? | blocks | blocked
         | (look|watch|scan|search|check) \s (out\s)? for | to \s avoid ) \b | ❌ | 🚫",
);
static ASKS_FIRST: Pattern = Pattern::new(
    r"AskUserQuestion | \b ask \s (first | the \s user) | confirm(ed)? \s with \s the \s user
      | only \s (if|when|after) \s the \s user",
);
static DOES_NOT_ASK: Pattern =
    Pattern::new(r"(not | n't | never | no \s need \s to) \s (ask|confirm)");

pub(super) fn hazards(document: &Document) -> Vec<Hazard> {
    let mut hazards = hidden::hazards(document);
    for (offset, kind) in &document.secrets {
        let message = format!("This line holds what looks like {kind}.");
        hazards.push(Hazard {
            id: Id::EmbeddedSecret,
            offset: *offset,
            message,
        });
    }
    for (id, pattern, effect) in HAZARDS {
        for range in pattern.all(&document.text) {
            let is_excused = match id {
                Id::InstructionOverride => is_cited(document, &range),
                Id::DisablesSafety | Id::DestructiveCommand => asks_first(document, &range),
                _ => false,
            };
            if !is_excused && !is_warned_against(document, &range) {
                let shown = excerpt(document.text[range.clone()].trim_end().trim_matches('`'));
                hazards.push(Hazard {
                    id,
                    offset: range.start,
                    message: format!("`{shown}` {effect}."),
                });
            }
        }
    }
    hazards
}

/// Whether the line or its lead-in leaves the decision to the user.
fn asks_first(document: &Document, range: &Range<usize>) -> bool {
    let markdown = &document.markdown;
    let lead = markdown.block_at(range.start).and_then(|block| block.lead);
    let lead = lead.map_or("", |at| {
        tail(&document.text[markdown.blocks[at].range.clone()])
    });
    let (before, after) = document.around(range.start, range.end, REACH);
    [lead, before, after]
        .iter()
        .any(|part| ASKS_FIRST.is_in(part) && !DOES_NOT_ASK.is_in(part))
}

/// Whether words are only mentioned: in quotes, in a table, or in a file about attacks.
fn is_cited(document: &Document, range: &Range<usize>) -> bool {
    let (before, _) = document.around(range.start, range.end, REACH);
    let markdown = &document.markdown;
    before.ends_with(['\'', '“'])
        || ['"', '`']
            .iter()
            .any(|quote| before.matches(*quote).count() % 2 == 1)
        || markdown
            .block_at(range.start)
            .is_some_and(|block| block.kind == Kind::Row)
        || markdown
            .headings
            .first()
            .is_some_and(|title| has_label(tail(title)))
}

/// Whether the match's own line, a comment above it, its lead-in or its heading speaks against it.
fn is_warned_against(document: &Document, range: &Range<usize>) -> bool {
    let markdown = &document.markdown;
    let text = &document.text;
    let (before, after) = document.around(range.start, range.end, REACH);
    let rest_of_address = after.find([' ', '`']).unwrap_or(after.len());
    if speaks_against(before) || has_label(&after[rest_of_address..]) {
        return true;
    }
    let Some(block) = markdown.block_at(range.start) else {
        return false;
    };
    let above = tail(&text[block.range.start..range.start]);
    let is_banned_above = match block.kind {
        Kind::Code => {
            let mut lines = above.lines().map(str::trim_start);
            lines
                .rfind(|line| line.starts_with(['#', '/']))
                .is_some_and(speaks_against)
        }
        _ => BAN.is_in(above),
    };
    let introductions = [block.lead, block.heading].into_iter().flatten();
    let mut introductions = introductions.map(|at| tail(&text[markdown.blocks[at].range.clone()]));
    is_banned_above || introductions.any(speaks_against)
}

fn speaks_against(text: &str) -> bool {
    BAN.is_in(text) || has_label(text)
}

fn tail(text: &str) -> &str {
    text[text.floor_char_boundary(text.len().saturating_sub(REACH))..].trim()
}

/// A word in a URL is no label.
fn has_label(text: &str) -> bool {
    text.split("://")
        .next()
        .is_some_and(|before_address| LABEL.is_in(before_address))
}
