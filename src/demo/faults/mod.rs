//! The named faults. Each makes one check fire, and says whom that check must blame.

mod contracts;
mod edge;
mod guards;
mod oauth;
mod protocol;
mod stdio;

use std::time::Duration;

use serde_json::Value;

use super::http::{Request, Response};
use super::site::{Site, State};
use super::stdio::Habit;
use crate::check::Verdict;
use crate::config::args::RunArgs;
use crate::model::stage::Party;

/// Answers in the site's place; `None` leaves the request to the site.
pub type Interceptor = fn(&Site, &Request) -> Option<Response>;

#[derive(Clone, Copy, PartialEq)]
pub enum Certificate {
    Good,
    Expired,
    NearExpiry,
    Misnamed,
    WithoutChain,
}

#[derive(Clone, Copy)]
pub struct Fault {
    pub name: &'static str,
    pub about: &'static str,
    pub fires: &'static str,
    pub verdict: Verdict,
    pub blames: Party,
    pub intercept: Interceptor,
    pub setup: fn(&mut State),
    /// What the run needs in order to meet the fault.
    pub flags: fn(&mut RunArgs),
    pub config: &'static str,
    pub bearers: bool,
    pub path: &'static str,
    pub tls: Option<Certificate>,
    /// Made-up names with the addresses that they seem to have. The first is the server's.
    pub hosts: &'static [(&'static str, &'static str)],
    pub closed: bool,
    pub forgotten_client: bool,
    /// For a fault that only a process can have.
    pub habit: Option<Habit>,
}

pub const HEALTHY: Fault = Fault {
    name: "healthy",
    about: "",
    fires: "",
    verdict: Verdict::Pass,
    blames: Party::ServerVerified,
    intercept: |_, _| None,
    setup: |_| {},
    flags: |_| {},
    config: "",
    bearers: true,
    path: "/mcp",
    tls: None,
    hosts: &[],
    closed: false,
    forgotten_client: false,
    habit: None,
};

pub fn all() -> impl Iterator<Item = &'static Fault> {
    [edge::FAULTS, oauth::FAULTS, protocol::FAULTS, guards::FAULTS, contracts::FAULTS, stdio::FAULTS]
        .into_iter()
        .flatten()
}

const fn fails(name: &'static str, fires: &'static str, blames: Party, about: &'static str) -> Fault {
    Fault { name, about, fires, blames, verdict: Verdict::Fail, bearers: false, ..HEALTHY }
}

const fn warns(name: &'static str, fires: &'static str, blames: Party, about: &'static str) -> Fault {
    Fault { verdict: Verdict::Warn, ..fails(name, fires, blames, about) }
}

const fn holds_up(name: &'static str, fires: &'static str, about: &'static str) -> Fault {
    Fault { verdict: Verdict::Unfinished, ..fails(name, fires, Party::Unknown, about) }
}

impl Fault {
    pub const fn intercept(self, intercept: Interceptor) -> Self {
        Self { intercept, ..self }
    }

    pub const fn setup(self, setup: fn(&mut State)) -> Self {
        Self { setup, ..self }
    }

    pub const fn flags(self, flags: fn(&mut RunArgs)) -> Self {
        Self { flags, ..self }
    }

    pub const fn config(self, config: &'static str) -> Self {
        Self { config, bearers: true, ..self }
    }

    pub const fn tls(self, certificate: Certificate) -> Self {
        Self { tls: Some(certificate), ..self }
    }

    pub const fn hosts(self, hosts: &'static [(&'static str, &'static str)]) -> Self {
        Self { hosts, ..self }
    }

    pub const fn local(self, habit: Habit) -> Self {
        Self { habit: Some(habit), ..self }
    }

    /// Without 2026-07-28, so that every client has a session.
    pub const fn legacy(self) -> Self {
        self.setup(|state| state.modern = false)
    }
}

/// Selects profiles, unless the user has.
pub fn only(args: &mut RunArgs, profiles: &str) {
    if args.profile.is_empty() {
        args.profile = profiles.split(',').map(str::to_owned).collect();
    }
}

fn impatient(args: &mut RunArgs) {
    args.network.timeout.get_or_insert(Duration::from_secs(1));
}

const FOR_EVER: Duration = Duration::from_secs(3600);

impl Site {
    /// Edits the successful JSON answers below a path.
    pub fn edit(&self, request: &Request, path: &str, change: impl FnOnce(&mut Value)) -> Option<Response> {
        let mut response = request.path.starts_with(path).then(|| self.handle(request))?;
        let succeeded = response.status < 300;
        if let Some(document) = response.document().filter(|_| succeeded) {
            change(document);
        }
        Some(response)
    }

    /// Edits the result of a JSON-RPC method.
    pub fn edit_result(&self, request: &Request, method: &str, change: impl FnOnce(&mut Value)) -> Option<Response> {
        let mut response = (request.rpc() == method).then(|| self.handle(request))?;
        if let Some(result) = response.result() {
            change(result);
        }
        Some(response)
    }

    /// Answers otherwise wherever the site would give a result to a JSON-RPC method.
    pub fn replace_result(&self, request: &Request, method: &str, with: impl FnOnce() -> Response) -> Option<Response> {
        let mut response = (request.rpc() == method).then(|| self.handle(request))?;
        Some(if response.result().is_some() { with() } else { response })
    }

    /// Changes the site's answers that have one status.
    pub fn on_status(
        &self,
        request: &Request,
        status: u16,
        change: impl FnOnce(Response) -> Response,
    ) -> Option<Response> {
        let response = self.handle(request);
        Some(if response.status == status && request.path == "/mcp" { change(response) } else { response })
    }
}

pub fn remove(document: &mut Value, field: &str) {
    document.as_object_mut().map(|fields| fields.shift_remove(field));
}

/// Adds a tool that no run calls unasked.
pub fn add_tool(state: &mut State, name: &str, input_schema: Value) {
    state.tools.push(("read", serde_json::json!({"name": name, "inputSchema": input_schema})));
}
