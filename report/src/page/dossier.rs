//! A study's page.

use serde::Serialize;
use serde_json::{Value, json};
use skilltrial_domain::text::one_line;

use super::{Common, Figure, Page, Table};
use crate::{Block, Dossier, Effect, Headline, NOTIONAL_NOTICE, SCRIPTED_NOTICE, dossier::Body};

#[derive(Serialize)]
struct DossierPage<'a> {
    #[serde(flatten)]
    common: Common,
    scripted: bool,
    headline: &'a Headline,
    blocks: Vec<Value>,
}

impl Page for DossierPage<'_> {
    fn gist(&self) -> Vec<&str> {
        let mut gist = self.common.gist();
        gist.push(&self.headline.text);
        gist
    }
}

impl Dossier {
    /// For a browser.
    pub fn html(&self) -> String {
        let mut common = Common::new("dossier", &self.title);
        common.facts.clone_from(&self.facts);
        if self.cost.scripted {
            common.notice("scripted", SCRIPTED_NOTICE);
        }
        if self.cost.notional {
            common.notice("notional", NOTIONAL_NOTICE);
        }
        let headline = Headline {
            text: one_line(&self.headline.text),
            ..self.headline.clone()
        };
        let page = DossierPage {
            common,
            scripted: self.cost.scripted,
            headline: &headline,
            blocks: self.filled_blocks().map(block).collect(),
        };
        page.html()
    }
}

fn block(block: &Block) -> Value {
    let mut fields = match &block.body {
        Body::Table(rows) => json!({"kind": "table", "table": Table::from(rows.clone())}),
        Body::Effects { margin, effects } => {
            let effects: Vec<_> = effects.iter().map(effect).collect();
            json!({"kind": "effects", "margin": margin, "effects": effects})
        }
        Body::Matrix(matrix) => json!({"kind": "matrix", "matrix": matrix}),
        Body::List(items) => json!({"kind": "list", "items": items}),
        Body::Diff(text) => json!({"kind": "diff", "text": text}),
        Body::Links(folders) => {
            let links: Vec<_> = folders.iter().map(|folder| link(folder)).collect();
            json!({"kind": "links", "links": links})
        }
    };
    fields["title"] = json!(block.title);
    fields["legend"] = json!(block.legend);
    fields
}

fn effect(effect: &Effect) -> Value {
    json!({
        "label": effect.label,
        "badge": effect.badge,
        "tone": effect.tone,
        "figure": Figure::from(effect.estimate),
    })
}

fn link(folder: &str) -> Value {
    let text = if folder == ".." {
        "The run's report"
    } else {
        folder
    };
    json!({"text": text, "href": format!("./{folder}/index.html")})
}
