//! Applies the policy to the run's current state. The allowlist and the taint flag both change
//! during a run.

use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard};

use super::hosts::{AllowedHost, Endpoint};
use super::policy::{Policy, PolicyError};
use crate::capability::{ApprovalPrompt, TaintFlag};

pub struct HostFilter {
    taint: TaintFlag,
    approval: Option<ApprovalPrompt>,
    hosts: Mutex<Hosts>,
}

struct Hosts {
    allowed: Vec<AllowedHost>,
    /// Endpoints that the user denied. They are not prompted for again during the run.
    denied: Vec<Endpoint>,
}

impl HostFilter {
    pub fn new(
        allowed: Vec<AllowedHost>,
        taint: TaintFlag,
        approval: Option<ApprovalPrompt>,
    ) -> Self {
        Self { taint, approval, hosts: Mutex::new(Hosts { allowed, denied: Vec::new() }) }
    }

    pub fn allow_hosts(&self, hosts: impl IntoIterator<Item = AllowedHost>) {
        self.lock_hosts().allowed.extend(hosts);
    }

    pub fn check_request(&self, endpoint: &Endpoint) -> Result<(), PolicyError> {
        self.apply_policy(|policy| policy.check_request(endpoint))
    }

    pub fn check_address(&self, endpoint: &Endpoint, address: IpAddr) -> Result<(), PolicyError> {
        self.apply_policy(|policy| policy.check_address(endpoint, address))
    }

    pub fn check_page(&self, endpoint: &Endpoint) -> Result<(), PolicyError> {
        self.apply_policy(|policy| policy.check_page(endpoint))
    }

    /// As [`Self::check_page`], but prompts the user for a public host that is not allowed yet.
    pub async fn authorize_page(&self, endpoint: &Endpoint) -> Result<(), PolicyError> {
        if let Err(PolicyError::Tainted(_)) = self.check_page(endpoint)
            && let Some(approval) = &self.approval
            && !self.lock_hosts().denied.contains(endpoint)
        {
            let question = format!(
                "This run holds private data, which the browser could send to {endpoint}. \
                 Allow that host?"
            );
            match approval.ask(question).await {
                true => self.allow_hosts([endpoint.clone().into()]),
                false => self.lock_hosts().denied.push(endpoint.clone()),
            }
        }
        self.check_page(endpoint)
    }

    fn apply_policy<T>(&self, check: impl FnOnce(Policy) -> T) -> T {
        check(Policy { allowed: &self.lock_hosts().allowed, is_tainted: self.taint.is_set() })
    }

    fn lock_hosts(&self) -> MutexGuard<'_, Hosts> {
        self.hosts.lock().expect("nothing panics under this lock")
    }
}
