//! Gives the steps of a task's Dockerfile the user's mirrors and certificates, and lets it start
//! from one of skilltrial's own images.

use std::io;

use skilltrial_bundle::{Node, Tree};
use skilltrial_formats::without_heredocs;
use skilltrial_worker::image_setup::{CA_VARIABLES, PackageAccess};

use crate::image_names::{full_name, is_own_image};

const CERTIFICATES: &str = ".skilltrial-ca.crt";

/// A context that is ready to build.
pub(crate) struct Adapted {
    pub context: Tree,
    /// Those of skilltrial's own images that it starts from.
    pub own_images: Vec<String>,
}

/// Build arguments are variables only while the image is built, so it keeps none of the settings.
pub(crate) fn adapt(context: Tree, access: &PackageAccess) -> io::Result<Adapted> {
    // A line of a heredoc could be taken for an instruction.
    let mut context = without_heredocs(&context).unwrap_or(context);
    let mut additions = String::new();
    if !access.certificates.is_empty() {
        context.insert(CERTIFICATES, Node::file(&*access.certificates));
        if let Some(ignored) = context.content(".dockerignore") {
            let text = format!("{}\n!{CERTIFICATES}\n", ignored.text()?);
            context.insert(".dockerignore", Node::file(text));
        }
        additions += &format!("COPY {CERTIFICATES} /{CERTIFICATES}\n");
        for name in CA_VARIABLES {
            additions += &format!("ARG {name}=/{CERTIFICATES}\n");
        }
    }
    // An image's history has its build arguments, so it never gets a login.
    for (name, value) in access
        .variables
        .iter()
        .filter(|(_, value)| !access.secrets.contains(value))
    {
        additions += &format!("ARG {name}={value:?}\n");
    }
    let written = context
        .content("Dockerfile")
        .ok_or(io::ErrorKind::NotFound)?;
    let mut own_images = Vec::new();
    let mut dockerfile = String::new();
    for line in written.text()?.lines() {
        let Some(base) = base_in(line) else {
            dockerfile += &format!("{line}\n");
            continue;
        };
        let name = full_name(base);
        dockerfile += &format!("{}\n{additions}", line.replacen(base, &name, 1));
        if is_own_image(&name) {
            own_images.push(name);
        }
    }
    context.insert("Dockerfile", Node::file(dockerfile));
    Ok(Adapted {
        context,
        own_images,
    })
}

/// The image that a `FROM` line names.
fn base_in(line: &str) -> Option<&str> {
    let words = line.split_whitespace();
    let words: Vec<_> = words.filter(|word| !word.starts_with("--")).collect();
    let (instruction, base) = match words[..] {
        [instruction, base] => (instruction, base),
        [instruction, base, word, _] if word.eq_ignore_ascii_case("as") => (instruction, base),
        _ => return None,
    };
    (instruction.eq_ignore_ascii_case("from") && base != "\\").then_some(base)
}
