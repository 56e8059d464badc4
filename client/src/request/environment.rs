//! Reads this process's environment, in which a blank variable counts as unset.

/// An environment variable that is set and not blank.
pub(crate) fn environment(name: &str) -> Option<String> {
    unless_blank(&std::env::var(name).ok()?)
}

pub(crate) fn unless_blank(value: &str) -> Option<String> {
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}
