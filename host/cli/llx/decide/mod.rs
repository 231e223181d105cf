//! `llx decide`: a decision model as a pipeline command.

mod flags;
mod json_output;
mod remedy;
mod renderer;
mod reporter;

use std::pin::pin;

use futures_util::StreamExt;

pub use self::flags::Flags;
use self::renderer::Renderer;
use self::reporter::ResultReporter;
use super::{Error, Exit};
use crate::config::Config;
use crate::decide::{Cache, Judge, JudgeOptions, Source};
use crate::openrouter::Client;

impl Flags {
    pub async fn run(self, config: &Config) -> Result<Exit, Error> {
        self.validate()?;
        if self.check {
            config.require_api_key()?;
            return Ok(Exit::Success);
        }
        let questions = self.load_questions()?;
        let kept_choices = self.parse_kept_choices(&questions)?;
        config.require_api_key()?;

        let client = Client::from_config(config, self.idle.idle_timeout)?;
        let client = if self.is_batch() { client.with_throttle() } else { client };
        let cache = self.cache.as_deref().map(Cache::open).transpose();
        let options = JudgeOptions {
            model: config.select_decision_model(self.model.as_deref()),
            job_count: self.jobs.into(),
            budget: self.budget,
            cache: cache.map_err(|error| Error::Usage(error.to_string()))?,
            truncate: self.truncate,
        };
        let judge = Judge::new(client, &questions, options);
        let renderer = Renderer::new(&self, &questions);
        let source = Source {
            files: self.list_files(),
            format: self.get_format(),
            fields: self.fields.clone(),
            added_names: renderer.added_names.clone(),
            truncate: self.truncate,
        };

        let mut reporter =
            ResultReporter::start(config, &self, &questions, kept_choices, renderer)?;
        let mut results = pin!(judge.judge_entries(source.start_reading().map_err(Error::Start)?));
        while let Some(entry) = results.next().await {
            if reporter.report_entry(entry)?.is_break() {
                break;
            }
        }
        Ok(reporter.finish(judge.get_totals()))
    }
}
