//! Puts stored results where others read them.

pub(crate) mod comment;
pub(crate) mod copy;
pub(crate) mod exports;
pub(crate) mod leaderboard;
