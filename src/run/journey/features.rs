//! After the tools: a client's resources and prompts. What goes wrong here is recorded, and stops nobody.

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::lists::Listing;
use super::{Purpose, Walker};
use crate::base::json;
use crate::check;
use crate::inspect::items;
use crate::model::feature::Feature;
use crate::model::mcp::Extra;
use crate::model::record::Offer;
use crate::model::reply::Reply;
use crate::model::stage::Stage;
use crate::protocol::mcp::Session;

const AT_ONCE: usize = 4;
const UNKNOWN: &str = "mcp-smoke://no-such-item";

impl Walker<'_> {
    pub(super) async fn use_features(&mut self, session: &Session) {
        let mut session = session.clone();
        // No repeat of the walk makes up for a request that is lost here.
        session.agent.persistent = true;
        let mut resources = Listing::default();
        let mut prompts = Listing::default();
        if let Purpose::Client = self.purpose {
            self.journey.features.resources = self.offer(&session, Feature::Resources, &mut resources).await;
            self.journey.features.prompts = self.offer(&session, Feature::Prompts, &mut prompts).await;
            self.journey.features.widgets = Box::pin(self.widgets(&session, &resources.widgets)).await;
        }
        if self.context.plan.results.keeps_catalogue() && matches!(self.purpose, Purpose::Client | Purpose::Scope(_)) {
            self.journey.features.inventory = Box::pin(self.take_inventory(&session, resources, prompts)).await;
        }
    }

    /// What no selected client uses is still examined, by the first of them.
    pub(super) fn examines(&self, feature: Feature) -> bool {
        let profiles = &self.context.plan.policy.profiles;
        let is_left_over = profiles.iter().all(|profile| !feature.is_used_by(profile));
        let is_its_turn = feature.is_used_by(&self.journey.profile) || (is_left_over && self.is_first());
        is_its_turn && !self.context.plan.policy.skip.stage(feature.stage())
    }

    pub(super) fn is_first(&self) -> bool {
        self.context.plan.policy.profiles.first().is_some_and(|first| first.name == self.journey.profile.name)
    }

    async fn offer(&self, session: &Session, feature: Feature, listing: &mut Listing) -> Option<Offer> {
        let plan = self.context.plan;
        let is_declared = feature.is_declared(&self.journey.handshake.as_ref()?.declared);
        let asked = plan.policy.contract.items(feature);
        if !self.examines(feature) || (!is_declared && asked.is_empty()) {
            return None;
        }
        self.report_progress(feature.stage());
        let known = self.known_list(feature.list());
        let mut listed = None;
        if is_declared {
            listed = Some(self.list(session, feature, listing).await.map(|()| listing.count));
        }
        let checks = check::features::of(feature);
        if !plan.wants(checks.samples) {
            listing.samples.clear();
        }
        let samples = self.fetch(session, feature, listing.samples.iter().map(|id| feature.params(id)).collect()).await;
        let asked = asked.iter().filter(|_| plan.wants(checks.contract)).map(|entry| entry.params.clone()).collect();
        let asked = self.fetch(session, feature, asked).await;
        let mut unknown = None;
        if self.is_first() && matches!(listed, Some(Ok(1..))) && plan.wants(checks.unknown) {
            unknown = self.fetch(session, feature, vec![feature.params(UNKNOWN)]).await.pop();
        }
        let mut completion = None;
        if self.is_first() && matches!(listed, Some(Ok(_))) && plan.wants(checks.completion) {
            completion = self.complete(session, feature, listing).await;
        }
        Some(Offer {
            listed,
            public_page: listing.public_page.take(),
            // What the client asked for beside its tools has been held to its own shapes.
            entry_flaw: listing.flaw.take().filter(|_| known.is_none()),
            completion,
            failed_beside_tools: known.is_some_and(|reply| reply.result().is_none()),
            samples: listing.samples.iter().cloned().zip(samples).collect(),
            asked,
            unknown,
        })
    }

    /// Asks for the suggestions for one argument, as a client does before its user has typed anything.
    async fn complete(&self, session: &Session, feature: Feature, listing: &Listing) -> Option<(String, Reply)> {
        if !self.journey.handshake.as_ref()?.declared.completions {
            return None;
        }
        let (name, params) = match feature {
            Feature::Prompts => listing.completion.clone()?,
            Feature::Resources => {
                let templates = match self.known_list(Extra::Templates) {
                    Some(reply) => reply.clone(),
                    None => session.ask(Extra::Templates.method(), json!({})).await,
                };
                let templates = json::items(&templates.result()?["resourceTemplates"]);
                templates.iter().find_map(|template| items::completion(feature, template))?
            }
        };
        Some((name, session.ask("completion/complete", params).await))
    }

    /// The replies, in the order of the params.
    pub(super) async fn fetch(&self, session: &Session, feature: Feature, params: Vec<Value>) -> Vec<Reply> {
        let at_once = if self.pace.serial || self.context.plan.is_stdio() { 1 } else { AT_ONCE };
        let ask = |params: Value| self.context.with_call_permit(session.ask(feature.method(), params));
        stream::iter(params).map(ask).buffered(at_once).collect().await
    }

    pub(super) fn report_progress(&self, stage: Stage) {
        (self.context.progress)(&self.journey.profile.name, stage);
    }
}
