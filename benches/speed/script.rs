//! `run_script`: the bytes that whole tasks send to the model, and the time of one script.
//!
//! Each side makes the calls that a competent model would make with that side's tools, in as few
//! turns as possible. The baseline is the 0.1.0 release, which has no script tool.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::measure::{measure_medians, print_row};
use crate::support::chat::{answer_with, call_tools};
use crate::support::{Invocation, Response, Server, TestEnvironment};
use crate::{PEERS, catalog, create_peer_invocation};

const ROW_COUNT: usize = 50_000;
const TODO_COUNT: usize = 3000;
const RENAMED_FILE_COUNT: usize = 40;

#[derive(Clone, Copy)]
enum Side {
    Ours,
    Baseline,
    Pi,
}

/// The tool calls of one model response.
type Turn = Vec<(&'static str, Value)>;

pub fn measure_bytes() {
    let [ours, pi] = [Side::Ours, Side::Pi].map(|side| run_task(side, "Hi", &[], |_| {}).0);
    report_bytes("The first request of `llx exec --allow-write --without browser`", ours, "pi", pi);
    for (name, measure) in [
        ("Summing a column of 50,000 CSV rows", sum_csv as fn(Side) -> usize),
        ("Counting 3,000 TODOs per directory", count_todos),
        ("Renaming a word in 40 files", rename_word),
    ] {
        let [ours, baseline, pi] = [Side::Ours, Side::Baseline, Side::Pi].map(measure);
        report_bytes(name, ours, "0.1.0", baseline);
        report_bytes(name, ours, "pi", pi);
    }
    let [ours, baseline] = [Side::Ours, Side::Baseline].map(price_workload);
    report_bytes("The five cheapest models for a cached workload", ours, "0.1.0", baseline);
}

pub fn measure_time() {
    let code = json!({"code": "return [1, 2, 3].map((n) => n * 1111).join()"});
    let [ours, pi] =
        ["run_script", "codemode"].map(|tool| create_environment(&[vec![(tool, code.clone())]]));
    let [our_time, pi_time] = measure_medians(
        11,
        [&|| create_invocation(Side::Ours, &ours, "Go"), &|| {
            create_invocation(Side::Pi, &pi, "Go")
        }],
    );
    for environment in [ours, pi] {
        assert!(get_last_request(&environment).contains("1111,2222,3333"));
    }
    print_row("A run of two requests with one script", our_time, "pi", pi_time);
}

fn sum_csv(side: Side) -> usize {
    let get_amount = |index: usize| index * 7919 % 1000;
    let format_row = |index| format!("{index},2026-03-14,north,{}\n", get_amount(index));
    let csv = String::from("id,date,region,amount\n")
        + &String::from_iter((0..ROW_COUNT).map(format_row));
    let total = (0..ROW_COUNT).map(get_amount).sum::<usize>().to_string();
    let header = json!({"path": "sales.csv", "limit": 3});
    let (turns, expected) = match side {
        Side::Ours => {
            let code = "return readFile('sales.csv').trim().split('\\n').slice(1)\
                .reduce((sum, row) => sum + Number(row.split(',')[3]), 0)";
            (vec![vec![("read_file", header)], create_script_turn(code)], total)
        }
        // It can only read every row, and leave the addition to the model.
        Side::Baseline => {
            let pages = (1..=ROW_COUNT + 1).step_by(1400).map(|offset| {
                ("read_file", json!({"path": "sales.csv", "offset": offset, "limit": 1400}))
            });
            (vec![vec![("read_file", header)], pages.collect()], "49999,2026".into())
        }
        // Its `read` truncates the file, so a shell command is its shortest solution.
        Side::Pi => {
            let command = "awk -F, 'NR > 1 { sum += $4 } END { print sum }' sales.csv";
            (vec![vec![("read", header)], create_shell_turn(command)], total)
        }
    };
    let prompt = "What is the total of the amount column in sales.csv?";
    let (byte_count, environment) =
        run_task(side, prompt, &turns, |it| _ = it.write("sales.csv", &csv));
    assert!(get_last_request(&environment).contains(&expected));
    byte_count
}

fn count_todos(side: Side) -> usize {
    let (turn, expected) = match side {
        Side::Ours => {
            let code = "const counts = {};\nfor (const path of listFiles()) {\n  \
                const directory = path.replace(/\\/[^/]*$/, '');\n  \
                counts[directory] = (counts[directory] ?? 0) + readFile(path).split('TODO').length - 1;\n\
                }\nreturn counts";
            (create_script_turn(code), r#"src/module9\":300"#)
        }
        Side::Baseline => {
            let pages = (0..TODO_COUNT).step_by(500).map(|offset| {
                ("search_files", json!({"pattern": "TODO", "offset": offset, "limit": 500}))
            });
            (pages.collect(), "module9/file9.ts:")
        }
        Side::Pi => {
            let command = "grep -ro TODO . | sed 's|/[^/]*$||' | sort | uniq -c";
            (create_shell_turn(command), "300 ./src/module9")
        }
    };
    let write_files = |environment: &TestEnvironment| {
        let text = "// TODO: handle the error of this call\nawait save(record);\n".repeat(10);
        for index in 0..TODO_COUNT / 10 {
            environment.write(&format!("src/module{}/file{}.ts", index % 10, index / 10), &text);
        }
    };
    let prompt = "How many TODOs are there in each directory?";
    let (byte_count, environment) = run_task(side, prompt, &[turn], write_files);
    assert!(get_last_request(&environment).contains(expected));
    byte_count
}

fn rename_word(side: Side) -> usize {
    const LINES: [&str; 3] = [
        "import { getUser, getUserName } from '../users';",
        "const owner = await getUser(request.ownerId);",
        "const editors = await Promise.all(editorIds.map(getUser));",
    ];
    let rename =
        |text: &str| text.replace("getUser", "fetchUser").replace("fetchUserN", "getUserN");
    let paths = Vec::from_iter((0..RENAMED_FILE_COUNT).map(|index| format!("src/page{index}.ts")));
    let turns = match side {
        Side::Ours => vec![create_script_turn(
            "let count = 0;\nfor (const path of listFiles()) {\n  const text = readFile(path);\n  \
            const content = text.replace(/\\bgetUser\\b/g, 'fetchUser');\n  \
            if (content !== text) { await tools.write_file({path, content}); count++; }\n}\nreturn count",
        )],
        // `replace_all` would also change `getUserName`, so each occurrence is one edit.
        Side::Baseline => {
            let edits = paths.iter().flat_map(|path| {
                ["getUser,", "getUser(", "getUser)"].map(|old| {
                    (
                        "edit_file",
                        json!({"path": path, "old_string": old, "new_string": rename(old)}),
                    )
                })
            });
            let search = json!({"pattern": r"\bgetUser\b", "limit": 500});
            vec![vec![("search_files", search)], edits.collect()]
        }
        Side::Pi => vec![create_shell_turn(
            r"grep -rlw getUser . | tee >(xargs sed -i 's/\bgetUser\b/fetchUser/g') | wc -l",
        )],
    };
    let text = LINES.join("\n") + "\nconsole.log(getUserName(owner));\n";
    let write_files =
        |it: &TestEnvironment| paths.iter().for_each(|path| _ = it.write(path, &text));
    let (byte_count, environment) =
        run_task(side, "Rename getUser to fetchUser.", &turns, write_files);
    for path in &paths {
        assert_eq!(fs::read_to_string(environment.path(path)).unwrap(), rename(&text));
    }
    byte_count
}

fn price_workload(side: Side) -> usize {
    let workload =
        json!({"input_tokens": 40_000_000, "output_tokens": 2_000_000, "cached_fraction": 0.9});
    let (program, turns) = match side {
        Side::Ours => {
            let search = json!({"workload": workload, "paid_only": true, "limit": 5});
            (env!("CARGO_BIN_EXE_ask-openrouter").into(), vec![vec![("search_models", search)]])
        }
        // Only `get_model` has cache prices, so the ten best candidates are fetched and calculated.
        _ => {
            let search = json!({"sort": "blended-price-low-to-high", "input_per_output": 20, "paid_only": true});
            let lookups = (1..=10)
                .map(|index| ("get_model", json!({"slug": catalog::build_entry(index)["id"]})));
            let calculation = json!({"expression": "4 * 0.0791 + 36 * 0.0079 + 2 * 0.4253"});
            let calculations = vec![("calculator", calculation); 10];
            let turns = vec![vec![("search_models", search)], lookups.collect(), calculations];
            (format!("{PEERS}/baseline/ask-openrouter"), turns)
        }
    };
    let environment = create_environment(&turns);
    let prompt =
        "Which five paid models are cheapest for 40M input tokens, 90% cached, and 2M output?";
    let output = environment.command(program, &["--json", "-q", prompt]).run().json();
    assert!(output["toolCalls"].as_array().unwrap().iter().all(|call| call["failed"] == false));
    count_request_bytes(&environment)
}

fn create_script_turn(code: &str) -> Turn {
    vec![("run_script", json!({"code": code}))]
}

fn create_shell_turn(command: &str) -> Turn {
    vec![("bash", json!({"command": command}))]
}

/// Returns the size of all chat requests, and the environment for checking the task's result.
fn run_task(
    side: Side,
    prompt: &str,
    turns: &[Turn],
    write_files: impl Fn(&TestEnvironment),
) -> (usize, TestEnvironment) {
    let environment = create_environment(turns);
    write_files(&environment);
    create_invocation(side, &environment, prompt).run().assert_exit_code(0);
    (count_request_bytes(&environment), environment)
}

/// The server responds with `turns` and an answer, repeatedly, and has a catalog of 421 models.
fn create_environment(turns: &[Turn]) -> TestEnvironment {
    let answer = answer_with("Done.\nRESULT: achieved");
    let responses = Vec::from_iter(turns.iter().map(|turn| call_tools(turn)).chain([answer]));
    let (models, request_count) =
        (Vec::from_iter((0..421).map(catalog::build_entry)), AtomicUsize::new(0));
    let environment = TestEnvironment::new(Server::new(move |request| {
        if request.method == "POST" {
            return responses[request_count.fetch_add(1, Ordering::SeqCst) % responses.len()]
                .clone();
        }
        let data = match request.target.strip_prefix("/api/v1/model/") {
            Some(slug) => json!(models.iter().find(|model| model["id"] == slug)),
            None => json!(models),
        };
        Response::json(200, &json!({"data": data}))
    }));
    let provider = json!({
        "baseUrl": environment.get_base_url(), "api": "openai-completions", "apiKey": "none",
        "models": [{"id": "model"}],
    });
    environment
        .write("~/.pi/agent/models.json", json!({"providers": {"local": provider}}).to_string());
    environment
}

fn create_invocation(side: Side, environment: &TestEnvironment, prompt: &str) -> Invocation {
    let arguments = ["exec", prompt, "--allow-write", "--without", "browser"];
    match side {
        Side::Ours => environment.llx(&arguments),
        Side::Baseline => environment.command(format!("{PEERS}/baseline/llx"), &arguments),
        Side::Pi => create_peer_invocation(
            environment,
            "pi",
            &["--model", "local/model", "--tools", "+codemode"],
        )
        .args(&["--print", prompt])
        .env("PI_OFFLINE", "1"),
    }
}

fn count_request_bytes(environment: &TestEnvironment) -> usize {
    environment.server.get_requests().iter().map(|request| request.body.len()).sum()
}

fn get_last_request(environment: &TestEnvironment) -> String {
    environment.server.get_chat_requests().last().unwrap().to_string()
}

fn report_bytes(task: &str, ours: usize, peer: &str, theirs: usize) {
    println!("| {task} | {ours} B | {peer} | {theirs} B | {:.3} |", ours as f64 / theirs as f64);
}
