//! A profile's facts, as a real client shows them: which profile it is, where it differs, and a draft of its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::Method;
use serde_json::{Value, json};
use url::Url;

use super::request::field;
use crate::base::json;
use crate::base::text::{self, json_excerpt};
use crate::model::exchange::{Kind, Request};
use crate::model::mcp::{META, SESSION_HEADER};
use crate::model::profile::{ANY, Grade, Key, Library, Profile};

const MAX_FACT_BYTES: usize = 4096;

/// The first value seen for each key of a profile.
#[derive(Clone, Default)]
pub struct ObservedProfile {
    facts: BTreeMap<Key, Value>,
    /// Whether it has shown that it speaks MCP: a scanner that asks for metadata is no client.
    pub is_mcp_client: bool,
    /// For a client that has sent no JSON-RPC yet.
    first_agent: Option<String>,
}

/// Who a client is, as far as its requests show.
pub struct Identity {
    pub name: String,
    pub version: String,
    /// The built-in profile of this client, if exactly one fits.
    pub profile: Option<Arc<Profile>>,
}

/// The `clientInfo` of a request of either era, if it has a name.
pub fn client_info(message: &Value) -> Option<&Value> {
    let params = &message["params"];
    params
        .get("clientInfo")
        .or(params["_meta"].get(format!("{META}clientInfo")))
        .filter(|info| info["name"].is_string())
}

impl ObservedProfile {
    /// Takes in what a request shows. `message` is its body as JSON.
    pub fn note(&mut self, request: &Request, message: &Value) {
        let header = |name: &str| request.headers.get(name).unwrap_or_default();
        self.first_agent.get_or_insert_with(|| text::clip(header("user-agent"), 200));
        self.is_mcp_client |= json::text(&message["method"]).is_some()
            || request.headers.get("mcp-protocol-version").is_some()
            || (request.kind == Kind::Mcp && header("accept").contains("event-stream"));
        self.note_headers(request, message);
        self.note_rpc(request, message);
        self.note_oauth(request, message);
    }

    fn note_headers(&mut self, request: &Request, message: &Value) {
        let header = |name: &str| json!(request.headers.get(name).unwrap_or_default());
        match request.kind {
            Kind::Mcp if json::text(&message["method"]).is_some() => {
                self.record(Key::HttpUserAgent, header("user-agent"));
                self.record(Key::HttpAccept, header("accept"));
                self.record(Key::HttpAcceptEncoding, header("accept-encoding"));
            }
            Kind::Mcp if request.method == Method::GET && request.headers.get(SESSION_HEADER).is_some() => {
                self.record(Key::McpOpensStream, json!(true));
                self.record(Key::HttpStreamAccept, header("accept"));
            }
            Kind::ResourceMetadata | Kind::IssuerMetadata => {
                self.record(Key::HttpDiscoveryUserAgent, header("user-agent"));
                self.record(Key::DiscoveryVersionHeader, header("mcp-protocol-version"));
            }
            Kind::OAuth => self.record(Key::HttpOAuthUserAgent, header("user-agent")),
            _ => {}
        }
    }

    fn note_rpc(&mut self, request: &Request, message: &Value) {
        if let Some(info) = client_info(message) {
            self.record(Key::McpClientInfo, info.clone());
        }
        let params = &message["params"];
        match message["method"].as_str().unwrap_or_default() {
            "initialize" => {
                self.record(Key::McpEra, json!("legacy"));
                self.record(Key::McpVersion, params["protocolVersion"].clone());
                self.record(Key::McpCapabilities, params["capabilities"].clone());
            }
            "server/discover" => {
                self.record(Key::McpEra, json!("modern-first"));
                self.record(Key::McpCapabilities, params["_meta"][format!("{META}clientCapabilities")].clone());
            }
            "notifications/initialized" => {
                self.record(Key::McpVersionHeader, json!(request.headers.get("mcp-protocol-version").is_some()));
            }
            "tools/list" if params["cursor"].is_string() => self.record(Key::McpFollowsCursor, json!(true)),
            _ => {
                if params["_meta"].get(format!("{META}protocolVersion")).is_some() {
                    self.record(Key::McpEra, json!("modern-first"));
                }
            }
        }
    }

    fn note_oauth(&mut self, request: &Request, message: &Value) {
        let is_registration = request.kind == Kind::OAuth && message["redirect_uris"].is_array();
        if is_registration {
            self.record(Key::RegistrationClientName, message["client_name"].clone());
            self.record(Key::RegistrationAuthMethod, message["token_endpoint_auth_method"].clone());
            self.record(Key::RegistrationSendsScope, json!(message.get("scope").is_some()));
        }
        if let Some(uri) = field(request, "redirect_uri") {
            self.record(Key::RegistrationRedirectUri, json!(any_port(&uri)));
            if field(request, "resource").is_none() {
                self.record(Key::OAuthResource, json!("never"));
            }
        }
    }

    fn record(&mut self, key: Key, value: Value) {
        if !value.is_null() && value.to_string().len() <= MAX_FACT_BYTES {
            self.facts.entry(key).or_insert(value);
        }
    }

    /// The name in its `clientInfo`.
    pub fn name(&self) -> Option<&Value> {
        self.facts.get(&Key::McpClientInfo).map(|info| &info["name"])
    }

    fn user_agent(&self) -> &str {
        let of_rpc = self.facts.get(&Key::HttpUserAgent).and_then(Value::as_str);
        of_rpc.or(self.first_agent.as_deref()).unwrap_or_default()
    }

    pub fn identity(&self, library: &Library) -> Identity {
        let agent = self.user_agent();
        let profile = self.built_in_profile(library);
        let name = match &profile {
            Some(profile) => profile.name.clone(),
            None => profile_name(self.name().and_then(Value::as_str).unwrap_or(product(agent))),
        };
        let stated_version = self.facts.get(&Key::McpClientInfo).and_then(|info| info["version"].as_str());
        let version = stated_version.or(agent.split(['/', ' ']).nth(1)).unwrap_or("unknown");
        Identity { name, version: text::clip(version, 40), profile }
    }

    /// By the name in `clientInfo`, else by the product in the User-Agent.
    fn built_in_profile(&self, library: &Library) -> Option<Arc<Profile>> {
        // "mcp" is the name that the Python SDK gives any client that has none.
        if let Some(name) = self.name()
            && name != "mcp"
            && let Some(profile) = only_profile(library, Key::McpClientInfo, |info| info["name"] == *name)
        {
            return Some(profile);
        }
        let seen = product(self.user_agent());
        only_profile(library, Key::HttpUserAgent, |agent| agent.as_str().map(product) == Some(seen))
    }

    /// A line for each fact that was seen to be other than the profile says.
    pub fn differences(&self, profile: &Profile) -> Vec<String> {
        let mut differences = Vec::new();
        for (&key, seen) in &self.facts {
            let mut written = profile.fact(key);
            if written == "" && key.name().ends_with("_user_agent") {
                written = profile.fact(Key::HttpUserAgent);
            } else if written == "legacy-first" && seen == "legacy" {
                continue;
            }
            let differs_only_by_port =
                key == Key::RegistrationRedirectUri && written.as_str().is_some_and(|uri| *seen == any_port(uri));
            if !json::same(written, seen) && !differs_only_by_port {
                differences.push(format!(
                    "{} is {}; the profile has {}",
                    key.name(),
                    json_excerpt(seen),
                    json_excerpt(written)
                ));
            }
        }
        differences
    }

    /// A profile file with what was seen. Whatever would not load again is left out.
    pub fn draft(&self, identity: &Identity, base: &Profile, date: &str) -> String {
        let mut text = String::from(
            "# Drafted by `mcp-smoke observe`. What was not seen is inherited; profiles/spec.toml explains each key.\n\
             format = 1\n",
        );
        if let Some(profile) = &identity.profile {
            text += &format!("extends = {}\n", toml::Value::from(profile.name.as_str()));
        }
        text += &format!("version = {}\n", toml::Value::from(identity.version.as_str()));
        text += &format!(
            "\n[evidence]\nseen = {{ grade = \"measured\", date = \"{date}\", \
             source = \"the real client, through mcp-smoke observe\" }}\n"
        );
        let mut current_section = "";
        for (&key, value) in &self.facts {
            if base.with([(key, value.clone())]).is_err() {
                continue;
            }
            let Some((section, name)) = key.name().split_once('.') else { continue };
            let Ok(value) = toml::Value::try_from(value) else { continue };
            if section != current_section {
                text += &format!("\n[{section}]\n");
                current_section = section;
            }
            text += &format!("{name} = {{ value = {value}, evidence = \"seen\" }}\n");
        }
        text
    }
}

/// The profile whose fact under `key` has evidence and passes the test, unless there are several.
fn only_profile(library: &Library, key: Key, test: impl Fn(&Value) -> bool) -> Option<Arc<Profile>> {
    let mut fitting =
        library.all().iter().filter(|profile| profile.grade(key) != Grade::Assumed && test(profile.fact(key)));
    let first = fitting.next()?;
    if fitting.next().is_some() { None } else { Some(first.clone()) }
}

/// A User-Agent up to its first version.
fn product(user_agent: &str) -> &str {
    user_agent.split('/').next().unwrap_or_default()
}

/// What a client calls itself, as a name that a profile may have.
fn profile_name(own_name: &str) -> String {
    let allowed = |c: char| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' };
    let name: String = own_name.to_lowercase().chars().take(40).map(allowed).collect();
    if ["", ANY, "all"].contains(&name.as_str()) { "unknown".to_owned() } else { name }
}

/// A loopback redirect URI, with the placeholder for its port.
fn any_port(uri: &str) -> String {
    if let Ok(url) = Url::parse(uri)
        && matches!(url.host_str(), Some("localhost" | "127.0.0.1"))
        && let Some(port) = url.port()
    {
        return uri.replacen(&format!(":{port}"), ":{port}", 1);
    }
    uri.to_owned()
}
