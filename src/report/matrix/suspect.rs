//! What changed between the last pass and the first failure, and whom that points at.

use serde::Serialize;

use super::event::Event;

/// `None` where one of the two runs does not say.
#[derive(Default, Serialize)]
pub struct Changes {
    pub server_version_changed: Option<bool>,
    pub deploy_id_changed: Option<bool>,
    pub catalogue_changed: Option<bool>,
    pub suspect: Option<Suspect>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Suspect {
    Deploy,
    Vendor,
    /// The party that the failure itself names.
    Attributed,
}

fn differs<T: PartialEq>(before: &Option<T>, after: &Option<T>) -> Option<bool> {
    Some(before.as_ref()? != after.as_ref()?)
}

impl Changes {
    pub fn between(pass: &Event, failure: &Event) -> Self {
        let mut changes = Self {
            server_version_changed: differs(&pass.server_version, &failure.server_version),
            deploy_id_changed: differs(&pass.deploy_id, &failure.deploy_id),
            catalogue_changed: catalogue_changed(pass, failure),
            suspect: None,
        };
        let signs = [changes.server_version_changed, changes.deploy_id_changed, changes.catalogue_changed];
        let was_deployed = signs.into_iter().flatten().max();
        // The run saw the failure itself, so what merely happened at the same time never overrules it.
        changes.suspect = match (failure.party(), was_deployed) {
            (None | Some("server" | "server_or_proxy" | "tool"), Some(true)) => Some(Suspect::Deploy),
            (None, Some(false)) | (Some("client"), _) => Some(Suspect::Vendor),
            (None, None) => None,
            (Some(_), _) => Some(Suspect::Attributed),
        };
        changes
    }

    /// "the server went from 1 to 2, so suspect the deploy"
    pub fn words(&self, pass: &Event, failure: &Event) -> String {
        let mut facts = Vec::new();
        if let (Some(before), Some(after)) = (&pass.server_version, &failure.server_version) {
            facts.push(compared("the server", before, after));
        }
        if let (Some(before), Some(after)) = (&pass.deploy_id, &failure.deploy_id) {
            facts.push(compared("the deploy id", before, after));
        }
        match self.catalogue_changed {
            Some(true) => facts.push("the tools changed".to_owned()),
            Some(false) => facts.push("the tools stayed the same".to_owned()),
            None if facts.is_empty() => facts.push("whether the server changed is not known".to_owned()),
            None => {}
        }
        let mut words = facts.join(", ");
        words += &match (self.suspect, failure.party()) {
            (Some(Suspect::Deploy), _) => ", so suspect the deploy".to_owned(),
            (Some(Suspect::Vendor), None) => ", so suspect the vendor or what stands in front of the server".to_owned(),
            (Some(Suspect::Vendor), Some(_)) => "; the failure is the client's, so suspect the vendor".to_owned(),
            (Some(Suspect::Attributed), Some(party)) => format!("; by its own evidence, look at {}", whom(party)),
            _ => String::new(),
        };
        if let (Some(before), Some(after)) = (&pass.client_runtime_version, &failure.client_runtime_version)
            && before != after
        {
            words += &format!("; the client went from {before} to {after}");
        }
        words
    }
}

/// Clients may be given different tools, so each is compared only with itself.
fn catalogue_changed(pass: &Event, failure: &Event) -> Option<bool> {
    let mut changed = None;
    for (client, before) in pass.catalogues.iter() {
        if let Some((_, after)) = failure.catalogues.iter().find(|(other, _)| other == client) {
            changed = changed.max(Some(before != after));
        }
    }
    changed
}

fn compared(what: &str, before: &str, after: &str) -> String {
    if before == after { format!("{what} stayed at {before}") } else { format!("{what} went from {before} to {after}") }
}

fn whom(party: &str) -> &str {
    match party {
        "server" | "tool" => "the server's settings, data or backends",
        "server_or_proxy" => "the server or what stands in front of it",
        "proxy" => "what stands in front of the server",
        "auth_server" => "the authorization server",
        "network" => "the network",
        "tls" => "the certificate",
        "config" => "what the tester was given",
        other => other,
    }
}
