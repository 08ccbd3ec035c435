//! `tools/list`, page by page, beside the GET stream and the client's other requests.

use std::time::Duration;

use serde_json::json;

use super::Walker;
use crate::inspect::listing::{self, Page, Pager, Paging};
use crate::inspect::{stream, tools};
use crate::model::exchange::ExchangeRef;
use crate::model::mcp::{List, TOOL_LIST};
use crate::model::record::{Catalogue, Stop, Transport};
use crate::model::stage::Stage;
use crate::protocol::mcp::Session;

/// No client waits for the GET stream, so we give it only this long beyond a few round trips.
const STREAM_GRACE: Duration = Duration::from_millis(1500);

impl Walker<'_> {
    pub(super) fn stream_time_limit(&self) -> Duration {
        STREAM_GRACE + self.journey.contact.as_ref().map_or(STREAM_GRACE, |first| first.elapsed * 3)
    }

    /// Returns the session, which from here on listens to its stream.
    pub(super) async fn list_tools(&mut self, session: Session) -> Result<Session, Stop> {
        self.session = Some(session.clone());
        self.enter(Stage::Tools)?;
        let opens_stream = self.journey.profile.behaviour.mcp.opens_stream
            && !session.is_modern()
            && session.transport() == Transport::StreamableHttp;
        let time_limit = self.stream_time_limit();
        let opening = async { if opens_stream { Some(session.open_stream(time_limit).await) } else { None } };
        // A process may well take one request at a time.
        let is_serial = self.pace.serial || self.context.plan.is_stdio();
        let extras = self.extras(&session);
        let reading = self.read_tools(&session);
        let (opened, listed, answered) = if is_serial {
            let (opened, listed) = (opening.await, reading.await);
            let answered = if listed.is_ok() { Box::pin(extras.send(&session, is_serial)).await } else { Vec::new() };
            (opened, listed, answered)
        } else {
            tokio::join!(opening, reading, Box::pin(extras.send(&session, is_serial)))
        };
        listed?;
        self.read_extras(&session, answered)?;

        let Some((answer, listening)) = opened else { return Ok(session) };
        if let Some(handshake) = &mut self.journey.handshake {
            handshake.stream = Some(answer.clone());
        }
        if answer.is_rate_limit() {
            return Err(Stop::answer(Stage::Tools, &answer));
        }
        self.journey.quirks.record_all_or_stop(Stage::Tools, stream::quirk(&answer, &session.agent.profile))?;
        let session = listening.unwrap_or(session);
        self.session = Some(session.clone());
        Ok(session)
    }

    async fn read_tools(&mut self, session: &Session) -> Result<(), Stop> {
        let is_declared = self.journey.handshake.as_ref().is_some_and(|handshake| handshake.declares_tools);
        let cache = &self.context.tool_cache;
        let mut catalogue = Catalogue::default();
        let add = |page: &Page<'_>, exchange: &ExchangeRef| tools::add_page(&mut catalogue, page, exchange, cache);
        let pager = self.read_list(session, &TOOL_LIST, is_declared, add).await?;
        self.context.note_definitions(session, &catalogue.listed);

        let mut sightings = Vec::new();
        if !is_declared {
            sightings.extend(tools::undeclared(&catalogue));
        }
        sightings.extend(pager.sightings);
        let (offered, of_tools) = tools::offered(&catalogue.listed, session.is_modern(), &self.journey);
        sightings.extend(of_tools);
        self.journey.catalogue = Some(Catalogue { offered, pages: pager.pages, ..catalogue });
        self.journey.quirks.record_all_or_stop(Stage::Tools, sightings)
    }

    /// Asks for the pages of a list as the client does, and gives each to `take`. A server need not have a list that
    /// its handshake has not declared.
    async fn read_list(
        &mut self,
        session: &Session,
        list: &'static List,
        is_declared: bool,
        mut take: impl FnMut(&Page<'_>, &ExchangeRef) -> Result<(), Stop>,
    ) -> Result<Pager, Stop> {
        let rules = &self.journey.profile.behaviour.mcp;
        let mut pager = Pager::new(list, Paging::from(rules));
        let mut params = rules.list_params.clone();
        loop {
            let reply = session.ask(list.method, params.clone()).await;
            if reply.result().is_some() {
                self.inspect(list.stage, session, list.method, &reply)?;
            } else if !is_declared && listing::says_it_has_none(&reply) {
                return Ok(pager);
            }
            let page = pager.read(params["cursor"].as_str(), &reply)?;
            take(&page, &reply.exchange)?;
            let Some(cursor) = page.next else { return Ok(pager) };
            if !params.is_object() {
                params = json!({});
            }
            params["cursor"] = json!(cursor);
        }
    }
}
