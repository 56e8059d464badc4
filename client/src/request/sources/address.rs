//! A place in a git repository, as people write it.
//!
//! Invariant: no part of an [`Address`] can be taken by git as an option, a refspec or a helper's
//! name, and only [`Repository::url`] holds a credential. Errors quote no URL that was not understood.

use std::{fmt, net::Ipv6Addr};

use skilltrial_domain::Problem;

const GITHUB: &str = "github.com";

/// The transports that git may use. The others run programs.
pub(super) const SCHEMES: [&str; 5] = ["https", "http", "ssh", "git", "file"];

#[derive(Clone, PartialEq)]
pub(crate) struct Repository {
    /// For git alone.
    pub(super) url: String,
    /// `owner/repo` on GitHub, or the URL without its credentials.
    pub(super) shown: String,
}

impl fmt::Debug for Repository {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.shown)
    }
}

impl Repository {
    fn segment(&self, from_end: usize) -> &str {
        let path = self.shown.trim_end_matches(".git").trim_end_matches('/');
        path.rsplit(['/', ':']).nth(from_end).unwrap_or_default()
    }

    pub(super) fn name(&self) -> &str {
        self.segment(0)
    }

    pub(super) fn owner(&self) -> &str {
        self.segment(1)
    }

    pub(super) fn is_on_github(&self) -> bool {
        !self.shown.contains(':')
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        self.shown == other.shown
            || (self.is_on_github() && self.shown.eq_ignore_ascii_case(&other.shown))
    }

    pub(super) fn is_secure(&self) -> bool {
        !["http://", "git://", "file://"]
            .iter()
            .any(|scheme| self.url.starts_with(scheme))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Address {
    pub(super) repository: Repository,
    /// A branch, tag or commit. Unset: the default branch, or one that `path` begins with.
    pub(super) reference: Option<String>,
    pub(super) path: Option<String>,
    /// In a GitHub URL, only the repository knows where the ref ends and the path begins.
    pub(super) path_has_ref: bool,
}

impl Address {
    /// Reads `REPO[//PATH][@REF]`, or a page on GitHub. `None`: it does not look like either.
    pub(super) fn parse(text: &str) -> Result<Option<Self>, Problem> {
        let text = text.strip_prefix("git+").unwrap_or(text);
        let first = text.split('/').next().unwrap_or_default();
        if let Some((scheme, rest)) = text.split_once("://")
            && first.ends_with(':')
        {
            return Self::of_url(&scheme.to_lowercase(), rest).map(Some);
        }
        if [GITHUB, "www.github.com"].contains(&first) {
            return Self::of_url("https", text).map(Some);
        }
        if let Some(rest) = text.strip_prefix("github:") {
            return Self::on_github("", rest).map(Some);
        }
        match first.split_once(':') {
            Some((host, _)) if host.contains(['@', '.']) && host.splitn(2, '@').all(is_name) => {
                let (repo, path, reference) = split_tail(&text[host.len() + 1..]);
                // Git decodes only real URLs.
                let url = format!("{host}:{}", repo.replace("%2B", "+"));
                if repo.is_empty() || repo.starts_with(['-', ':']) {
                    return Err(unreadable());
                }
                Self::new(
                    Repository {
                        shown: url.clone(),
                        url,
                    },
                    path,
                    reference,
                )
                .map(Some)
            }
            None if text.contains('/') && is_name(first) && !first.contains('.') => {
                Self::on_github("", text).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn of_url(scheme: &str, rest: &str) -> Result<Self, Problem> {
        let (authority, rest) = rest.split_once('/').ok_or_else(unreadable)?;
        let (login, host) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        let is_host = is_host(host) || (scheme == "file" && authority.is_empty());
        if !SCHEMES.contains(&scheme) || !is_host || login.starts_with('-') {
            return Err(unreadable());
        }
        if scheme.starts_with("http") {
            let page = rest.split(['?', '#']).next().unwrap_or_default();
            match (
                host.to_lowercase().trim_start_matches("www."),
                &*page.splitn(3, '/').collect::<Vec<_>>(),
            ) {
                (GITHUB, _) => return Self::on_github(login, rest),
                ("raw.githubusercontent.com", [owner, name, file]) => {
                    let file = file
                        .trim_start_matches("refs/heads/")
                        .trim_start_matches("refs/tags/");
                    return Self::on_github(login, &format!("{owner}/{name}/blob/{file}"));
                }
                _ => {}
            }
        }
        let (repo, path, reference) = split_tail(rest);
        // A query may hold a token.
        if repo.is_empty() || rest.contains('?') {
            return Err(unreadable());
        }
        // Over ssh the user's name is no secret, and over https it may be the token.
        let user = if scheme == "ssh" && !login.contains(':') {
            login
        } else {
            ""
        };
        let url = format!("{scheme}://{login}{host}/{repo}");
        let shown = format!("{scheme}://{user}{host}/{repo}");
        Self::new(Repository { url, shown }, path, reference)
    }

    fn on_github(login: &str, text: &str) -> Result<Self, Problem> {
        let text = text
            .split('?')
            .next()
            .unwrap_or_default()
            .trim_end_matches("#readme");
        let (short, path, reference) = split_tail(text);
        let mut parts = short.splitn(3, '/');
        let owner = parts.next().unwrap_or_default();
        let name = parts.next().unwrap_or_default();
        let more = parts.next().unwrap_or_default();
        let name = name.trim_end_matches(".git");
        if !is_name(owner)
            || !name.chars().all(is_name_character)
            || name.trim_matches('.').is_empty()
        {
            return Err(unreadable());
        }
        let shown = format!("{owner}/{name}");
        let repository = Repository {
            url: format!("https://{login}{GITHUB}/{shown}.git"),
            shown,
        };
        // In a page's address, `@` is part of a name and `#` leads to a line.
        let page = text
            .split('#')
            .next()
            .and_then(|page| page.splitn(3, '/').nth(2))
            .unwrap_or_default();
        match (
            more.split('/').next(),
            page.trim_end_matches('/').split_once('/'),
        ) {
            (Some("tree" | "blob" | "raw" | "commit"), Some((_, rest))) => {
                check_ref(&decode(rest.split('/').next().unwrap_or_default()))?;
                Ok(Self {
                    path_has_ref: true,
                    ..Self::new(repository, Some(rest), None)?
                })
            }
            (Some("releases"), Some((_, rest))) if rest.starts_with("tag/") => {
                Self::new(repository, None, rest.strip_prefix("tag/"))
            }
            _ => Self::new(
                repository,
                Some(&format!("{more}/{}", path.unwrap_or_default())),
                reference,
            ),
        }
    }

    fn new(
        repository: Repository,
        path: Option<&str>,
        reference: Option<&str>,
    ) -> Result<Self, Problem> {
        if repository.url.contains(char::is_control) {
            return Err(unreadable());
        }
        Self {
            repository,
            reference: None,
            path: None,
            path_has_ref: false,
        }
        .under(path)?
        .at(reference)
    }

    /// The same place at another ref, if one is given.
    pub(super) fn at(mut self, reference: Option<&str>) -> Result<Self, Problem> {
        if let Some(reference) = reference.map(decode) {
            check_ref(&reference)?;
            if self.path_has_ref {
                return Err(Problem::new("the URL names a ref already", "give only one"));
            }
            self.reference = Some(reference);
        }
        Ok(self)
    }

    /// Another file or folder of the same repository, if one is given.
    pub(super) fn under(mut self, path: Option<&str>) -> Result<Self, Problem> {
        let path = decode(path.unwrap_or_default());
        let parts: Vec<_> = path
            .split('/')
            .filter(|part| !matches!(*part, "" | "."))
            .collect();
        if parts.contains(&"..") || path.contains(char::is_control) {
            let cause = format!("`{path}` is not a path inside {}", self.repository.shown);
            return Err(Problem::new(
                cause,
                "write it from the repository's top, without `..`",
            ));
        }
        if !parts.is_empty() {
            self.path = Some(parts.join("/"));
        }
        Ok(self)
    }
}

/// Splits off `//PATH` and `@REF` or `#REF`, in either order. An `@` that begins a name is part of it.
pub(super) fn split_tail(text: &str) -> (&str, Option<&str>, Option<&str>) {
    let (head, reference) = split_ref(text);
    let (head, reference, path) = match (
        head.split_once("//"),
        reference.and_then(|reference| reference.split_once("//")),
    ) {
        (Some((head, path)), _) => (head, reference, Some(path)),
        (None, Some((reference, path))) => (head, Some(reference), Some(path)),
        (None, None) => (head, reference, None),
    };
    (head.trim_end_matches('/'), path, reference)
}

fn split_ref(text: &str) -> (&str, Option<&str>) {
    let mut signs = text.match_indices('@').map(|(at, _)| at);
    let sign = signs.find(|at| *at > 0 && !text[..*at].ends_with('/'));
    match text.find('#').or(sign) {
        Some(at) => (&text[..at], Some(&text[at + 1..])),
        None => (text, None),
    }
}

fn is_barred_in_ref(c: char) -> bool {
    c.is_control() || c.is_whitespace() || "~^:?*[\\".contains(c)
}

/// Git's own rules, and nothing that `git fetch` would read as an option or a refspec.
pub(super) fn check_ref(reference: &str) -> Result<(), Problem> {
    let is_valid = !reference.starts_with(['-', '+'])
        && !reference.contains(is_barred_in_ref)
        && !["..", "@{"].iter().any(|barred| reference.contains(barred))
        && reference
            .split('/')
            .all(|part| !part.is_empty() && !part.starts_with('.'));
    if !is_valid {
        let remedy = "name a branch, a tag, or a commit by all its 40 digits";
        return Err(Problem::new(
            format!("`{reference}` is not a git ref"),
            remedy,
        ));
    }
    Ok(())
}

pub(super) fn is_commit(reference: &str) -> bool {
    reference.len() == 40 && reference.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// `text` with the user and password taken out of every URL in it.
pub(super) fn without_credentials(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut clean = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let authority = piece
            .split(|c: char| c == '/' || c.is_whitespace())
            .next()
            .unwrap_or_default();
        clean = format!(
            "{clean}://{}",
            &piece[authority.rfind('@').map_or(0, |at| at + 1)..]
        );
    }
    clean
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.chars().all(is_name_character)
}

fn is_host(text: &str) -> bool {
    let with_port = text
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok());
    let host = with_port.map_or(text, |(host, _)| host);
    let bracketed = host
        .strip_prefix('[')
        .and_then(|host| host.strip_suffix(']'));
    is_name(host) || bracketed.is_some_and(|host| host.parse::<Ipv6Addr>().is_ok())
}

/// Undoes `%20` and its like.
fn decode(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        match piece
            .get(..2)
            .and_then(|hex| u8::from_str_radix(hex, 16).ok())
        {
            Some(byte) => bytes.extend([byte].iter().chain(&piece.as_bytes()[2..])),
            None => bytes.extend(b"%".iter().chain(piece.as_bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn unreadable() -> Problem {
    Problem::new(
        "a skill's address is not that of a git repository",
        "write owner/repo, git@HOST:PATH, or an https, http, ssh, git or file URL with no query; \
         percent-encode a password",
    )
}
