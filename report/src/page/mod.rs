//! Pages for a browser. Each is one file: the code in `web/`, and its data as JSON.
//!
//! `web/types.d.ts` describes the data. No untrusted text is ever written as markup.

mod dossier;
mod evidence;
mod live;
mod report;
mod why;

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_STANDARD};
pub use evidence::{EVIDENCE_FOLDER, evidence_part};
use include_dir::{Dir, include_dir};
pub use live::{ClusterPage, Live};
use quick_xml::escape::escape;
pub use report::ReportPage;
use serde::Serialize;
use sha2::{Digest, Sha256};
use skilltrial_domain::text::one_line;
pub(crate) use why::address_of;

use crate::{Estimate, Ratio, figures, table};

static WEB: Dir = include_dir!("$CARGO_MANIFEST_DIR/web");

static SCRIPT: LazyLock<String> = LazyLock::new(|| joined("js", without_module_syntax));

static STYLE: LazyLock<String> = LazyLock::new(|| joined("css", str::to_owned));

/// A page that browsers can show.
pub trait Page: Serialize {
    /// Its title, and then what a reader must get even with scripts turned off.
    fn gist(&self) -> Vec<&str>;

    /// The whole page.
    fn html(&self) -> String {
        document(self, "")
    }
}

/// What every page has.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Common {
    kind: &'static str,
    pub title: String,
    pub facts: Vec<String>,
    pub notices: Vec<Notice>,
    version: &'static str,
}

impl Common {
    pub fn new(kind: &'static str, title: &str) -> Self {
        let title = one_line(title);
        let version = env!("CARGO_PKG_VERSION");
        Self {
            kind,
            title,
            facts: Vec::new(),
            notices: Vec::new(),
            version,
        }
    }

    pub fn notice(&mut self, kind: &'static str, text: &str) {
        self.notices.push(Notice {
            kind,
            text: one_line(text),
        });
    }

    pub fn gist(&self) -> Vec<&str> {
        let mut gist = vec![self.title.as_str()];
        gist.extend(self.notices.iter().map(|notice| notice.text.as_str()));
        gist
    }
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Notice {
    kind: &'static str,
    pub text: String,
}

/// A number to plot, and how it is written.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Figure {
    pub value: f64,
    pub lo: Option<f64>,
    pub hi: Option<f64>,
    pub text: String,
}

impl From<Estimate> for Figure {
    fn from(estimate: Estimate) -> Self {
        Self {
            value: estimate.delta,
            lo: Some(estimate.lo),
            hi: Some(estimate.hi),
            text: figures::estimate(estimate),
        }
    }
}

impl From<Ratio> for Figure {
    fn from(ratio: Ratio) -> Self {
        Self {
            value: ratio.ratio,
            lo: ratio.lo,
            hi: ratio.hi,
            text: figures::ratio(ratio),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Fact {
    pub label: String,
    pub value: String,
}

impl Fact {
    pub fn new(label: &str, value: &str) -> Self {
        Self {
            label: one_line(label),
            value: one_line(value),
        }
    }
}

#[derive(Clone, Debug, Serialize)]
struct Table {
    header: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl From<table::Table> for Table {
    fn from(table: table::Table) -> Self {
        let mut rows = table.iter().map(|row| one_line_each(row));
        Self {
            header: rows.next().unwrap_or_default(),
            rows: rows.collect(),
        }
    }
}

fn one_line_each(texts: &[String]) -> Vec<String> {
    texts.iter().map(|text| one_line(text)).collect()
}

/// The policy lets only our own script and style apply, and lets nothing reach another site.
fn document(page: &(impl Page + ?Sized), further_data: &str) -> String {
    let script = &*SCRIPT;
    let style = &*STYLE;
    let policy = format!(
        "default-src 'none'; script-src {} 'self' file:; style-src {}; connect-src 'self'; \
         img-src data:; base-uri 'none'; form-action 'none'",
        policy_hash(script),
        policy_hash(style)
    );
    let gist = Vec::from_iter(page.gist().into_iter().map(escape));
    let title = &gist[0];
    let paragraphs = gist.join("</p><p>");
    let data = data_block("page", &json(page));
    format!(
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{policy}\">\n\
         <meta name=\"referrer\" content=\"no-referrer\">\n\
         <title>{title} · skilltrial</title><link rel=\"icon\" href=\"data:,\">\n\
         <style>{style}</style></head>\n\
         <body><noscript><p>{paragraphs}</p><p>The rest of this page needs JavaScript.</p></noscript>\n\
         <div id=\"app\"></div>\n{data}{further_data}\
         <script type=\"module\">{script}</script></body></html>\n"
    )
}

fn policy_hash(text: &str) -> String {
    format!("'sha256-{}'", BASE64_STANDARD.encode(Sha256::digest(text)))
}

/// JSON that can't end the element that holds it.
fn json(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value)
        .expect("pages have string keys")
        .replace('<', "\\u003c")
}

fn data_block(id: &str, json: &str) -> String {
    format!("<script type=\"application/json\" id=\"{id}\">{json}</script>\n")
}

/// The files of one kind, `main` last. A browser hashes them with its own line ends.
fn joined(extension: &str, prepare: fn(&str) -> String) -> String {
    let mut files = Vec::from_iter(WEB.files());
    files.retain(|file| file.path().extension() == Some(extension.as_ref()));
    files.sort_by_key(|file| (file.path().ends_with("main.js"), file.path()));
    let texts = files
        .iter()
        .map(|file| file.contents_utf8().expect("our own files are UTF-8"));
    texts.map(prepare).collect::<String>().replace("\r\n", "\n")
}

/// Browsers load no modules from files, so ours are joined into one. They use only named imports
/// and exports, and no name twice.
fn without_module_syntax(module: &str) -> String {
    let mut kept = String::new();
    let mut is_import = false;
    for line in module.lines() {
        if is_import || line.starts_with("import ") {
            // An import may span lines.
            is_import = !line.ends_with(';');
        } else {
            kept.push_str(line.strip_prefix("export ").unwrap_or(line));
            kept.push('\n');
        }
    }
    kept
}
