//! `ask-openrouter`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::create_peer_invocation;
use crate::measure::{measure_medians, print_row};
use crate::support::chat::{
    answer_with, build_call_delta, build_finish_chunk, build_usage_chunk, call_tools,
    respond_with_stream,
};
use crate::support::{Invocation, Server, TestEnvironment, catalog, component};

/// The tools are skipped, so that the server's time hardly depends on their number.
#[derive(Deserialize)]
struct RequestBody {
    messages: Vec<Value>,
}

/// Serves two turns of two calculator calls, and then the answer if all four results are correct.
fn create_three_turn_environment() -> TestEnvironment {
    TestEnvironment::new(Server::raw(move |request| {
        if request.method == "GET" {
            return catalog::serve(request);
        }
        let body: RequestBody = serde_json::from_slice(&request.body).unwrap();
        let results = body.messages.iter().filter(|message| message["role"] == "tool");
        let result_count =
            results.inspect(|result| assert!(result["content"].to_string().contains("42"))).count();
        let build_sum_call = |index: usize| {
            let mut chunk = build_call_delta(
                index,
                "calculator",
                &json!({"expression": format!("{0} + 42 - {0}", result_count + index)}).to_string(),
            );
            chunk["choices"][0]["delta"]["tool_calls"][0]["id"] =
                format!("call_{}", result_count + index).into();
            chunk
        };
        if result_count < 4 {
            respond_with_stream([
                build_sum_call(0),
                build_sum_call(1),
                build_finish_chunk("tool_calls"),
                build_usage_chunk(),
            ])
        } else {
            answer_with("42")
        }
    }))
}

fn create_ask_invocation(environment: &TestEnvironment) -> Invocation {
    environment.ask(&["-q", "What is the answer?"])
}

/// Its tool is the cheapest that it can run: a `sh` script that starts no other program.
fn configure_aichat(environment: &TestEnvironment) -> impl Fn() -> Invocation {
    let config = json!({
        "model": "local:model", "function_calling": true, "use_tools": "calculator", "stream": true,
        "clients": [{"type": "openai-compatible", "name": "local", "api_base": environment.get_base_url(), "api_key": "key",
            "models": [{"name": "model", "supports_function_calling": true}]}],
    });
    let parameters = json!({"type": "object", "properties": {"expression": {"type": "string"}}});
    let tools =
        json!([{"name": "calculator", "description": "Arithmetic.", "parameters": parameters}]);
    let script =
        "#!/bin/sh\ne=${1#*:\\\"}\necho \"{\\\"result\\\":$((${e%\\\"*}))}\" >\"$LLM_OUTPUT\"\n";
    environment
        .write("aichat/config.yaml", config.to_string())
        .write("aichat/functions/functions.json", tools.to_string());
    let tool = environment
        .write("aichat/functions/bin/calculator", script)
        .path("aichat/functions/bin/calculator");
    fs::set_permissions(tool, fs::Permissions::from_mode(0o755)).unwrap();
    || {
        create_peer_invocation(environment, "aichat", &["What is the answer?"])
            .env("AICHAT_CONFIG_DIR", environment.path("aichat"))
    }
}

/// Its tool is a Python function in its own process, and it keeps no log.
fn configure_llm(environment: &TestEnvironment) -> impl Fn() -> Invocation {
    let model = json!({"model_id": "local", "model_name": "model", "api_base": environment.get_base_url(), "supports_tools": true});
    environment.write("llm/extra-openai-models.yaml", json!([model]).to_string());
    let tool = "def calculator(expression: str):\n  'Arithmetic.'\n  return eval(expression)";
    let arguments = ["-m", "local", "--no-log", "--functions", tool, "What is the answer?"];
    move || {
        create_peer_invocation(environment, "llm", &arguments)
            .env("LLM_USER_PATH", environment.path("llm"))
    }
}

pub fn measure_warm_run() {
    let environment = create_three_turn_environment();
    let label = "Three requests and four calculator calls, warm";
    let [ours, theirs] = measure_medians(
        101,
        [&|| create_ask_invocation(&environment), &configure_aichat(&environment)],
    );
    print_row(label, ours, "aichat", theirs);
    let [ours, theirs] = measure_medians(
        11,
        [&|| create_ask_invocation(&environment), &configure_llm(&environment)],
    );
    print_row(label, ours, "llm", theirs);
    assert_eq!(environment.server.get_requests().len(), 2 * 3 * (102 + 12));
}

pub fn measure_memory() {
    let environment = create_three_turn_environment();
    let command = ["-f", "%M", env!("CARGO_BIN_EXE_ask-openrouter"), "--json", "-q", "What?"];
    let measure_peak_kib = || {
        create_peer_invocation(&environment, "time", &command)
            .run()
            .assert_exit_code(0)
            .stderr
            .trim()
            .parse::<f64>()
            .unwrap()
    };
    create_ask_invocation(&environment).run().assert_exit_code(0);
    let kib = (0..21).map(|_| measure_peak_kib()).fold(0.0, f64::max);
    println!("| The same: peak resident memory | {:.1} MB | | | |", kib * 1.024 / 1000.0);
}

/// Each built-in is the first tool that a run with an empty cache calls.
pub fn measure_first_run() {
    for (tool, arguments) in [
        ("calculator", json!({"expression": "1 + 1"})),
        ("search_models", json!({})),
        ("get_model", json!({"slug": "acme/large"})),
        ("list_files", json!({})),
        ("run_script", json!({"code": "return 1"})),
    ] {
        let environment =
            TestEnvironment::new(Server::raw(move |request| match request.method.as_str() {
                "GET" => catalog::serve(request),
                _ if request.json()["messages"][2].is_object() => answer_with("42").delay_head(500),
                _ => call_tools(&[(tool, arguments.clone())]).delay_head(500),
            }));
        let warm = || match tool {
            "list_files" | "run_script" => {
                environment.llx(&["exec", "Work", "--without", "browser"])
            }
            _ => create_ask_invocation(&environment),
        };
        let cold = || {
            _ = fs::remove_dir_all(environment.path("~/.cache"));
            warm().without_env("XDG_CACHE_HOME")
        };
        let [first, warm] = measure_medians(5, [&cold, &warm]);
        print_row(
            &format!("The first run ever calls `{tool}`, 500 ms per response"),
            first,
            "a warm run",
            warm,
        );
    }
}

pub fn measure_many_plugins() {
    let environment = create_three_turn_environment().with_example("text_diff");
    fs::create_dir(environment.path("many")).unwrap();
    fs::rename(
        environment.path("~/.config/toolhost/plugins/text_diff.wasm"),
        environment.path("many/0.wasm"),
    )
    .unwrap();
    let schema = json!({"type": "object", "properties": {"text": {"type": "string", "description": "Some text."}}});
    for indexes in [1..100, 100..1000] {
        let label = format!("The same with {} plugins, one of them Python", indexes.end);
        for index in indexes {
            let plugin = component::echo(&format!("tool_{index}"), &schema.to_string());
            environment.write(&format!("many/{index}.wasm"), plugin);
        }
        let run = || create_ask_invocation(&environment);
        let [many, none] = measure_medians(101, [&|| run().args(&["--plugins", "many"]), &run]);
        print_row(&label, many, "no plugins", none);
    }
}
