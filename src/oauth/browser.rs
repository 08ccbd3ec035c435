//! Stands in for the user's browser between the authorization request and the redirect back.

use cookie_store::CookieStore;
use http::Method;
use url::Url;

use super::form::{self, Page, Submission};
use super::login::{Login, Trial};
use super::{csp, wording};
use crate::agent::Agent;
use crate::describe::{self, place};
use crate::record::{Stop, Why};
use crate::stage::Stage;
use crate::text;
use crate::wire::{Fetched, Kind, MAX_REDIRECTS, Request, Shared, WireError};

const MAX_PAGES: usize = 8;
/// About what browsers keep for one site.
const MAX_COOKIES: usize = 180;
const MAX_COOKIE_BYTES: usize = 8 << 10;
/// A parsed page is many times the size of its text.
const MAX_PAGE_BYTES: usize = 2 << 20;

pub type Jar = CookieStore;

/// A form that was sent, and the page that it was on.
struct Sent {
    form: Submission,
    page: Url,
    policies: Vec<String>,
}

enum Arrival {
    Callback(Url, Shared),
    Page(Fetched),
}

pub struct Browser<'a> {
    agent: &'a Agent,
    login: Option<&'a Login>,
    jar: &'a mut Jar,
    start: &'a Url,
    callback: &'a Url,
    trial: Option<Trial<'a>>,
    /// The fields of `[login]` that have been sent, and whether a password was among them.
    given: Vec<String>,
    gave_password: bool,
}

fn stop(why: Why, detail: String, exchange: &Shared) -> Stop {
    Stop::new(Stage::Authorize, why, detail).at(exchange)
}

fn error_in(url: &Url) -> Option<String> {
    url.query_pairs().find(|(name, value)| name == "error" && !value.is_empty()).map(|(_, value)| value.into_owned())
}

impl<'a> Browser<'a> {
    pub fn new(
        agent: &'a Agent,
        login: Option<&'a Login>,
        jar: &'a mut Jar,
        start: &'a Url,
        callback: &'a Url,
    ) -> Self {
        Self { agent, login, jar, start, callback, trial: None, given: Vec::new(), gave_password: false }
    }

    pub async fn follow(mut self) -> Result<(Url, Shared), Stop> {
        let outcome = self.pages().await;
        if let Some(trial) = self.trial.take() {
            match &outcome {
                Ok((callback, exchange)) if error_in(callback).is_some_and(|error| error == "access_denied") => {
                    trial.stopped(&stop(Why::LoginRefused, "the login ended in access_denied".to_owned(), exchange))
                }
                // These two come of a redirect to the client, so the password was taken.
                Err(stop) if !matches!(stop.why, Why::FormAction | Why::Repost) => trial.stopped(stop),
                _ => trial.accepted(),
            }
        }
        outcome
    }

    async fn pages(&mut self) -> Result<(Url, Shared), Stop> {
        let (mut request, mut sent) = (self.get(self.start), None);
        for _ in 0..MAX_PAGES {
            let fetched = match self.navigate(request, sent.as_ref()).await? {
                Arrival::Callback(url, exchange) => return Ok((url, exchange)),
                Arrival::Page(fetched) => fetched,
            };
            let (page, exchange) = (self.read(&fetched, sent.as_ref())?, &fetched.exchange);
            if let Some(to) = page.refresh.as_ref().filter(|to| page.form.is_none() || self.is_callback(to)) {
                if self.is_callback(to) {
                    self.agent.wire.secrets.learn_redirect(to);
                    return Ok((to.clone(), exchange.clone()));
                }
                (request, sent) = (self.get(to), None);
                continue;
            }
            let next = self.choose(page, exchange, sent.is_some())?;
            // Whoever is asked for consent has signed in.
            if let Some(trial) = self.trial.take_if(|_| next.form.filled.is_empty() && next.form.approves) {
                trial.accepted();
            }
            request = self.submit(&next, exchange).await?;
            sent = Some(next);
        }
        Err(Stop::new(Stage::Authorize, Why::NeedsPerson, format!("sign-in had not ended after {MAX_PAGES} pages")))
    }

    fn get(&self, url: &Url) -> Request {
        self.agent.request(Kind::Browser, Method::GET, url)
    }

    /// Anything on the callback's origin counts, so that no vendor is ever contacted.
    fn is_callback(&self, url: &Url) -> bool {
        let shares_origin = self.callback.origin() == self.start.origin() || !self.callback.origin().is_tuple();
        if shares_origin { place(url) == place(self.callback) } else { url.origin() == self.callback.origin() }
    }

    async fn navigate(&mut self, mut request: Request, sent: Option<&Sent>) -> Result<Arrival, Stop> {
        let mut redirects = 0;
        loop {
            let cookies: Vec<String> =
                self.jar.get_request_values(&request.url).map(|(name, value)| format!("{name}={value}")).collect();
            let fetched = self.agent.wire.send(request.clone().header("cookie", &cookies.join("; "))).await;
            let exchange = &fetched.exchange;
            for (_, cookie) in exchange.headers().filter(|(name, _)| *name == "set-cookie") {
                if cookie.len() <= MAX_COOKIE_BYTES && self.jar.iter_any().count() < MAX_COOKIES {
                    self.jar.parse(cookie, &request.url).ok();
                }
            }
            let Some(to) = exchange.location() else { return Ok(Arrival::Page(fetched)) };
            if let Some(directive) = sent.and_then(|sent| csp::forbidding(&sent.policies, &sent.page, &to, true)) {
                return Err(stop(
                    Why::FormAction,
                    format!(
                        "the page's Content-Security-Policy ({}) makes the browser cancel the redirect to {}",
                        text::excerpt(directive),
                        place(&to)
                    ),
                    exchange,
                ));
            }
            let reposts = request.method == Method::POST && exchange.status_in(&[307, 308]);
            if reposts && (self.is_callback(&to) || !self.may_receive_fields(&to)) {
                return Err(stop(
                    Why::Repost,
                    format!(
                        "{} makes the browser post the form again, to {}",
                        describe::exchange(exchange),
                        place(&to)
                    ),
                    exchange,
                ));
            }
            if self.is_callback(&to) {
                if to.path() != self.callback.path() {
                    return Err(stop(
                        Why::Denied,
                        format!("the redirect goes to {}, not to the client's redirect URI", place(&to)),
                        exchange,
                    ));
                }
                return Ok(Arrival::Callback(to, exchange.clone()));
            }
            redirects += 1;
            let refusal = match () {
                () if redirects > MAX_REDIRECTS => Some(WireError::RedirectLoop),
                () if request.url.scheme() == "https" && to.scheme() == "http" => {
                    Some(WireError::Redirect(format!("leaves TLS for {}", place(&to))))
                }
                () => None,
            };
            if refusal.is_some() {
                return Err(Stop::answer(
                    Stage::Authorize,
                    &crate::wire::Exchange { error: refusal, ..(**exchange).clone() }.into(),
                ));
            }
            request = if reposts { Request { url: to, ..request } } else { self.get(&to) };
        }
    }

    /// The page, unless it is an error or shows that the login was refused.
    fn read(&self, fetched: &Fetched, sent: Option<&Sent>) -> Result<Page, Stop> {
        let exchange = &fetched.exchange;
        let html = String::from_utf8_lossy(&fetched.body[..fetched.body.len().min(MAX_PAGE_BYTES)]).into_owned();
        let (url, values) =
            (exchange.request.url.clone(), self.login.map(|login| login.fields.clone()).unwrap_or_default());
        let mut page = crate::limited::run("reading the page", move || Page::read(&html, &url, &values))
            .map_err(|why| stop(Why::Limit, why, exchange))?;
        page.refresh =
            page.refresh.or_else(|| form::refresh_target(exchange.header("refresh")?, &exchange.request.url));
        if let Some(sent) = sent.filter(|sent| !sent.form.filled.is_empty()) {
            self.weigh_login(&page, sent, exchange)?;
        }
        // An error page may be served with 200, and is no login page.
        let error = error_in(&exchange.request.url).filter(|error| !error.ends_with("_required"));
        let error = error.or_else(|| wording::oauth_error(page.notice.as_ref()?).map(str::to_owned));
        if let Some(error) = error.filter(|_| exchange.succeeded() && page.form.is_none() && page.refresh.is_none()) {
            let detail =
                format!("sign-in ends on an error page, {}: {}", place(&exchange.request.url), text::excerpt(&error));
            return Err(stop(Why::Denied, detail, exchange));
        }
        let asks_for_password = page.form.as_ref().is_some_and(|form| !form.passwords.is_empty());
        if exchange.error.is_none()
            && (exchange.succeeded() || (asks_for_password && exchange.status_in(&[401, 403])))
            && (exchange.is_html() || page.form.is_some())
        {
            return Ok(page);
        }
        // A real browser gets past these: a prompt of its own, a bot check, another site's wariness.
        let prompts = exchange.status_in(&[401])
            && exchange
                .header("www-authenticate")
                .is_some_and(|challenge| !super::challenge::Challenge::parse(challenge).bearer);
        let turned_away = exchange.status_in(&[401, 403]) && exchange.request.url.origin() != self.start.origin();
        if prompts || turned_away || crate::edge::bot_check(exchange).is_some() {
            return Err(stop(
                Why::NeedsPerson,
                format!("sign-in needs a real browser: {}", describe::exchange(exchange)),
                exchange,
            ));
        }
        Err(Stop::answer(Stage::Authorize, exchange))
    }

    /// Stops if the page that answers a login form shows that it was not taken.
    fn weigh_login(&self, page: &Page, sent: &Sent, exchange: &Shared) -> Result<(), Stop> {
        let words = page.notice.as_deref().unwrap_or(&page.title);
        let asked_again = page.form.as_ref().is_some_and(|form| {
            let repeats = !form.filled.is_empty() && form.filled.iter().all(|name| self.given.contains(name));
            repeats || (self.gave_password && !form.passwords.is_empty())
        });
        let refused = exchange.status_in(&[400, 401, 403, 422]);
        if refused && wording::wants_a_captcha(words) {
            return Err(stop(
                Why::NeedsPerson,
                format!("sign-in needs a real browser: {}", describe::exchange(exchange)),
                exchange,
            ));
        }
        let by_notice =
            exchange.succeeded() && !sent.form.passwords.is_empty() && wording::faults_the_credentials(words);
        if asked_again || by_notice || (refused && !wording::faults_the_request(words)) {
            return Err(stop(
                Why::LoginRefused,
                format!("the login was refused: {}", describe::exchange(exchange)),
                exchange,
            ));
        }
        Ok(())
    }

    fn may_receive_fields(&self, url: &Url) -> bool {
        self.login
            .iter()
            .flat_map(|login| &login.origins)
            .chain([self.start])
            .any(|allowed| allowed.origin() == url.origin())
    }

    fn choose(&self, page: Page, exchange: &Shared, signed_in: bool) -> Result<Sent, Stop> {
        let url = &exchange.request.url;
        let title = Some(&page.title)
            .filter(|title| !title.is_empty())
            .map(|title| format!(" (\"{title}\")"))
            .unwrap_or_default();
        let person = |why: String| {
            Err(stop(Why::NeedsPerson, format!("sign-in needs a person at {}{title}{why}", place(url)), exchange))
        };
        let Some(form) = page.form else {
            return person(": the page has no form to sign in or consent with, so it may need JavaScript".to_owned());
        };
        if self.login.is_none() {
            return person(if form.lacking.is_empty() {
                ": a consent form".to_owned()
            } else {
                format!(": a form with the fields {}", text::list(&form.lacking))
            });
        }
        if let Some(foreign) = [url, &form.action].into_iter().find(|url| !self.may_receive_fields(url)) {
            return person(format!(": {} is not in [login] origins", foreign.origin().ascii_serialization()));
        }
        if !form.lacking.is_empty() {
            let detail = format!("the form asks for {}, which [login] fields lacks", text::list(&form.lacking));
            return if signed_in || form.passwords.is_empty() {
                person(format!(": {detail}"))
            } else {
                Err(stop(Why::LoginRefused, detail, exchange))
            };
        }
        if !form.post && !form.passwords.is_empty() {
            return person(": its form would put the password in a URL, so it must need JavaScript".to_owned());
        }
        let mut policies = page.policies;
        policies.extend(
            exchange
                .headers()
                .filter(|(name, _)| *name == "content-security-policy")
                .map(|(_, policy)| policy.to_owned()),
        );
        match csp::forbidding(&policies, url, &form.action, false) {
            Some(directive) => Err(stop(
                Why::FormAction,
                format!("the page's Content-Security-Policy ({}) forbids its own form", text::excerpt(directive)),
                exchange,
            )),
            None => Ok(Sent { form, page: url.clone(), policies }),
        }
    }

    async fn submit(&mut self, sent: &Sent, exchange: &Shared) -> Result<Request, Stop> {
        let form = &sent.form;
        form.fields
            .iter()
            .filter(|(name, _)| form.passwords.contains(name))
            .for_each(|(_, password)| self.agent.wire.secrets.add(password));
        if let Some(login) = self.login.filter(|_| !form.passwords.is_empty()) {
            if std::mem::replace(&mut self.gave_password, true) {
                return Err(stop(
                    Why::LoginRefused,
                    "the login was refused: it asks for the password again".to_owned(),
                    exchange,
                ));
            }
            self.trial = login.permit().await?;
        }
        self.given.extend(form.filled.iter().cloned());
        let request = if form.post {
            self.agent
                .request(Kind::Browser, Method::POST, &form.action)
                .form(&form.fields)
                .header("origin", &sent.page.origin().ascii_serialization())
        } else {
            let mut url = form.action.clone();
            url.query_pairs_mut().clear().extend_pairs(&form.fields);
            self.get(&url)
        };
        Ok(request.header("referer", &place(&sent.page)).with(|manner| manner.once = !form.passwords.is_empty()))
    }
}
