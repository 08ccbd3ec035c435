//! Follows redirects as a browser does, with its cookies, up to a page or to the client's callback.

use http::Method;
use url::Url;

use super::{Callback, FormFiller, Sent, stop};
use crate::base::text;
use crate::inspect::csp;
use crate::model::describe::{self, place};
use crate::model::exchange::{Exchange, Fetched, MAX_REDIRECTS, Request, WireError};
use crate::model::record::{Cause, Stop};
use crate::model::stage::Stage;

/// About what browsers keep for one site.
const MAX_COOKIES: usize = 180;
const MAX_COOKIE_BYTES: usize = 8 << 10;

/// Where the redirects end.
pub enum Arrival {
    Callback(Callback),
    Page(Fetched),
}

impl FormFiller<'_, '_> {
    /// `sent` is the form that the request submits, if it submits one.
    pub(super) async fn navigate(&mut self, mut request: Request, sent: Option<&Sent>) -> Result<Arrival, Stop> {
        let mut redirects = 0;
        loop {
            let fetched = self.route.agent.wire.send(self.with_cookies(&request)).await;
            let exchange = &fetched.exchange;
            self.keep_cookies(exchange, &request.url);
            let Some(to) = exchange.location() else { return Ok(Arrival::Page(fetched)) };
            if let Some(sent) = sent
                && let Some(directive) = csp::forbidding(&sent.policies, &sent.page, &to, true)
            {
                let detail = format!(
                    "the page's Content-Security-Policy ({}) makes the browser cancel the redirect to {}",
                    text::excerpt(directive),
                    place(&to)
                );
                return Err(stop(Cause::FormAction, detail, exchange));
            }
            let reposts = request.method == Method::POST && exchange.status_in(&[307, 308]);
            if reposts && (self.route.is_callback(&to) || !self.route.may_receive_fields(&to)) {
                let detail = format!(
                    "{} makes the browser post the form again, to {}",
                    describe::exchange(exchange),
                    place(&to)
                );
                return Err(stop(Cause::Repost, detail, exchange));
            }
            if self.route.is_callback(&to) {
                return self.route.come_back(to, Some(exchange)).map(Arrival::Callback);
            }
            redirects += 1;
            if redirects > MAX_REDIRECTS {
                return Err(not_followed(exchange, WireError::RedirectLoop));
            }
            if request.url.scheme() == "https" && to.scheme() == "http" {
                return Err(not_followed(exchange, WireError::Redirect(format!("leaves TLS for {}", place(&to)))));
            }
            request = if reposts { Request { url: to, ..request } } else { self.get(&to) };
        }
    }

    fn with_cookies(&self, request: &Request) -> Request {
        let cookies: Vec<String> =
            self.jar.get_request_values(&request.url).map(|(name, value)| format!("{name}={value}")).collect();
        request.clone().header("cookie", &cookies.join("; "))
    }

    fn keep_cookies(&mut self, exchange: &Exchange, url: &Url) {
        for (_, cookie) in exchange.headers().filter(|(name, _)| *name == "set-cookie") {
            if cookie.len() <= MAX_COOKIE_BYTES && self.jar.iter_any().count() < MAX_COOKIES {
                self.jar.parse(cookie, url).ok();
            }
        }
    }
}

/// The stop for a redirect that is not followed.
fn not_followed(redirect: &Exchange, error: WireError) -> Stop {
    let failed = Exchange { error: Some(error), ..redirect.clone() };
    Stop::answer(Stage::Authorize, &failed.into())
}
