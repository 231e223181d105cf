//! The browser's flags.

use clap::{Args, value_parser};

use crate::capability::browser::{AllowedHost, Options, ProfileName};
use crate::limits;

#[derive(Args)]
#[command(next_help_heading = "Browser")]
pub struct BrowserFlags {
    /// Show the browser's window; closing it stops the run
    #[arg(long)]
    show_browser: bool,
    /// Let the browser reach this host, even if it is local or the run holds private data
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_host: Vec<AllowedHost>,
    /// Keep the browser's logins between runs under this name; the run then holds private data
    #[arg(long, value_name = "NAME")]
    browser_profile: Option<ProfileName>,
    /// The maximum number of actions for one browser goal
    #[arg(long, value_name = "N", default_value_t = limits::DEFAULT_BROWSER_STEP_COUNT, value_parser = value_parser!(u32).range(1..=10_000))]
    max_steps: u32,
}

impl BrowserFlags {
    pub fn to_options(&self) -> Options {
        Options {
            shows_window: self.show_browser,
            allowed_hosts: self.allow_host.clone(),
            max_steps: self.max_steps,
            profile_name: self.browser_profile.clone(),
            ..Options::default()
        }
    }
}
