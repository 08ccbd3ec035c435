//! Signs that more than one version of the server is answering, as during a rolling deploy.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use crate::base::{json, lock, text};
use crate::model::mcp::META;
use crate::model::reply::Reply;
use crate::model::tool::Tool;

/// What the answers of a whole run, controls and repeats included, have shown of the server.
#[derive(Default)]
pub struct Deploys {
    versions: Mutex<BTreeSet<String>>,
    /// The definitions of the tools that are to be probed, each with the protocol version that it was listed in.
    definitions: Mutex<Vec<(String, Arc<Tool>)>>,
}

impl Deploys {
    /// Notes the version that the server gives for itself in a result, in either era.
    pub fn note_version(&self, reply: &Reply) {
        let Some(result) = reply.result() else { return };
        for info in [&result["serverInfo"], &result["_meta"][format!("{META}serverInfo")]] {
            let mut versions = lock(&self.versions);
            // Two tell all that is needed.
            if let Some(version) = info["version"].as_str()
                && versions.len() < 2
            {
                versions.insert(text::excerpt(version));
            }
        }
    }

    pub fn note_definition(&self, protocol_version: &str, tool: &Arc<Tool>) {
        let mut definitions = lock(&self.definitions);
        if !definitions.iter().any(|(version, known)| version == protocol_version && Arc::ptr_eq(known, tool)) {
            definitions.push((protocol_version.to_owned(), tool.clone()));
        }
    }

    /// What shows that a request for this tool may reach another version than the one that was examined.
    pub fn mixed(&self, tool: &str) -> Option<String> {
        let versions = lock(&self.versions);
        if versions.len() > 1 {
            return Some(format!("the server has answered as the versions {}", text::list(versions.iter())));
        }
        let definitions = lock(&self.definitions);
        let own: Vec<_> = definitions.iter().filter(|(_, known)| known.name == tool).collect();
        for (index, (protocol_a, a)) in own.iter().enumerate() {
            for (protocol_b, b) in &own[..index] {
                let (a, b) = (a.definition(), b.definition());
                // One server may leave fields out for an older protocol version, but never an argument.
                let agree = if protocol_a == protocol_b {
                    json::same(a, b)
                } else {
                    json::same(&a["inputSchema"], &b["inputSchema"])
                };
                if !agree {
                    return Some(format!("the server has listed two definitions of {tool}"));
                }
            }
        }
        None
    }
}
