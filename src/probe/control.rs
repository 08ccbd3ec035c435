//! Controls: what is tried after a client fails, to find the one thing that matters. All are bounded.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::sync::{RwLock, watch};
use tokio::time::timeout;

use super::session::{PATIENCE, noise_token, over_fresh_connections, replay};
use super::variation::{self, Change};
use crate::agent::Agent;
use crate::journey::{Brief, Context, Walk, walk};
use crate::mcp::{INVALID_PARAMS, MODERN, SESSION_HEADER, Session};
use crate::oauth::{Client, Login, Origin, authorize, register};
use crate::profile::Profile;
use crate::profile::behaviour::Era;
use crate::quirk::Quirk;
use crate::record::{Controls, Difference, Journey, Stop, Variation, Why};
use crate::stage::Stage;
use crate::wire::{Shared, WireError};
use crate::{edge, lock, text};

const MAX_VARIATIONS: usize = 10;
const FRESH_CONNECTIONS: usize = 6;
/// How long a failed client waits for the others before it is judged without them.
const PEER_GRACE: Duration = Duration::from_secs(2);

/// Where the clients of a run meet.
pub struct Floor {
    clients: usize,
    /// Shared while clients overlap; held whole by one that needs to be alone.
    room: RwLock<()>,
    finished: watch::Sender<Vec<Arc<Journey>>>,
    failed_alone: Mutex<HashSet<(Stage, Why, Option<u16>)>>,
}

impl Floor {
    pub fn new(clients: usize) -> Self {
        Self {
            clients,
            room: RwLock::new(()),
            finished: watch::Sender::new(Vec::new()),
            failed_alone: Mutex::default(),
        }
    }

    /// Walks one client, and looks into its failure if it has one.
    pub async fn walk(&self, context: &Context<'_>, profile: &Arc<Profile>) -> Walk {
        let mut first = {
            let _shared = self.room.read().await;
            walk(context, context.new_journey(profile), Brief::default()).await
        };
        self.finished.send_modify(|finished| finished.push(Arc::new(first.journey.clone())));
        if let Some(stop) = first.journey.failure().cloned() {
            let _shared = self.room.read().await;
            first.journey.controls = replays(context, &first, &stop).await;
        }
        let mut walk = self.alone(context, first).await;
        if let Some(stop) = walk.journey.failure().filter(|stop| stop.is_unexplained()).cloned() {
            self.vary(context, &mut walk.journey, &stop).await;
        }
        walk
    }

    /// Does `work` beside the clients, once one has been served or all have ended. It is given one that reached the server.
    pub async fn beside<T>(&self, context: &Context<'_>, work: impl AsyncFnOnce(Option<Arc<Profile>>) -> T) -> T {
        let (mut served, mut finished) = (context.first_served.subscribe(), self.finished.subscribe());
        tokio::select! {
            _ = served.wait_for(Option::is_some) => {}
            _ = finished.wait_for(|finished| finished.len() == self.clients) => {}
        }
        let contacted =
            finished.borrow().iter().find(|journey| journey.contact.is_some()).map(|journey| journey.profile.clone());
        let reached = served.borrow().clone().or(contacted);
        let _shared = self.room.read().await;
        work(reached).await
    }

    /// Gives a client that may have suffered from the others a turn by itself.
    async fn alone(&self, context: &Context<'_>, mut first: Walk) -> Walk {
        let explained = first.journey.controls.fresh_connections.iter().any(|answer| answer.succeeded());
        let Some(trouble) = crowding(context, &first.journey).filter(|_| !explained) else { return first };
        let signature = (trouble.stage, trouble.why, trouble.exchange.as_ref().and_then(|exchange| exchange.status()));
        let _whole = self.room.write().await;
        if lock(&self.failed_alone).contains(&signature) {
            return first;
        }
        let from = if signature.2 == Some(401) { Stage::Authorize } else { trouble.stage };
        let mut second = walk(context, rewound(&first.journey, from), Brief { serial: true, ..Brief::default() }).await;
        let again =
            second.journey.stop.as_ref().is_some_and(|stop| stop.stage <= trouble.stage && stop.why != Why::NotAsked)
                || troubled_calls(context, &second.journey).len()
                    >= troubled_calls(context, &first.journey).len().max(1)
                    && first.journey.stop.is_none();
        if again {
            lock(&self.failed_alone).insert(signature);
            first.journey.controls.repeat_passed = Some(false);
            return first;
        }
        second.journey.crowded_out = Some(trouble);
        second
    }

    async fn vary(&self, context: &Context<'_>, journey: &mut Journey, stop: &Stop) {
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
        let refused =
            matches!(exchange.status(), Some(300..500)) || (exchange.is_event_stream() && exchange.error.is_some());
        let origin = journey.client.as_ref().map(|client| client.origin);
        let is_spent = OptionFuture::from(context.plan.login.as_ref().map(Login::is_spent)).await == Some(true);
        let may_grant = journey.client.as_ref().is_none_or(|client| client.is_ours() && !is_spent);
        let changes = variation::changes(journey, stop, &peers, refused || !peers.is_empty(), |difference, journey| {
            on_the_wire(context, difference, journey)
        });
        let allowed = |change: &Change| {
            change.client.is_some()
                || may_grant
                || !(matches!(stop.stage, Stage::Authorize | Stage::Token) || needs_new_grant(change))
        };
        let changes: Vec<Change> = changes
            .into_iter()
            .filter(allowed)
            .filter(|change| journey.bearer.is_none() || !needs_new_grant(change))
            .take(MAX_VARIATIONS)
            .collect();
        let brief = Brief { until: Some(stop.stage), patience: Some(PATIENCE), ..Brief::default() };
        let _shared = self.room.read().await;
        let passes = async |start: Journey| walk(context, start, brief.clone()).await.journey.passed(stop.stage);
        if origin == Some(Origin::Kept) && matches!(stop.stage, Stage::Authorize | Stage::Token) {
            journey.controls.new_registration_passed = passes(rewound(journey, Stage::Register)).await;
        }
        // Unless the failure repeats, whatever is varied first would take the blame.
        if journey.controls.repeat_passed.is_none()
            && !changes.is_empty()
            && !journey.controls.new_registration_passed
            && (may_grant || !stop.stage.is_sign_in())
        {
            journey.controls.repeat_passed = Some(passes(rewound(journey, stop.stage)).await);
        }
        if journey.controls.repeat_passed == Some(true)
            || journey.controls.new_registration_passed
            || journey.controls.fresh_connections.iter().any(|answer| answer.succeeded())
        {
            return;
        }
        for change in changes {
            let from = if needs_new_grant(&change) { stop.stage.min(Stage::Authorize) } else { stop.stage };
            let mut start = rewound(journey, from);
            start.scope = start.scope.filter(|_| change.difference != Difference::Scope);
            start.client = change.client.or(start.client);
            start.profile = Arc::new(change.profile);
            let passed = passes(start.clone()).await;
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
    let (profile, version) = (&journey.profile, &journey.profile.does.mcp.version);
    if difference == Difference::ProtocolVersion {
        return Some(match profile.does.mcp.era {
            Era::Legacy => version.clone(),
            Era::LegacyFirst => format!("{version}, else {MODERN}"),
            Era::ModernFirst => format!("{MODERN}, else {version}"),
        });
    }
    let discovery = journey.discovery.as_ref()?;
    let words = match difference {
        Difference::Scope => authorize::scope(profile, discovery),
        Difference::Resource => authorize::resource(profile, discovery, &context.endpoint),
        Difference::RedirectUri => Some(text::list(
            [register::redirect_uri(profile, discovery, &context.endpoint)]
                .iter()
                .chain(&profile.does.registration.other_redirect_uris),
        )),
        Difference::ClientAuthentication if journey.client.is_some() => {
            context.flow(journey).map(|flow| flow.authentication().to_owned())
        }
        _ => return None,
    };
    Some(words.unwrap_or_else(|| "none".to_owned()))
}

/// The journey as it was before a stage.
fn rewound(journey: &Journey, stage: Stage) -> Journey {
    let mut start = Journey {
        stop: None,
        controls: Controls::default(),
        handshake: None,
        catalogue: None,
        calls: None,
        ..journey.clone()
    };
    if stage <= Stage::Token {
        (start.authorized, start.grant) = (false, None);
    }
    if stage <= Stage::Register {
        start.client = None;
    }
    start
}

fn troubled_calls(context: &Context<'_>, journey: &Journey) -> Vec<Stop> {
    let trouble = |call: &crate::record::Call| {
        let (_, reply) = call.sent()?;
        let entry = call.asked.map(|index| &context.plan.contract.calls[index].entry);
        let slow = entry
            .and_then(|entry| entry.max_ms)
            .filter(|budget| reply.exchange.elapsed > Duration::from_millis(*budget))
            .map(|budget| format!("took over {budget} ms"));
        let complaint = reply.complaint().filter(|_| {
            !entry.is_some_and(|entry| entry.is_error)
                && !reply.needed_person
                && reply.error_code() != Some(INVALID_PARAMS)
                && !reply.exchange.status_in(&[401, 403])
        });
        Some(
            Stop::new(Stage::Calls, Why::Denied, format!("{}: {}", call.tool, complaint.or(slow)?)).at(&reply.exchange),
        )
    };
    journey.calls.iter().flatten().filter_map(trouble).collect()
}

/// A failure that overlapping requests could have caused.
pub fn crowding(context: &Context<'_>, journey: &Journey) -> Option<Stop> {
    let Some(stop) = &journey.stop else {
        return troubled_calls(context, journey)
            .into_iter()
            .find(|call| call.exchange.as_ref().is_some_and(|exchange| exchange.overlapped));
    };
    let exchange = stop.exchange.as_ref().filter(|exchange| stop.is_unexplained() && !exchange.cut_short())?;
    let overloaded = match &exchange.error {
        Some(error) => matches!(error, WireError::Timeout(_) | WireError::Broken(_) | WireError::Exited(_)),
        None => {
            matches!(exchange.status(), Some(409 | 423 | 500..))
                || (stop.stage >= Stage::Initialize && exchange.succeeded())
                || (exchange.status_in(&[429]) && exchange.retry_after().is_none())
        }
    };
    // A server with room for one session drops each when the next begins.
    let lost_session = edge::lost_session(exchange) && exchange.request.headers.get(SESSION_HEADER).is_some();
    // One with room for one grant a user does the same to tokens.
    let lost_token = stop.stage >= Stage::Initialize
        && exchange.status_in(&[401])
        && journey.grant.is_some()
        && journey.client.as_ref().is_some_and(Client::is_ours);
    let displaced = (lost_session || lost_token) && context.plan.profiles.len() > 1;
    ((overloaded && exchange.overlapped) || displaced).then(|| stop.clone())
}

/// The failing request again, with its token, its session or its caching changed.
async fn replays(context: &Context<'_>, first: &Walk, stop: &Stop) -> Controls {
    let mut controls = Controls::default();
    let Some(exchange) = &stop.exchange else { return controls };
    let agent = Agent { patience: Some(PATIENCE), ..Agent::new(&context.wire, &first.journey.profile) };
    let mut session = Session::new(&agent, &context.endpoint, first.journey.token(), false);
    let request = || exchange.request.clone();
    let again =
        async |session: &Session, request| -> Option<Shared> { Some(replay(context, session, request).await.exchange) };
    if stop.stage >= Stage::Initialize
        && exchange.status_in(&[401])
        && first.journey.token().is_some()
        && request().method == http::Method::POST
    {
        controls.garbage_token = again(&session, request().made_up_bearer(&noise_token())).await;
        controls.no_token = again(&session, request().bearer(None)).await;
    }
    if let Some(id) = exchange.request.headers.get(SESSION_HEADER).filter(|_| edge::lost_session(exchange)) {
        (session.id, session.version) =
            (Some(id.to_owned()), first.journey.handshake.as_ref().map(|handshake| handshake.version.clone()));
        controls.fresh_connections = over_fresh_connections(context, &session, FRESH_CONNECTIONS).await;
        controls.no_session = again(&session, request().header(SESSION_HEADER, "")).await;
    }
    let from_metadata = matches!(stop.why, Why::NoMetadata | Why::BadMetadata | Why::InsecureUrl | Why::NoRegistration)
        || matches!(stop.why, Why::Quirk(quirk) if stop.stage == Stage::Discovery && quirk != Quirk::ChallengeMissing);
    if from_metadata && edge::cache_hit(exchange).is_some() {
        let mut uncached = request().header("cache-control", "no-cache");
        uncached.url.query_pairs_mut().append_pair("mcp-smoke", &text::random_id());
        controls.uncached = Some(context.wire.send(uncached).await.exchange);
    }
    controls
}
