//! A client for OpenRouter's model catalog, shared by `search_models` and `get_model`.

mod api;
mod model;
mod price;
mod pricing;

pub use api::{find_model, list_endpoints, list_models};
pub use model::{Architecture, Date, TopProvider, get_current_date};
pub use price::Price;
pub use pricing::{PriceOverride, Pricing, TokenPrices};
