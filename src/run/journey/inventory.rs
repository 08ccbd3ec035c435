//! Completes what a client or a scope has seen of the catalogue.

use super::lists::Listing;
use super::{Purpose, Walker};
use crate::inspect::widget::{self, LINKS};
use crate::model::feature::Feature;
use crate::model::record::Inventory;
use crate::model::stage::Stage;
use crate::protocol::mcp::Session;

impl Walker<'_> {
    /// The listings are as far as the client has read them on its own way.
    pub(super) async fn take_inventory(
        &self,
        session: &Session,
        resources: Listing,
        mut prompts: Listing,
    ) -> Option<Inventory> {
        let declared = &self.journey.handshake.as_ref()?.declared;
        let is_a_scope = matches!(self.purpose, Purpose::Scope(_));
        let looks_at = |feature: Feature| {
            self.examines(feature) || (is_a_scope && !self.context.plan.policy.skip.stage(feature.stage()))
        };
        let mut inventory =
            Inventory { prompts: Some(Vec::new()), templates: Some(Vec::new()), ..Inventory::default() };
        if declared.prompts {
            if is_a_scope && looks_at(Feature::Prompts) {
                self.list(session, Feature::Prompts, &mut prompts).await.ok();
            }
            inventory.prompts = prompts.kept.whole();
        }
        if declared.resources {
            inventory.templates = if looks_at(Feature::Resources) { self.templates(session).await } else { None };
        }
        for entry in resources.kept.so_far() {
            inventory.listed_widgets.extend(entry.parse()["uri"].as_str().map(str::to_owned));
        }
        inventory.linked_widgets = self.linked_widgets();
        inventory.rechecks = Box::pin(self.recheck(session, inventory.linked_widgets.as_deref())).await;
        Some(inventory)
    }

    /// If no selected client shows widgets, the first one notes their URIs all the same.
    fn linked_widgets(&self) -> Option<Vec<String>> {
        let policy = &self.context.plan.policy;
        let host = &self.journey.profile.behaviour.apps;
        let is_a_host = !host.mime_types.is_empty();
        let stands_in = self.is_first() && policy.profiles.iter().all(|one| one.behaviour.apps.mime_types.is_empty());
        if !matches!(self.purpose, Purpose::Client) || policy.skip.stage(Stage::Apps) || !(is_a_host || stands_in) {
            return None;
        }
        let mut uris = Vec::new();
        for tool in self.journey.tools().iter().filter(|tool| tool.has_ui_keys) {
            let meta = tool.parse()["_meta"].take();
            let any_link = || LINKS.iter().find_map(|key| widget::link(&meta, key));
            let uri = if is_a_host { widget::linked(&meta, host) } else { any_link() };
            uris.extend(uri.filter(|uri| uri.starts_with("ui://")).map(str::to_owned));
        }
        Some(uris)
    }
}
