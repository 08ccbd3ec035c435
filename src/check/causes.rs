//! The order in which the causes of a stop are tried. One stop gets one finding, so the first that applies wins.

use super::{Check, Finding, Rule, by_id};
use crate::model::record::{Journey, Stop};

/// From the outside in: what is wrong nearer the client hides, or distorts, all that lies behind it.
const ORDER: &[&str] = &[
    // A process that has ended or is silent, before a network's time-out can claim that.
    "stdio.process",
    "stdio.answered",
    // There is no whole answer.
    "network.dns",
    "network.connection",
    "network.private-address",
    "tls.handshake",
    "http.redirect",
    "http.limit",
    "http.undecodable",
    // A buffered stream ends in a time-out too.
    "http.buffered",
    "http.timeout",
    // Something in front of the server answered, or changed the exchange.
    "edge.blocked",
    "edge.bot-check",
    "edge.gateway",
    "edge.host-header",
    "edge.stale-metadata",
    "edge.authorization-dropped",
    "edge.header-dropped",
    "edge.basic-auth",
    // Replicas lose a session only at times, which is the narrower diagnosis.
    "session.affinity",
    "session.kept",
    "connect.endpoint",
    // Signing in. A lost registration looks like any refusal of the later steps.
    "discovery.catch-all",
    "discovery.https",
    "register.kept",
    "authorize.state",
    "authorize.iss",
    "authorize.login",
    "authorize.form-action",
    "authorize.repost",
    "token.accepted",
    // MCP itself.
    "initialize.version",
    "tools.cursor-loop",
    // Only when nothing else explains it is a real client blamed.
    "client.went-on",
];

/// The first cause that explains a stop.
pub fn first(journey: &Journey, stop: &Stop) -> Option<(&'static Check, Finding)> {
    for check in ORDER.iter().filter_map(|id| by_id(id)) {
        if let Rule::Cause(rule) = check.rule
            && let Some(finding) = rule(journey, stop)
        {
            return Some((check, finding));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::all;

    #[test]
    fn every_cause_has_one_place_in_the_order() {
        let mut causes: Vec<&str> =
            all().filter(|check| matches!(check.rule, Rule::Cause(_))).map(|check| check.id).collect();
        let mut ordered = ORDER.to_vec();
        causes.sort_unstable();
        ordered.sort_unstable();
        assert_eq!(causes, ordered);
    }
}
