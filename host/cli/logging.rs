//! Diagnostics on stderr, selected by `TOOLHOST_LOG`.

use std::io;
use std::sync::Arc;

use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::terminal::{StderrWriter, to_single_line};
use crate::config::Config;

/// Installs a subscriber if `TOOLHOST_LOG` is set, to a filter such as `toolhost=debug`.
pub fn init_logging(config: &Arc<Config>) {
    let Some(filter) = config.environment.get("TOOLHOST_LOG") else { return };
    let targets = match filter.parse::<Targets>() {
        Ok(targets) => targets,
        Err(error) => {
            let message = format!("Ignoring TOOLHOST_LOG={filter}: {error}");
            return StderrWriter::new(config).write_line(&message);
        }
    };
    let config = config.clone();
    let create_writer = move || LogWriter(StderrWriter::new(&config));
    let layer = tracing_subscriber::fmt::layer().with_writer(create_writer);
    _ = tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(layer).with(targets),
    );
}

/// Receives each formatted event in one write, so a secret is never split across writes.
struct LogWriter(StderrWriter);

impl io::Write for LogWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_line(&to_single_line(String::from_utf8_lossy(bytes).trim_end()));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
