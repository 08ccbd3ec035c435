//! An embedded MCP server with named faults. It shares no protocol logic with the tester.

pub mod faults;
pub mod features;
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

use axum::serve::ListenerExt;
use serde_json::json;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use url::Url;

use self::faults::Fault;
pub use self::site::BEARERS;
use self::site::{PASSWORD, Site};
use crate::base::UsageError;
use crate::base::source::Source;
use crate::config::args::RunArgs;
use crate::config::env::Env;
use crate::config::file::File;
use crate::config::server::Server;
use crate::config::{Plan, results};
use crate::wire::address::Names;

/// A running demo server, which stops when it is dropped.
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
        let host = match fault.hosts.first() {
            Some((name, _)) if !for_others => name,
            _ => "127.0.0.1",
        };
        let origin = format!("{}://{host}:{port}", if fault.tls.is_some() { "https" } else { "http" });
        let url = Url::parse(&format!("{origin}{}", fault.path)).map_err(|error| failed(&error))?;
        let site = Arc::new(Site::new(public.map_or(origin, str::to_owned), fault));
        let needs_folder = fault.tls.is_some() || fault.forgotten_client;
        let folder = if needs_folder { Some(TempDir::new().map_err(|error| failed(&error))?) } else { None };
        let mut ca_file = None;
        let server = if fault.closed {
            drop(listener);
            tokio::spawn(async {})
        } else if let (Some(certificate), Some(folder)) = (fault.tls, &folder) {
            let (listener, ca) = tls::listener(listener, certificate).map_err(|error| failed(&error))?;
            let path = folder.path().join("ca.pem");
            std::fs::write(&path, ca).map_err(|error| failed(&error))?;
            ca_file = Some(path);
            tokio::spawn(http::serve(listener, site.clone()))
        } else {
            let listener = listener.tap_io(|stream| {
                let _ = stream.set_nodelay(true);
            });
            tokio::spawn(http::serve(listener, site.clone()))
        };
        Ok(Self { url, ca_file, site, fault: *fault, folder, server })
    }

    /// The user's flags, completed by the fault's. Of their environment only what concerns results is used.
    pub fn plan(&self, args: RunArgs, outer: &Env) -> Result<Plan, UsageError> {
        self.plan_for(self.url.clone().into(), args, outer)
    }

    /// The same for a server that is reached another way than at `url`.
    pub fn plan_for(&self, server: Server, mut args: RunArgs, outer: &Env) -> Result<Plan, UsageError> {
        (self.fault.flags)(&mut args);
        args.network.ca_cert = args.network.ca_cert.or_else(|| self.ca_file.clone());
        let env = self.env(outer);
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

    /// The variables of a run against the demo.
    fn env(&self, outer: &Env) -> Env {
        let mut variables = Vec::new();
        // `--render` looks for a browser on PATH.
        for name in results::VARIABLES.into_iter().chain(["PATH"]) {
            if let Some(value) = outer.get(name) {
                variables.push((name.to_owned(), value.to_owned()));
            }
        }
        if self.fault.bearers {
            for (scope, token) in BEARERS {
                variables.push((format!("{}_BEARER", scope.to_uppercase()), token.to_owned()));
            }
        }
        if let Some(folder) = &self.folder {
            variables.push(("MCP_SMOKE_STATE_DIR".to_owned(), folder.path().display().to_string()));
        }
        variables.push(("SMOKE_PASSWORD".to_owned(), PASSWORD.to_owned()));
        variables.push(("MCP_URL".to_owned(), self.url.to_string()));
        variables.into_iter().collect()
    }

    /// As if an earlier run had registered, before a deploy that lost the server's clients.
    fn plant_forgotten_client(&self, plan: &Plan) -> Result<(), UsageError> {
        let (Some(store), Some(profile)) = (&plan.store, plan.policy.profiles.first()) else { return Ok(()) };
        let redirect_uri = &profile.behaviour.registration.redirect_uri;
        let client = json!({"id": "from-an-earlier-run", "auth_method": "none", "redirect_uri": redirect_uri});
        let client = serde_json::from_value(client).map_err(|error| UsageError(error.to_string()))?;
        store.registration(&profile.name, &self.site.origin, &self.url).save(&client, None).map_err(UsageError)
    }
}
