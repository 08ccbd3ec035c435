//! Tells a page to go on from apart from an error, a refused login, or a page that needs a real browser.

use super::{FormFiller, Sent, error_in, stop};
use crate::base::{text, time_limit};
use crate::inspect::form::{Page, Refresh, Submission};
use crate::inspect::{button_labels, challenge, login, signatures};
use crate::model::describe::{self, place};
use crate::model::exchange::{ExchangeRef, Fetched};
use crate::model::record::{Cause, Reason, Stop};
use crate::model::stage::Stage;

/// A parsed page is many times the size of its text.
const MAX_PAGE_BYTES: usize = 2 << 20;

impl FormFiller<'_> {
    /// The page, unless it is an error or shows that the login was refused.
    pub(super) async fn read(&mut self, fetched: &Fetched, sent: Option<&Sent>) -> Result<Page, Stop> {
        let exchange = &fetched.exchange;
        let page = self.parse(fetched).await?;
        if let Some(sent) = sent
            && !sent.form.filled.is_empty()
        {
            let asked_again = page.form.as_ref().is_some_and(|form| self.was_filled_before(form));
            if let Some(refused) = login::of_login(exchange, &page, asked_again, sent.had_captcha) {
                return Err(refused);
            }
            if !sent.form.passwords.is_empty() && button_labels::faults_the_credentials(page.words()) {
                self.doubt = Some(login::doubt(exchange, &page));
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
            return Err(stop(Cause::Denied, detail, exchange));
        }
        let asks_for_password = page.form.as_ref().is_some_and(|form| !form.passwords.is_empty());
        if exchange.error.is_none()
            && (exchange.succeeded() || (asks_for_password && exchange.status_in(&[401, 403])))
            && (exchange.is_html() || page.form.is_some() || page.refresh.is_some())
        {
            return Ok(page);
        }
        if self.needs_a_real_browser(exchange) {
            let detail = format!("sign-in needs a real browser: {}", describe::exchange(exchange));
            return Err(stop(Reason::NeedsPerson, detail, exchange));
        }
        Err(Stop::answer(Stage::Authorize, exchange))
    }

    async fn parse(&self, fetched: &Fetched) -> Result<Page, Stop> {
        let exchange = &fetched.exchange;
        let bytes = fetched.body[..fetched.body.len().min(MAX_PAGE_BYTES)].to_vec();
        let content_type = exchange.header("content-type").unwrap_or_default().to_owned();
        let url = exchange.request.url.clone();
        let values = self.login.map(|login| login.fields.values.clone()).unwrap_or_default();
        let mut page = time_limit::run("reading the page", move || Page::decode(&bytes, &content_type, &url, &values))
            .await
            .map_err(|why| stop(Cause::Limit, why, exchange))?;
        // A browser reads the header first, and then takes no other refresh.
        if let Some(refresh) = exchange.header("refresh").and_then(|text| Refresh::parse(text, &exchange.request.url)) {
            page.refresh = Some(refresh);
        }
        Ok(page)
    }

    /// A real browser gets past these: a prompt of its own, a bot check, another site's wariness.
    fn needs_a_real_browser(&self, exchange: &ExchangeRef) -> bool {
        let prompts = exchange.status_in(&[401])
            && exchange.header("www-authenticate").is_some_and(|challenge| !challenge::parse(challenge).bearer);
        let turned_away = exchange.status_in(&[401, 403]) && exchange.request.url.origin() != self.start.origin();
        prompts || turned_away || signatures::bot_check(exchange).is_some()
    }

    fn was_filled_before(&self, form: &Submission) -> bool {
        let repeats = !form.filled.is_empty() && form.filled.iter().all(|name| self.given.contains(name));
        repeats || (self.gave_password && !form.passwords.is_empty())
    }
}
