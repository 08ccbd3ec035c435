//! `tools/list`, page by page, beside the GET stream.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use serde_json::{Value, json};

use super::Walker;
use crate::base::text::{clip, excerpt, short_digest};
use crate::model::describe;
use crate::model::exchange::{ExchangeRef, WireError, is_compressed};
use crate::model::profile::behaviour::Reaction;
use crate::model::quirk::{MAX_SIGHTINGS, Quirk, Sighting};
use crate::model::record::{Catalogue, Cause, Journey, Stop, Transport};
use crate::model::reply::Reply;
use crate::model::stage::Stage;
use crate::model::tool::MAX_TOOLS;
use crate::protocol::mcp::Session;

const MAX_PAGES: usize = 1000;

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
        let (time_limit, serial) = (self.stream_time_limit(), self.pace.serial);
        let opens = self.journey.profile.behaviour.mcp.opens_stream
            && !session.is_modern()
            && session.transport() == Transport::StreamableHttp;
        let stream = async { if opens { Some(session.open_stream(time_limit).await) } else { None } };
        let (stream, listed) = if serial {
            (stream.await, self.read_pages(&session).await)
        } else {
            tokio::join!(stream, self.read_pages(&session))
        };
        listed?;
        let Some((answer, listening)) = stream else { return Ok(session) };
        self.journey.handshake.iter_mut().for_each(|handshake| handshake.stream = Some(answer.clone()));
        if answer.is_rate_limit() {
            return Err(Stop::answer(Stage::Tools, &answer));
        }
        self.journey.quirks.record_all_or_stop(Stage::Tools, stream_quirk(&answer))?;
        Ok(self.session.insert(listening.unwrap_or(session)).clone())
    }

    async fn read_pages(&mut self, session: &Session) -> Result<(), Stop> {
        let rules = self.journey.profile.behaviour.mcp.clone();
        let declared = self.journey.handshake.as_ref().is_some_and(|handshake| handshake.declares_tools);
        let (mut catalogue, mut cursors) = (Catalogue::default(), HashSet::new());
        let (mut params, mut sightings) = (rules.list_params.clone(), Vec::new());
        loop {
            let reply = session.ask("tools/list", params.clone()).await;
            let exchange = &reply.exchange;
            let result = match reply.result() {
                Some(result) => result,
                // A server need not have tools.
                None if !declared && says_it_has_none(&reply) => break,
                None => return Err(Stop::reply(Stage::Tools, &reply)),
            };
            self.inspect(Stage::Tools, session, &reply)?;
            let tools = reply.listed(MAX_TOOLS).ok_or_else(|| {
                Stop::answer(Stage::Tools, exchange).because("the result of tools/list has no tools array")
            })?;
            let stop = |why: Cause, detail: String| Err(Stop::new(Stage::Tools, why, detail).at(exchange));
            if params["cursor"] == "" && result["nextCursor"] == "" {
                sightings.push(
                    Quirk::CursorEmpty
                        .seen("nextCursor is empty, and asking for it gives the same page again")
                        .at(exchange),
                );
                break;
            }
            if rules.ends_cursor_loop
                && result["nextCursor"].as_str().is_some_and(|cursor| cursors.contains(&short_digest(cursor)))
            {
                sightings
                    .push(Quirk::CursorRepeats.seen("a cursor comes again, so the client stops paging").at(exchange));
                break;
            }
            if catalogue.listed.len() + tools.len() > MAX_TOOLS {
                return stop(Cause::Limit, format!("tools/list gives more than the limit of {MAX_TOOLS} tools"));
            }
            for tool in tools {
                catalogue.listed.push(
                    self.context
                        .tool_cache
                        .tool(tool)
                        .map_err(|limit| Stop::new(Stage::Tools, Cause::Limit, limit).at(exchange))?,
                );
            }
            catalogue.pages += 1;
            catalogue.first_page.get_or_insert_with(|| exchange.clone());
            let cursor = match result.get("nextCursor") {
                Some(Value::String(cursor)) if !cursor.is_empty() || rules.follows_empty_cursor => cursor,
                Some(Value::String(_)) | None => break,
                Some(other) => {
                    sightings.push(
                        Quirk::CursorNull
                            .seen(format!("nextCursor is {}, not a string", crate::base::text::json_excerpt(other)))
                            .at(exchange),
                    );
                    break;
                }
            };
            if !rules.follows_cursor {
                sightings.push(
                    Quirk::LaterPagesUnread
                        .seen("tools/list has more than one page, and this client never follows the cursor")
                        .at(exchange),
                );
                break;
            }
            if !cursors.insert(short_digest(cursor)) {
                return stop(
                    Cause::CursorLoop,
                    format!("tools/list never ends: the cursor \"{}\" comes again", excerpt(cursor)),
                );
            }
            if catalogue.pages == MAX_PAGES {
                return stop(
                    Cause::Limit,
                    format!("tools/list still has a next cursor at the limit of {MAX_PAGES} pages"),
                );
            }
            params = if params.is_object() { params } else { json!({}) };
            params["cursor"] = json!(cursor);
        }
        if !declared && !catalogue.listed.is_empty() {
            sightings
                .insert(0, Quirk::ToolsUndeclared.seen("the server has tools, but its capabilities do not say so"));
        }
        self.context.note_definitions(session, &catalogue.listed);
        self.journey.take_in(catalogue, sightings, session.is_modern())
    }
}

impl Journey {
    /// Keeps the tools that this client would offer.
    pub fn take_in(
        &mut self,
        mut catalogue: Catalogue,
        mut sightings: Vec<Sighting>,
        modern: bool,
    ) -> Result<(), Stop> {
        let (mut names, mut counts) = (HashSet::new(), HashMap::new());
        let applies = |quirk: Quirk| {
            if modern { quirk != Quirk::OutputSchemaNotObject } else { quirk != Quirk::HeaderAnnotation }
        };
        let mut offered = Vec::new();
        for tool in &catalogue.listed {
            let repeated = (!names.insert(tool.name.as_str()))
                .then(|| (Quirk::NameDuplicate, "another tool has the same name".to_owned()));
            let mut dropped = tool.defect.is_some() && self.profile.behaviour.mcp.drops_invalid_schemas;
            for (quirk, detail) in tool.quirks.iter().chain(&repeated).filter(|(quirk, _)| applies(*quirk)) {
                dropped |= self.quirks.reaction(*quirk) == Reaction::DropsTool;
                let count = counts.entry(*quirk).or_insert(0);
                *count += 1;
                sightings.extend(
                    (*count <= MAX_SIGHTINGS)
                        .then(|| Sighting { subject: Some(clip(&tool.name, 200)), ..quirk.seen(detail) }),
                );
            }
            offered.extend((!dropped).then(|| tool.clone()));
        }
        catalogue.offered = offered;
        self.catalogue = Some(catalogue);
        self.quirks.record_all_or_stop(Stage::Tools, sightings)
    }
}

fn says_it_has_none(reply: &Reply) -> bool {
    reply.error_code().is_some() && !reply.exchange.status_in(&[401]) && !reply.exchange.is_transient()
}

fn stream_quirk(answer: &ExchangeRef) -> Option<Sighting> {
    let sighting =
        |quirk: Quirk| quirk.seen(format!("the stream for the server's own messages: {}", describe::exchange(answer)));
    let compressed = answer.header("content-encoding").is_some_and(is_compressed);
    let sighting = match answer.status() {
        None if matches!(answer.error, Some(WireError::Timeout(_))) => {
            Quirk::StreamHeld.seen("the GET stream's headers are held back, so a gateway will cut the stream as idle")
        }
        None if matches!(answer.error, Some(WireError::Broken(_))) => sighting(Quirk::StreamHeld),
        None | Some(405) => return None,
        Some(200..300) if answer.is_event_stream() && compressed => {
            Quirk::StreamHeld.seen("the GET stream is compressed, which buffers its events")
        }
        Some(200..300) if answer.is_event_stream() => return None,
        Some(200..300) => sighting(Quirk::StreamNotEvents),
        Some(404) => sighting(Quirk::Stream404),
        Some(_) => sighting(Quirk::StreamRefused),
    };
    Some(sighting.at(answer))
}
