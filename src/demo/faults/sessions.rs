//! Faults that lose a client's session between one request and the next.

use super::{Fault, fails};
use crate::demo::http::{Request, Response};
use crate::demo::site::Site;
use crate::model::stage::Party::ServerOrProxy;

pub const FAULTS: &[Fault] = &[
    fails("session-header-dropped", "session.kept", ServerOrProxy, "a proxy strips Mcp-Session-Id from answers")
        .legacy()
        .intercept(|site, request| Some(site.handle(request).without("mcp-session-id"))),
    fails("session-header-not-forwarded", "session.kept", ServerOrProxy, "a proxy strips Mcp-Session-Id from requests")
        .legacy()
        .intercept(|site, request| Some(site.handle(&request.without("mcp-session-id")))),
    fails(
        "replicas-without-affinity",
        "session.affinity",
        ServerOrProxy,
        "every second request reaches a replica that lacks the session",
    )
    .legacy()
    .intercept(alternate_replicas),
    fails(
        "affinity-wears-off",
        "transport.fresh-connections",
        ServerOrProxy,
        "the session holds at first, then new connections reach other replicas",
    )
    .legacy()
    .intercept(affinity_wears_off),
];

fn alternate_replicas(site: &Site, request: &Request) -> Option<Response> {
    let session = request.header("mcp-session-id");
    let reaches_the_other = !session.is_empty() && site.tally(session) % 2 == 1;
    reaches_the_other.then(|| Response::rpc_error(request, 404, -32600, "session not found"))
}

fn affinity_wears_off(site: &Site, request: &Request) -> Option<Response> {
    if request.rpc() != "ping" || !request.header("origin").is_empty() {
        return None;
    }
    alternate_replicas(site, request)
}
