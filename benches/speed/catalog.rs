//! `search_models` in the sandbox, compared with the same source built natively.

use std::io::{BufRead, BufReader, Write};

use serde_json::{Value, json};

use crate::measure::{measure_mean, measure_medians_with, print_row};
use crate::support::catalog::{build_model, build_models};
use crate::support::{Response, Server, TestEnvironment};
use crate::{PEERS, create_peer_invocation};

/// Both sides are running programs that hold the catalog response in memory.
pub fn measure_price_sort() {
    let arguments = json!({"sort": "blended-price-low-to-high", "paid_only": true});
    for count in [421, 4210] {
        let listing =
            json!({"data": Vec::from_iter((0..count).map(build_entry)), "total_count": count});
        let response = Response::json(200, &listing).preserialize();
        let environment = TestEnvironment::new(Server::raw(move |_| response.clone()));
        environment.write("models.json", listing.to_string());

        let mut client = environment.llx(&["mcp"]).connect_mcp();
        let mut ours =
            || client.call("search_models", arguments.clone())["content"][0]["text"].take();
        let mut native = create_peer_invocation(
            &environment,
            &format!("{PEERS}/search_models"),
            &["models.json"],
        )
        .spawn();
        let mut results = BufReader::new(native.stdout.take().unwrap()).lines();
        let mut theirs = || {
            let request = format!("{arguments}\n");
            native.stdin.as_mut().unwrap().write_all(request.as_bytes()).unwrap();
            Value::from(results.next().unwrap().unwrap())
        };
        assert_eq!(ours(), theirs());
        let sides: [&mut dyn FnMut() -> Value; 2] = [&mut ours, &mut theirs];
        let [ours, theirs] = measure_medians_with(51, |side| measure_mean(1, || _ = sides[side]()));
        print_row(
            &format!("`search_models`, price order over {count} models"),
            ours,
            "native",
            theirs,
        );
        native.wait().unwrap();
    }
}

/// Builds a catalog entry of realistic size, with pseudo-random prices.
pub fn build_entry(number: usize) -> Value {
    let price = |step: usize| format!("0.{:010}", number * step % 99_991);
    let mut entry =
        build_model(&format!("author-{}/model-{number}", number % 60), &price(7919), &price(4253));
    entry["description"] = "A made-up model, with \"much\" to say for itself.\n".repeat(5).into();
    entry["supported_parameters"] = (0..14).map(|index| format!("parameter_{index}")).collect();
    entry["benchmarks"] = build_models()[1]["benchmarks"].take();
    entry["benchmarks"]["design_arena"] = (0..6)
        .map(|rank| json!({"arena": "models", "category": "code", "elo": 1200, "win_rate": 51.5, "rank": rank}))
        .collect();
    entry
}
