//! A profile's facts, as a real client shows them: which profile it is, where it differs, and a draft of its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::Method;
use serde_json::{Value, json};

use super::request::field;
use crate::base::text::{self, json_excerpt};
use crate::model::exchange::{Kind, Request};
use crate::model::mcp::{META, SESSION_HEADER};
use crate::model::profile::Key;
use crate::model::profile::{ANY, Grade, Library, Profile};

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

pub struct Identity {
    pub name: String,
    pub version: String,
    pub profile: Option<Arc<Profile>>,
}

pub fn client_info(message: &Value) -> Option<&Value> {
    let params = &message["params"];
    params
        .get("clientInfo")
        .or(params["_meta"].get(format!("{META}clientInfo")))
        .filter(|info| info["name"].is_string())
}

impl ObservedProfile {
    pub fn note(&mut self, request: &Request, message: &Value) {
        let header = |name: &str| json!(request.headers.get(name).unwrap_or_default());
        let (method, params) = (message["method"].as_str().unwrap_or_default(), &message["params"]);
        let mut seen: Vec<(Key, Value)> = match request.kind {
            Kind::Mcp if !method.is_empty() => vec![
                (Key::HttpUserAgent, header("user-agent")),
                (Key::HttpAccept, header("accept")),
                (Key::HttpAcceptEncoding, header("accept-encoding")),
            ],
            Kind::Mcp if request.method == Method::GET && request.headers.get(SESSION_HEADER).is_some() => {
                vec![(Key::McpOpensStream, json!(true)), (Key::HttpStreamAccept, header("accept"))]
            }
            Kind::ResourceMetadata | Kind::IssuerMetadata => vec![
                (Key::HttpDiscoveryUserAgent, header("user-agent")),
                (Key::DiscoveryVersionHeader, header("mcp-protocol-version")),
            ],
            Kind::OAuth => vec![(Key::HttpOAuthUserAgent, header("user-agent"))],
            _ => Vec::new(),
        };
        self.first_agent.get_or_insert_with(|| text::clip(request.headers.get("user-agent").unwrap_or_default(), 200));
        self.is_mcp_client |= !method.is_empty()
            || request.headers.get("mcp-protocol-version").is_some()
            || (request.kind == Kind::Mcp
                && header("accept").as_str().is_some_and(|accept| accept.contains("event-stream")));
        seen.extend(client_info(message).map(|info| (Key::McpClientInfo, info.clone())));
        match method {
            "initialize" => seen.extend([
                (Key::McpEra, json!("legacy")),
                (Key::McpVersion, params["protocolVersion"].clone()),
                (Key::McpCapabilities, params["capabilities"].clone()),
            ]),
            "server/discover" => seen.extend([
                (Key::McpEra, json!("modern-first")),
                (Key::McpCapabilities, params["_meta"][format!("{META}clientCapabilities")].clone()),
            ]),
            "notifications/initialized" => {
                seen.push((Key::McpVersionHeader, json!(request.headers.get("mcp-protocol-version").is_some())))
            }
            "tools/list" if params["cursor"].is_string() => seen.push((Key::McpFollowsCursor, json!(true))),
            _ if params["_meta"].get(format!("{META}protocolVersion")).is_some() => {
                seen.push((Key::McpEra, json!("modern-first")))
            }
            _ => {}
        }
        if request.kind == Kind::OAuth && message["redirect_uris"].is_array() {
            seen.extend([
                (Key::RegistrationClientName, message["client_name"].clone()),
                (Key::RegistrationAuthMethod, message["token_endpoint_auth_method"].clone()),
                (Key::RegistrationSendsScope, json!(message.get("scope").is_some())),
            ]);
        }
        if let Some(uri) = field(request, "redirect_uri") {
            seen.push((Key::RegistrationRedirectUri, json!(any_port(&uri))));
            seen.extend(field(request, "resource").is_none().then(|| (Key::OAuthResource, json!("never"))));
        }
        for (key, value) in
            seen.into_iter().filter(|(_, value)| !value.is_null() && value.to_string().len() <= MAX_FACT_BYTES)
        {
            self.facts.entry(key).or_insert(value);
        }
    }

    pub fn name(&self) -> Option<&Value> {
        self.facts.get(&Key::McpClientInfo).map(|info| &info["name"])
    }

    pub fn identity(&self, library: &Library) -> Identity {
        let agent = self
            .facts
            .get(&Key::HttpUserAgent)
            .and_then(Value::as_str)
            .or(self.first_agent.as_deref())
            .unwrap_or_default();
        let product = |agent: &str| agent.split('/').next().unwrap_or_default().to_owned();
        let only = |key: Key, test: &dyn Fn(&Value) -> bool| {
            let mut fitting =
                library.all().iter().filter(|profile| profile.grade(key) != Grade::Assumed && test(profile.fact(key)));
            fitting.next().filter(|_| fitting.next().is_none()).cloned()
        };
        // "mcp" is the name that the Python SDK gives any client that has none.
        let by_name = self
            .name()
            .filter(|name| *name != "mcp")
            .and_then(|name| only(Key::McpClientInfo, &|info| info["name"] == *name));
        let profile = by_name.or_else(|| {
            only(Key::HttpUserAgent, &|own| own.as_str().is_some_and(|own| product(own) == product(agent)))
        });
        let own = self.name().and_then(Value::as_str).map_or_else(|| product(agent), str::to_owned);
        let own: String = own
            .to_lowercase()
            .chars()
            .take(40)
            .map(|c| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' })
            .collect();
        let own = if ["", ANY, "all"].contains(&own.as_str()) { "unknown".to_owned() } else { own };
        let version = self
            .facts
            .get(&Key::McpClientInfo)
            .and_then(|info| info["version"].as_str())
            .or(agent.split(['/', ' ']).nth(1));
        Identity {
            name: profile.as_ref().map_or(own, |profile| profile.name.clone()),
            version: text::clip(version.unwrap_or("unknown"), 40),
            profile,
        }
    }

    pub fn differences(&self, profile: &Profile) -> Vec<String> {
        let differing = self.facts.iter().filter_map(|(key, seen)| {
            let written = match profile.fact(*key) {
                unset if unset == "" && key.name().ends_with("_user_agent") => profile.fact(Key::HttpUserAgent),
                era if era == "legacy-first" && seen == "legacy" => return None,
                written => written,
            };
            let alike = crate::base::json::same(written, seen)
                || (*key == Key::RegistrationRedirectUri && written.as_str().is_some_and(|uri| *seen == any_port(uri)));
            (!alike)
                .then(|| format!("{} is {}; the profile has {}", key.name(), json_excerpt(seen), json_excerpt(written)))
        });
        differing.collect()
    }

    /// A profile file with what was seen. Whatever would not load again is left out.
    pub fn draft(&self, identity: &Identity, base: &Profile, date: &str) -> String {
        let literal = |value: Value| toml::Value::try_from(value).ok().map(|value| value.to_string());
        let mut text = "# Drafted by `mcp-smoke observe`. What was not seen is inherited; profiles/spec.toml explains each key.\nformat = 1\n".to_owned();
        let head =
            [("extends", identity.profile.as_ref().map(|profile| &profile.name)), ("version", Some(&identity.version))];
        text.extend(head.into_iter().filter_map(|(key, value)| Some(format!("{key} = {}\n", literal(json!(value?))?))));
        text += &format!(
            "\n[evidence]\nseen = {{ grade = \"measured\", date = \"{date}\", source = \"the real client, through mcp-smoke observe\" }}\n"
        );
        let mut current = "";
        for (key, value) in self.facts.iter().filter(|(key, value)| base.with([(**key, (*value).clone())]).is_ok()) {
            let Some(((section, name), value)) = key.name().split_once('.').zip(literal(value.clone())) else {
                continue;
            };
            if std::mem::replace(&mut current, section) != section {
                text += &format!("\n[{section}]\n");
            }
            text += &format!("{name} = {{ value = {value}, evidence = \"seen\" }}\n");
        }
        text
    }
}

/// A loopback redirect URI, with the placeholder for its port.
fn any_port(uri: &str) -> String {
    let port = url::Url::parse(uri)
        .ok()
        .filter(|url| matches!(url.host_str(), Some("localhost" | "127.0.0.1")))
        .and_then(|url| url.port());
    port.map_or_else(|| uri.to_owned(), |port| uri.replacen(&format!(":{port}"), ":{port}", 1))
}
