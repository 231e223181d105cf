//! The tool through which the model delivers data that must match a JSON Schema.

use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::{Status, TaskResult};
pub use crate::tool::schema::Error as SchemaError;
use crate::tool::schema::{self, Subject, ValidationError, Validator};
use crate::tool::{Effects, Tool, ToolDefinition, ToolProvider, ToolRequest, ToolResult};

const MAX_REPAIR_COUNT: u32 = 2;

pub struct ResultTool {
    schema: String,
    data_validator: Arc<Validator>,
    definition: Arc<ToolDefinition>,
    /// Like `definition`, but with any `data` and an optional `summary`.
    envelope: Arc<ToolDefinition>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    mismatch_count: u32,
    result: Option<TaskResult>,
}

#[derive(Deserialize)]
struct Arguments<'a> {
    #[serde(borrow)]
    data: &'a RawValue,
    summary: Option<String>,
    achieved: Option<bool>,
}

impl ResultTool {
    pub fn new(schema: &str) -> Result<Self, SchemaError> {
        let data_validator = Arc::new(Validator::compile(schema, Subject::Data)?);
        let parsed = data_validator.get_schema();
        if !parsed.is_object() {
            return Err(SchemaError::Invalid("it must be an object".into()));
        }

        // A schema that providers would refuse, such as a recursive one, is sent as text.
        let mut description = String::from(
            "Delivers the result and ends the task. Call it once, when the work is done.",
        );
        let data_schema = schema::normalize_schema(parsed).unwrap_or_else(|_| {
            description += &format!(" data must match this JSON Schema: {parsed}");
            let fallback_schema =
                parsed.get("type").map_or(json!({}), |types| json!({"type": types}));
            schema::normalize_schema(&fallback_schema).unwrap_or(fallback_schema)
        });
        Ok(Self {
            schema: schema.into(),
            definition: create_definition(description, data_schema, &["data", "summary"]),
            envelope: create_definition(String::new(), json!({}), &["data"]),
            data_validator,
            state: Mutex::default(),
        })
    }

    /// Returns the task's result once data was accepted or the repair limit was reached.
    pub fn take_result(&self) -> Option<TaskResult> {
        self.lock_state().result.take()
    }

    async fn receive_arguments(&self, arguments: &str) -> ToolResult {
        let validated = self.validate_arguments(arguments).await;
        let mut state = self.lock_state();
        let tool_result = match validated {
            _ if state.result.is_some() => ToolResult::from_error("The task has already ended."),
            Ok(result) => {
                state.result = Some(result);
                ToolResult::from_text("Accepted.")
            }
            Err(error) => {
                state.mismatch_count += 1;
                state.result = (state.mismatch_count > MAX_REPAIR_COUNT)
                    .then(|| TaskResult::from_data_error(error.to_string()));
                ToolResult::from_error(error)
            }
        };
        ToolResult { ends_task: state.result.is_some(), ..tool_result }
    }

    fn lock_state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }

    async fn validate_arguments(&self, arguments: &str) -> Result<TaskResult, ValidationError> {
        let coerced;
        // Well-formed arguments skip the envelope, which would parse the data a second time.
        let Arguments { data, summary, achieved } = match serde_json::from_str(arguments) {
            Ok(arguments) => arguments,
            Err(_) => {
                coerced = self.envelope.validate_arguments(arguments).await?;
                serde_json::from_str(&coerced)?
            }
        };
        let validator = self.data_validator.clone();
        let data = schema::run_metered(&self.schema, data.get(), move |data, meter| {
            validator.validate_json(data, meter)
        });
        let data = Some(Ok(RawValue::from_string(data.await??)?));
        let status = if achieved == Some(false) { Status::NotAchieved } else { Status::Achieved };
        Ok(TaskResult { status, data, ..TaskResult::from_answer(summary.unwrap_or_default()) })
    }
}

fn create_definition(description: String, data: Value, required: &[&str]) -> Arc<ToolDefinition> {
    let properties = json!({
        "data": data,
        "summary": {"type": "string", "description": "A sentence or two for the user."},
        "achieved": {"type": "boolean", "description": "False if the task could not be done."},
    });
    let parameters = json!({"type": "object", "properties": properties, "required": required});
    let parameters = to_raw_value(&parameters).expect("object keys are strings");
    ToolDefinition::new("result".into(), description, parameters).into()
}

impl ToolProvider for ResultTool {
    fn list_tools(&self) -> Vec<Tool> {
        vec![Tool {
            effects: Effects::None,
            is_sequential: true,
            is_final: true,
            validates_arguments: true,
            ..Tool::from_definition(self.definition.clone())
        }]
    }

    fn call_tool(&self, request: ToolRequest) -> BoxFuture<'_, ToolResult> {
        Box::pin(async move { self.receive_arguments(request.get_arguments()).await })
    }
}
