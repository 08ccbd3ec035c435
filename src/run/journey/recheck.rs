//! Does what a client that has kept the old catalogue would still do.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::Value;

use super::widgets::MAX_WIDGETS;
use super::{Purpose, Walker};
use crate::base::json;
use crate::base::secrets::MASK;
use crate::check::changes::live;
use crate::inspect::call;
use crate::inspect::widget::policy::Policy;
use crate::model::change::{Held, Recheck, Rechecks};
use crate::model::feature::Feature;
use crate::model::record::{Asset, Load, LoadKind};
use crate::model::snapshot::{Address, AssetEntry, Section, View, Viewer, WidgetEntry};
use crate::model::tool::schema::Schema;
use crate::protocol::mcp::Session;

const MAX_ASSETS: usize = 60;

impl Walker<'_> {
    /// `linked` are the widgets that the client's tools name now, if it looks at widgets.
    pub(super) async fn recheck(&self, session: &Session, linked: Option<&[String]>) -> Rechecks {
        let viewer = match self.purpose {
            Purpose::Scope(scope) => Viewer::Scope(scope.name.clone()),
            _ => Viewer::Client(self.journey.profile.name.clone()),
        };
        let mut rechecks = Rechecks::new();
        let Some(old) = self.context.plan.results.earlier_catalogue().and_then(|old| old.views.get(&viewer)) else {
            return rechecks;
        };
        let address = Address::of(&self.context.endpoint);
        self.recheck_results(old, &address, &mut rechecks).await;
        if let Some(linked) = linked {
            let entries = old.sections.get(&Section::Widgets).into_iter().flatten();
            let mut widgets: Vec<_> = entries.map(|(uri, entry)| (&**uri, WidgetEntry::read(entry))).collect();
            widgets.retain(|(uri, entry)| entry.linked && uri.starts_with("ui://"));
            self.recheck_widgets(session, &widgets, linked, &address, &mut rechecks).await;
            self.recheck_assets(&widgets, &address, &mut rechecks).await;
        }
        rechecks
    }

    /// This sends nothing: the results are those of the calls that the client has made anyway.
    async fn recheck_results(&self, old: &View, address: &Address, rechecks: &mut Rechecks) {
        for (tool, reply) in self.journey.calls.iter().flatten().filter_map(|call| call.sent()) {
            let Some(definition) = old.get(Section::Tools, &tool.name) else { continue };
            let schema =
                json::parse(address.restore(definition.text()).as_bytes()).unwrap_or_default()["outputSchema"].take();
            // A schema from which a secret was taken is not the one that clients have.
            if schema.is_null() || old.misfits.contains(&tool.name) || schema.to_string().contains(MASK) {
                continue;
            }
            let Some(result) = call::whole_result(reply) else { continue };
            let held = match &result["structuredContent"] {
                Value::Null => Held::Broken("by having no structuredContent".to_owned()),
                content => live::result(self.context.validator.fit(&Arc::new(Schema::new(&schema)), content).await),
            };
            // A schema that nobody can apply is no news while it stays the same.
            let is_unchanged = json::same(&schema, &tool.definition()["outputSchema"]);
            if matches!(held, Held::Broken(_)) || (held != Held::Holds && !is_unchanged) {
                rechecks.insert(Recheck::Result(tool.name.clone()), held);
            }
        }
    }

    async fn recheck_widgets(
        &self,
        session: &Session,
        widgets: &[(&str, WidgetEntry)],
        linked: &[String],
        address: &Address,
        rechecks: &mut Rechecks,
    ) {
        let mut reads = 0;
        for (stored, entry) in widgets {
            let uri = address.restore(stored);
            let was_just_read = self.journey.features.widgets.iter().any(|now| now.uri == uri && now.page.is_ok());
            let was_never_read = entry.mime_type.is_none() && linked.contains(&uri);
            if was_just_read || was_never_read || uri.contains(MASK) {
                continue;
            }
            let mut held = Held::Unknown(format!("only {MAX_WIDGETS} old widgets are read"));
            if reads < MAX_WIDGETS {
                reads += 1;
                for reply in self.fetch(session, Feature::Resources, vec![Feature::Resources.params(&uri)]).await {
                    held = live::widget(&uri, entry.mime_type.as_deref(), &reply);
                }
            }
            rechecks.insert(Recheck::Widget((*stored).to_owned()), held);
        }
    }

    async fn recheck_assets(&self, widgets: &[(&str, WidgetEntry)], address: &Address, rechecks: &mut Rechecks) {
        let fetched: Vec<&Asset> = self.journey.features.widgets.iter().flat_map(|widget| &widget.assets).collect();
        let policy = Policy::of(&Value::Null, &Value::Null, &self.journey.profile.behaviour.apps);
        let stored: BTreeMap<&String, &AssetEntry> =
            widgets.iter().flat_map(|(_, entry)| &entry.assets).map(|asset| (&asset.url, asset)).collect();
        let recheck = async |(index, entry): (usize, &AssetEntry)| {
            let url = address.restore(&entry.url).parse().map_err(|_| entry.url.clone());
            let kind = if entry.script { LoadKind::Script } else { LoadKind::Style };
            let load = Load { kind, url, needs_cors: entry.cors, is_module: entry.module };
            let held = match (fetched.iter().find(|asset| asset.load == load), &policy) {
                (Some(asset), _) => Some(live::asset(asset)),
                (None, Some(policy)) if index < MAX_ASSETS => {
                    self.fetch_asset(&load, policy).await.map(|(asset, _)| live::asset(&asset))
                }
                (None, _) => None,
            };
            let unasked = || Held::Unknown(format!("{} was not asked for", entry.url));
            (Recheck::Asset(entry.url.clone()), held.unwrap_or_else(unasked))
        };
        rechecks.extend(join_all(stored.into_values().enumerate().map(&recheck)).await);
    }
}
