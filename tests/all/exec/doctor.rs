//! `llx doctor`.

use serde_json::json;

use crate::support::chat::respond_with_error;
use crate::support::{KEY, Response, Server, TestEnvironment, assert_contains, catalog};

fn create_environment() -> TestEnvironment {
    TestEnvironment::new(Server::new(|request| match request.target.as_str() {
        "/api/v1/key" if request.headers["authorization"].ends_with(KEY) => {
            Response::json(200, &json!({"data": {}}))
        }
        "/api/v1/key" => respond_with_error(401, "User not found"),
        _ => catalog::serve(request),
    }))
}

/// Returns the state and detail of each row of one check.
fn get_check_result(report: &str, check: &str) -> String {
    let rows =
        report.lines().filter_map(|line| line.strip_prefix(check)).flat_map(str::split_whitespace);
    Vec::from_iter(rows).join(" ")
}

#[test]
fn warnings_have_remedies_and_exit_0() {
    let environment = create_environment().with_plugin("swap");
    environment.write("plugins/empty.wasm", "").write("file", "");
    let doctor = environment
        .llx(&["doctor", "-m", "acme/large", "--without", "swap"])
        .env("XDG_CACHE_HOME", environment.path("file"));
    let report = doctor.env("LLX_BROWSER", "/missing").run().assert_exit_code(0).stdout;
    assert_eq!(
        [get_check_result(&report, "key"), get_check_result(&report, "model")],
        ["ok The server accepts it.", "ok acme/large"]
    );
    for (check, remedy) in [
        ("decision model", "Choose another"),
        ("cache", "XDG_CACHE_HOME"),
        ("browser", "LLX_BROWSER"),
        ("plugins", "copy it again"),
    ] {
        assert_contains(get_check_result(&report, check), "warning");
        assert_contains(get_check_result(&report, check), remedy);
    }
    assert_contains(environment.llx(&["doctor"]).run().stdout, "Run: llx plugin grant swap");
}

#[test]
fn invalid_key_or_model_exits_3_with_remedy() {
    let environment = create_environment();
    for (key, model, check, remedy) in [
        ("", "acme/large", "key", "llx login"),
        ("sk-or-wrong", "acme/large", "key", "User not found"),
        (KEY, "", "model", "LLX_MODEL"),
        (KEY, "acme/nope", "model", "not in the catalog"),
        (KEY, "acme/small", "model", "cannot call tools"),
    ] {
        let report = environment
            .llx(&["doctor"])
            .env("OPENROUTER_API_KEY", key)
            .env("OPENROUTER_MODEL", model)
            .run()
            .assert_exit_code(3)
            .stdout;
        assert_contains(get_check_result(&report, check), remedy);
    }
}

#[test]
fn exhausted_credit_limit_is_warning() {
    for (remaining_credit, state) in
        [(json!(0), "warning"), (json!(0.01), "ok"), (json!(null), "ok")]
    {
        let environment =
            TestEnvironment::new(Server::new(move |request| match request.target.as_str() {
                "/api/v1/key" => {
                    Response::json(200, &json!({"data": {"limit_remaining": remaining_credit}}))
                }
                _ => catalog::serve(request),
            }));
        let report =
            environment.llx(&["doctor", "-m", "acme/large"]).run().assert_exit_code(0).stdout;
        assert!(get_check_result(&report, "key").starts_with(state), "{report}");
    }
}
