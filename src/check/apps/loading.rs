//! Whether what a widget's page loads is let in by the host, and is there.

use serde_json::Value;

use crate::base::text;
use crate::check::{Finding, Verdict, attribution};
use crate::inspect::widget::loads::is_javascript;
use crate::inspect::widget::policy::{OPENAI_KEY, Policy};
use crate::model::describe::{self, place};
use crate::model::exchange::WireError;
use crate::model::profile::behaviour::Apps;
use crate::model::record::{Asset, Journey, LoadKind, Widget, WidgetPage};
use crate::model::stage::Party;

const MAX_NAMED: usize = 4;

/// Without its script a widget is blank. Without anything else it is only spoilt.
fn verdict(kind: LoadKind) -> Verdict {
    if kind == LoadKind::Script { Verdict::Fail } else { Verdict::Warn }
}

pub fn csp(journey: &Journey, widget: &Widget) -> Option<Finding> {
    let host = &journey.profile.behaviour.apps;
    let page = widget.page.as_ref().ok()?;
    let policy = Policy::of(&page.meta, &widget.listed_meta, host)?;
    let mut worst = Verdict::Warn;
    let mut problems = Vec::new();
    for load in &page.loads {
        problems.push(match &load.url {
            Ok(url) if policy.allows(load.kind, url) => continue,
            Ok(url) if load.kind == LoadKind::Frame && !host.frames => {
                format!("this host allows no frame, such as {}", place(url))
            }
            Ok(url) => format!("the host's CSP blocks {}", place(url)),
            Err(relative) => format!("{} is relative, and so leads into the host's sandbox", text::excerpt(relative)),
        });
        worst = worst.max(verdict(load.kind));
    }
    problems.truncate(MAX_NAMED);
    problems.extend(misplaced(widget, page, host));
    if problems.is_empty() {
        return Some(Finding::pass("it covers what the markup loads"));
    }
    Some(Finding::new(worst, Party::Server, problems.join("; ")))
}

/// A declaration that the host does not see, or may not.
fn misplaced(widget: &Widget, page: &WidgetPage, host: &Apps) -> Option<String> {
    let declares = |csp: &Value, is_it: fn(&str) -> bool| {
        let mut lists = csp.as_object().into_iter().flatten();
        lists.any(|(key, sources)| is_it(key) && key != "redirect_domains" && sources.get(0).is_some())
    };
    let own = &page.meta["ui"]["csp"];
    let problem = if declares(own, |key| key.contains('_')) && !declares(own, |key| !key.contains('_')) {
        "the keys of ui.csp are in snake_case, and must be in camelCase"
    } else if host.openai && declares(&page.meta[OPENAI_KEY], |key| !key.contains('_')) && own.is_null() {
        "the keys of openai/widgetCSP are in camelCase, and must be in snake_case"
    } else if !own.is_null() || (host.openai && !page.meta[OPENAI_KEY].is_null()) {
        return None;
    } else if declares(&widget.listed_meta["ui"]["csp"], |_| true) {
        "ui.csp is only on the entry of resources/list, which not every host reads"
    } else if declares(&widget.tool_meta["ui"]["csp"], |_| true) {
        "ui.csp is on the tool, where no host reads it"
    } else if declares(&page.meta[OPENAI_KEY], |_| true) {
        "the CSP is only in openai/widgetCSP, which this host does not read"
    } else {
        return None;
    };
    Some(problem.to_owned())
}

pub fn assets(journey: &Journey, widget: &Widget) -> Option<Finding> {
    let page = widget.page.as_ref().ok()?;
    let policy = Policy::of(&page.meta, &widget.listed_meta, &journey.profile.behaviour.apps);
    let findings = widget.assets.iter().map(|one| asset(one, policy.as_ref()));
    let worst = findings.max_by_key(|finding| (finding.verdict >= Verdict::Warn, finding.untested, finding.verdict));
    Some(worst.unwrap_or_else(|| Finding::pass("none to fetch")))
}

pub fn asset(Asset { load, answer }: &Asset, policy: Option<&Policy>) -> Finding {
    let url = place(&answer.request.url);
    if matches!(answer.error, Some(WireError::Forbidden(_))) {
        return Finding::warn(Party::Server, format!("{url} is at a private address, which users cannot reach"));
    }
    // This machine may reach less than a user's browser, and a CDN may turn it away as a robot.
    if answer.error.is_some() || answer.is_transient() || answer.bot_check().is_some() {
        return Finding::untested(format!("inconclusive: {url} → {}", describe::outcome(answer)));
    }
    let allowed = answer.header("access-control-allow-origin").unwrap_or_default();
    let outside = answer.hops.iter().find(|hop| policy.is_some_and(|policy| !policy.allows_redirect_to(&hop.to)));
    let needs_its_type = load.is_module || answer.header("x-content-type-options") == Some("nosniff");
    let problem = if !answer.succeeded() {
        describe::outcome(answer)
    } else if let Some(hop) = outside {
        format!("a redirect to {}, which the host's CSP blocks", place(&hop.to))
    } else if answer.is_html() && answer.body().trim_ascii_start().starts_with(b"<") {
        "an HTML page".to_owned()
    } else if load.kind == LoadKind::Script && needs_its_type && !is_javascript(&answer.media_type()) {
        format!("the type \"{}\", as which a browser does not run it", text::excerpt(&answer.media_type()))
    } else if load.needs_cors && allowed != "*" && Some(allowed) != answer.request.headers.get("origin") {
        "no Access-Control-Allow-Origin for the host's sandbox".to_owned()
    } else {
        return Finding::pass("served");
    };
    Finding::new(verdict(load.kind), attribution::sender(answer), format!("the page loads {url} → {problem}"))
        .at(answer)
}
