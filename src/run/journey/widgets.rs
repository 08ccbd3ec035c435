//! The widgets that a client's tools name: each is read, its assets are asked for, and with `--render` it is shown.

use futures_util::future::join_all;
use http::Method;
use serde_json::{Value, json};

use super::Walker;
use crate::base::time_limit;
use crate::check::apps;
use crate::inspect::widget::{self, policy::Policy};
use crate::model::exchange::{Kind, Request};
use crate::model::feature::Feature;
use crate::model::record::{Asset, Load, LoadKind, Widget, WidgetPage};
use crate::model::reply::{Answer, Reply};
use crate::model::stage::Stage;
use crate::protocol::agent::BROWSER_AGENT;
use crate::protocol::mcp::Session;
use crate::protocol::render::Scene;
use crate::run::probe::UNASKED_TIME_LIMIT;

pub const MAX_WIDGETS: usize = 20;
/// For each widget.
const MAX_ASSETS: usize = 6;

/// A widget's URI, the first tool that names it, and that tool's `_meta`.
struct Link {
    uri: String,
    tool: String,
    meta: Value,
}

impl Walker<'_> {
    /// `listed` are the entries of `resources/list` that say something of a widget.
    pub(super) async fn widgets(&self, session: &Session, listed: &[Value]) -> Vec<Widget> {
        let mut widgets = Vec::new();
        for link in self.links() {
            self.report_progress(Stage::Apps);
            // One at a time, since a page may be large.
            let replies = self.fetch(session, Feature::Resources, vec![Feature::Resources.params(&link.uri)]).await;
            let entry = listed.iter().find(|entry| entry["uri"] == link.uri.as_str());
            let listed_meta = entry.map(|entry| entry["_meta"].clone()).unwrap_or_default();
            if let Some(reply) = replies.into_iter().next() {
                widgets.push(Box::pin(self.examine(link, listed_meta, reply)).await);
            }
        }
        widgets
    }

    fn links(&self) -> Vec<Link> {
        let host = &self.journey.profile.behaviour.apps;
        let mut links: Vec<Link> = Vec::new();
        if host.mime_types.is_empty() || self.context.plan.policy.skip.stage(Stage::Apps) {
            return links;
        }
        for tool in self.journey.tools().iter().filter(|tool| tool.has_ui_keys) {
            let meta = tool.parse()["_meta"].take();
            if let Some(uri) = widget::linked(&meta, host).filter(|uri| uri.starts_with("ui://")).map(str::to_owned)
                && links.len() < MAX_WIDGETS
                && links.iter().all(|link| link.uri != uri)
            {
                links.push(Link { uri, tool: tool.name.clone(), meta });
            }
        }
        links
    }

    async fn examine(&self, link: Link, listed_meta: Value, reply: Reply) -> Widget {
        let host = &self.journey.profile.behaviour.apps;
        let read = self.read_page(&reply, &link.uri).await;
        // The page is not kept: twenty of them, for each host, would use up what a run may hold of results.
        let reply = if read.is_ok() { Reply::new(reply.exchange, Answer::Missing) } else { reply };
        let mut widget = Widget {
            uri: link.uri,
            tool: link.tool,
            tool_meta: link.meta,
            listed_meta,
            endpoint: self.context.endpoint.clone(),
            reply,
            page: Err(String::new()),
            assets: Vec::new(),
            rendering: None,
        };
        let (mut page, html) = match read {
            Ok(read) => read,
            Err(problem) => return Widget { page: Err(problem), ..widget },
        };
        if let Some(policy) = Policy::of(&page.meta, &widget.listed_meta, host)
            && widget::is_shown(&page.mime_type, host)
        {
            widget.assets = self.fetch_assets(&mut page, &policy).await;
            if let Some(launch) = self.context.plan.render.as_ref().filter(|_| self.context.plan.wants(&apps::RENDER)) {
                let awaits_handshake = host.needs_handshake || html.contains("ui/initialize") || !host.openai;
                let scene =
                    Scene { html: &html, policy: &policy, call: self.result_for(&widget.uri), awaits_handshake };
                widget.rendering = Some(self.context.renderer.render(launch, &self.agent, scene).await);
            }
        }
        Widget { page: Ok(page), ..widget }
    }

    async fn read_page(&self, reply: &Reply, uri: &str) -> Result<(WidgetPage, String), String> {
        let result = reply.result().ok_or_else(|| reply.complaint().unwrap_or_default())?;
        let (item, html) = widget::content(result, uri)?;
        let item = json!({"mimeType": item["mimeType"], "_meta": item["_meta"]});
        let profile = self.journey.profile.clone();
        time_limit::run("reading the page", move || (widget::read(&item, &html, &profile.behaviour.apps), html)).await
    }

    /// The arguments and the result of a call that has worked, of a tool with this widget.
    fn result_for(&self, uri: &str) -> Option<(&Value, &Value)> {
        for call in self.journey.calls.iter().flatten() {
            if let Some((tool, reply)) = call.sent()
                && reply.is_served()
                && widget::linked(&tool.definition()["_meta"], &self.journey.profile.behaviour.apps) == Some(uri)
            {
                return Some((&call.arguments, reply.result()?));
            }
        }
        None
    }

    /// The scripts and style sheets that the policy lets in. A bridge in one of them counts for the page.
    async fn fetch_assets(&self, page: &mut WidgetPage, policy: &Policy) -> Vec<Asset> {
        if !self.context.plan.wants(&apps::ASSETS) {
            return Vec::new();
        }
        let is_let_in = |load: &&Load| {
            matches!(load.kind, LoadKind::Script | LoadKind::Style)
                && load.url.as_ref().is_ok_and(|url| policy.allows(load.kind, url))
        };
        let loads = page.loads.iter().filter(is_let_in).take(MAX_ASSETS);
        let fetched = join_all(loads.map(|load| self.fetch_asset(load, policy))).await;
        let (assets, bridges): (Vec<Asset>, Vec<bool>) = fetched.into_iter().flatten().unzip();
        page.names_a_bridge |= bridges.contains(&true);
        assets
    }

    /// Asks as the host's sandbox would. The flag is whether the asset has a way to talk to the host.
    pub(super) async fn fetch_asset(&self, load: &Load, policy: &Policy) -> Option<(Asset, bool)> {
        let url = load.url.as_ref().ok().filter(|url| ["http", "https"].contains(&url.scheme()))?;
        let profile = &self.journey.profile;
        let origin = if load.needs_cors { policy.sandbox.origin().ascii_serialization() } else { String::new() };
        let mut request = Request::new(&profile.name, Kind::Document, Method::GET, url)
            .header("user-agent", BROWSER_AGENT)
            .header("accept", "*/*")
            .header("origin", &origin);
        request.options.from_widget = true;
        request.options.time_limit = Some(2 * UNASKED_TIME_LIMIT);
        let fetched = self.context.with_call_permit(self.context.wire.send(request)).await;
        let names_a_bridge = widget::names_a_bridge(&String::from_utf8_lossy(&fetched.body), &profile.behaviour.apps);
        Some((Asset { load: load.clone(), answer: fetched.exchange }, names_a_bridge))
    }
}
