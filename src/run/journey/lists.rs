//! The lists beside the tools: resources, prompts and templates, page by page.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::Walker;
use super::widgets::MAX_WIDGETS;
use crate::base::json::{self, Canonical};
use crate::base::text;
use crate::inspect::items;
use crate::model::exchange::ExchangeRef;
use crate::model::feature::Feature;
use crate::model::mcp::{Extra, METHOD_NOT_FOUND};
use crate::model::record::{Cause, Stop};
use crate::model::reply::Reply;
use crate::model::stage::Stage;
use crate::protocol::mcp::Session;

const MAX_SAMPLES: usize = 3;
/// A longer list is left unread, and is no fault.
const MAX_PAGES: usize = 10;
/// Of the entries of one list that are kept for the catalogue.
const MAX_KEPT_BYTES: usize = 4 << 20;

/// What is kept of a list of resources or prompts.
#[derive(Default)]
pub struct Listing {
    pub count: usize,
    pub public_page: Option<ExchangeRef>,
    pub flaw: Option<String>,
    pub samples: Vec<String>,
    /// Of the first prompt that has an argument.
    pub completion: Option<(String, Value)>,
    /// The entries of widgets.
    pub widgets: Vec<Value>,
    /// For the catalogue: the prompts, or the resources that are widgets.
    pub kept: Kept,
}

#[derive(Default)]
pub struct Kept {
    entries: Vec<Canonical>,
    bytes: usize,
    has_ended: bool,
    has_holes: bool,
}

impl Kept {
    fn add(&mut self, entry: &Value) {
        let entry = Canonical::new(entry.clone());
        self.bytes += entry.text().len();
        self.has_holes |= self.bytes > MAX_KEPT_BYTES;
        if !self.has_holes {
            self.entries.push(entry);
        }
    }

    fn turn_page(&mut self, reply: &Reply, result: &Value) {
        self.has_holes |= reply.abridged;
        self.has_ended = json::text(&result["nextCursor"]).is_none();
    }

    /// A server that does not know the method has an empty list.
    fn note_outcome(&mut self, outcome: &Result<(), Stop>) {
        let is_unknown = outcome.as_ref().is_err_and(|stop| stop.is(Cause::RpcError(METHOD_NOT_FOUND)));
        self.has_ended |= is_unknown && self.entries.is_empty();
    }

    /// The entries, if they are all that the list has.
    pub fn whole(self) -> Option<Vec<Canonical>> {
        if self.has_ended && !self.has_holes { Some(self.entries) } else { None }
    }

    pub fn so_far(&self) -> &[Canonical] {
        &self.entries
    }
}

impl Listing {
    fn add(&mut self, feature: Feature, item: &Value) {
        self.count += 1;
        if self.flaw.is_none() {
            self.flaw = items::entry_flaw(feature, item);
        }
        if self.completion.is_none() {
            self.completion = items::completion(feature, item);
        }
        if let Some(id) = items::sample(feature, item)
            && self.samples.len() < MAX_SAMPLES
            && self.samples.iter().all(|known| known != id)
        {
            self.samples.push(id.to_owned());
        }
        if !item["_meta"]["ui"].is_null() && self.widgets.len() < MAX_WIDGETS {
            self.widgets.push(item.clone());
        }
    }
}

impl Walker<'_> {
    /// The first page of a list, if the client has asked for that beside its tools.
    pub(super) fn known_list(&self, list: Extra) -> Option<&Reply> {
        self.lists.iter().find(|(extra, _)| *extra == list)?.1.as_ref()
    }

    /// Reads the list into `listing`.
    pub(super) async fn list(&self, session: &Session, feature: Feature, listing: &mut Listing) -> Result<(), Stop> {
        let keeps_catalogue = self.context.plan.results.keeps_catalogue();
        let mut is_first = true;
        let mut take = |reply: &Reply, result: &Value| {
            if std::mem::take(&mut is_first) && result["cacheScope"] == "public" {
                listing.public_page = Some(reply.exchange.clone());
            }
            for item in json::items(&result[feature.stage().name()]) {
                listing.add(feature, item);
                let is_a_widget = item["uri"].as_str().is_some_and(|uri| uri.starts_with("ui://"));
                if keeps_catalogue && (feature == Feature::Prompts || is_a_widget) {
                    listing.kept.add(item);
                }
            }
            listing.kept.turn_page(reply, result);
        };
        let outcome = self.pages(session, feature.list(), feature.stage(), &mut take).await;
        listing.kept.note_outcome(&outcome);
        outcome
    }

    /// All the resource templates, if they can be had.
    pub(super) async fn templates(&self, session: &Session) -> Option<Vec<Canonical>> {
        let mut kept = Kept::default();
        let mut take = |reply: &Reply, result: &Value| {
            for template in json::items(&result["resourceTemplates"]) {
                kept.add(template);
            }
            kept.turn_page(reply, result);
        };
        let outcome = self.pages(session, Extra::Templates, Stage::Resources, &mut take).await;
        kept.note_outcome(&outcome);
        kept.whole()
    }

    /// Gives each page of a list to `take`, with its result.
    async fn pages(
        &self,
        session: &Session,
        list: Extra,
        stage: Stage,
        take: &mut (dyn FnMut(&Reply, &Value) + Send),
    ) -> Result<(), Stop> {
        let method = list.method();
        let mut reply = match self.known_list(list) {
            Some(reply) => reply.clone(),
            None => session.ask(method, self.journey.profile.behaviour.mcp.list_params.clone()).await,
        };
        let mut cursors = HashSet::new();
        loop {
            let Some(result) = reply.result() else { return Err(Stop::reply(stage, &reply)) };
            take(&reply, result);
            let Some(cursor) = json::text(&result["nextCursor"]) else { return Ok(()) };
            if !cursors.insert(cursor.to_owned()) {
                let detail = format!("{method} never ends: the cursor \"{}\" comes again", text::excerpt(cursor));
                return Err(Stop::new(stage, Cause::CursorLoop, detail).at(&reply.exchange));
            }
            if cursors.len() == MAX_PAGES {
                return Ok(());
            }
            reply = session.ask(method, json!({"cursor": cursor})).await;
        }
    }
}
