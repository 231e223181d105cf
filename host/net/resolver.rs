//! Resolves a host name once and filters its addresses, which prevents DNS rebinding.

use std::net::IpAddr;
use std::sync::Arc;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};

use super::Error;

type AddressFilter = dyn Fn(&str, IpAddr) -> bool + Send + Sync;

#[derive(Clone)]
pub struct FilteringResolver(pub Arc<AddressFilter>);

impl Resolve for FilteringResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let is_allowed = self.0.clone();
        Box::pin(async move {
            let addresses = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let (allowed, denied): (Vec<_>, Vec<_>) =
                addresses.partition(|address| is_allowed(name.as_str(), address.ip()));
            match denied.first() {
                Some(denied) if allowed.is_empty() => {
                    Err(Error::ForbiddenAddress(denied.ip()).into())
                }
                _ => Ok(Box::new(allowed.into_iter()) as Addrs),
            }
        })
    }
}
