//! Controls: what is tried after a client fails, to find the one thing that matters. All are bounded.

pub(super) mod repeat;
mod replay;
mod variation;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::sync::{Mutex, MutexGuard, watch};
use tokio::time::timeout;

use self::repeat::Repeats;
use self::variation::Change;
use super::Context;
use super::journey::{Checkpoint, Pace, Purpose, Walk, walk};
use crate::base::text;
use crate::model::exchange::WireError;
use crate::model::mcp::MODERN;
use crate::model::oauth::Origin;
use crate::model::profile::Key;
use crate::model::profile::Profile;
use crate::model::profile::behaviour::Era;
use crate::model::record::{AddressWaiver, Cause, Difference, Journey, Stop, Variation};
use crate::model::stage::Stage;
use crate::protocol::oauth::{Login, authorize, register};

/// Not counting protocol versions, all of which are tried.
const MAX_VARIATIONS: usize = 10;
/// How long a failed client waits for the others before it is judged without them.
const PEER_GRACE: Duration = Duration::from_secs(2);

/// Where the clients of a run meet.
pub struct Scheduler {
    clients: usize,
    repeats: Repeats,
    finished: watch::Sender<Vec<Arc<Journey>>>,
    /// How many clients are through with their repeats too.
    settled: watch::Sender<usize>,
    /// Held by the client whose process is running. No client starts a server more than once at a time.
    process: Mutex<()>,
    /// Whether a process, alone, has let a request time out. The other clients then wait for theirs together.
    is_silent: AtomicBool,
}

impl Scheduler {
    pub fn new(clients: usize) -> Self {
        Self {
            clients,
            repeats: Repeats::default(),
            finished: watch::Sender::new(Vec::new()),
            settled: watch::Sender::new(0),
            process: Mutex::new(()),
            is_silent: AtomicBool::new(false),
        }
    }

    /// Walks one client, and looks into its failure if it has one.
    pub async fn walk(&self, context: &Context<'_>, profile: &Arc<Profile>) -> Walk {
        let first = self.walk_from(context, Checkpoint::new(context, profile)).await;
        match without_its_origin(context, &first.journey) {
            Some(start) => Box::pin(self.walk_from(context, start)).await,
            None => first,
        }
    }

    async fn walk_from(&self, context: &Context<'_>, start: Checkpoint) -> Walk {
        let is_first = start.journey.origin_refused.is_none();
        let first = {
            let _process = self.turn_at_the_process(context).await;
            let _shared = self.repeats.turns.read().await;
            let first = walk(context, start, Purpose::Client, Pace::default()).await;
            let answer = first.journey.stop.as_ref().and_then(|stop| stop.exchange.as_ref());
            if answer.is_some_and(|answer| matches!(answer.error, Some(WireError::Timeout(_)))) {
                self.is_silent.store(true, Relaxed);
            }
            first
        };
        if is_first {
            self.finished.send_modify(|finished| finished.push(Arc::new(first.journey.clone())));
        }
        let mut walk = Box::pin(self.repeats.settle(context, first, Purpose::Client)).await;
        if is_first {
            self.settled.send_modify(|settled| *settled += 1);
        }
        if let Some(stop) = walk.journey.failure().filter(|stop| stop.needs_attribution()).cloned()
            && !walk.journey.called_a_destructive_tool()
        {
            Box::pin(self.vary(context, &mut walk, &stop)).await;
        }
        walk
    }

    async fn turn_at_the_process(&self, context: &Context<'_>) -> Option<MutexGuard<'_, ()>> {
        if !context.plan.is_stdio() {
            return None;
        }
        let turn = self.process.lock().await;
        if self.is_silent.load(Relaxed) { None } else { Some(turn) }
    }

    /// Does `work` beside the clients, once one has been served or all have ended. It is given one that reached the server.
    pub async fn beside<T>(&self, context: &Context<'_>, work: impl AsyncFnOnce(Option<Arc<Profile>>) -> T) -> T {
        let (mut served, mut settled) = (context.first_served.subscribe(), self.settled.subscribe());
        tokio::select! {
            _ = served.wait_for(Option::is_some) => {}
            _ = settled.wait_for(|settled| *settled == self.clients) => {}
        }
        let contacted = self
            .finished
            .borrow()
            .iter()
            .find(|journey| journey.contact.is_some())
            .map(|journey| journey.profile.clone());
        let reached = served.borrow().clone().or(contacted);
        let _shared = self.repeats.turns.read().await;
        work(reached).await
    }

    async fn vary(&self, context: &Context<'_>, failed: &mut Walk, stop: &Stop) {
        let Walk { journey, browser, .. } = failed;
        let rewound =
            |journey: &Journey, stage: Stage| Checkpoint { journey: journey.before(stage), browser: browser.clone() };
        let Some(exchange) = stop
            .exchange
            .as_ref()
            .filter(|exchange| matches!(exchange.error, None | Some(WireError::Timeout(_) | WireError::Broken(_))))
        else {
            return;
        };
        timeout(PEER_GRACE, self.finished.subscribe().wait_for(|finished| finished.len() == self.clients)).await.ok();
        let mut peers: Vec<Arc<Journey>> =
            self.finished.borrow().iter().filter(|peer| peer.passed(stop.stage)).cloned().collect();
        peers.sort_by(|a, b| a.profile.name.cmp(&b.profile.name));
        journey.controls.others_passed = !peers.is_empty();
        // A refusal may depend on the request. A crash or silence is worth varying only if somebody got past it.
        let refused = matches!(exchange.status(), Some(300..500))
            || (exchange.is_event_stream() && exchange.error.is_some())
            || (stop.stage == Stage::Initialize && matches!(stop.cause(), Some(Cause::RpcError(_))));
        let origin = journey.sign_in.client.as_ref().map(|client| client.origin);
        let is_spent = OptionFuture::from(context.login.as_ref().map(Login::is_spent)).await == Some(true);
        let may_grant = journey.sign_in.client.as_ref().is_none_or(|client| client.is_ours() && !is_spent);
        let changes = variation::changes(journey, stop, &peers, refused || !peers.is_empty(), |difference, journey| {
            on_the_wire(context, difference, journey)
        });
        let allowed = |change: &Change| {
            change.client.is_some()
                || may_grant
                || !(matches!(stop.stage, Stage::Authorize | Stage::Token) || needs_new_grant(change))
        };
        let mut others = 0;
        let mut is_within_limit = |change: &Change| {
            others += usize::from(change.difference != Difference::ProtocolVersion);
            change.difference == Difference::ProtocolVersion || others <= MAX_VARIATIONS
        };
        let changes: Vec<Change> = changes
            .into_iter()
            .filter(allowed)
            .filter(|change| journey.sign_in.bearer.is_none() || !needs_new_grant(change))
            .filter(|change| is_within_limit(change))
            .collect();
        let purpose = Purpose::Client.control(stop.stage);
        let pace = Pace { time_limit: Some(replay::time_limit(journey)), ..Pace::default() };
        let _process = self.turn_at_the_process(context).await;
        let _shared = self.repeats.turns.read().await;
        let passes = async |start: Checkpoint| walk(context, start, purpose, pace).await.journey.passed(stop.stage);
        if origin == Some(Origin::Kept) && matches!(stop.stage, Stage::Authorize | Stage::Token) {
            journey.controls.new_registration_passed = passes(rewound(journey, Stage::Register)).await;
        }
        // Unless the failure repeats, whatever is varied first would take the blame.
        if journey.controls.repeat_passed.is_none()
            && !changes.is_empty()
            && !journey.controls.are_conclusive()
            && !journey.controls.new_registration_passed
            && (may_grant || !stop.stage.is_sign_in())
        {
            journey.controls.repeat_passed = Some(passes(rewound(journey, stop.stage)).await);
        }
        if journey.controls.repeat_passed == Some(true)
            || journey.controls.new_registration_passed
            || journey.controls.are_conclusive()
        {
            return;
        }
        for change in changes {
            let from = if needs_new_grant(&change) { stop.stage.min(Stage::Authorize) } else { stop.stage };
            let mut start = rewound(journey, from);
            if change.difference == Difference::Scope {
                start.journey.sign_in.scope = None;
            }
            if change.client.is_some() {
                start.journey.sign_in.client = change.client;
            }
            start.journey.profile = Arc::new(change.profile);
            let varied = walk(context, start.clone(), purpose, pace).await.journey;
            journey.controls.found_http_sse |= varied.followed_endpoint_event;
            // At the first request a challenge is success enough, but not an endpoint that leads nowhere.
            let passed = varied.passed(stop.stage) && !(varied.followed_endpoint_event && varied.failure().is_some());
            // With a server that fails by chance, some variation passes in the end, so a culprit must hold up.
            let is_a_plain_refusal = stop.stage == Stage::Register && matches!(exchange.status(), Some(400..500));
            let retrials: &[bool] = match passed && !is_a_plain_refusal {
                true if exchange.error.is_some() => &[true, true],
                true => &[true, true, false, false],
                false => &[],
            };
            for &varied in retrials {
                if passes(if varied { start.clone() } else { rewound(journey, from) }).await != varied {
                    (journey.controls.variations, journey.controls.repeat_passed) = (Vec::new(), Some(true));
                    return;
                }
            }
            journey.controls.variations.push(Variation {
                difference: change.difference,
                own: change.own,
                tried: change.tried,
                own_is_known: change.own_is_known,
                passed,
            });
            if passed {
                break;
            }
        }
    }
}

fn needs_new_grant(change: &Change) -> bool {
    matches!(change.difference, Difference::Scope | Difference::Resource)
}

/// What a difference comes to for this server, where the profile's own words would not say.
fn on_the_wire(context: &Context<'_>, difference: Difference, journey: &Journey) -> Option<String> {
    let (profile, version) = (&journey.profile, &journey.profile.behaviour.mcp.version);
    if difference == Difference::ProtocolVersion {
        return Some(match profile.behaviour.mcp.era {
            Era::Legacy => version.clone(),
            Era::LegacyFirst => format!("{version}, else {MODERN}"),
            Era::ModernFirst => format!("{MODERN}, else {version}"),
        });
    }
    let discovery = journey.sign_in.discovery.as_ref()?;
    let words = match difference {
        Difference::Scope => authorize::scope(profile, discovery),
        Difference::Resource => authorize::resource(profile, discovery, &context.endpoint),
        Difference::RedirectUri => Some(text::list(
            [register::redirect_uri(profile, discovery, &context.endpoint)]
                .iter()
                .chain(&profile.behaviour.registration.other_redirect_uris),
        )),
        Difference::ClientAuthentication if journey.sign_in.client.is_some() => {
            context.flow(journey).map(|flow| flow.authentication().to_owned())
        }
        _ => return None,
    };
    Some(words.unwrap_or_else(|| "none".to_owned()))
}

/// A server on this machine rightly refuses a hosted client's web origin, and says nothing by it about the deployed
/// one. This is the client without that header, to be walked anew.
fn without_its_origin(context: &Context<'_>, journey: &Journey) -> Option<Checkpoint> {
    let stop = journey.failure()?;
    if journey.address_waiver != Some(AddressWaiver::Loopback) || journey.refused_origin().is_none() {
        return None;
    }
    let mut headers = journey.profile.behaviour.http.headers.clone();
    headers.retain(|name, _| !name.eq_ignore_ascii_case("origin"));
    let profile = journey.profile.with([(Key::HttpHeaders, serde_json::json!(headers))]).ok()?;
    let mut start = Checkpoint::new(context, &Arc::new(profile));
    start.journey.origin_refused = Some(stop.clone());
    Some(start)
}
