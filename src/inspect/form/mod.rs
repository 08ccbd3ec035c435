//! Reads a login or consent page, and fills in the form that a person would.

mod controls;
mod refresh;
mod script;
mod submission;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use dom_query::{Document, NodeRef};
use encoding_rs::{Encoding, UTF_8};
use url::Url;

pub use self::refresh::Refresh;
pub use self::script::Reliance;
use self::script::Scripts;
use self::submission::Enctype;
pub use self::submission::Submission;
use super::button_labels;
use crate::base::html;

/// A page with more text than this says more than one thing.
const NOTICE_BYTES: usize = 600;
const MAX_FORMS: usize = 32;

#[derive(Debug)]
pub struct Page {
    pub title: String,
    /// All its text, if that is short.
    pub notice: Option<String>,
    /// Content-Security-Policy from `<meta>`.
    pub policies: Vec<String>,
    pub refresh: Option<Refresh>,
    pub form: Option<Submission>,
    /// Whether it holds the widget of a CAPTCHA service.
    pub has_captcha: bool,
    pub has_script: bool,
}

/// What the forms of one page share.
struct PageContext<'a> {
    url: &'a Url,
    base: Url,
    charset: &'static Encoding,
    values: &'a BTreeMap<String, String>,
    scripts: Scripts,
}

impl Page {
    /// A page in UTF-8. `values` are the fields of `[login]`.
    #[cfg(any(fuzzing, test))]
    pub fn read(html: &str, url: &Url, values: &BTreeMap<String, String>) -> Self {
        Self::decode(html.as_bytes(), "text/html; charset=utf-8", url, values)
    }

    /// A page in the charset that it declares. `values` are the fields of `[login]`.
    pub fn decode(bytes: &[u8], content_type: &str, url: &Url, values: &BTreeMap<String, String>) -> Self {
        let (html, charset, _) = html::declared_charset(bytes, content_type).decode(bytes);
        let document = html::parse_with_code(&html);
        let scripts = Scripts::of(&document);
        html::remove_code(&document);
        let base = document.select_single("base[href]").attr("href").and_then(|href| url.join(&href).ok());
        let context = PageContext { url, base: base.unwrap_or_else(|| url.clone()), charset, values, scripts };
        let text = html::text(&document);
        let policies = document.select("meta[http-equiv='content-security-policy' i]");
        Self {
            title: html::heading(&document, &["title", "h1"]),
            policies: policies.nodes().iter().map(|meta| attr(meta, "content")).collect(),
            refresh: first_refresh(&document, &context.base),
            form: best_form(&document, &context),
            has_captcha: document.select("[data-sitekey]").exists(),
            has_script: scripts != Scripts::None,
            notice: (text.len() <= NOTICE_BYTES).then_some(text),
        }
    }

    /// What a person would take the page to say.
    pub fn words(&self) -> &str {
        self.notice.as_deref().unwrap_or(&self.title)
    }
}

fn attr(node: &NodeRef<'_>, name: &str) -> String {
    node.attr(name).map(String::from).unwrap_or_default()
}

fn first_refresh(document: &Document, base: &Url) -> Option<Refresh> {
    for meta in document.select("meta[http-equiv='refresh' i]").nodes() {
        if let Some(refresh) = Refresh::parse(&attr(meta, "content"), base) {
            let is_fallback = meta.ancestors_it(None).any(|ancestor| ancestor.has_name("noscript"));
            return Some(Refresh { is_fallback, ..refresh });
        }
    }
    None
}

fn best_form(document: &Document, context: &PageContext<'_>) -> Option<Submission> {
    let everything = document.select("input, button, select, textarea");
    let enabled: Vec<&NodeRef<'_>> =
        everything.nodes().iter().filter(|control| controls::is_enabled(control)).collect();
    let mut candidates = Vec::new();
    let mut last_heading = String::new();
    let mut forms = 0;
    for node in document.select("form, h1, h2, h3").nodes() {
        if !node.has_name("form") {
            // One inside another form says nothing of the next.
            if !node.ancestors_it(None).any(|ancestor| ancestor.has_name("form")) {
                last_heading = node.text().to_string();
            }
            continue;
        }
        forms += 1;
        if forms > MAX_FORMS {
            break;
        }
        let own: Vec<_> = enabled.iter().copied().filter(|control| controls::belongs_to(control, node)).collect();
        if !makes_an_account(node, &own, &last_heading) {
            candidates.extend(fill(node, &own, context));
        }
    }
    // The sort is stable, so among equals the page's first form wins.
    candidates.sort_by_key(|form| {
        std::cmp::Reverse((form.filled.len(), !form.passwords.is_empty(), form.approves, form.lacking.is_empty()))
    });
    candidates.into_iter().next()
}

/// By the form's own heading, else by the one `above` it.
fn makes_an_account(form: &NodeRef<'_>, own: &[&NodeRef<'_>], above: &str) -> bool {
    let heading = form.descendants_it().find(|node| node.is("h1, h2, h3, legend"));
    let heading = heading.map_or_else(|| above.to_owned(), |node| node.text().to_string());
    let has_password = own.iter().any(|control| controls::kind(control) == "password");
    let mut buttons = own.iter().filter(|control| controls::submits(control)).peekable();
    has_password && buttons.peek().is_some() && buttons.all(|button| button_labels::signs_up(&heading, &label(button)))
}

/// The button to press, and whether it plainly says yes. `None` if they all say no.
fn choose_button<'a>(buttons: &[&NodeRef<'a>], values: &BTreeMap<String, String>) -> Option<(NodeRef<'a>, bool)> {
    let mut willing = Vec::new();
    for &&button in buttons {
        if values.get(&attr(&button, "name")) == Some(&attr(&button, "value")) {
            return Some((button, true));
        }
        if !button_labels::refuses(&label(&button)) {
            willing.push(button);
        }
    }
    for button in &willing {
        if button_labels::approves(&label(button)) {
            return Some((*button, true));
        }
    }
    // In a language that we lack, the names in the markup are often English.
    for button in &willing {
        let names = format!("{} {}", attr(button, "name"), attr(button, "id"));
        if button_labels::approves(&names) && !button_labels::refuses(&names) {
            return Some((*button, true));
        }
    }
    Some((*willing.first()?, false))
}

/// What a button says, also one that is only a picture.
fn label(button: &NodeRef<'_>) -> String {
    let mut shown = format!("{} {}", button.text(), attr(button, "alt"));
    if shown.trim().is_empty() {
        shown = format!("{} {}", attr(button, "aria-label"), attr(button, "title"));
        for picture in button.descendants_it() {
            shown += &format!(" {}", attr(&picture, "alt"));
        }
    }
    if button.has_name("input") && controls::kind(button) == "submit" && !button.has_attr("value") {
        shown += " Submit";
    }
    format!("{shown} {}", attr(button, "value"))
}

/// The form filled in. `None` unless it takes a login, or plainly leads on: nothing else is pressed on a guess.
fn fill(form: &NodeRef<'_>, own: &[&NodeRef<'_>], context: &PageContext<'_>) -> Option<Submission> {
    let buttons: Vec<_> = own.iter().copied().filter(|control| controls::submits(control)).collect();
    let (button, approves) = match choose_button(&buttons, context.values) {
        Some((button, approves)) => (Some(button), approves),
        None if buttons.is_empty() => (None, false),
        None => return None,
    };
    let mut submission = Submission { approves, ..blank(form, button.as_ref(), context)? };
    for control in own {
        if button.is_some_and(|button| button.id == control.id) {
            controls::press(control, &mut submission);
        } else {
            controls::enter(control, context.values, &mut submission);
        }
    }
    submission.reliance = script::reliance(form, own, &submission, context.scripts);
    let asks = !submission.filled.is_empty() || !submission.lacking.is_empty();
    // With no button at all, a script sends the form on by itself.
    let sends_itself = buttons.is_empty() && !own.iter().any(|control| controls::kind(control) == "button");
    let leads_on = (approves || sends_itself) && !button_labels::destroys(submission.action.path());
    if !asks && !leads_on {
        return None;
    }
    if !submission.filled.is_empty() {
        // Beside a field that we know, an optional one stays empty.
        let mut needed = submission.passwords.clone();
        for control in own {
            if control.has_attr("required") {
                needed.push(attr(control, "name"));
            }
        }
        submission.lacking.retain(|name| needed.contains(name));
    }
    Some(submission)
}

/// Where and how the form is sent. `None` if it is sent nowhere.
fn blank(form: &NodeRef<'_>, button: Option<&NodeRef<'_>>, context: &PageContext<'_>) -> Option<Submission> {
    // A button's `formaction` overrides the form's `action`, and so on.
    let stated = |name: &str| match button.and_then(|button| button.attr(&format!("form{name}"))) {
        Some(own) => String::from(own),
        None => attr(form, name),
    };
    let action = stated("action");
    let method = stated("method").to_ascii_lowercase();
    if method == "dialog" {
        return None;
    }
    let charset = match form.attr("accept-charset") {
        Some(labels) => labels.split_ascii_whitespace().find_map(|label| Encoding::for_label(label.as_bytes())),
        None => Some(context.charset),
    };
    Some(Submission {
        action: if action.is_empty() { context.url.clone() } else { context.base.join(&action).ok()? },
        post: method == "post",
        enctype: Enctype::named(&stated("enctype")),
        charset: charset.unwrap_or(UTF_8).output_encoding(),
        entries: Vec::new(),
        filled: Vec::new(),
        lacking: Vec::new(),
        passwords: Vec::new(),
        approves: false,
        reliance: Reliance::None,
    })
}
