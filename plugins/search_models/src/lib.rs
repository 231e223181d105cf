//! The `search_models` tool: filters, sorts and paginates the catalog.

mod arguments;
mod entry;
mod order;
mod row;
mod workload;

use serde::Serialize;
use toolhost_sdk::{Json, Result};

use crate::arguments::Arguments;
use crate::entry::Entry;
use crate::order::Order;
use crate::row::Row;

#[derive(Serialize)]
struct Page {
    total: usize,
    offset: usize,
    next_offset: Option<usize>,
    models: Vec<Row>,
}

fn search_models(mut arguments: Arguments) -> Result<Json<Page>> {
    arguments.clear_placeholders();
    let Arguments { offset, limit, .. } = arguments;
    let workload = arguments.workload.as_ref();
    let order =
        Order::new(arguments.sort.as_deref(), arguments.input_per_output.as_ref(), workload)?;

    // The server cannot apply every filter, so it cannot paginate either.
    let query = arguments.build_query_string(order.get_catalog_sort());
    let mut entries = catalog::list_models::<Entry>(&query)?;
    let current_date = catalog::get_current_date();
    entries.retain(|entry| arguments.matches_local_filters(entry, &current_date));
    let entries = order.sort_entries(entries)?;

    let total = entries.len();
    let rows = entries.into_iter().skip(offset).take(limit);
    let models: Vec<_> =
        rows.map(|entry| Row::new(entry, &order, workload)).collect::<Result<_>>()?;
    let end = offset + models.len();
    let next_offset = (end < total).then_some(end);
    Ok(Json(Page { total, offset, next_offset, models }))
}

toolhost_sdk::plugin!(tools: [search_models]);
