//! The user's browser, for a real client: it follows each URL that the client opens, and goes back to the client.

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use url::Url;

use super::Sandbox;
use super::talk::POLL;
use crate::model::exchange::{Kind, WireError};
use crate::model::profile::Library;
use crate::model::record::{Cause, Stop};
use crate::model::stage::Stage;
use crate::protocol::agent::Agent;
use crate::protocol::oauth::{Browser, Login};
use crate::wire::Wire;

/// A client may open the browser before it listens for its return.
const CALLBACK_TRIES: usize = 40;

/// What the browser has done for a client.
#[derive(Default)]
pub struct Browsed {
    /// How many sign-ins the client began, and the client id of the last.
    pub begun: usize,
    pub client_id: Option<String>,
    pub got_code: bool,
    /// Why the browser did not get back to the client.
    pub stop: Option<Stop>,
}

/// Does `work`, which ends early if the browser is stuck: the client would wait for it in vain.
pub async fn beside<T>(
    sandbox: &Sandbox,
    login: Option<&Login>,
    browsed: &mut Browsed,
    work: impl Future<Output = Result<T, String>>,
) -> Result<T, String> {
    let watch = async {
        loop {
            let opened = std::fs::read_to_string(sandbox.path("urls")).unwrap_or_default();
            let Some(line) = opened.split_inclusive('\n').nth(browsed.begun).filter(|line| line.ends_with('\n')) else {
                tokio::time::sleep(POLL).await;
                continue;
            };
            browsed.begun += 1;
            if let Err(stop) = visit(&sandbox.wire, line.trim(), login, browsed).await {
                return browsed.stop.insert(stop).detail.clone();
            }
        }
    };
    tokio::select! {
        done = work => done,
        stuck = watch => Err(stuck),
    }
}

async fn visit(wire: &Arc<Wire>, opened: &str, login: Option<&Login>, browsed: &mut Browsed) -> Result<(), Stop> {
    let odd = |what: &str| Stop::new(Stage::Authorize, Cause::ClientStopped, format!("the client opened {what}"));
    let start = Url::parse(opened).map_err(|_| odd("something that is no URL"))?;
    let callback = query_value(&start, "redirect_uri").and_then(|uri| Url::parse(&uri).ok()).filter(is_loopback);
    let callback = callback.ok_or_else(|| odd("a page that does not lead back to this machine"))?;
    browsed.client_id = query_value(&start, "client_id");
    let tester = Library::load()
        .and_then(|library| library.tester())
        .map_err(|error| Stop::new(Stage::Authorize, Cause::OwnInput, error.0))?;
    let agent = Agent::new(wire, &tester);
    let back = Browser::unattended(login).visit(&agent, &start, &callback).await?.url;
    browsed.got_code = query_value(&back, "code").is_some();
    // The client is ours and on loopback, where the server's own guard would not let us go.
    let home = Wire::new(wire.settings.for_own_process(callback), wire.secrets.clone()).map_err(|error| odd(&error))?;
    for _ in 0..CALLBACK_TRIES {
        let answer = home.send(agent.request(Kind::Browser, Method::GET, &back)).await.exchange;
        if !matches!(answer.error, Some(WireError::Connect(_))) {
            break;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(())
}

fn query_value(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

fn is_loopback(url: &Url) -> bool {
    url.scheme() == "http" && matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}
