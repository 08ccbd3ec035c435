//! Decides whether a page's form may be sent without a person, and builds the request that sends it.

use http::Method;

use super::{FormFiller, Sent, stop};
use crate::base::text;
use crate::inspect::form::Page;
use crate::inspect::{button_labels, csp};
use crate::model::describe::place;
use crate::model::exchange::{ExchangeRef, Kind, Request};
use crate::model::record::{Cause, Reason, Stop};

impl FormFiller<'_> {
    /// The page's form, if it may be sent. `follows_a_form`: the page is the answer to an earlier one.
    pub(super) fn choose(&self, page: Page, exchange: &ExchangeRef, follows_a_form: bool) -> Result<Sent, Stop> {
        let url = &exchange.request.url;
        let title = if page.title.is_empty() { String::new() } else { format!(" (\"{}\")", page.title) };
        let person = |why: String| {
            Err(stop(Reason::NeedsPerson, format!("sign-in needs a person at {}{title}{why}", place(url)), exchange))
        };
        let Some(form) = page.form else {
            if button_labels::names_an_oauth_error(page.words()) {
                let words = text::excerpt(page.words());
                return person(format!(": the page has no form, and may be an error page, since it says \"{words}\""));
            }
            return person(": the page has no form to sign in or consent with, so it may need JavaScript".to_owned());
        };
        if self.login.is_none() {
            return person(if form.lacking.is_empty() {
                ": a consent form".to_owned()
            } else {
                format!(": a form with the fields {}", text::list(&form.lacking))
            });
        }
        let receiver = if self.leads_back(&form) { url } else { &form.action };
        if let Some(foreign) = [url, receiver].into_iter().find(|url| !self.may_receive_fields(url)) {
            return person(format!(": {} is not in [login] origins", foreign.origin().ascii_serialization()));
        }
        if !form.lacking.is_empty() {
            let detail = format!("the form asks for {}, which [login] fields lacks", text::list(&form.lacking));
            return if follows_a_form || form.passwords.is_empty() {
                person(format!(": {detail}"))
            } else {
                Err(stop(Cause::LoginRefused, detail, exchange))
            };
        }
        if !form.post && !form.passwords.is_empty() {
            return person(": its form would put the password in a URL, so it must need JavaScript".to_owned());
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
        Ok(Sent { form, page: url.clone(), policies, had_captcha: page.has_captcha })
    }

    /// The request that sends a form. One with a password waits until the password may be sent.
    pub(super) async fn submit(&mut self, sent: &Sent, exchange: &ExchangeRef) -> Result<Request, Stop> {
        let form = &sent.form;
        for entry in &form.entries {
            if form.passwords.contains(&entry.name) {
                self.agent.wire.secrets.add(&entry.value);
            }
        }
        if let Some(login) = self.login
            && !form.passwords.is_empty()
        {
            if self.gave_password {
                let detail = "the login was refused: it asks for the password again".to_owned();
                return Err(stop(Cause::LoginRefused, detail, exchange));
            }
            self.gave_password = true;
            self.trial = login.permit().await?;
        }
        self.given.extend(form.filled.iter().cloned());
        let request = if form.post {
            let (content_type, body) = form.body(&format!("----mcp-smoke-{}", text::random_id()));
            let request = self.agent.request(Kind::Browser, Method::POST, &form.action);
            Request { body: body.into(), ..request }
                .header("content-type", &content_type)
                .header("origin", &sent.page.origin().ascii_serialization())
        } else {
            self.get(&form.url())
        };
        Ok(request.header("referer", &place(&sent.page)).with(|options| options.once = !form.passwords.is_empty()))
    }
}
