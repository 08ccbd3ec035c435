//! Probes of JSON-RPC and of the base protocol, over any transport.

use serde_json::{Value, json};

use super::prober::{Prober, edited, without_meta};
use crate::model::exchange::Request;
use crate::model::mcp::{META, UNKNOWN_VERSION};
use crate::model::record::Probe;
use crate::protocol::mcp::Session;

pub fn initialize(session: &Session, version: &str) -> Request {
    session.prepare("initialize", session.agent.profile.behaviour.mcp.initialize_params(version))
}

pub async fn probe(prober: &mut Prober<'_>) {
    let session = prober.session.clone();
    let mut requests = vec![
        (Probe::StringId, edited(session.prepare_ping(), |message| message["id"] = json!("mcp-smoke-1"))),
        (Probe::UnknownMethod, session.prepare("mcp-smoke/no-such-method", Value::Null)),
    ];
    if session.is_modern() {
        let unknown_version = edited(session.prepare_ping(), |message| {
            message["params"]["_meta"][format!("{META}protocolVersion")] = json!(UNKNOWN_VERSION);
        });
        requests.push((Probe::UnknownVersion, unknown_version.header("mcp-protocol-version", UNKNOWN_VERSION)));
        requests.push((Probe::NoCapabilities, without_meta(session.prepare_ping(), "clientCapabilities")));
    } else {
        requests.push((Probe::Ping, session.prepare_ping()));
    }
    prober.ask_all(requests).await;
    prober.notify(Probe::UnknownNotification, "notifications/mcp-smoke/unknown").await;
    if session.is_modern() {
        let filter = json!({"notifications": {"toolsListChanged": true}});
        prober.listen(Probe::Listen, session.prepare("subscriptions/listen", filter)).await;
    }
}
