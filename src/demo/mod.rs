//! An embedded MCP server with named faults. It shares no protocol logic with the tester.

pub mod faults;
pub mod fixtures;
pub mod http;
mod mcp;
mod oauth;
pub mod site;
pub mod stdio;
mod tls;
pub mod tools;

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;

use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use url::Url;

use self::faults::Fault;
pub use self::site::BEARERS;
use self::site::{PASSWORD, Site};
use crate::base::UsageError;
use crate::base::source::Source;
use crate::config::Plan;
use crate::config::args::RunArgs;
use crate::config::env::Env;
use crate::config::file::File;
use crate::config::server::Server;
use crate::wire::address::Names;

pub struct Demo {
    pub url: Url,
    pub ca_file: Option<PathBuf>,
    pub site: Arc<Site>,
    fault: Fault,
    /// Holds the CA file and any saved state.
    folder: Option<TempDir>,
    server: JoinHandle<()>,
}

impl Drop for Demo {
    fn drop(&mut self) {
        self.server.abort();
    }
}

impl Demo {
    /// `for_others`: other programs will connect, so the fault's made-up host names cannot be used.
    pub async fn start(fault: &Fault, port: u16, for_others: bool) -> Result<Self, UsageError> {
        Self::start_as(fault, port, for_others, None).await
    }

    /// As a server behind a proxy: its metadata names the `public` origin.
    #[cfg(test)]
    pub async fn start_behind(fault: &Fault, public: &str) -> Result<Self, UsageError> {
        Self::start_as(fault, 0, true, Some(public)).await
    }

    async fn start_as(fault: &Fault, port: u16, for_others: bool, public: Option<&str>) -> Result<Self, UsageError> {
        let failed = |error: &dyn std::fmt::Display| UsageError(format!("cannot start the demo server: {error}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| failed(&error))?;
        let port = listener.local_addr().map_err(|error| failed(&error))?.port();
        let host = fault.hosts.first().filter(|_| !for_others).map_or("127.0.0.1", |(name, _)| name);
        let origin = format!("{}://{host}:{port}", if fault.tls.is_some() { "https" } else { "http" });
        let url = Url::parse(&format!("{origin}{}", fault.path)).map_err(|error| failed(&error))?;
        let site = Arc::new(Site::new(public.map_or(origin, str::to_owned), fault));
        let folder = (fault.tls.is_some() || fault.forgotten_client)
            .then(TempDir::new)
            .transpose()
            .map_err(|error| failed(&error))?;
        let mut ca_file = None;
        let server = match fault.tls.zip(folder.as_ref()) {
            _ if fault.closed => {
                drop(listener);
                tokio::spawn(async {})
            }
            Some((certificate, folder)) => {
                let (listener, ca) = tls::listener(listener, certificate).map_err(|error| failed(&error))?;
                std::fs::write(ca_file.insert(folder.path().join("ca.pem")), ca).map_err(|error| failed(&error))?;
                tokio::spawn(http::serve(listener, site.clone()))
            }
            None => tokio::spawn(http::serve(
                axum::serve::ListenerExt::tap_io(listener, |stream| drop(stream.set_nodelay(true))),
                site.clone(),
            )),
        };
        Ok(Self { url, ca_file, site, fault: *fault, folder, server })
    }

    /// The user's flags, completed by the fault's. Of their environment only what concerns results is used.
    pub fn plan(&self, args: RunArgs, outer: &Env) -> Result<Plan, UsageError> {
        self.plan_for(self.url.clone().into(), args, outer)
    }

    pub fn plan_for(&self, server: Server, mut args: RunArgs, outer: &Env) -> Result<Plan, UsageError> {
        (self.fault.flags)(&mut args);
        args.network.ca_cert = args.network.ca_cert.or_else(|| self.ca_file.clone());
        let passed_on = crate::config::results::VARIABLES
            .into_iter()
            .filter_map(|name| Some((name.to_owned(), outer.get(name)?.to_owned())));
        let bearers = BEARERS
            .into_iter()
            .filter(|_| self.fault.bearers)
            .map(|(scope, token)| (format!("{}_BEARER", scope.to_uppercase()), token.to_owned()));
        let state =
            self.folder.iter().map(|folder| ("MCP_SMOKE_STATE_DIR".to_owned(), folder.path().display().to_string()));
        let env: Env = passed_on
            .chain(bearers)
            .chain(state)
            .chain([("SMOKE_PASSWORD".to_owned(), PASSWORD.to_owned()), ("MCP_URL".to_owned(), self.url.to_string())])
            .collect();
        let file = match &args.config {
            Some(path) => File::find(Some(path), None, &env, &[], &mut Vec::new())?,
            None => File::parse(Source::new("the fault's smoke.toml", self.fault.config), "".as_ref(), &env, &[])?,
        };
        let mut plan = Plan::new(Some(server), &args, &env, &file)?;
        // The demo resolves no real name, and connects to nothing but loopback.
        plan.network.names = Names::Staged(
            self.fault
                .hosts
                .iter()
                .map(|(name, address)| ((*name).to_owned(), address.parse().into_iter().collect()))
                .collect(),
        );
        if self.fault.forgotten_client {
            self.plant_forgotten_client(&plan)?;
        }
        Ok(plan)
    }

    /// As if an earlier run had registered, before a deploy that lost the server's clients.
    fn plant_forgotten_client(&self, plan: &Plan) -> Result<(), UsageError> {
        let Some((store, profile)) = plan.store.as_ref().zip(plan.policy.profiles.first()) else { return Ok(()) };
        let client = serde_json::json!({"id": "from-an-earlier-run", "auth_method": "none", "redirect_uri": profile.behaviour.registration.redirect_uri});
        let client = serde_json::from_value(client).map_err(|error| UsageError(error.to_string()))?;
        store
            .registration(&profile.name, &self.site.origin, &crate::protocol::store::resource_key(&self.url))
            .save(&client, None)
            .map_err(UsageError)
    }
}
