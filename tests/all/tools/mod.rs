//! The built-in tools.

mod calculator;
mod files;
mod get_model;
mod nested_calls;
mod script;
mod search_models;
