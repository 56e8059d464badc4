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

/// Replaces the characters that XML forbids even when they are escaped.
fn legal_in_xml(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
