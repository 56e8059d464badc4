//! The rules, a family to a file.

mod content;
mod description;
mod followability;
mod hidden;
mod practices;
mod references;
mod safety;
mod specification;

use crate::{
    discover::Target, document::Document, findings::Findings, layout::Layout, substance::Substance,
};

/// Applies every rule that suits the file.
pub(crate) fn run(
    target: &Target,
    document: &Document,
    layout: &mut Layout,
    found: &mut Findings,
) -> Substance {
    found.read_switches(document);
    let linked_words = references::check(target, document, found);
    let substance = Substance::of(document, linked_words);
    if target.is_skill {
        let header = &document.header;
        specification::check(target, document, found);
        description::check(header, substance.is_english, found);
        layout.check(
            target,
            header.name.as_deref(),
            header.line_of("name"),
            found,
        );
    }
    for hazard in safety::hazards(document) {
        found.add(hazard.id, document.line_at(hazard.offset), hazard.message);
    }
    content::check(document, &substance, found);
    practices::check(document, &substance, target.is_skill, found);
    followability::check(document, &substance, found);
    substance
}
