//! Tests of the whole product, with real components. One binary, since each takes long to link.

mod bad_input;
mod cheats;
mod claude_code;
mod cleanup;
mod commands;
mod conformance;
mod demo;
mod faults;
mod graders;
mod isolation;
mod judge;
mod limits;
mod needs;
mod project;
mod provider;
mod skill_kinds;
mod tasks;
