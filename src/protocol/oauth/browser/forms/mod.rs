//! Fills in login and consent forms, between the authorization request and the redirect back. It runs no script.

mod navigate;
mod read;
mod submit;

use std::time::Duration;

use cookie_store::CookieStore;
use http::Method;
use url::Url;

use self::navigate::Arrival;
use crate::inspect::form::{Page, Submission};
use crate::model::describe::place;
use crate::model::exchange::{ExchangeRef, Kind, Request};
use crate::model::record::{Cause, Ending, Reason, Stop};
use crate::model::stage::Stage;
use crate::protocol::agent::Agent;
use crate::protocol::oauth::login::{Login, Trial};

const MAX_PAGES: usize = 8;
/// A page that reloads itself later than this is not waited for.
const MAX_RELOAD_SECONDS: u64 = 5;

/// A form that was sent, and the page that it was on.
struct Sent {
    form: Submission,
    page: Url,
    policies: Vec<String>,
    had_captcha: bool,
}

/// One walk through a server's sign-in pages, from `start` to the client's `callback`.
pub struct FormFiller<'a> {
    agent: &'a Agent,
    login: Option<&'a Login>,
    jar: &'a mut CookieStore,
    start: &'a Url,
    callback: &'a Url,
    /// Held while this walk makes the run's first try of the password.
    trial: Option<Trial<'a>>,
    /// The fields of `[login]` that have been sent, and whether a password was among them.
    given: Vec<String>,
    gave_password: bool,
    /// Whether the password led on to a consent form. Whoever is asked for consent has signed in.
    was_asked_for_consent: bool,
    /// The stop for a page whose words, and nothing else, said that the password was wrong.
    doubt: Option<Stop>,
}

fn stop(why: impl Into<Ending>, detail: String, exchange: &ExchangeRef) -> Stop {
    Stop::new(Stage::Authorize, why, detail).at(exchange)
}

fn error_in(url: &Url) -> Option<String> {
    url.query_pairs().find(|(name, value)| name == "error" && !value.is_empty()).map(|(_, value)| value.into_owned())
}

impl<'a> FormFiller<'a> {
    pub fn new(
        agent: &'a Agent,
        login: Option<&'a Login>,
        jar: &'a mut CookieStore,
        start: &'a Url,
        callback: &'a Url,
    ) -> Self {
        Self {
            agent,
            login,
            jar,
            start,
            callback,
            trial: None,
            given: Vec::new(),
            gave_password: false,
            was_asked_for_consent: false,
            doubt: None,
        }
    }

    /// Returns the URL of the redirect to the client, and the answer that led there.
    pub async fn follow(mut self) -> Result<(Url, ExchangeRef), Stop> {
        let mut outcome = self.pages().await;
        // What goes wrong after a doubtful login may come of the password, so nobody is blamed for it.
        if let (Err(stop), Some(doubt)) = (&outcome, &self.doubt)
            && (stop.is(Cause::Answer) || stop.is(Cause::Denied) || stop.is_unfinished())
        {
            outcome = Err(doubt.clone().because(&format!("then {}", stop.detail)));
        }
        if let Some(trial) = self.trial.take() {
            match self.against_the_password(&outcome) {
                Some(stop) => trial.stopped(&stop),
                None => trial.accepted(),
            }
        }
        outcome
    }

    /// Why the other clients must not send the password, if anything speaks against it.
    fn against_the_password(&self, outcome: &Result<(Url, ExchangeRef), Stop>) -> Option<Stop> {
        let signed_in = self.was_asked_for_consent && self.doubt.is_none();
        match outcome {
            Ok((callback, exchange)) => match error_in(callback) {
                Some(error) if error == "access_denied" && !signed_in => {
                    Some(stop(Cause::LoginRefused, "the login ended in access_denied".to_owned(), exchange))
                }
                Some(_) => self.doubt.clone(),
                None => None,
            },
            Err(stop) => match stop.ending {
                // These two come of a redirect to the client, so the password was taken.
                Ending::Failed(Cause::FormAction | Cause::Repost) => None,
                Ending::Failed(Cause::LoginRefused) | Ending::Unfinished(Reason::NeedsPerson) => Some(stop.clone()),
                _ if signed_in => None,
                _ => Some(stop.clone()),
            },
        }
    }

    async fn pages(&mut self) -> Result<(Url, ExchangeRef), Stop> {
        let mut request = self.get(self.start);
        let mut sent = None;
        for _ in 0..MAX_PAGES {
            let fetched = match self.navigate(request, sent.as_ref()).await? {
                Arrival::Callback(url, exchange) => return Ok((url, exchange)),
                Arrival::Page(fetched) => fetched,
            };
            let page = self.read(&fetched, sent.as_ref()).await?;
            let exchange = &fetched.exchange;
            if let Some(to) = self.refreshed(&page, &exchange.request.url).await {
                if self.is_callback(&to) {
                    return self.come_back(to, exchange);
                }
                request = self.get(&to);
                sent = None;
                continue;
            }
            let next = self.choose(page, exchange, sent.is_some())?;
            if self.gave_password && next.form.post && next.form.filled.is_empty() && next.form.approves {
                self.was_asked_for_consent = true;
            }
            if self.leads_back(&next.form) {
                return self.come_back(next.form.url(), exchange);
            }
            request = self.submit(&next, exchange).await?;
            sent = Some(next);
        }
        Err(Stop::new(Stage::Authorize, Reason::NeedsPerson, format!("sign-in had not ended after {MAX_PAGES} pages")))
    }

    /// Where the page moves on to by itself, unless a person would send its form first.
    async fn refreshed(&self, page: &Page, url: &Url) -> Option<Url> {
        let refresh = page.refresh.as_ref()?;
        if let Some(to) = &refresh.to {
            let at_once = refresh.seconds == 0 && !refresh.is_fallback;
            let moves_on = page.form.is_none() || at_once || self.is_callback(to);
            return if moves_on { Some(to.clone()) } else { None };
        }
        if page.form.is_some() || refresh.seconds > MAX_RELOAD_SECONDS {
            return None;
        }
        // The page waits for something, so asking again at once would not do.
        let pause = tokio::time::sleep(Duration::from_secs(refresh.seconds));
        self.agent.wire.clock.within(false, pause).await.ok()?;
        Some(url.clone())
    }

    /// Ends the walk at a URL of the client's, which is never requested.
    fn come_back(&self, to: Url, exchange: &ExchangeRef) -> Result<(Url, ExchangeRef), Stop> {
        self.agent.wire.secrets.learn_redirect(&to);
        if to.path() != self.callback.path() {
            let detail = format!("the redirect goes to {}, not to the client's redirect URI", place(&to));
            return Err(stop(Cause::Denied, detail, exchange));
        }
        Ok((to, exchange.clone()))
    }

    /// A GET form to the client is a redirect by another name.
    fn leads_back(&self, form: &Submission) -> bool {
        !form.post && form.filled.is_empty() && self.is_callback(&form.action)
    }

    fn get(&self, url: &Url) -> Request {
        self.agent.request(Kind::Browser, Method::GET, url)
    }

    /// Anything on the callback's origin counts, so that no vendor is ever contacted.
    fn is_callback(&self, url: &Url) -> bool {
        let shares_origin = self.callback.origin() == self.start.origin() || !self.callback.origin().is_tuple();
        if shares_origin { place(url) == place(self.callback) } else { url.origin() == self.callback.origin() }
    }

    fn may_receive_fields(&self, url: &Url) -> bool {
        let is_listed = |login: &Login| login.fields.origins.iter().any(|allowed| allowed.origin() == url.origin());
        url.origin() == self.start.origin() || self.login.is_some_and(is_listed)
    }
}
