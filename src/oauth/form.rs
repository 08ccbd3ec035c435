//! Reads a login or consent page, and fills in the form that a person would.

use std::collections::BTreeMap;

use dom_query::{Document, NodeRef, Selection};
use url::Url;

use super::wording;
use crate::markup;

/// A page with more text than this says more than one thing.
const NOTICE_BYTES: usize = 600;

#[derive(Debug)]
pub struct Page {
    pub title: String,
    /// All its text, if that is short.
    pub notice: Option<String>,
    /// Content-Security-Policy from `<meta>`.
    pub policies: Vec<String>,
    /// Where `<meta http-equiv="refresh">` leads.
    pub refresh: Option<Url>,
    pub form: Option<Submission>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Submission {
    pub action: Url,
    pub post: bool,
    pub fields: Vec<(String, String)>,
    /// The fields that took a value from `[login]`.
    pub filled: Vec<String>,
    /// Fields that need a value which `[login]` lacks.
    pub lacking: Vec<String>,
    pub passwords: Vec<String>,
    /// Whether its button says yes.
    pub approves: bool,
}

impl Page {
    pub fn read(html: &str, url: &Url, values: &BTreeMap<String, String>) -> Self {
        let document = markup::parse(html);
        let base = document
            .select_single("base[href]")
            .attr("href")
            .and_then(|href| url.join(&href).ok())
            .unwrap_or_else(|| url.clone());
        let metas = |name: &str| -> Vec<String> {
            document
                .select("meta[http-equiv]")
                .nodes()
                .iter()
                .filter(|meta| attr(meta, "http-equiv").eq_ignore_ascii_case(name))
                .map(|meta| attr(meta, "content"))
                .collect()
        };
        let refresh = metas("refresh").first().and_then(|content| refresh_target(content, &base));
        let text = markup::text(&document);
        let forms = document.select("form");
        let mut candidates: Vec<_> =
            forms.nodes().iter().take(32).filter_map(|form| fill(&document, form, url, &base, values)).collect();
        // The sort is stable, so among equals the page's first form wins.
        candidates.sort_by_key(|form| {
            std::cmp::Reverse((form.filled.len(), !form.passwords.is_empty(), form.approves, form.lacking.is_empty()))
        });
        Self {
            title: markup::heading(&document, &["title", "h1"]),
            policies: metas("content-security-policy"),
            refresh,
            form: candidates.into_iter().next(),
            notice: Some(text).filter(|text| text.len() <= NOTICE_BYTES),
        }
    }
}

/// Where `0; url=…` leads.
pub fn refresh_target(content: &str, base: &Url) -> Option<Url> {
    base.join(content.split_once('=')?.1.trim_matches([' ', '\'', '"'])).ok()
}

/// A password field that nobody can see is there for password managers.
fn is_hidden(input: &NodeRef<'_>) -> bool {
    input.has_attr("hidden")
        || attr(input, "aria-hidden") == "true"
        || attr(input, "style").replace(' ', "").contains("display:none")
}

fn attr(node: &NodeRef<'_>, name: &str) -> String {
    node.attr(name).map(String::from).unwrap_or_default()
}

fn kind(control: &NodeRef<'_>) -> String {
    let (tag, kind) =
        (control.node_name().map(String::from).unwrap_or_default(), attr(control, "type").to_ascii_lowercase());
    match tag.as_str() {
        "button" if kind.is_empty() => "submit".to_owned(),
        "select" | "textarea" => tag,
        _ => kind,
    }
}

/// The form filled in. `None` unless it takes a login, or plainly leads on: nothing else is pressed on a guess.
fn fill(
    document: &Document,
    form: &NodeRef<'_>,
    page: &Url,
    base: &Url,
    values: &BTreeMap<String, String>,
) -> Option<Submission> {
    let everything = document.select("input, button, select, textarea");
    let belongs = |control: &&NodeRef<'_>| match control.attr("form") {
        Some(id) => Some(id) == form.attr("id"),
        None => control.ancestors_it(None).any(|ancestor| ancestor.id == form.id),
    };
    let (buttons, inputs): (Vec<&NodeRef<'_>>, Vec<_>) = everything
        .nodes()
        .iter()
        .filter(belongs)
        .filter(|control| !control.has_attr("disabled"))
        .partition(|control| ["submit", "image"].contains(&kind(control).as_str()));
    let label = |button: &NodeRef<'_>| format!("{} {}", button.text(), attr(button, "value"));
    let hint = |button: &NodeRef<'_>| format!("{} {}", attr(button, "name"), attr(button, "id"));
    let named = buttons.iter().find(|button| values.get(&attr(button, "name")) == Some(&attr(button, "value")));
    let mut willing = buttons.iter().filter(|button| !wording::refuses(&label(button)));
    let approving = named.or_else(|| willing.clone().find(|button| wording::approves(&label(button)))).or_else(|| {
        willing.clone().find(|button| wording::approves(&hint(button)) && !wording::refuses(&hint(button)))
    });
    let button = approving.or_else(|| willing.next());
    if button.is_none() && !buttons.is_empty() {
        return None;
    }
    let is_scripted = buttons.is_empty() && inputs.iter().any(|input| kind(input) == "button");
    let own = |name: &str, of_form: &str| {
        button.and_then(|button| button.attr(name)).map_or_else(|| attr(form, of_form), String::from)
    };
    let action = Some(own("formaction", "action"))
        .filter(|action| !action.is_empty())
        .map_or(Some(page.clone()), |action| base.join(&action).ok())?;
    let mut submission = Submission {
        action,
        post: own("formmethod", "method").eq_ignore_ascii_case("post"),
        fields: Vec::new(),
        filled: Vec::new(),
        lacking: Vec::new(),
        passwords: Vec::new(),
        approves: approving.is_some(),
    };
    inputs.into_iter().filter(|input| !attr(input, "name").is_empty()).for_each(|input| submission.take(input, values));
    let asks = !submission.filled.is_empty() || !submission.lacking.is_empty();
    // With no button at all, a script sends the form on by itself.
    let leads_on =
        (submission.approves || (buttons.is_empty() && !is_scripted)) && !wording::destroys(submission.action.path());
    if !asks && !leads_on {
        return None;
    }
    if !submission.filled.is_empty() {
        // Beside a field that we know, an optional one stays empty.
        let needed = |name: &String| {
            submission.passwords.contains(name)
                || everything.nodes().iter().any(|input| attr(input, "name") == *name && input.has_attr("required"))
        };
        submission.lacking = submission.lacking.iter().filter(|name| needed(name)).cloned().collect();
    }
    submission.fields.extend(
        button.filter(|button| button.has_attr("name")).map(|button| (attr(button, "name"), attr(button, "value"))),
    );
    Some(submission)
}

impl Submission {
    fn take(&mut self, input: &NodeRef<'_>, values: &BTreeMap<String, String>) {
        let (name, kind, preset) = (attr(input, "name"), kind(input), attr(input, "value"));
        let given = values.get(&name);
        let value = match kind.as_str() {
            "button" | "reset" | "file" => None,
            "hidden" => Some(preset),
            "password" if is_hidden(input) => Some(preset),
            "checkbox" | "radio" => {
                let preset = if input.has_attr("value") { preset } else { "on".to_owned() };
                // To consent is to tick the scopes that were asked for.
                let ticked = input.has_attr("checked") || (kind == "checkbox" && name.to_lowercase().contains("scope"));
                given.map_or(ticked, |given| *given == preset).then_some(preset)
            }
            "select" => given.cloned().or_else(|| {
                let select = Selection::from(*input);
                let option = select.try_select("option[selected]").or_else(|| select.try_select("option"))?.first();
                Some(option.attr("value").unwrap_or_else(|| option.text()).to_string())
            }),
            _ => {
                let preset = if kind == "textarea" { input.text().to_string() } else { preset };
                self.passwords.extend((kind == "password").then(|| name.clone()));
                match given {
                    Some(_) => self.filled.push(name.clone()),
                    None if preset.is_empty() => self.lacking.push(name.clone()),
                    None => {}
                }
                Some(given.cloned().unwrap_or(preset))
            }
        };
        self.fields.extend(value.map(|value| (name, value)));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn form(html: &str) -> Option<Submission> {
        let values = [("user", "me"), ("pw", "secret")].map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        Page::read(html, &"https://as.test/a/page?x=1".parse().unwrap(), &values).form
    }

    fn sent(html: &str) -> String {
        let form = form(html).unwrap();
        format!(
            "{} {}",
            form.action,
            form.fields.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&")
        )
    }

    #[test]
    fn the_login_form_wins_over_others() {
        let html = r#"<form action=/search><input name=q><button>Go</button></form>
            <form method=POST action=in><input type=hidden name=t value="a&amp;b"><input name=user><input type=password name=pw><input name=note>
            <input type=checkbox name=stay><input type=checkbox name=s checked><select name=l><option>de<option selected value=e>en</select></form>"#;
        assert_eq!(sent(html), "https://as.test/a/in t=a&b&user=me&pw=secret&note=&s=on&l=e");
        assert_eq!(form(html).unwrap().lacking, [""; 0]);
    }

    #[test]
    fn consent_is_given_and_never_refused() {
        assert_eq!(
            sent("<form><button name=a value=0>Don't allow</button><button name=a value=1>Allow</button></form>"),
            "https://as.test/a/page?x=1 a=1"
        );
        assert_eq!(
            sent(
                "<form action=/n><button>Deny</button></form><form id=y action=/n></form><button form=y formaction=/y>Erlauben</button>"
            ),
            "https://as.test/y "
        );
        assert_eq!(
            sent("<form><button name=cancel>Avbryt</button><button name=allow>Tillåt</button></form>"),
            "https://as.test/a/page?x=1 allow="
        );
        assert_eq!(
            sent("<form><input type=checkbox name=scope value=read><button>Submit</button></form>"),
            "https://as.test/a/page?x=1 scope=read"
        );
        assert_eq!(
            sent("<form action=/acs><input type=hidden name=SAMLResponse value=x></form>"),
            "https://as.test/acs SAMLResponse=x"
        );
    }

    #[test]
    fn nothing_is_pressed_on_a_guess() {
        for html in [
            "<form><button>Delete account</button></form>",
            "<form action=/leave><button>Use another account</button></form>",
            "<form action=/logout><input type=hidden name=t></form>",
            "<form><input type=hidden name=d><button type=button>Allow</button></form>",
        ] {
            assert_eq!(form(html), None, "{html}");
        }
    }

    #[test]
    fn a_password_field_that_cannot_be_seen_stays_empty() {
        assert_eq!(
            sent("<form><input name=user><input name=pw type=password style='display: none'></form>"),
            "https://as.test/a/page?x=1 user=me&pw="
        );
    }

    #[test]
    fn a_field_without_a_value_is_named() {
        assert_eq!(
            form("<form><input name=user><input type=password name=password></form>").unwrap().lacking,
            ["password"]
        );
        assert_eq!(form("<form><input name=otp></form>").unwrap().lacking, ["otp"]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_password_goes_only_in_its_own_field(html in "(<form>|</form>|<input |<select |<button |name=pw |name=x |type=hidden |type=radio |>|<|é){0,25}") {
            prop_assert!(form(&html).into_iter().flat_map(|form| form.fields).all(|(name, value)| value != "secret" || name == "pw"));
        }
    }
}
