//! Tells a page to go on from apart from an error, a refused login, or a page that needs a real browser.

use http::Method;

use super::{FormFiller, Halt, Handover, Sent, stop};
use crate::base::{text, time_limit};
use crate::inspect::form::{Page, Refresh, Submission};
use crate::inspect::{button_labels, challenge, login, signatures};
use crate::model::describe::{self, place};
use crate::model::exchange::{ExchangeRef, Fetched};
use crate::model::record::{Cause, Obstacle, Stop};
use crate::model::stage::Stage;
use crate::protocol::oauth::browser::route::error_in;

/// A parsed page is many times the size of its text.
const MAX_PAGE_BYTES: usize = 2 << 20;

impl FormFiller<'_, '_> {
    /// The page, unless it is an error or shows that the login was refused.
    pub(super) async fn read(&mut self, fetched: &Fetched, sent: Option<&Sent>) -> Result<Page, Halt> {
        let exchange = &fetched.exchange;
        // Unless a 400 answers a form, nothing on its page could lead on. The probes draw one in every run, and the
        // HTML parser would add to the memory of runs that otherwise never need it.
        if sent.is_none() && exchange.status_in(&[400]) && self.keeps_out_robots(exchange).is_none() {
            return Err(Stop::answer(Stage::Authorize, exchange).into());
        }
        let page = self.parse(fetched).await?;
        if let Some(sent) = sent
            && self.was_meant_for_a_script(sent, exchange).await
        {
            // An answer of 200 may have judged the password. The others turn a request away unread.
            self.attempt.gave_password &= exchange.succeeded() || sent.form.passwords.is_empty();
            let why = format!("the form at {} is meant to be sent by a script", place(&sent.page));
            let handover = Handover { why, exchange: exchange.clone(), page: None, has_session: true };
            return Err(Halt::NeedsScript(Box::new(handover)));
        }
        if let Some(sent) = sent
            && !sent.form.filled.is_empty()
        {
            let asked_again = page.form.as_ref().is_some_and(|form| self.was_filled_before(form));
            if let Some(refused) = login::of_login(exchange, page.words(), asked_again, sent.had_captcha) {
                return Err(refused.into());
            }
            if !sent.form.passwords.is_empty() && button_labels::faults_the_credentials(page.words()) {
                self.attempt.doubt = Some(login::doubt(exchange, page.words()));
            }
        }
        // An error page may be served with 200, and is no login page.
        let is_dead_end = page.form.is_none() && page.refresh.as_ref().is_none_or(|refresh| refresh.to.is_none());
        if let Some(error) = error_in(&exchange.request.url)
            && !error.ends_with("_required")
            && exchange.succeeded()
            && is_dead_end
        {
            let detail =
                format!("sign-in ends on an error page, {}: {}", place(&exchange.request.url), text::excerpt(&error));
            return Err(stop(Cause::Denied, detail, exchange).into());
        }
        let asks_for_password = page.form.as_ref().is_some_and(|form| !form.passwords.is_empty());
        if exchange.error.is_none()
            && (exchange.succeeded() || (asks_for_password && exchange.status_in(&[401, 403])))
            && (exchange.is_html() || page.form.is_some() || page.refresh.is_some())
        {
            return Ok(page);
        }
        if let Some(obstacle) = self.keeps_out_robots(exchange) {
            let detail = format!("sign-in needs a person's browser: {}", describe::exchange(exchange));
            return Err(stop(obstacle, detail, exchange).into());
        }
        // A host of static files serves an application's own routes as its page for 404.
        let may_be_a_route = exchange.status_in(&[404]) && sent.is_none() && exchange.request.url != *self.route.start;
        if may_be_a_route && page.has_script && page.form.is_none() && self.has_a_browser().await {
            return Ok(page);
        }
        Err(Stop::answer(Stage::Authorize, exchange).into())
    }

    /// Whether the answer to a form shows that its address takes no forms, on a page whose script would know better.
    async fn was_meant_for_a_script(&self, sent: &Sent, answer: &ExchangeRef) -> bool {
        let is_its_own = answer.request.method == Method::POST;
        let is_data = answer.succeeded() && answer.json().is_object();
        sent.had_script && is_its_own && (answer.status_in(&[404, 405, 415]) || is_data) && self.has_a_browser().await
    }

    async fn parse(&self, fetched: &Fetched) -> Result<Page, Stop> {
        let exchange = &fetched.exchange;
        let bytes = fetched.body[..fetched.body.len().min(MAX_PAGE_BYTES)].to_vec();
        let content_type = exchange.header("content-type").unwrap_or_default().to_owned();
        let url = exchange.request.url.clone();
        let values = self.route.login.map(|login| login.settings.values.clone()).unwrap_or_default();
        let mut page = time_limit::run("reading the page", move || Page::decode(&bytes, &content_type, &url, &values))
            .await
            .map_err(|why| stop(Cause::Limit, why, exchange))?;
        // A browser reads the header first, and then takes no other refresh.
        if let Some(refresh) = exchange.header("refresh").and_then(|text| Refresh::parse(text, &exchange.request.url)) {
            page.refresh = Some(refresh);
        }
        Ok(page)
    }

    /// A person's browser gets past these: a prompt of its own, a bot check, another site's wariness.
    fn keeps_out_robots(&self, exchange: &ExchangeRef) -> Option<Obstacle> {
        let prompts = exchange.status_in(&[401])
            && exchange.header("www-authenticate").is_some_and(|challenge| !challenge::parse(challenge).bearer);
        if prompts {
            return Some(Obstacle::Prompt);
        }
        let turned_away = exchange.status_in(&[401, 403]) && exchange.request.url.origin() != self.route.start.origin();
        (turned_away || signatures::bot_check(exchange).is_some()).then_some(Obstacle::BotCheck)
    }

    fn was_filled_before(&self, form: &Submission) -> bool {
        let repeats = !form.filled.is_empty() && form.filled.iter().all(|name| self.given.contains(name));
        repeats || (self.attempt.gave_password && !form.passwords.is_empty())
    }
}
