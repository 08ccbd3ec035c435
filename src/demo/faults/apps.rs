//! Faults of a widget.

use serde_json::{Value, json};

use super::{Fault, fails, warns};
use crate::demo::features::{self, WIDGET};
use crate::demo::http::{Request, Response};
use crate::demo::site::{Site, State};
use crate::model::stage::Party::{Server, Tool};

pub const FAULTS: &[Fault] = &[
    warns("widget-for-chatgpt-alone", "apps.link", Tool, "a tool names its widget only by openai/outputTemplate")
        .setup(|state| link(state, json!({"openai/outputTemplate": WIDGET}))),
    fails("widget-renamed", "apps.resource", Server, "a tool names a widget that is not there")
        .setup(|state| link(state, json!({"ui": {"resourceUri": "ui://site/old.html"}}))),
    fails("widget-plain-html", "apps.resource", Server, "a widget's type is text/html")
        .with_features()
        .intercept(|site, request| edit_widget(site, request, |item| item["mimeType"] = json!("text/html"))),
    fails("widget-domain-is-an-origin", "apps.domain", Server, "ui.domain has ChatGPT's format, for Claude too")
        .with_features()
        .intercept(|site, request| {
            edit_widget(site, request, |item| item["_meta"] = json!({"ui": {"domain": "https://widgets.example"}}))
        }),
    fails("widget-without-csp", "apps.csp", Server, "a widget loads a script from an origin that it does not declare")
        .with_features()
        .intercept(|site, request| edit_widget(site, request, |item| add(item, &script(site)))),
    fails("widget-script-missing", "apps.assets", Server, "a widget's script was not deployed")
        .with_features()
        .intercept(script_missing),
    warns("widget-without-handshake", "apps.handshake", Server, "a widget never sends ui/initialize")
        .with_features()
        .intercept(|site, request| edit_widget(site, request, |item| item["text"] = json!("<h1>Pages</h1>"))),
    fails("widget-throws", "apps.render", Server, "a widget's script throws before its handshake; it needs a browser")
        .with_features()
        .flags(|args| args.render = true)
        .intercept(widget_throws),
];

fn link(state: &mut State, meta: Value) {
    features::offer(state);
    for (_, tool) in state.tools.iter_mut().filter(|(_, tool)| tool.get("_meta").is_some()) {
        tool["_meta"] = meta.clone();
    }
}

/// Edits the content item that the widget is read as.
pub fn edit_widget(site: &Site, request: &Request, change: impl FnOnce(&mut Value)) -> Option<Response> {
    if request.json["params"]["uri"] != WIDGET {
        return None;
    }
    site.edit_result(request, "resources/read", |result| change(&mut result["contents"][0]))
}

fn add(item: &mut Value, markup: &str) {
    item["text"] = json!(format!("{}{markup}", item["text"].as_str().unwrap_or_default()));
}

fn script(site: &Site) -> String {
    format!("<script src='{}'></script>", site.url("/assets/pages.js"))
}

fn script_missing(site: &Site, request: &Request) -> Option<Response> {
    edit_widget(site, request, |item| {
        add(item, &script(site));
        item["_meta"] = json!({"ui": {"csp": {"resourceDomains": [site.origin]}}});
    })
}

fn widget_throws(site: &Site, request: &Request) -> Option<Response> {
    edit_widget(site, request, |item| {
        item["text"] = json!(item["text"].as_str().unwrap_or_default().replace("<script>", "<script>theme.load();"));
    })
}
