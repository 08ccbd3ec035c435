//! Answers the browser's requests over our own wire, and catches the callback before anything is sent to it.

use std::sync::{Arc, Mutex};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use http::Method;
use tokio::time::Instant;
use url::Url;

use crate::base::secrets::{Secrets, names_a_secret};
use crate::base::{lock, text};
use crate::inspect::login::{self, Carried};
use crate::model::describe::{self, place};
use crate::model::exchange::{ExchangeRef, Fetched, Request, WireError};
use crate::model::record::{Cause, Ending, Obstacle, Stop};
use crate::model::stage::Stage;
use crate::protocol::oauth::browser::route::{Callback, Route};
use crate::wire::chromium::{Event, Events, Paused, Resource, Tab};

/// For one sign-in. A page that polls or reloads without end is not served for ever.
const MAX_REQUESTS: usize = 1000;
/// Any more wait their turn, so that their bodies do not fill memory.
const MAX_AT_ONCE: usize = 16;

/// What the network side of a visit has seen.
#[derive(Clone, Default)]
pub struct Seen {
    /// How many pages and scripts are on their way, and how many requests of scripts.
    pub loading: usize,
    pub asking: usize,
    /// When the last of those began or ended.
    pub last_activity: Option<Instant>,
    /// The last answer for the tab's own page.
    pub page: Option<ExchangeRef>,
    /// Of the requests that a button has set off, the answer that tells most.
    pub answer: Option<ExchangeRef>,
    /// The last page, script or request of a script that failed.
    pub failure: Option<ExchangeRef>,
    /// The values that were typed into password fields, and whether a request has carried one.
    passwords: Vec<String>,
    pub has_sent_password: bool,
    /// The same values, to be found under any escapes and in base64.
    disguised: Arc<Secrets>,
    password_was_refused: bool,
    /// Why a request was not sent.
    pub withheld: Option<Stop>,
    pub dialog: Option<String>,
    pub script_error: Option<String>,
    pub answer_had_password: bool,
    /// The last redirect of a page.
    redirect: Option<ExchangeRef>,
}

pub struct Relay<'a> {
    pub route: Route<'a>,
    pub tab: &'a Tab<'a>,
    pub seen: &'a Mutex<Seen>,
    /// A page that has been fetched already, for the first request.
    pub first_page: Option<Fetched>,
    /// Whether nothing has shown yet that the password is right.
    pub is_first_try: bool,
}

fn stop(why: impl Into<Ending>, detail: String) -> Stop {
    Stop::new(Stage::Authorize, why, detail)
}

impl Relay<'_> {
    /// Serves the browser until it sets off for the client's callback.
    pub async fn run(mut self, events: &mut Events<'_>) -> Result<Callback, Stop> {
        let mut first_page = self.first_page.take();
        let mut under_way = FuturesUnordered::new();
        let mut requests = 0;
        loop {
            let event = tokio::select! {
                Some(()) = under_way.next() => match self.redirect_to_an_app() {
                    Some(outcome) => return outcome,
                    None => continue,
                },
                event = events.next(), if under_way.len() < MAX_AT_ONCE => event,
            };
            match event.ok_or_else(|| stop(Obstacle::BrowserBroken, "the browser has ended".to_owned()))? {
                Event::Request(paused) => {
                    requests += 1;
                    if requests > MAX_REQUESTS {
                        let detail = format!("the sign-in pages made more than {MAX_REQUESTS} requests");
                        return Err(stop(Obstacle::DeadEnd, detail));
                    }
                    if let Some(outcome) = self.arrival(&paused) {
                        return outcome;
                    }
                    let known = if paused.resource == Resource::Page { first_page.take() } else { None };
                    under_way.push(self.serve(paused, known));
                }
                Event::Navigation(url) if !url.scheme().starts_with("http") && self.route.is_callback(&url) => {
                    return self.route.come_back(url, lock(self.seen).page.as_ref());
                }
                Event::Navigation(_) => lock(self.seen).last_activity = Some(Instant::now()),
                Event::Dialog(message) => {
                    lock(self.seen).dialog = Some(text::excerpt(&message));
                    self.tab.dismiss_dialog().await;
                }
                Event::ScriptError(error) => lock(self.seen).script_error = Some(text::excerpt(&error)),
                Event::Blocked { directive, .. } if directive == "form-action" => return Err(self.form_action()),
                Event::Blocked { .. } | Event::Refused(_) => {}
            }
        }
    }

    /// How the sign-in ends, if this request goes to the client.
    fn arrival(&self, paused: &Paused) -> Option<Result<Callback, Stop>> {
        let request = paused.request.as_ref()?;
        if !self.route.is_callback(&request.url) || !matches!(paused.resource, Resource::Page | Resource::Frame) {
            return None;
        }
        let seen = lock(self.seen);
        let redirect = seen.redirect.as_ref().filter(|answer| answer.location().as_ref() == Some(&request.url));
        if request.method == Method::GET {
            return Some(self.route.come_back(request.url.clone(), redirect.or(seen.page.as_ref())));
        }
        Some(Err(match redirect {
            Some(answer) => {
                let cause = describe::exchange(answer);
                let detail = format!("{cause} makes the browser post the form again, to {}", place(&request.url));
                stop(Cause::Repost, detail).at(answer)
            }
            None => stop(Cause::Denied, "the page posts its answer to the client, which expects a redirect".to_owned()),
        }))
    }

    /// For a callback with a scheme of its own, a redirect is followed by no request.
    fn redirect_to_an_app(&self) -> Option<Result<Callback, Stop>> {
        let redirect = lock(self.seen).redirect.clone()?;
        let to = redirect.location().filter(|to| !to.scheme().starts_with("http") && self.route.is_callback(to))?;
        Some(self.route.come_back(to, Some(&redirect)))
    }

    fn form_action(&self) -> Stop {
        let seen = lock(self.seen);
        let blocked = match seen.answer.as_ref().and_then(|answer| answer.location()) {
            Some(to) => format!("makes the browser cancel the redirect to {}", place(&to)),
            None => "forbids its own form".to_owned(),
        };
        let detail = format!("the page's Content-Security-Policy (form-action) {blocked}");
        Stop { exchange: seen.answer.clone().or(seen.page.clone()), ..stop(Cause::FormAction, detail) }
    }

    /// `known` is its answer, if that is had already.
    async fn serve(&self, paused: Box<Paused>, known: Option<Fetched>) {
        let browser = self.tab.browser;
        let Some((request, has_password)) = self.admit(&paused) else { return paused.refuse(browser).await };
        self.count(paused.resource, 1);
        let fetched = match known {
            Some(fetched) => fetched,
            None => self.route.agent.wire.send(request).await,
        };
        self.note(paused.resource, &fetched.exchange, has_password);
        paused.answer(browser, &fetched).await;
        self.count(paused.resource, -1);
    }

    /// The request as it is to be sent, and whether it carries the password. `None` if it is not to be sent.
    fn admit(&self, paused: &Paused) -> Option<(Request, bool)> {
        let mut request = paused.request.clone().filter(|_| paused.resource != Resource::Other)?;
        let secrets = &self.route.agent.wire.secrets;
        secrets.learn_redirect(&request.url);
        for (_, value) in request.headers.iter().filter(|(name, _)| names_a_secret(name)) {
            secrets.learn_doubtful(value.rsplit(' ').next().unwrap_or_default());
        }
        let mut seen = lock(self.seen);
        if self.route.is_callback(&request.url) {
            // Anything else from there is only the client's logo.
            if request.url.path() == self.route.callback.path() {
                let detail = "a script fetches the callback, where the browser itself would have to go".to_owned();
                seen.withheld = Some(stop(Obstacle::DeadEnd, detail));
            }
            return None;
        }
        let is_allowed = self.route.may_receive_fields(&request.url);
        let mut carried = login::carried(&request, &seen.passwords);
        if !is_allowed && seen.holds_a_disguised_password(&request) {
            carried = Carried::InBodyOrHeader;
        }
        if let Some(refusal) = refusal(&request.url, carried, is_allowed) {
            seen.withheld = Some(refusal);
            return None;
        }
        let has_password = carried != Carried::No;
        // A page may try again by itself after a 401.
        if has_password && seen.password_was_refused {
            return None;
        }
        seen.has_sent_password |= has_password;
        request.client.clone_from(&self.route.agent.profile.name);
        request.options.once = has_password && self.is_first_try;
        // A picture or a tracker that fails says nothing about the server.
        let is_incidental = paused.resource == Resource::Image || (paused.resource == Resource::Data && !is_allowed);
        request.options.provoking = is_incidental;
        Some((request, has_password))
    }

    fn count(&self, resource: Resource, change: isize) {
        let seen = &mut *lock(self.seen);
        let counter = match resource {
            Resource::Page | Resource::Frame | Resource::Code => &mut seen.loading,
            Resource::Data => &mut seen.asking,
            Resource::Image | Resource::Other => return,
        };
        *counter = counter.saturating_add_signed(change);
        seen.last_activity = Some(Instant::now());
    }

    fn note(&self, resource: Resource, exchange: &ExchangeRef, has_password: bool) {
        let mut seen = lock(self.seen);
        let request = &exchange.request;
        let has_failed = exchange.error.is_some() || exchange.status() >= Some(400);
        if matches!(resource, Resource::Page | Resource::Frame) && exchange.location().is_some() {
            seen.redirect = Some(exchange.clone());
        }
        if resource == Resource::Page {
            seen.page = Some(exchange.clone());
        }
        let is_allowed = self.route.may_receive_fields(&request.url);
        let matters = resource == Resource::Code || (resource == Resource::Data && is_allowed);
        let is_forbidden = matches!(exchange.error, Some(WireError::Forbidden(_)));
        if (has_failed && matters && !request.url.path().contains("favicon")) || is_forbidden {
            seen.failure = Some(exchange.clone());
        }
        seen.password_was_refused |= has_password && exchange.status_in(&[401]);
        // The answer to the password, unless that was a success and a later request crashed.
        let has_crashed = exchange.error.is_some() || exchange.status() >= Some(500);
        let earlier_failed = seen.answer.as_ref().is_some_and(|earlier| !matches!(earlier.status(), Some(200..400)));
        let tells_more = has_password || (!earlier_failed && (has_crashed || !seen.answer_had_password));
        if !request.method.is_safe() && is_allowed && tells_more {
            seen.answer = Some(exchange.clone());
            seen.answer_had_password = has_password;
        }
    }
}

impl Seen {
    pub fn note_password(&mut self, password: &str) {
        self.passwords.push(password.to_owned());
        // JSON may be inside JSON, and that inside base64.
        let mut written = password.to_owned();
        for _ in 0..3 {
            self.disguised.add(&written);
            written = written.replace('\\', "\\\\").replace('"', "\\\"");
        }
    }

    fn holds_a_disguised_password(&self, request: &Request) -> bool {
        let sent = format!("{} {}", request.url.query().unwrap_or_default(), String::from_utf8_lossy(&request.body));
        !self.passwords.is_empty() && self.disguised.redact_name(&sent) != text::printable(&sent)
    }

    /// Before a button is pressed.
    pub fn forget_answers(&mut self) {
        self.answer = None;
        self.answer_had_password = false;
        self.failure = None;
        self.dialog = None;
        self.script_error = None;
    }

    /// Whether `answer` is about the password, as far as can be seen. A script may send only a hash of it.
    pub fn answers_the_password(&self) -> bool {
        self.answer_had_password || !self.has_sent_password
    }
}

/// Why a request may not be sent, if it carries the password where that does not belong.
fn refusal(url: &Url, carried: Carried, is_allowed: bool) -> Option<Stop> {
    if carried != Carried::No && !is_allowed {
        let origin = url.origin().ascii_serialization();
        let detail = format!("the page would send the password to {origin}, which is not in [login] origins");
        return Some(stop(Obstacle::Origin, detail));
    }
    (carried == Carried::InUrl).then(|| stop(Obstacle::DeadEnd, "the page would put the password in a URL".to_owned()))
}
