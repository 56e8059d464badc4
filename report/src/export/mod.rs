//! Results in other programs' formats.

mod atif;
mod badge;
mod junit;
mod spreadsheet;

pub use atif::atif;
pub use badge::badge;
pub use junit::junit;
use skilltrial_domain::text::printable;
pub use spreadsheet::{csv, table_as_csv};

/// Text for an element or an attribute. XML forbids some characters even when they are escaped.
fn xml(text: &str) -> String {
    quick_xml::escape::escape(printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"))
        .into_owned()
}
