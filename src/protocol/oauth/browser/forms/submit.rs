//! Decides whether a page's form may be sent without a person, and builds the request that sends it.

use http::Method;

use super::{FormFiller, Sent, stop};
use crate::base::text;
use crate::inspect::form::{Page, Reliance};
use crate::inspect::{button_labels, csp, login};
use crate::model::describe::place;
use crate::model::exchange::{ExchangeRef, Kind, Request};
use crate::model::record::{Cause, Obstacle, Stop};

/// "/login (\"Sign in\")"
fn page_name(page: &Page, exchange: &ExchangeRef) -> String {
    let title = if page.title.is_empty() { String::new() } else { format!(" (\"{}\")", page.title) };
    format!("{}{title}", place(&exchange.request.url))
}

impl FormFiller<'_, '_> {
    /// Why the page is left to a browser, if it is.
    pub(super) async fn why_a_script_is_needed(&self, page: &Page, exchange: &ExchangeRef) -> Option<String> {
        if !page.has_script {
            return None;
        }
        let what = match &page.form {
            None => "has no form",
            Some(form) if !form.post && !form.passwords.is_empty() => "would put the password in a URL",
            Some(form) if form.reliance == Reliance::Certain => "has a form that only a script can send",
            // A browser finds a field by its label too, and a script may hide one.
            Some(form) if form.reliance == Reliance::Likely || !form.lacking.is_empty() => {
                if !self.route.may_receive_fields(&exchange.request.url) || !self.has_a_browser().await {
                    return None;
                }
                "has a form that seems to need a script"
            }
            Some(_) => return None,
        };
        Some(format!("the page at {} {what}", page_name(page, exchange)))
    }

    /// The page's form, if it may be sent. `follows_a_form`: the page is the answer to an earlier one.
    pub(super) fn choose(&self, page: Page, exchange: &ExchangeRef, follows_a_form: bool) -> Result<Sent, Stop> {
        let url = &exchange.request.url;
        let name = page_name(&page, exchange);
        let person = |obstacle: Obstacle, why: &str| {
            Err(stop(obstacle, format!("sign-in needs a person at {name}: {why}"), exchange))
        };
        let Some(form) = page.form else {
            if button_labels::names_an_oauth_error(page.words()) {
                let words = text::excerpt(page.words());
                let why = format!("the page has no form, and may be an error page, since it says \"{words}\"");
                return person(Obstacle::DeadEnd, &why);
            }
            return person(Obstacle::DeadEnd, "the page has no form to sign in or consent with");
        };
        if self.route.login.is_none() {
            if form.lacking.is_empty() {
                return person(Obstacle::Consent, "a consent form");
            }
            return person(Obstacle::NoLogin, &format!("a form with the fields {}", text::list(&form.lacking)));
        }
        let receiver = if self.leads_back(&form) { url } else { &form.action };
        if let Some(foreign) = [url, receiver].into_iter().find(|url| !self.route.may_receive_fields(url)) {
            let origin = foreign.origin().ascii_serialization();
            return person(Obstacle::Origin, &format!("{origin} is not in [login] origins"));
        }
        if !form.lacking.is_empty() {
            let detail = format!("the form asks for {}, which [login] fields lacks", text::list(&form.lacking));
            if !follows_a_form && !form.passwords.is_empty() {
                return Err(stop(Cause::LoginRefused, detail, exchange));
            }
            let wants_a_code = follows_a_form && form.lacking.iter().any(|name| login::is_second_factor(name));
            return person(if wants_a_code { Obstacle::SecondFactor } else { Obstacle::Field }, &detail);
        }
        if !form.post && !form.passwords.is_empty() {
            return person(Obstacle::DeadEnd, "its form would put the password in a URL");
        }
        let mut policies = page.policies;
        for (name, policy) in exchange.headers() {
            if name == "content-security-policy" {
                policies.push(policy.to_owned());
            }
        }
        if let Some(directive) = csp::forbidding(&policies, url, &form.action, false) {
            let detail =
                format!("the page's Content-Security-Policy ({}) forbids its own form", text::excerpt(directive));
            return Err(stop(Cause::FormAction, detail, exchange));
        }
        Ok(Sent { form, page: url.clone(), policies, had_captcha: page.has_captcha, had_script: page.has_script })
    }

    /// The request that sends a form. One with a password waits until the password may be sent.
    pub(super) async fn submit(&mut self, sent: &Sent, exchange: &ExchangeRef) -> Result<Request, Stop> {
        let form = &sent.form;
        for entry in &form.entries {
            if form.passwords.contains(&entry.name) {
                self.route.agent.wire.secrets.add(&entry.value);
            }
        }
        if let Some(login) = self.route.login
            && !form.passwords.is_empty()
        {
            if self.attempt.gave_password {
                let detail = "the login was refused: it asks for the password again".to_owned();
                return Err(stop(Cause::LoginRefused, detail, exchange));
            }
            self.attempt.wait_for_turn(login).await?;
            self.attempt.gave_password = true;
        }
        self.has_sent_a_form = true;
        self.given.extend(form.filled.iter().cloned());
        let request = if form.post {
            let (content_type, body) = form.body(&format!("----mcp-smoke-{}", text::random_id()));
            let request = self.route.agent.request(Kind::Browser, Method::POST, &form.action);
            Request { body: body.into(), ..request }
                .header("content-type", &content_type)
                .header("origin", &sent.page.origin().ascii_serialization())
        } else {
            self.get(&form.url())
        };
        Ok(request.header("referer", &place(&sent.page)).with(|options| options.once = !form.passwords.is_empty()))
    }
}
