//! Implements the `dispatcher` import on the current call's [`NestedCaller`].

use tokio::sync::OwnedMutexGuard;
use wasmtime::Result;

use super::bindings::toolhost::plugin::dispatcher::{Completion, Definition, Host};
use super::store_state::StoreState;
use crate::capability::{Denial, Grant};
use crate::tool::NestedCaller;

impl Host for StoreState {
    async fn list_tools(&mut self) -> Result<Vec<Definition>> {
        let Some(caller) = self.lock_nested_caller() else { return Ok(Vec::new()) };
        let definitions = caller.definitions.iter().map(|definition| Definition {
            name: definition.name.clone(),
            description: definition.description.clone(),
            parameters: definition.parameters.get().into(),
        });
        Ok(definitions.collect())
    }

    async fn get_output_schema(&mut self, name: String) -> Result<Option<String>> {
        let Some(caller) = self.lock_nested_caller() else { return Ok(None) };
        let definition = caller.definitions.iter().find(|definition| definition.name == name);
        Ok(definition.and_then(|it| Some(it.output_schema.as_ref()?.get().into())))
    }

    async fn start_call(&mut self, name: String, arguments: String) -> Result<Result<u32, String>> {
        let Some(mut caller) = self.lock_nested_caller() else {
            return Ok(Err("The call was denied.".into()));
        };
        let index = caller.start_call(name, arguments);
        Ok(index.map(|index| index as u32).map_err(|error| error.to_string()))
    }

    async fn wait_for_call(&mut self) -> Result<Option<Completion>> {
        let Some(mut caller) = self.lock_nested_caller() else { return Ok(None) };
        Ok(caller.wait_for_call().await.map(|(index, result)| {
            let outcome = match &result.failure {
                Some(failure) => Err(failure.message.clone()),
                None => Ok(result.to_model_text()),
            };
            Completion { id: index as u32, outcome }
        }))
    }

    async fn get_remaining_time(&mut self) -> Result<u64> {
        let remaining = self.lock_nested_caller().map(|caller| caller.get_remaining_time());
        Ok(remaining.and_then(|time| time.as_millis().try_into().ok()).unwrap_or(u64::MAX))
    }
}

impl StoreState {
    /// Records a denial if the plugin lacks the grant.
    fn lock_nested_caller(&self) -> Option<OwnedMutexGuard<NestedCaller>> {
        let context = self.context.get();
        let Some(caller) = context.get_nested_caller() else {
            context.record_denial(Denial::Import(Grant::Tools));
            return None;
        };
        Some(caller.try_lock_owned().expect("a guest makes one host call at a time"))
    }
}
