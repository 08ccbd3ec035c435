//! A scratch home, and an environment with nothing of the user's own but the way to the network.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use tempfile::TempDir;
use url::Url;

use super::{ClientProcess, SERVER};
use crate::base::disk;
use crate::config::env::Env;
use crate::model::exchange::Headers;
use crate::model::oauth::StaticClient;
use crate::setup::install::app::App;
use crate::setup::install::entry::{Connection, merge};
use crate::wire::Wire;
use crate::wire::child::Launch;

pub const BEARER_VARIABLE: &str = "SMOKE_SERVER_BEARER";
pub const SECRET_VARIABLE: &str = "MCP_CLIENT_SECRET";
/// The user's variables that a client inherits, in either case.
const INHERITED: [&str; 5] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "NODE_COMPILE_CACHE"];
/// The "browser" only notes the URL, for ours to follow.
const OPENER: &str = "#!/bin/sh\nprintf '%s\\n' \"$1\" >>\"${0%/*}/../urls\"\n";

/// The server, and how the client is to meet it.
#[derive(Clone)]
pub struct Setup {
    pub connection: Connection,
    /// The user's own command. If there is one, the connection is replaced with a script that starts it.
    pub command: Option<Launch>,
    pub headers: Headers,
    /// Turn on 2026-07-28, where that is a setting.
    pub modern: bool,
    pub bearer: Option<String>,
    pub client: Option<StaticClient>,
    /// The URL of a client ID metadata document, where that is a setting.
    pub document: Option<String>,
}

impl Setup {
    pub fn new(connection: Connection) -> Self {
        let headers = Headers::default();
        Self { connection, command: None, headers, modern: false, bearer: None, client: None, document: None }
    }

    /// Each header's name, and the variable that holds its value.
    pub fn header_variables(&self) -> impl Iterator<Item = (&str, String)> {
        self.headers.iter().enumerate().map(|(index, (name, _))| (name, format!("SMOKE_SERVER_HEADER_{index}")))
    }

    /// The port of the static client's redirect URI.
    pub fn callback_port(&self) -> Option<u16> {
        Url::parse(self.client.as_ref()?.redirect_uri.as_ref()?).ok()?.port()
    }

    /// A client's `settings` with the server's entry added. `more` is merged into that entry.
    pub fn settings(&self, app: &str, mut settings: Value, more: Value) -> Result<Value, String> {
        let app = App::named(app).map_err(|error| error.0)?;
        let mut connection = self.connection.clone();
        if let Connection::Url { bearer, .. } = &mut connection {
            *bearer = self.bearer.as_ref().map(|_| BEARER_VARIABLE.to_owned());
        }
        // No client that is driven needs a file of headers.
        let mut entry = app.entry.entry(&connection, Path::new("."))?;
        merge(&mut entry, more);
        settings[&app.container] = json!({SERVER: entry});
        Ok(settings)
    }
}

/// Where a program runs. The folder is removed when this is dropped.
pub struct Sandbox {
    pub wire: Arc<Wire>,
    home: TempDir,
    launch: Launch,
}

impl Sandbox {
    pub fn new(wire: &Arc<Wire>, program: &Path, outer: &Env) -> Result<Self, String> {
        let home = tempfile::Builder::new()
            .prefix("mcp-smoke-")
            .tempdir()
            .map_err(|error| format!("cannot make a scratch home: {error}"))?;
        let inherited = outer.only(|name| INHERITED.contains(&name.to_uppercase().as_str()));
        let launch = Launch {
            program: program.to_owned(),
            arguments: Vec::new(),
            env: inherited.for_child(),
            folder: Some(home.path().join("project")),
        };
        let mut sandbox = Self { wire: wire.clone(), home, launch };
        for (name, text) in [("project/.keep", ""), ("tmp/.keep", ""), ("bin/xdg-open", OPENER), ("bin/open", OPENER)] {
            sandbox.write(name, text)?;
        }
        sandbox.set_own_variables(outer);
        Ok(sandbox)
    }

    fn set_own_variables(&mut self, outer: &Env) {
        let at = |name: &str| self.path(name).display().to_string();
        let own = [
            ("HOME", self.home.path().display().to_string()),
            ("TMPDIR", at("tmp")),
            ("BROWSER", at("bin/xdg-open")),
            // Some clients bring their own xdg-open, which prefers a browser that it finds in these folders.
            ("XDG_DATA_DIRS", at("tmp")),
            ("XDG_CONFIG_DIRS", at("tmp")),
            ("XDG_CURRENT_DESKTOP", "X-Generic".to_owned()),
            ("PATH", format!("{}:{}", at("bin"), outer.path().unwrap_or("/usr/bin:/bin"))),
        ];
        self.set(own);
        // Without a display, clients open no browser. This one does not exist.
        self.set([
            ("DISPLAY", ":9999"),
            ("TERM", "xterm-256color"),
            ("LANG", "C.UTF-8"),
            ("DO_NOT_TRACK", "1"),
            ("NO_UPDATE_NOTIFIER", "1"),
        ]);
        if let Some(file) = &self.wire.settings.ca_file
            && let Ok(roots) = std::path::absolute(file)
        {
            self.set([("NODE_EXTRA_CA_CERTS", &roots), ("CODEX_CA_CERTIFICATE", &roots)]);
        }
    }

    /// Where a client can take them so, secrets go by the environment.
    pub fn pass_on(&mut self, setup: &Setup) {
        for (name, variable) in setup.header_variables() {
            self.launch.env.insert(variable.into(), setup.headers.get(name).unwrap_or_default().into());
        }
        if let Some(bearer) = &setup.bearer {
            self.set([(BEARER_VARIABLE, bearer)]);
        }
        if let Some(client) = &setup.client
            && let Some(secret) = &client.client_secret
        {
            self.set([(SECRET_VARIABLE, secret)]);
        }
    }

    /// Sets environment variables for the processes that are started afterwards.
    pub fn set<V: Into<OsString>>(&mut self, variables: impl IntoIterator<Item = (&'static str, V)>) {
        self.launch.env.extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
    }

    /// A path in the scratch home.
    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// Writes a file in the scratch home, for this user alone.
    pub fn write(&self, name: &str, text: &str) -> Result<(), String> {
        let path = self.path(name);
        disk::save(&path, text).map_err(|error| error.0)?;
        #[cfg(unix)]
        for path in [&path, self.home.path()] {
            std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700))
                .map_err(|error| error.to_string())?;
        }
        Ok(())
    }

    /// The tokens that the client has stored, which a server may echo in an error that the client repeats.
    pub fn learn_secrets(&self) {
        let is_small_json = |path: &PathBuf| {
            path.extension().is_some_and(|extension| extension == "json")
                && path.metadata().is_ok_and(|about| about.len() < 64 << 10)
        };
        for path in disk::files_under(self.home.path()).into_iter().filter(is_small_json) {
            self.wire.secrets.learn_fields(&std::fs::read_to_string(path).unwrap_or_default());
        }
    }

    pub fn launch(&self, arguments: &[&str]) -> Launch {
        Launch { arguments: arguments.iter().map(|argument| (*argument).to_owned()).collect(), ..self.launch.clone() }
    }

    pub fn start(&self, arguments: &[&str]) -> Result<ClientProcess, String> {
        ClientProcess::start(&self.wire, &self.launch(arguments))
    }
}
