//! Fills in login and consent forms, between the authorization request and the redirect back. It runs no script.

use std::time::Duration;

use cookie_store::CookieStore;
use http::Method;
use url::Url;

use crate::base::text;
use crate::inspect::form::{Page, Refresh, Submission};
use crate::inspect::{button_labels, challenge, csp, login};
use crate::model::describe::{self, place};
use crate::model::exchange::{ExchangeRef, Fetched, Kind, MAX_REDIRECTS, Request, WireError};
use crate::model::record::{Cause, Ending, Reason, Stop};
use crate::model::stage::Stage;
use crate::protocol::agent::Agent;
use crate::protocol::oauth::login::{Login, Trial};

const MAX_PAGES: usize = 8;
/// About what browsers keep for one site.
const MAX_COOKIES: usize = 180;
const MAX_COOKIE_BYTES: usize = 8 << 10;
/// A parsed page is many times the size of its text.
const MAX_PAGE_BYTES: usize = 2 << 20;
/// A page that reloads itself later than this is not waited for.
const MAX_RELOAD_SECONDS: u64 = 5;

/// A form that was sent, and the page that it was on.
struct Sent {
    form: Submission,
    page: Url,
    policies: Vec<String>,
    had_captcha: bool,
}

enum Arrival {
    Callback(Url, ExchangeRef),
    Page(Fetched),
}

pub struct FormFiller<'a> {
    agent: &'a Agent,
    login: Option<&'a Login>,
    jar: &'a mut CookieStore,
    start: &'a Url,
    callback: &'a Url,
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
        let (mut request, mut sent) = (self.get(self.start), None);
        for _ in 0..MAX_PAGES {
            let fetched = match self.navigate(request, sent.as_ref()).await? {
                Arrival::Callback(url, exchange) => return Ok((url, exchange)),
                Arrival::Page(fetched) => fetched,
            };
            let (page, exchange) = (self.read(&fetched, sent.as_ref()).await?, &fetched.exchange);
            if let Some(to) = self.refreshed(&page, &exchange.request.url).await {
                if self.is_callback(&to) {
                    return self.come_back(to, exchange);
                }
                (request, sent) = (self.get(&to), None);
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
            return (page.form.is_none() || at_once || self.is_callback(to)).then(|| to.clone());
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
                    Cause::FormAction,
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
                    Cause::Repost,
                    format!(
                        "{} makes the browser post the form again, to {}",
                        describe::exchange(exchange),
                        place(&to)
                    ),
                    exchange,
                ));
            }
            if self.is_callback(&to) {
                let (to, exchange) = self.come_back(to, exchange)?;
                return Ok(Arrival::Callback(to, exchange));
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
                    &crate::model::exchange::Exchange { error: refusal, ..(**exchange).clone() }.into(),
                ));
            }
            request = if reposts { Request { url: to, ..request } } else { self.get(&to) };
        }
    }

    /// The page, unless it is an error or shows that the login was refused.
    async fn read(&mut self, fetched: &Fetched, sent: Option<&Sent>) -> Result<Page, Stop> {
        let exchange = &fetched.exchange;
        let bytes = fetched.body[..fetched.body.len().min(MAX_PAGE_BYTES)].to_vec();
        let content_type = exchange.header("content-type").unwrap_or_default().to_owned();
        let url = exchange.request.url.clone();
        let values = self.login.map(|login| login.fields.values.clone()).unwrap_or_default();
        let mut page = crate::base::time_limit::run("reading the page", move || {
            Page::decode(&bytes, &content_type, &url, &values)
        })
        .await
        .map_err(|why| stop(Cause::Limit, why, exchange))?;
        // A browser reads the header first, and then takes no other refresh.
        if let Some(refresh) = exchange.header("refresh").and_then(|text| Refresh::parse(text, &exchange.request.url)) {
            page.refresh = Some(refresh);
        }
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
        // A real browser gets past these: a prompt of its own, a bot check, another site's wariness.
        let prompts = exchange.status_in(&[401])
            && exchange.header("www-authenticate").is_some_and(|challenge| !challenge::parse(challenge).bearer);
        let turned_away = exchange.status_in(&[401, 403]) && exchange.request.url.origin() != self.start.origin();
        if prompts || turned_away || crate::inspect::signatures::bot_check(exchange).is_some() {
            return Err(stop(
                Reason::NeedsPerson,
                format!("sign-in needs a real browser: {}", describe::exchange(exchange)),
                exchange,
            ));
        }
        Err(Stop::answer(Stage::Authorize, exchange))
    }

    fn was_filled_before(&self, form: &Submission) -> bool {
        let repeats = !form.filled.is_empty() && form.filled.iter().all(|name| self.given.contains(name));
        repeats || (self.gave_password && !form.passwords.is_empty())
    }

    fn may_receive_fields(&self, url: &Url) -> bool {
        self.login
            .iter()
            .flat_map(|login| &login.fields.origins)
            .chain([self.start])
            .any(|allowed| allowed.origin() == url.origin())
    }

    fn choose(&self, page: Page, exchange: &ExchangeRef, signed_in: bool) -> Result<Sent, Stop> {
        let url = &exchange.request.url;
        let title = Some(&page.title)
            .filter(|title| !title.is_empty())
            .map(|title| format!(" (\"{title}\")"))
            .unwrap_or_default();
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
            return if signed_in || form.passwords.is_empty() {
                person(format!(": {detail}"))
            } else {
                Err(stop(Cause::LoginRefused, detail, exchange))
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
                Cause::FormAction,
                format!("the page's Content-Security-Policy ({}) forbids its own form", text::excerpt(directive)),
                exchange,
            )),
            None => Ok(Sent { form, page: url.clone(), policies, had_captcha: page.has_captcha }),
        }
    }

    async fn submit(&mut self, sent: &Sent, exchange: &ExchangeRef) -> Result<Request, Stop> {
        let form = &sent.form;
        for entry in &form.entries {
            if form.passwords.contains(&entry.name) {
                self.agent.wire.secrets.add(&entry.value);
            }
        }
        if let Some(login) = self.login.filter(|_| !form.passwords.is_empty()) {
            if std::mem::replace(&mut self.gave_password, true) {
                return Err(stop(
                    Cause::LoginRefused,
                    "the login was refused: it asks for the password again".to_owned(),
                    exchange,
                ));
            }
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
