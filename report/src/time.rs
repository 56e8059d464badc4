//! Times, as results write them.

/// The current time.
pub fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}

/// A time in milliseconds since 1970.
pub fn time_of(milliseconds: u64) -> Option<String> {
    let milliseconds = i64::try_from(milliseconds).ok()?;
    let time = jiff::Timestamp::from_millisecond(milliseconds).ok()?;
    Some(format!("{time:.3}"))
}
