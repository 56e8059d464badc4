//! What a SKILL argument means. `docs/guides/skills.md` has the grammar.

use skilltrial_domain::{Problem, text::nearest};
use skilltrial_formats::Install;

use crate::request::sources::{
    address::{Address, split_tail},
    registry::Registry,
    wanted::{Place, Wanted, expand_home},
};

/// The sources of one arm.
pub(crate) fn parse(
    argument: &str,
    registry: &Registry,
    notes: &mut Vec<String>,
) -> Result<Vec<Wanted>, Problem> {
    members(argument)
        .iter()
        .map(|member| parse_member(member, registry, notes))
        .collect()
}

/// Splits at each `+` that is not inside an existing path, a URL's scheme or its password.
fn members(argument: &str) -> Vec<String> {
    let pieces: Vec<_> = argument.split('+').collect();
    let mut members = Vec::new();
    let mut rest = &pieces[..];
    while !rest.is_empty() {
        let mut count = (2..=rest.len())
            .rfind(|count| is_on_disk(&rest[..*count].join("+")))
            .unwrap_or(1);
        while let Some(next) = rest.get(count)
            && (is_cut_short(&rest[..count].join("+"), next) || next.is_empty())
        {
            count += 1;
        }
        members.push(rest[..count].join("+"));
        rest = &rest[count..];
    }
    members
}

fn is_on_disk(text: &str) -> bool {
    let (text, _) = split_plugin(text);
    let path = match text.strip_prefix("file://") {
        Some(url) => split_tail(url).0,
        None => text,
    };
    expand_home(path).exists()
}

/// Whether the `+` between `text` and `next` is inside a URL's scheme or password.
fn is_cut_short(text: &str, next: &str) -> bool {
    match text.split_once("://") {
        Some((_, after)) => !after.contains('/'),
        None => text == "git" && next.contains("://"),
    }
}

fn parse_member(
    text: &str,
    registry: &Registry,
    notes: &mut Vec<String>,
) -> Result<Wanted, Problem> {
    let (text, plugin) = if expand_home(text).exists() {
        (text, None)
    } else {
        split_plugin(text)
    };

    let (name, path, reference) = split_tail(text);
    let wanted = if expand_home(text).exists() || text.starts_with(['.', '/', '~']) {
        if registry.ids().any(|id| id == text) {
            notes.push(format!(
                "`{text}` is read as the path ./{text}, and not the registry's skill of that name"
            ));
        }
        Wanted::at(Place::Local(expand_home(text)))
    } else if let Some(name) = text
        .strip_suffix("@builtin")
        .filter(|name| !name.contains(['/', ':']))
    {
        Wanted::at(Place::Builtin(name.to_owned()))
    } else if let Some(wanted) = registry.by_id(name)? {
        narrow(wanted, path, reference)?
    } else if let Some(address) = Address::parse(text)? {
        let is_short = text.eq_ignore_ascii_case(&address.repository.shown) && plugin.is_none();
        if is_short && let Some(listed) = registry.by_repository(&address.repository) {
            listed
        } else {
            Wanted::at(Place::Remote(address))
        }
    } else {
        let remedy = match nearest(name, registry.ids()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "give the path of a skill, an id from `skilltrial list`, owner/repo, a git \
                URL or NAME@builtin"
                .to_owned(),
        };
        // It may be a mistyped URL with a password.
        let shown = match text.rsplit_once('@') {
            Some((_, after)) if text.contains(':') => after,
            _ => text,
        };
        return Err(Problem::new(format!("there is no skill `{shown}`"), remedy));
    };
    Ok(match plugin {
        Some(plugin) => {
            let path = if wanted.install.kind.is_none() {
                wanted.install.path
            } else {
                None
            };
            let install = Install {
                plugin: Some(plugin.to_owned()),
                path,
                ..Install::default()
            };
            Wanted {
                id: None,
                place: wanted.place,
                install,
            }
        }
        None => wanted,
    })
}

/// A registry's skill at another ref, or another part of its repository.
fn narrow(wanted: Wanted, path: Option<&str>, reference: Option<&str>) -> Result<Wanted, Problem> {
    match wanted.place {
        Place::Remote(address) => {
            let place = Place::Remote(address.under(path)?.at(reference)?);
            Ok(match path {
                Some(_) => Wanted::at(place),
                None => Wanted { place, ..wanted },
            })
        }
        _ if path.or(reference).is_none() => Ok(wanted),
        _ => Err(Problem::new(
            format!(
                "`{}` is not fetched, so it takes no ref or folder",
                wanted.id.unwrap_or_default()
            ),
            "name it by its id alone",
        )),
    }
}

/// Splits off `:PLUGIN`. The first colon of `git@host:repo` is not that one.
fn split_plugin(text: &str) -> (&str, Option<&str>) {
    let Some((head, name)) = text.rsplit_once(':') else {
        return (text, None);
    };
    let is_plain = name
        .chars()
        .all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.'));
    let is_after_host = !head.contains(['/', ':']) && head.starts_with("git@");
    if name.is_empty() || !is_plain || name.ends_with(".git") || is_after_host {
        return (text, None);
    }
    (head, Some(name))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::request::options::RunOptions;

    fn read(argument: &str) -> Result<Vec<Wanted>, Problem> {
        parse(
            argument,
            &Registry::open(&RunOptions::default()).unwrap(),
            &mut Vec::new(),
        )
    }

    /// A member's id, place, ref, path and plugin.
    fn describe(Wanted { id, place, install }: Wanted) -> String {
        let (place, reference, path) = match place {
            Place::Builtin(name) => (format!("builtin:{name}"), None, None),
            Place::Local(path) => (path.display().to_string(), None, None),
            Place::Remote(address) if address.path_has_ref => {
                (address.repository.shown, Some("?".into()), address.path)
            }
            Place::Remote(address) => (address.repository.shown, address.reference, address.path),
        };
        let fields = [id, Some(place), reference, path, install.plugin];
        fields
            .map(|field| field.unwrap_or("-".to_owned()))
            .join(" ")
    }

    fn fields(argument: &str) -> String {
        let members = read(argument).unwrap().into_iter();
        members.map(describe).collect::<Vec<_>>().join(" | ")
    }

    #[test]
    fn each_form_names_its_source() {
        for (argument, expected) in [
            ("superpowers", "superpowers obra/superpowers main - -"),
            ("Obra/SuperPowers", "superpowers obra/superpowers main - -"),
            (
                "superpowers@v5.0.0",
                "superpowers obra/superpowers v5.0.0 - -",
            ),
            (
                "superpowers//skills/x",
                "- obra/superpowers main skills/x -",
            ),
            ("obra/superpowers@dev", "- obra/superpowers dev - -"),
            ("o/r/a/b@fix/it:p", "- o/r fix/it a/b p"),
            ("github.com/o/r.git/", "- o/r - - -"),
            (
                "https://github.com/o/r?tab=readme-ov-file#usage",
                "- o/r - - -",
            ),
            (
                "https://www.github.com/o/r/tree/a/b/my%20skill/",
                "- o/r ? a/b/my skill -",
            ),
            (
                "https://github.com/o/r/blob/x@1/SKILL.md#L3",
                "- o/r ? x@1/SKILL.md -",
            ),
            (
                "https://github.com/o/r/releases/tag/v1%2B2",
                "- o/r v1+2 - -",
            ),
            (
                "https://raw.githubusercontent.com/o/r/refs/heads/m/a.md",
                "- o/r ? m/a.md -",
            ),
            (
                "git@git.test:team/r.git#v1//a",
                "- git@git.test:team/r.git v1 a -",
            ),
            ("git@git.test:c%2B.git", "- git@git.test:c+.git - - -"),
            (
                "git+ssh://git@git.test:22/@t/r//a@v1",
                "- ssh://git@git.test:22/@t/r v1 a -",
            ),
            (
                "./a+x@builtin+o/r",
                "- ./a - - - | - builtin:x - - - | - o/r - - -",
            ),
            ("./c++", "- ./c++ - - -"),
            ("src", "- src - - -"),
            ("src/sources", "- src/sources - - -"),
        ] {
            assert_eq!(fields(argument), expected, "{argument}");
        }
    }

    #[test]
    fn what_git_could_misread_is_refused() {
        for argument in [
            "o/r@--upload-pack=x",
            "o/r@%2Bmain",
            "o/r@",
            "o/r//../x",
            "ext::true",
            "fd://0/x",
            "ssh://-oX=y/r",
            "-o@git.test:r.git",
            "https://github.com/o/r/tree/-x/y",
            "https://git.test/r?token=x",
            "+o/r",
        ] {
            assert!(read(argument).is_err(), "{argument}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn a_source_reads_back_as_written_without_its_password(
            form in 0..4usize, password in "SECRET[a-z+:@=]{0,6}", name in "[a-z][a-z0-9_-]{0,6}",
            reference in "v[a-z0-9]{1,4}([/.-][a-z0-9]{1,3}){0,2}", path in "[a-z]{1,4}(/\\.?[a-z]{1,4}){0,2}",
            sign in "[@#]", ref_first: bool,
        ) {
            let (written, shown) = [
                ("own/".to_owned(), "own/"),
                (format!("https://me:{password}@github.com/own/"), "own/"),
                (format!("https://{password}@git.test:8443/own/"), "https://git.test:8443/own/"),
                ("git@git.test:own/".to_owned(), "git@git.test:own/"),
            ][form].clone();
            let mut tail = [format!("//{path}"), format!("{sign}{reference}")];
            tail.rotate_left(ref_first.into());
            let one = format!("{written}{name}{}:plug", tail.concat());
            let expected = format!("- {shown}{name} {reference} {path} plug");
            prop_assert_eq!(fields(&format!("{one}+{one}")), format!("{expected} | {expected}"));
        }

        #[test]
        fn no_text_becomes_an_option_or_a_helper(
            text in "(https://|ssh://|git@|o/r|ext|github.com/o/r/tree/)?([-+@#:/.%é ]|::|//|a|2D){0,10}"
        ) {
            for wanted in read(&text).unwrap_or_default() {
                if let Place::Remote(Address { repository, reference, .. }) = wanted.place {
                    let first = repository.url.split('/').next().unwrap();
                    prop_assert!(!first.starts_with('-') && !first.contains("ext::"));
                    prop_assert!(reference.is_none_or(|name| !name.starts_with(['-', '+']) && !name.contains(':')));
                }
            }
        }
    }
}
