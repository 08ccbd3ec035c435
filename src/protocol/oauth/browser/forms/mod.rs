//! Fills in login and consent forms, between the authorization request and the redirect back. It runs no script.

mod navigate;
mod read;
mod submit;

use std::time::Duration;

use cookie_store::CookieStore;
use http::Method;
use url::Url;

use self::navigate::Arrival;
use super::attempt::Attempt;
use super::route::{Callback, Route};
use crate::inspect::form::{Page, Submission};
use crate::model::exchange::{ExchangeRef, Fetched, Kind, Request};
use crate::model::record::{Ending, Obstacle, Stop};
use crate::model::stage::Stage;

const MAX_PAGES: usize = 8;
/// A page that reloads itself later than this is not waited for.
const MAX_RELOAD_SECONDS: u64 = 5;

/// Why forms take a sign-in no further.
pub enum Halt {
    Stop(Stop),
    NeedsScript(Box<Handover>),
}

/// What a browser needs in order to go on from there.
pub struct Handover {
    /// "the page /login has no form"
    pub why: String,
    pub exchange: ExchangeRef,
    /// The page to go on from, if it came of a form, which is not to be sent again. Else it begins anew.
    pub page: Option<Fetched>,
    /// Whether a form was sent, so that the cookies may hold a session.
    pub has_session: bool,
}

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

/// A form that was sent, and the page that it was on.
struct Sent {
    form: Submission,
    page: Url,
    policies: Vec<String>,
    had_captcha: bool,
    had_script: bool,
}

/// One walk through a server's sign-in pages.
pub struct FormFiller<'a, 'b> {
    route: Route<'a>,
    attempt: &'b mut Attempt<'a>,
    jar: &'b mut CookieStore,
    /// The fields of `[login]` that have been sent.
    given: Vec<String>,
    has_sent_a_form: bool,
}

fn stop(why: impl Into<Ending>, detail: String, exchange: &ExchangeRef) -> Stop {
    Stop::new(Stage::Authorize, why, detail).at(exchange)
}

impl<'a, 'b> FormFiller<'a, 'b> {
    pub fn new(route: Route<'a>, attempt: &'b mut Attempt<'a>, jar: &'b mut CookieStore) -> Self {
        Self { route, attempt, jar, given: Vec::new(), has_sent_a_form: false }
    }

    pub async fn follow(mut self) -> Result<Callback, Halt> {
        let mut request = self.get(self.route.start);
        let mut sent = None;
        for _ in 0..MAX_PAGES {
            let fetched = match self.navigate(request, sent.as_ref()).await? {
                Arrival::Callback(callback) => return Ok(callback),
                Arrival::Page(fetched) => fetched,
            };
            let page = self.read(&fetched, sent.as_ref()).await?;
            let exchange = &fetched.exchange;
            if let Some(to) = self.refreshed(&page, &exchange.request.url).await {
                if self.route.is_callback(&to) {
                    return Ok(self.route.come_back(to, Some(exchange))?);
                }
                request = self.get(&to);
                sent = None;
                continue;
            }
            if let Some(why) = self.why_a_script_is_needed(&page, exchange).await {
                let exchange = exchange.clone();
                let has_session = self.has_sent_a_form;
                let handover = Handover { why, exchange, page: has_session.then_some(fetched), has_session };
                return Err(Halt::NeedsScript(Box::new(handover)));
            }
            let next = self.choose(page, exchange, sent.is_some())?;
            if self.attempt.gave_password && next.form.post && next.form.filled.is_empty() && next.form.approves {
                self.attempt.was_asked_for_consent = true;
            }
            if self.leads_back(&next.form) {
                return Ok(self.route.come_back(next.form.url(), Some(exchange))?);
            }
            request = self.submit(&next, exchange).await?;
            sent = Some(next);
        }
        let detail = format!("sign-in had not ended after {MAX_PAGES} pages");
        Err(Stop::new(Stage::Authorize, Obstacle::DeadEnd, detail).into())
    }

    /// Where the page moves on to by itself, unless a person would send its form first.
    async fn refreshed(&self, page: &Page, url: &Url) -> Option<Url> {
        let refresh = page.refresh.as_ref()?;
        if let Some(to) = &refresh.to {
            let at_once = refresh.seconds == 0 && !refresh.is_fallback;
            // What a page offers to those without JavaScript is often only an apology.
            let is_second_best = refresh.is_fallback && page.has_script && self.has_a_browser().await;
            let moves_on = (page.form.is_none() && !is_second_best) || at_once || self.route.is_callback(to);
            return if moves_on { Some(to.clone()) } else { None };
        }
        if page.form.is_some() || refresh.seconds > MAX_RELOAD_SECONDS {
            return None;
        }
        // The page waits for something, so asking again at once would not do.
        let pause = tokio::time::sleep(Duration::from_secs(refresh.seconds));
        self.route.agent.wire.clock.within(false, pause).await.ok()?;
        Some(url.clone())
    }

    /// Starts the browser, to see whether it works.
    async fn has_a_browser(&self) -> bool {
        match self.route.login {
            Some(login) => login.chromium(&self.route.agent.wire).await.is_ok(),
            None => false,
        }
    }

    /// A GET form to the client is a redirect by another name.
    fn leads_back(&self, form: &Submission) -> bool {
        !form.post && form.filled.is_empty() && self.route.is_callback(&form.action)
    }

    fn get(&self, url: &Url) -> Request {
        self.route.agent.request(Kind::Browser, Method::GET, url)
    }
}
