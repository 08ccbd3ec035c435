//! Whether a widget comes to life: as far as its text tells, and as the browser has shown.

use super::{by_evidence, loading};
use crate::base::text;
use crate::check::{Finding, Verdict};
use crate::inspect::widget;
use crate::model::profile::Key;
use crate::model::record::{Journey, Rendering, Widget};
use crate::model::stage::Party;

/// Whether a script is already known not to load, which explains all that follows.
fn lacks_a_script(journey: &Journey, widget: &Widget) -> bool {
    let findings = [loading::csp(journey, widget), loading::assets(journey, widget)];
    findings.iter().flatten().any(|finding| finding.verdict == Verdict::Fail)
}

/// Without a browser this is never a pass: a name in the code does not show that the code runs.
pub fn handshake(journey: &Journey, widget: &Widget) -> Option<Finding> {
    let host = &journey.profile.behaviour.apps;
    let page = widget.page.as_ref().ok().filter(|page| widget::is_shown(&page.mime_type, host))?;
    if !host.needs_handshake {
        return None;
    }
    if lacks_a_script(journey, widget) {
        return Some(Finding::skip("a script of the widget does not load"));
    }
    if let Some(Ok(rendering)) = &widget.rendering
        && (rendering.has_shaken_hands || !rendering.was_hampered)
    {
        let finding = if rendering.has_shaken_hands { Finding::pass("done") } else { Finding::skip("see apps.render") };
        return Some(finding);
    }
    // A script that is fetched may import others, so only a page without any can be read to the end.
    if page.names_a_bridge || page.has_more_code {
        if widget.rendering.is_some() {
            return Some(Finding::skip("see apps.render"));
        }
        return Some(Finding::untested("not verified: only --render can see the handshake").excused());
    }
    let message = "the page never names ui/initialize, and this host hides a widget until its handshake is done";
    Some(Finding::warn(Party::Server, message))
}

pub fn rendering(journey: &Journey, widget: &Widget) -> Option<Finding> {
    let rendering = match widget.rendering.as_ref()? {
        Ok(rendering) => rendering,
        Err(why) => {
            let finding = Finding::unfinished(format!("the widget could not be shown: {why}"));
            return Some(
                finding.fix("look for an endless loop in the widget's script; else check that the browser starts here"),
            );
        }
    };
    if lacks_a_script(journey, widget) {
        return Some(Finding::skip("a script of the widget does not load"));
    }
    let profile = &journey.profile;
    let mut problems = problems(rendering);
    let stays_hidden = profile.behaviour.apps.needs_handshake && !rendering.has_shaken_hands;
    if stays_hidden && rendering.was_hampered && problems.is_empty() {
        return Some(Finding::untested("the widget had no handshake, but not all that it asked for could be had here"));
    }
    if stays_hidden {
        problems.push("it never finishes the handshake (ui/initialize), so the host keeps it hidden".to_owned());
        return Some(by_evidence(profile, Key::AppsNeedsHandshake, problems.join("; ")));
    }
    if !problems.is_empty() {
        return Some(Finding::warn(Party::Server, problems.join("; ")));
    }
    if loading::assets(journey, widget).is_some_and(|assets| assets.untested) {
        return Some(Finding::untested("it ran without a script or a style sheet that could not be had here"));
    }
    let fed = if rendering.was_fed { "with a tool's result" } else { "without a result, since no safe call gives one" };
    Some(Finding::pass(format!("ran {fed}")))
}

fn problems(rendering: &Rendering) -> Vec<String> {
    let mut problems = Vec::new();
    if !rendering.blocked.is_empty() {
        problems.push(format!("the host's CSP blocks {}", text::list(&rendering.blocked)));
    }
    problems.extend(rendering.failed.iter().cloned());
    // Without a result, a widget that has shaken hands may rightly find nothing to work on.
    if rendering.was_fed || !rendering.has_shaken_hands {
        problems.extend(rendering.script_errors.iter().map(|error| format!("its script throws \"{error}\"")));
    }
    problems.extend(rendering.refusal.clone());
    if rendering.height == Some(0.0) && rendering.was_fed && !rendering.was_hampered {
        problems.push("it reports a height of zero, so nothing shows".to_owned());
    }
    problems
}
