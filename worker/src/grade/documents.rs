//! A file as text that a judge can read. Office files and PDFs are converted, and no raw bytes pass.

use std::{
    error::Error,
    fmt::Write,
    io::{self, Cursor},
};

use calamine::{Data, Reader};
use roxmltree::Node;
use skilltrial_bundle::Content;
use zip::ZipArchive;

use super::bounded;

/// A larger file is only described.
const MAX_FILE_BYTES: u64 = 64 << 20;

/// Processor time for one file.
const LIMIT_SEC: u32 = 30;

/// A converted file is cut here. A judge gets less.
const MAX_TEXT_BYTES: usize = 4 << 20;

/// Without this, a judge would take the marks for the agent's own garbled text.
const OTHER_ENCODING: &str = "[This file is not in UTF-8. Each \u{fffd} stands for a character of \
                              its own encoding that can't be shown here, and is not in the file.]";

const SPREADSHEETS: [&str; 5] = ["xlsx", "xlsm", "xlsb", "xls", "ods"];

/// How the names start of the parts that hold a document's or a presentation's words, in reading order.
const TEXT_PARTS: [&str; 9] = [
    "content",
    "word/document",
    "word/header",
    "word/footer",
    "word/footnotes",
    "word/endnotes",
    "word/comments",
    "ppt/slides/slide",
    "ppt/notesSlides/notesSlide",
];

type Converted = Result<String, Box<dyn Error>>;

/// The text of the file at `path`, or what it is in square brackets. This blocks.
pub(super) fn text_of(path: &str, content: &Content) -> io::Result<String> {
    let size = content.size();
    if size > MAX_FILE_BYTES {
        return Ok(format!(
            "[a file of {size} bytes, which is too large to show]"
        ));
    }
    let bytes = content.read()?;
    let extension = path.rsplit('.').next().unwrap_or_default().to_lowercase();
    let is_zip = bytes.starts_with(b"PK\x03\x04");
    let (plain, _, is_other_encoding) = encoding_rs::UTF_8.decode(&bytes);
    let is_binary = is_zip || plain.contains('\0');
    let convert: fn(&[u8]) -> Converted = if bytes.starts_with(b"%PDF-") {
        pdf
    } else if is_binary && SPREADSHEETS.contains(&&*extension) {
        spreadsheet
    } else if is_zip {
        archive
    } else if is_binary {
        return Ok(format!("[a binary file of {size} bytes]"));
    } else if is_other_encoding {
        return Ok(format!("{OTHER_ENCODING}\n{plain}"));
    } else {
        return Ok(plain.into_owned());
    };
    let converted = bounded::run(LIMIT_SEC, || match convert(&bytes) {
        Ok(text) => text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned(),
        Err(error) => format!("[a file of {size} bytes that does not open: {error}]"),
    })?;
    Ok(converted.unwrap_or(format!(
        "[a file of {size} bytes that could not be converted to text]"
    )))
}

fn pdf(bytes: &[u8]) -> Converted {
    let mut text = String::new();
    for (index, page) in pdf_extract::extract_text_from_mem_by_pages(bytes)?
        .iter()
        .enumerate()
    {
        writeln!(text, "[page {}]\n{}", index + 1, page.trim())?;
    }
    // What is typed into a form is on no page.
    let document = pdf_extract::Document::load_mem(bytes)?;
    for field in document
        .objects
        .values()
        .filter_map(|object| object.as_dict().ok())
    {
        if let Some(name) = pdf_entry(&document, field, b"T")
            && let Some(value) = pdf_entry(&document, field, b"V")
        {
            writeln!(text, "[form field {name}] {value}")?;
        }
    }
    Ok(text)
}

/// The name or text under `key`.
fn pdf_entry(
    document: &pdf_extract::Document,
    dictionary: &pdf_extract::Dictionary,
    key: &[u8],
) -> Option<String> {
    let value = dictionary.get_deref(key, document).ok()?;
    match value.as_name() {
        Ok(name) => Some(String::from_utf8_lossy(name).into_owned()),
        Err(_) => pdf_extract::decode_text_string(value).ok(),
    }
}

/// A line for each row. A program that writes a formula seldom stores its value, so both are given.
fn spreadsheet(bytes: &[u8]) -> Converted {
    let mut workbook = calamine::open_workbook_auto_from_rs(Cursor::new(bytes))?;
    let mut text = String::new();
    for name in workbook.sheet_names() {
        let mut cells = std::collections::BTreeMap::<_, String>::new();
        let values = workbook.worksheet_range(&name).unwrap_or_default();
        let (top, left) = values.start().unwrap_or_default();
        for (row, column, value) in values.used_cells() {
            cells.insert(
                (top as usize + row, left as usize + column),
                cell_text(value),
            );
        }
        let formulas = workbook.worksheet_formula(&name).unwrap_or_default();
        let (top, left) = formulas.start().unwrap_or_default();
        for (row, column, formula) in formulas.used_cells() {
            let cell = cells
                .entry((top as usize + row, left as usize + column))
                .or_default();
            *cell = format!("{cell} (={formula})").trim_start().to_owned();
        }
        write!(text, "[sheet {name}]")?;
        let mut last_row = None;
        for ((row, column), cell) in cells {
            let gap = if last_row.replace(row) == Some(row) {
                " | "
            } else {
                "\n"
            };
            write!(text, "{gap}{}{}: {cell}", column_name(column), row + 1)?;
        }
        text.push('\n');
    }
    Ok(text)
}

fn cell_text(value: &Data) -> String {
    match value {
        Data::DateTime(date) if date.is_datetime() => date
            .as_datetime()
            .map_or(value.to_string(), |date| date.to_string()),
        _ => value.to_string(),
    }
}

fn column_name(index: usize) -> String {
    let letter = char::from(b'A' + (index % 26) as u8);
    if index < 26 {
        letter.to_string()
    } else {
        format!("{}{letter}", column_name(index / 26 - 1))
    }
}

/// A document's or a presentation's words, and of any other archive the names of its files.
fn archive(bytes: &[u8]) -> Converted {
    let mut archive = ZipArchive::new(Cursor::new(bytes))?;
    let mut names = Vec::new();
    for index in 0..archive.len() {
        names.push(archive.by_index_raw(index)?.name()?.to_string());
    }
    // So that slide 2 comes before slide 10.
    names.sort_by_key(|name| (name.len(), name.clone()));
    let slides = slide_order(&mut archive).unwrap_or_default();
    names.sort_by_key(|name| slides.iter().position(|slide| name.ends_with(slide)));
    let mut text = String::new();
    for start in TEXT_PARTS {
        for name in names
            .iter()
            .filter(|name| name.starts_with(start) && name.ends_with(".xml"))
        {
            let xml = read_part(&mut archive, name)?;
            writeln!(text, "[{}]", name.trim_end_matches(".xml"))?;
            add_words(roxmltree::Document::parse(&xml)?.root(), &mut text);
        }
    }
    if text.is_empty() {
        return Ok(format!("[an archive of these files]\n{}", names.join("\n")));
    }
    Ok(text)
}

fn read_part(archive: &mut ZipArchive<Cursor<&[u8]>>, name: &str) -> Converted {
    Ok(io::read_to_string(archive.by_name(name)?)?)
}

/// A presentation's slides as it shows them. One that is moved keeps its file's name.
fn slide_order(archive: &mut ZipArchive<Cursor<&[u8]>>) -> Option<Vec<String>> {
    let deck = read_part(archive, "ppt/presentation.xml").ok()?;
    let links = read_part(archive, "ppt/_rels/presentation.xml.rels").ok()?;
    let links = roxmltree::Document::parse(&links).ok()?;
    let deck = roxmltree::Document::parse(&deck).ok()?;
    deck.descendants()
        .filter(|node| node.tag_name().name() == "sldId")
        .map(|slide| file_of_slide(slide, &links))
        .collect()
}

fn file_of_slide(slide: Node, links: &roxmltree::Document) -> Option<String> {
    let id = slide
        .attributes()
        .find(|field| field.name() == "id" && field.namespace().is_some())?;
    let link = links
        .descendants()
        .find(|link| link.attribute("Id") == Some(id.value()))?;
    Some(link.attribute("Target")?.trim_start_matches('/').to_owned())
}

/// Word, PowerPoint and OpenDocument agree closely enough on their names to be read alike.
fn add_words(node: Node, text: &mut String) {
    let name = node.tag_name().name();
    match name {
        "" if node.is_text() => {
            let words = node.text().unwrap_or_default();
            // A line break between two tags is the file's own layout.
            if !words.trim().is_empty() || !words.contains('\n') {
                text.push_str(words);
            }
        }
        "pStyle" => {
            let style = node.attributes().find(|field| field.name() == "val");
            text.extend(["[", style.map_or("", |field| field.value()), "] "]);
        }
        "numPr" | "list-item" => text.push_str("- "),
        "tab" | "s" => text.push(' '),
        "noBreakHyphen" => text.push('-'),
        "br" | "line-break" => text.push('\n'),
        "drawing" | "pic" | "image" => text.push_str("[graphic] "),
        "ins" => text.push_str("[inserted: "),
        "del" => text.push_str("[deleted: "),
        "Fallback" | "posOffset" | "tableStyleId" | "attrName" => return,
        _ => {}
    }
    for child in node.children() {
        add_words(child, text);
    }
    match name {
        "ins" | "del" => text.push(']'),
        "tc" | "table-cell" => {
            text.truncate(text.trim_end_matches('\n').len());
            text.push_str(" | ");
        }
        "p" | "h" | "tr" | "table-row" => text.push('\n'),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    use super::*;

    fn text(path: &str, bytes: &[u8]) -> String {
        text_of(path, &Content::Memory(bytes.into())).unwrap()
    }

    fn sample(name: &str) -> Vec<u8> {
        fs::read(
            Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("tests/documents")
                .join(name),
        )
        .unwrap()
    }

    #[test]
    fn each_kind_of_document_gives_its_words() {
        for (name, expected) in [
            (
                "birds.xlsx",
                "A2: Héron | B2: 1375 | C2: 2026-03-01 00:00:00\nA3: Total | B3: (=SUM(B2:B2))",
            ),
            (
                "birds.docx",
                "[Heading1] Birds\nWe saw many herons.\nHéron | 1375 | \n",
            ),
            ("birds.pptx", "[ppt/slides/slide2]\nHerons 1375\n"),
            ("birds.odt", "We saw many herons.\n"),
            ("birds.pdf", "[page 2]\nHerons 1375"),
        ] {
            let found = text(name, &sample(name));
            assert!(found.contains(expected), "{name}: {found}");
        }
    }

    #[test]
    fn a_damaged_or_unknown_file_is_described_and_never_shown() {
        for name in ["birds.xlsx", "birds.docx", "birds.pdf"] {
            let found = text(name, &sample(name)[..300]);
            assert!(
                found.starts_with("[a file of 300 bytes that"),
                "{name}: {found}"
            );
        }
        assert_eq!(text("a.png", b"\x89PNG\0\0"), "[a binary file of 6 bytes]");
        assert_eq!(text("wide.csv", b"\xff\xfea\0,\0\xeb\0"), "a,ë");
        assert_eq!(text("not-really.xlsx", b"a,b"), "a,b");
    }
}
