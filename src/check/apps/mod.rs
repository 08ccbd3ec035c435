//! The widgets of MCP Apps, for each client that shows them. A server without any has none of these checks.

mod domain;
mod link;
pub(super) mod loading;
mod running;

use super::{Check, Finding, Presence, Rule, Verdict, features};
use crate::base::text;
use crate::inspect::widget;
use crate::model::describe;
use crate::model::profile::{Key, Profile};
use crate::model::record::{Journey, Widget};
use crate::model::stage::{Party, Stage};

const APPS: &str = "https://github.com/modelcontextprotocol/ext-apps/blob/main/specification/2026-01-26/apps.mdx";

pub const ASSETS: Check = Check {
    id: "apps.assets",
    stage: Some(Stage::Apps),
    holds: "a widget's scripts and style sheets are served to the host's sandbox",
    fix: "deploy the files that the page names, and serve them to anybody, with Access-Control-Allow-Origin: *",
    reference: APPS,
    presence: Presence::ForEachFault,
    rule: Rule::Client(|_, journey| each_widget(journey, loading::assets)),
};

pub const RENDER: Check = Check {
    id: "apps.render",
    stage: Some(Stage::Apps),
    holds: "with --render, a widget runs under the host's sandbox without an error, and shows",
    fix: "see its picture in the page of --html, and open it in the host with the developer tools",
    reference: APPS,
    presence: Presence::Occasional,
    rule: Rule::Client(|_, journey| each_widget(journey, running::rendering)),
};

pub const HANDSHAKE: Check = Check {
    id: "apps.handshake",
    stage: Some(Stage::Apps),
    holds: "a widget sends ui/initialize, where the host hides it until then",
    fix: "call connect() of the MCP Apps SDK when the page loads, or post ui/initialize yourself",
    reference: APPS,
    presence: Presence::ForEachFault,
    rule: Rule::Client(|_, journey| each_widget(journey, running::handshake)),
};

pub const CHECKS: &[Check] = &[
    Check {
        id: "apps.link",
        stage: Some(Stage::Apps),
        holds: "each tool names its widget in a way that the host reads",
        fix: "put the widget's literal ui:// URI in _meta.ui.resourceUri, and the same one in any older key",
        reference: APPS,
        presence: Presence::ForEachFault,
        rule: Rule::Client(link::findings),
    },
    Check {
        id: "apps.resource",
        stage: Some(Stage::Apps),
        holds: "each widget can be read, and is of a type that the host shows",
        fix: "register a resource under the URI that the tool names, with its HTML as `text`",
        reference: APPS,
        presence: Presence::ForEachFault,
        rule: Rule::Client(|_, journey| each_widget(journey, resource)),
    },
    Check {
        id: "apps.domain",
        stage: Some(Stage::Apps),
        holds: "a widget's ui.domain, if it has one, is of the host's format",
        fix: "leave ui.domain out unless the widget needs a fixed origin; else choose it by clientInfo, and give \
              ChatGPT's as openai/widgetDomain",
        reference: "https://claude.com/docs/connectors/building/mcp-apps/troubleshooting",
        presence: Presence::ForEachFault,
        rule: Rule::Client(|_, journey| each_widget(journey, domain::judge)),
    },
    Check {
        id: "apps.csp",
        stage: Some(Stage::Apps),
        holds: "a widget's CSP stands where hosts read it, and covers what the page loads",
        fix: "list each origin in _meta.ui.csp.resourceDomains, or frameDomains, on the item that resources/read \
              returns; or inline the file",
        reference: APPS,
        presence: Presence::ForEachFault,
        rule: Rule::Client(|_, journey| each_widget(journey, loading::csp)),
    },
    ASSETS,
    HANDSHAKE,
    RENDER,
];

/// A finding for each faulty widget; if there is none, the weakest of the rest. `judge` gives `None` where its check
/// does not apply. Some servers put a digest in each URI, so a sound widget is no subject that a baseline would miss.
fn each_widget(journey: &Journey, judge: fn(&Journey, &Widget) -> Option<Finding>) -> Vec<Finding> {
    let mut faults = Vec::new();
    let mut others = Vec::new();
    for widget in &journey.features.widgets {
        let Some(mut finding) = judge(journey, widget) else { continue };
        if finding.verdict < Verdict::Warn {
            others.push(finding);
            continue;
        }
        if !journey.profile.grade(Key::AppsMimeTypes).is_firm() {
            finding.verdict = finding.verdict.min(Verdict::Warn);
        }
        finding.exchange.get_or_insert_with(|| widget.reply.exchange.clone());
        faults.push(finding.about(&text::clip(&widget.uri, 200)));
    }
    if faults.is_empty() {
        faults.extend(others.into_iter().min_by_key(|finding| (!finding.untested, finding.verdict != Verdict::Pass)));
    }
    faults
}

/// A failure if the fact that it rests on is firm, and else a warning.
fn by_evidence(profile: &Profile, key: Key, message: String) -> Finding {
    Finding::new(if profile.grade(key).is_firm() { Verdict::Fail } else { Verdict::Warn }, Party::Server, message)
}

fn resource(journey: &Journey, widget: &Widget) -> Option<Finding> {
    let host = &journey.profile.behaviour.apps;
    let reply = &widget.reply;
    Some(match &widget.page {
        Err(_) if features::shows_nothing(reply) => {
            Finding::untested(format!("inconclusive: {}", describe::exchange(&reply.exchange)))
        }
        Err(problem) => {
            let tool = text::excerpt(&widget.tool);
            let message = format!("{tool} names this widget, but resources/read → {problem}");
            Finding::fail(features::party(reply), message)
        }
        Ok(page) if widget::is_shown(&page.mime_type, host) => Finding::pass("read, and of a type that the host shows"),
        Ok(page) => {
            let message = format!("the host shows no widget of the type \"{}\"", text::excerpt(&page.mime_type));
            Finding::fail(Party::Server, message).fix("give the content item the mimeType text/html;profile=mcp-app")
        }
    })
}
