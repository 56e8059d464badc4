//! Each command's own flags, and what it does with them.
//!
//! A command hands its options to the library, prints what comes back, and picks the exit code.

pub mod grading;
pub mod init;
pub mod learning;
pub mod lint;
pub mod manage;
pub mod reporting;
pub mod run;
pub mod services;
pub mod setup;
pub mod studies;
pub mod tasks;
pub mod triggers;
