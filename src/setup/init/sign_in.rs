//! The part of a draft that says how to get past the server's login.

use super::literal::key;
use crate::base::html;
use crate::base::secrets::Secrets;
use crate::base::text::excerpt;
use crate::inspect::screen::names_the_user;
use crate::model::record::Journey;

const MAX_FIELDS: usize = 6;
const TEXT_FIELDS: &str = "input[name]:is(:not([type]), [type=text], [type=email], [type=password])";
/// A browser finds the fields for these on most pages, whatever they are called there.
const USUAL_FIELDS: &str = r#"username = "smoke", password = "${SMOKE_PASSWORD}""#;

const OTHER_WAYS: &str = r#"
# Or a credential that needs no login: a client of the client-credentials grant, or fixed headers.
# [scope.read]
# client_id = "ci"
# client_secret = "${CI_SECRET}"
# headers = { X-API-Key = "${READ_KEY}" }
"#;

/// All of it is a comment. `journey` is a client's, and `is_stuck` says that none got in.
pub fn examples(journey: &Journey, is_stuck: bool, secrets: &Secrets) -> String {
    let mut text = "\n".to_owned();
    if let Some(discovery) = &journey.sign_in.discovery {
        let scope = journey.sign_in.scope.as_deref().unwrap_or_default();
        let seen = format!("Clients sign in at {}, with the scope \"{}\".", excerpt(&discovery.issuer), excerpt(scope));
        text += &format!("# {}\n", secrets.redact(&seen));
    }
    text += "# To get through a login unattended. Use a dedicated account.\n# [login]\n";
    text += &format!("# fields = {{ {} }}\n", fields(journey, secrets).as_deref().unwrap_or(USUAL_FIELDS));
    if is_stuck {
        text += OTHER_WAYS;
    }
    text
}

/// Those of the login form at which the client stopped, if it has a password.
fn fields(journey: &Journey, secrets: &Secrets) -> Option<String> {
    let stop = journey.stop.as_ref().or(journey.sign_in.bypassed_at.as_ref()).filter(|stop| stop.needs_person())?;
    let page = html::parse(&stop.exchange.as_ref()?.text());
    let form = page.select("form:has(input[type=password])").first();
    let mut pairs = Vec::new();
    for input in form.select(TEXT_FIELDS).iter().take(MAX_FIELDS) {
        let name = secrets.redact_name(&input.attr("name")?);
        let value = if input.is("[type=password]") {
            "${SMOKE_PASSWORD}"
        } else if names_the_user(&name) {
            "smoke"
        } else {
            "…"
        };
        pairs.push(format!("{} = \"{value}\"", key(&name)));
    }
    if pairs.is_empty() { None } else { Some(pairs.join(", ")) }
}
