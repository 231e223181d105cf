//! End-to-end tests: the real commands and real components, against loopback servers.

mod ask;
mod authoring;
mod browser;
mod compatibility;
mod decide;
mod dist;
mod embedding;
mod exec;
mod fault_injection;
mod keys;
mod limits;
mod login;
mod manuals;
mod mcp;
mod plugin;
mod redaction;
mod replay;
mod requests;
mod rust_sdk;
mod schema_limits;
mod sharing;
mod support;
mod toolchains;
mod tools;
mod trace;
