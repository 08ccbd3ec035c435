//! Signs in through pages that need JavaScript, in the run's headless browser.
//!
//! The `Driver` reads the page, fills it in and presses its buttons. Beside it, the `Relay` answers the browser's
//! requests. The sign-in ends when the relay sees the callback, or when the driver is stuck.

mod driver;
mod relay;
mod stuck;

use std::sync::Mutex;
use std::time::Duration;

use cookie_store::{CookieDomain, CookieStore};
use serde_json::json;
use tokio::time::timeout;

use self::driver::Driver;
use self::relay::Relay;
use super::attempt::Attempt;
use super::forms::Handover;
use super::route::{Callback, Route};
use crate::model::record::{Obstacle, Reason, Stop};
use crate::model::stage::Stage;
use crate::protocol::oauth::{Login, NoBrowser};
use crate::protocol::page;
use crate::wire::chromium::Chromium;

/// A page whose script never yields cannot be photographed or closed in good order.
const TIDY_TIME_LIMIT: Duration = Duration::from_secs(3);

/// Goes on where forms have left off. `jar` holds their cookies.
pub async fn sign_in<'a>(
    route: Route<'a>,
    attempt: &mut Attempt<'a>,
    jar: &CookieStore,
    handover: Handover,
) -> Result<Callback, Stop> {
    let wire = &route.agent.wire;
    let without_browser = |obstacle: Obstacle, why: &str| {
        let detail = format!("sign-in needs JavaScript, since {}; {why}", handover.why);
        Stop::new(Stage::Authorize, obstacle, detail).at(&handover.exchange)
    };
    let Some(login) = route.login else { return Err(without_browser(Obstacle::NoLogin, "there is no [login]")) };
    // Before the browser's own turn, or each of two sign-ins could wait for what the other holds.
    attempt.wait_for_turn(login).await?;
    let browser = login.chromium(wire).await.map_err(|NoBrowser { obstacle, why }| without_browser(obstacle, &why))?;
    let jar = handover.has_session.then_some(jar);
    let visit = Box::pin(visit(route, login, browser, attempt, jar, handover));
    let outcome = wire.clock.within(false, visit).await;
    outcome.unwrap_or_else(|error| Err(Stop::new(Stage::Authorize, Reason::RunEnded, error.to_string())))
}

async fn visit<'a>(
    route: Route<'a>,
    login: &Login,
    browser: &Chromium,
    attempt: &mut Attempt<'a>,
    jar: Option<&CookieStore>,
    handover: Handover,
) -> Result<Callback, Stop> {
    let wire = &route.agent.wire;
    let broken = |problem: String| Stop::new(Stage::Authorize, Obstacle::BrowserBroken, problem);
    let (tab, mut events) = browser.open_tab(wire.settings.timeout).await.map_err(broken)?;
    if let Some(jar) = jar {
        copy_cookies(jar, browser).await;
    }
    let first_url = handover.page.as_ref().map_or(route.start, |page| &page.exchange.request.url).clone();
    let seen = Mutex::default();
    let relay = Relay { route, tab: &tab, seen: &seen, first_page: handover.page, is_first_try: attempt.is_first() };
    let mut driver = Driver::new(route, login, &tab, &seen, attempt.gave_password);
    let drive = async {
        let stop = driver.run(&first_url).await;
        // The relay still runs meanwhile, since a page that is loading cannot be read.
        let picture = page::screenshot(&tab, &wire.secrets, &login.settings.values, None);
        Stop { screenshot: timeout(TIDY_TIME_LIMIT, picture).await.ok().flatten(), ..stop }
    };
    let outcome = tokio::select! {
        outcome = relay.run(&mut events) => outcome,
        stop = drive => Err(stop),
    };
    driver.tell(attempt);
    timeout(TIDY_TIME_LIMIT, browser.close_tabs()).await.ok();
    outcome
}

async fn copy_cookies(jar: &CookieStore, browser: &Chromium) {
    for cookie in jar.iter_unexpired() {
        let is_secure = cookie.secure().unwrap_or_default();
        let mut copy = json!({
            "name": cookie.name(),
            "value": cookie.value(),
            "path": String::from(&cookie.path),
            "secure": is_secure,
            "httpOnly": cookie.http_only().unwrap_or_default(),
        });
        match &cookie.domain {
            CookieDomain::HostOnly(host) => {
                copy["url"] = json!(format!("{}://{host}", if is_secure { "https" } else { "http" }));
            }
            CookieDomain::Suffix(domain) => copy["domain"] = json!(format!(".{domain}")),
            CookieDomain::NotPresent | CookieDomain::Empty => continue,
        }
        if let Some(same_site) = cookie.same_site() {
            copy["sameSite"] = json!(same_site.to_string());
        }
        browser.set_cookie(copy).await;
    }
}
