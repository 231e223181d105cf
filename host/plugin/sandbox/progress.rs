//! Forwards a guest's `progress` calls to the caller of the tool.

use super::bindings::toolhost::plugin::progress;
use super::store_state::StoreState;
use crate::tool::{CallEvent, Step};

impl progress::Host for StoreState {
    fn report(&mut self, message: String) -> wasmtime::Result<()> {
        let size = message.len();
        Ok(self.context.get().report_event(CallEvent::Progress(message), size)?)
    }

    fn report_step(&mut self, step: progress::Step) -> wasmtime::Result<()> {
        let texts = [&step.target, &step.value, &step.failed]
            .into_iter()
            .flatten()
            .chain([&step.operation, &step.line]);
        let size = texts.map(String::len).sum();
        let progress::Step { operation, target, value, probability, changed, failed, line } = step;
        let step = Step { operation, target, value, probability, changed, failed, line };
        Ok(self.context.get().report_event(CallEvent::Step(step), size)?)
    }
}
