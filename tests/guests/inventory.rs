//! An inventory tool, written with stock crates: it imports an API's CSV export into its storage.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Seek, Write};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use toolhost_sdk::config::{self, Key};
use toolhost_sdk::{Failure, Json, Need, Result, call_tool, http};

const STOCK_PATH: &str = "/data/stock.json";

#[derive(Deserialize, JsonSchema, Serialize)]
struct Item {
    name: String,
    count: u32,
    price: String,
}

/// Imports the stock of the configured warehouse.
#[derive(Deserialize, JsonSchema)]
struct ImportStock {}

#[derive(JsonSchema, Serialize)]
struct Import {
    /// The number of distinct items.
    item_count: usize,
    user: String,
}

fn import_stock(_: ImportStock) -> Result<Json<Import>> {
    let url = format!("{}/{}.csv", config::require("base_url")?, config::require("warehouse")?);
    let mut download = tempfile::tempfile_in("/tmp")?;
    download.write_all(&http::get(&url)?.body)?;
    download.rewind()?;

    let mut stock = BTreeMap::new();
    for item in csv::Reader::from_reader(download).into_deserialize::<Item>() {
        let item = item?;
        stock.insert(item.name.clone(), item);
    }
    let mut new_file = tempfile::NamedTempFile::new_in("/data")?;
    serde_json::to_writer(&mut new_file, &stock)?;
    new_file.persist(STOCK_PATH)?;
    Ok(Json(Import { item_count: stock.len(), user: std::env::var("INVENTORY_USER")? }))
}

/// Computes the value of an item's stock, and writes it to a report.
#[derive(Deserialize, JsonSchema)]
struct ValueItem {
    name: String,
    report_directory: String,
}

fn value_item(ValueItem { name, report_directory }: ValueItem) -> Result<String> {
    let stock: BTreeMap<String, Item> = serde_json::from_reader(File::open(STOCK_PATH)?)?;
    let Item { count, price, .. } = stock.get(&name).ok_or(Failure::new("Unknown item."))?;
    let value = call_tool("calculator", &json!({"expression": format!("{count} * {price}")}))?;
    let path = fs::canonicalize(report_directory)?.join("report.json");
    fs::write(&path, value)?;
    Ok(path.display().to_string())
}

toolhost_sdk::plugin!(
    tools: [import_stock, value_item],
    needs: [
        Need::bearer_token("INVENTORY_TOKEN", "{base_url}"),
        Need::Env("INVENTORY_USER".into()),
        Need::Storage,
        Need::Tools,
    ],
    config: [
        Key::required("base_url", "The URL of the inventory API."),
        Key::with_default("warehouse", "The warehouse to import.", "main"),
    ],
);
