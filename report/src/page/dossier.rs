//! A study's page.

use serde::Serialize;
use serde_json::{Value, json};

use super::{Common, Figure, Page, Table};
use crate::{Block, Dossier, Effect, Headline, dossier::Body};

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
        [self.common.gist(), vec![&self.headline.text]].concat()
    }
}

impl Dossier {
    /// For a browser.
    pub fn html(&self) -> String {
        let mut common = Common::new("dossier", &self.title);
        common.facts.clone_from(&self.facts);
        self.notices()
            .for_each(|(kind, text)| common.notice(kind, text));
        let text = skilltrial_domain::text::one_line(&self.headline.text);
        let headline = &Headline {
            text,
            ..self.headline.clone()
        };
        let blocks = self.filled_blocks().map(block).collect();
        DossierPage {
            common,
            scripted: self.cost.scripted,
            headline,
            blocks,
        }
        .html()
    }
}

fn block(
    Block {
        title,
        legend,
        body,
    }: &Block,
) -> Value {
    let effect = |Effect {
                      label,
                      badge,
                      tone,
                      estimate,
                  }: &Effect| json!({"label": label, "badge": badge, "tone": tone, "figure": Figure::from(*estimate)});
    let link = |folder: &String| json!({"text": if folder == ".." { "The run's report" } else { folder }, "href": format!("./{folder}/index.html")});
    let mut block = match body {
        Body::Table(rows) => json!({"kind": "table", "table": Table::from(rows.clone())}),
        Body::Effects(margin, effects) => {
            json!({"kind": "effects", "margin": margin, "effects": Value::from_iter(effects.iter().map(effect))})
        }
        Body::List(items) => json!({"kind": "list", "items": items}),
        Body::Diff(text) => json!({"kind": "diff", "text": text}),
        Body::Links(folders) => {
            json!({"kind": "links", "links": Value::from_iter(folders.iter().map(link))})
        }
    };
    (block["title"], block["legend"]) = (json!(title), json!(legend));
    block
}
