//! Whether a form works without JavaScript. Sent in a way that its server does not expect, it would waste the one try
//! of the password.

use dom_query::{Document, NodeRef};

use super::{Submission, attr, controls};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scripts {
    None,
    Some,
    /// One in the page itself cancels the sending of a form, in order to do something else.
    TakeOverForms,
}

/// How much a form relies on a script.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reliance {
    None,
    /// It looks as if a script sends it, but it may work without.
    Likely,
    Certain,
}

impl Scripts {
    pub fn of(document: &Document) -> Self {
        let scripts = document.select("script:not([type*=json]), [onsubmit], [onclick], [onload]");
        for script in scripts.nodes() {
            let code = if script.has_name("script") { script.text().to_string() } else { String::new() };
            let handler = attr(script, "onsubmit");
            let cancels = |code: &str| code.contains("preventDefault") || code.contains("return false");
            if cancels(&handler) || (code.contains("submit") && cancels(&code)) {
                return Self::TakeOverForms;
            }
        }
        if scripts.exists() { Self::Some } else { Self::None }
    }
}

/// `own` are the form's controls.
pub fn reliance(form: &NodeRef<'_>, own: &[&NodeRef<'_>], filled: &Submission, scripts: Scripts) -> Reliance {
    if scripts == Scripts::None {
        return Reliance::None;
    }
    let mut carries_state = false;
    let mut has_nameless_login = false;
    for control in own {
        let kind = controls::kind(control);
        let is_named = !attr(control, "name").is_empty();
        carries_state |= is_named && (kind == "hidden" || controls::submits(control));
        // A field without a name is not sent.
        has_nameless_login |= !is_named && (kind == "password" || kind == "email") && !controls::is_hidden(control);
    }
    // A form that a server reads says where it goes, or carries a token against forgery.
    let is_bare = matches!(attr(form, "action").trim(), "" | "#") && !carries_state;
    if has_nameless_login || filled.action.scheme() == "javascript" || (is_bare && !filled.post) {
        return Reliance::Certain;
    }
    let goes_to_an_api = filled.action.path().contains("/api/") && !carries_state;
    if is_bare || goes_to_an_api || scripts == Scripts::TakeOverForms { Reliance::Likely } else { Reliance::None }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inspect::form::Page;

    #[test]
    fn a_form_relies_on_a_script_by_what_it_lacks() {
        let fields = "<input name=user><input name=pw type=password><button>Sign in</button>";
        let script = "<script src=app.js></script>";
        let handler = "<script>f.onsubmit = event => event.preventDefault()</script>";
        let cases = [
            (format!("<form method=post>{fields}</form>"), Reliance::None),
            (format!("<form method=post action=/in>{fields}</form>{script}"), Reliance::None),
            (format!("<form method=post><input type=hidden name=csrf>{fields}</form>{script}"), Reliance::None),
            (format!("<form method=post action=/in onsubmit='return true'>{fields}</form>"), Reliance::None),
            (format!("<form method=post>{fields}</form>{script}"), Reliance::Likely),
            (format!("<form method=post action=/api/in>{fields}</form>{script}"), Reliance::Likely),
            (format!("<form method=post action=/in>{fields}</form>{handler}"), Reliance::Likely),
            (format!("<form><button>Allow</button></form>{script}"), Reliance::Certain),
            (
                format!("<form method=post action=/in><input type=password><button>Next</button>{script}"),
                Reliance::Certain,
            ),
        ];
        for (html, expected) in cases {
            let page = Page::read(&html, &"https://as.test/login".parse().unwrap(), &Default::default());
            assert_eq!(page.form.unwrap().reliance, expected, "{html}");
        }
    }
}
