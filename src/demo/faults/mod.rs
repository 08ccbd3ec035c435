//! The named faults. Each makes one check fire, and says whom that check must blame.

mod answers;
pub(crate) mod apps;
mod authorize;
mod calls;
mod catalogue;
mod contracts;
pub(crate) mod credentials;
mod discovery;
mod documents;
mod edge;
mod edit;
mod features;
mod grants;
mod guards;
mod later;
mod musts;
mod network;
mod protocol;
mod registration;
mod scopes;
mod sessions;
mod shapes;
mod stdio;
mod tokens;

use std::time::Duration;

pub use self::edit::{add_tool, remove};
use super::http::{Request, Response};
use super::site::{Site, State};
use super::stdio::Habit;
use crate::check::Verdict;
use crate::config::args::RunArgs;
use crate::model::quirk::Quirk;
use crate::model::stage::Party;

/// In the order of `--list-faults`. `explain` points to the first fault that fires a check.
const TABLES: &[&[Fault]] = &[
    network::FAULTS,
    edge::FAULTS,
    sessions::FAULTS,
    answers::FAULTS,
    discovery::FAULTS,
    registration::FAULTS,
    authorize::FAULTS,
    tokens::FAULTS,
    protocol::FAULTS,
    catalogue::FAULTS,
    calls::FAULTS,
    shapes::FAULTS,
    features::FAULTS,
    apps::FAULTS,
    later::FAULTS,
    guards::FAULTS,
    credentials::FAULTS,
    grants::FAULTS,
    scopes::FAULTS,
    contracts::FAULTS,
    documents::FAULTS,
    musts::FAULTS,
    stdio::FAULTS,
];

/// A delay that outlasts any run.
const FOR_EVER: Duration = Duration::from_secs(3600);

/// A made-up name for a server that seems to be on the internet.
pub const PUBLIC_HOST: &str = "public.test";

/// Answers in the site's place; `None` leaves the request to the site.
pub type Interceptor = fn(&Site, &Request) -> Option<Response>;

/// The certificate that a site behind TLS presents.
#[derive(Clone, Copy, PartialEq)]
pub enum Certificate {
    Good,
    /// Good, and for `PUBLIC_HOST` too.
    Public,
    Expired,
    NearExpiry,
    Misnamed,
    WithoutChain,
}

/// One way for the site to be broken, with what a run must make of it.
#[derive(Clone, Copy)]
pub struct Fault {
    pub name: &'static str,
    pub about: &'static str,
    /// The id of the check.
    pub fires: &'static str,
    /// The quirks of that check which a client meets.
    #[cfg_attr(not(test), allow(dead_code))]
    pub shows: &'static [Quirk],
    pub verdict: Verdict,
    pub blames: Party,
    pub intercept: Interceptor,
    pub setup: fn(&mut State),
    /// What the run needs in order to meet the fault.
    pub flags: fn(&mut RunArgs),
    /// The run's `smoke.toml`.
    pub config: &'static str,
    /// Whether the run is given a bearer for each scope.
    pub bearers: bool,
    /// The path of the URL that the run is given.
    pub path: &'static str,
    pub tls: Option<Certificate>,
    /// Made-up names with the addresses that they seem to have. The first is the server's.
    pub hosts: &'static [(&'static str, &'static str)],
    /// Whether nothing listens on the port.
    pub closed: bool,
    /// Whether the run has a saved registration that the site does not know.
    pub forgotten_client: bool,
    /// For a fault that only a process can have.
    pub habit: Option<Habit>,
}

/// The site with nothing wrong.
pub const HEALTHY: Fault = Fault {
    name: "healthy",
    about: "",
    fires: "",
    shows: &[],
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
    TABLES.iter().copied().flatten()
}

const fn fails(name: &'static str, fires: &'static str, blames: Party, about: &'static str) -> Fault {
    Fault { name, about, fires, blames, verdict: Verdict::Fail, bearers: false, ..HEALTHY }
}

const fn warns(name: &'static str, fires: &'static str, blames: Party, about: &'static str) -> Fault {
    Fault { verdict: Verdict::Warn, ..fails(name, fires, blames, about) }
}

/// A fault that leaves its check unfinished.
const fn holds_up(name: &'static str, fires: &'static str, about: &'static str) -> Fault {
    Fault { verdict: Verdict::Unfinished, ..fails(name, fires, Party::Unknown, about) }
}

impl Fault {
    pub const fn shows(self, shows: &'static [Quirk]) -> Self {
        Self { shows, ..self }
    }

    pub const fn intercept(self, intercept: Interceptor) -> Self {
        Self { intercept, ..self }
    }

    pub const fn setup(self, setup: fn(&mut State)) -> Self {
        Self { setup, ..self }
    }

    pub const fn flags(self, flags: fn(&mut RunArgs)) -> Self {
        Self { flags, ..self }
    }

    /// Gives the run a `smoke.toml`, and the bearers that its scopes need.
    pub const fn config(self, config: &'static str) -> Self {
        Self { config, bearers: true, ..self }
    }

    pub const fn tls(self, certificate: Certificate) -> Self {
        Self { tls: Some(certificate), ..self }
    }

    pub const fn hosts(self, hosts: &'static [(&'static str, &'static str)]) -> Self {
        Self { hosts, ..self }
    }

    /// Makes the server a local process.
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

/// Shortens the timeout, unless the user has set one.
fn impatient(args: &mut RunArgs) {
    args.network.timeout.get_or_insert(Duration::from_secs(1));
}
