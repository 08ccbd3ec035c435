//! Some clients drop a trailing slash from the URL that they are given.

use super::Walker;
use crate::model::describe;
use crate::model::profile::behaviour::Reaction;
use crate::model::quirk::Quirk;
use crate::model::record::{Stop, Transport};
use crate::model::stage::Stage;
use crate::protocol::mcp::Session;

impl Walker<'_> {
    /// The walk keeps the URL as it was given, and sends one request to where the real client would send them all.
    pub(super) async fn try_without_slash(&mut self, session: &Session) -> Result<(), Stop> {
        let drops_it = self.journey.profile.reaction_to_quirk(Quirk::SlashRequired).0 == Reaction::Stops;
        let Some(path) = session.url.path().strip_suffix('/').filter(|path| !path.is_empty()) else { return Ok(()) };
        if !drops_it || !self.purpose.imitates_a_client() || session.transport() != Transport::StreamableHttp {
            return Ok(());
        }
        let mut request = session.prepare_ping();
        request.url.set_path(path);
        let reply = session.send(request).await;
        // A challenge shows that the endpoint is there.
        if reply.has_rpc_answer() || reply.exchange.status_in(&[401, 403]) {
            return Ok(());
        }
        if reply.exchange.hops.is_empty() && reply.exchange.is_transient() {
            return Err(Stop::reply(Stage::Initialize, &reply));
        }
        // The slash decides only if the same request is answered with it.
        if !session.send(session.prepare_ping()).await.has_rpc_answer() {
            return Ok(());
        }
        let detail = format!("the client drops the URL's trailing slash: {}", describe::exchange(&reply.exchange));
        let sighting = Quirk::SlashRequired.seen(detail).at(&reply.exchange);
        self.journey.quirks.record_all_or_stop(Stage::Initialize, [sighting])
    }
}
