//! Probes of the authorization server, each on a grant of its own.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::join_all;

use super::audience;
use super::session::replay;
use crate::base::text::random_id;
use crate::check::{self, Check, grants as checks, token_endpoint};
use crate::inspect::challenge;
use crate::model::exchange::WireError;
use crate::model::exchange::{Access, ExchangeRef, Request};
use crate::model::oauth::{Grant, StaticClient};
use crate::model::profile::Profile;
use crate::model::quirk::Quirk;
use crate::model::record::{Cause, GrantProbes, Journey, Redemption, Refresh, Stop, Transport};
use crate::model::side_effect::Resource;
use crate::model::stage::Stage;
use crate::protocol::agent::Agent;
use crate::protocol::mcp::Session;
use crate::protocol::oauth::authorize::{Code, Flow};
use crate::protocol::oauth::token::AuthorizationGrant;
use crate::protocol::oauth::{Browser, discovery, register};
use crate::run::Context;
use crate::run::journey::Walk;

const UNREGISTERED_REDIRECT: &str = "https://unregistered.invalid/callback";
/// How often a probe is begun, each time on a new grant, while it gets no answer.
const MAX_TRIES: usize = 5;
/// About how many round trips the probes of a session add to their lane.
const SESSION_PROBES_LOAD: usize = 3;
/// Servers let a code live for a minute or more.
const YOUNG_CODE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
pub enum Task {
    RefreshedToken,
    ReusedRefresh,
    WrongVerifier,
    NoVerifier,
    NoChallenge,
    ReplayedCode,
    ForeignRedirect,
    OtherAudience,
}

/// Probes may start grants only with a client that nobody else uses.
pub fn has_own_client(context: &Context<'_>, journey: &Journey) -> bool {
    journey.sign_in.client.as_ref().is_some_and(|client| client.is_ours() && !context.cleanup.is_shared(client))
}

/// Spreads the tasks over the clients that this tester registered.
pub fn share_out(context: &Context<'_>, journeys: &[Arc<Journey>], lead: Option<usize>) -> Vec<Vec<Task>> {
    // With the requests that each adds to its lane. The first two need the refreshed grant to stand still.
    let tasks: [(Task, &Check, usize); 8] = [
        (Task::RefreshedToken, &checks::REFRESH, 1),
        (Task::ReusedRefresh, &checks::ROTATION, 2),
        (Task::NoChallenge, &checks::PKCE, 2),
        (Task::ReplayedCode, &checks::CODE_REPLAY, 3),
        (Task::WrongVerifier, &checks::PKCE, 2),
        (Task::NoVerifier, &checks::PKCE, 2),
        (Task::OtherAudience, &check::audience::CHECK, 3),
        (Task::ForeignRedirect, &checks::REDIRECT_URI, 0),
    ];
    let mut lanes = vec![Vec::new(); journeys.len()];
    let mut loads = vec![0; journeys.len()];
    if let Some(lead) = lead {
        loads[lead] = SESSION_PROBES_LOAD;
    }
    for (task, _, requests) in tasks.into_iter().filter(|(_, check, _)| context.plan.wants(check)) {
        let able = (0..journeys.len()).filter(|index| can_do(context, &journeys[*index], task));
        if let Some(index) = able.min_by_key(|index| loads[*index]) {
            loads[index] += requests;
            lanes[index].push(task);
        }
    }
    lanes
}

fn can_do(context: &Context<'_>, journey: &Journey, task: Task) -> bool {
    let Some(grant) = &journey.sign_in.grant else { return false };
    let is_public = journey.sign_in.client.as_ref().is_some_and(|client| client.secret.is_none());
    let may_start_grants = has_own_client(context, journey);
    match task {
        Task::RefreshedToken => grant.refresh.is_some() && journey.passed(Stage::Tools),
        Task::ReusedRefresh => may_start_grants && grant.refresh.is_some(),
        Task::NoChallenge => may_start_grants && is_public,
        Task::OtherAudience => may_start_grants && audience::other_resource(context, journey).is_some(),
        Task::WrongVerifier | Task::NoVerifier | Task::ReplayedCode | Task::ForeignRedirect => may_start_grants,
    }
}

struct Prober<'a> {
    context: &'a Context<'a>,
    flow: Flow,
    browser: Browser,
    /// A request that was served with the client's first token.
    served: Option<Request>,
    /// A code that has been redeemed, to be sent again in place of a new one.
    spent_code: Option<Code>,
}

/// Starts no grant where the server is sound, so it need not wait its turn.
pub async fn foreign_redirect(
    context: &Context<'_>,
    Walk { journey, browser, .. }: &Walk,
    tasks: &[Task],
) -> Option<Result<(bool, Option<ExchangeRef>), Stop>> {
    if !tasks.contains(&Task::ForeignRedirect) {
        return None;
    }
    let client = journey.sign_in.client.as_ref()?;
    // The second shows a server that compares only the start.
    let uris = [UNREGISTERED_REDIRECT.to_owned(), format!("{}-unregistered", client.redirect_uri)];
    let tries =
        join_all(uris.map(async |uri| Some(Prober::new(context, journey, browser)?.redirect_to(uri).await))).await;
    // The worse counts, and a try without an answer is worse than a refusal.
    tries.into_iter().flatten().min_by_key(|outcome| match outcome {
        Ok((true, _)) => 0,
        Err(stop) if stop.is_transient() => 1,
        Ok((false, _)) => 2,
        Err(_) => 3,
    })
}

/// The probes of one client may have revoked what those of another were using, so a refresh that went wrong is
/// tried again, alone and on a new grant. That one is refreshed twice, to tell a dead successor from a race.
pub async fn second_look(
    context: &Context<'_>,
    Walk { journey, browser, .. }: &Walk,
    tasks: &[Task],
    probes: &mut GrantProbes,
) {
    let Some(mut prober) = Prober::new(context, journey, browser) else { return };
    let mut failures: Vec<Stop> = probes.unanswered().into_iter().collect();
    for _ in 0..MAX_TRIES {
        match prober.refresh_anew(tasks.contains(&Task::ReusedRefresh)).await {
            Ok(again) => {
                probes.refreshes = again.refreshes;
                probes.after_reuse = again.after_reuse;
                probes.spent_refusal = again.spent_refusal;
                let Some(stop) = probes.unanswered() else { return note_recoveries(context, &failures) };
                failures.push(stop);
            }
            Err(stop) if stop.is_transient() => failures.push(stop),
            Err(_) => return,
        }
        if !failures.last().is_some_and(|last| may_try_again(last, failures.len() - 1)) {
            return;
        }
        context.wire.rest(PAUSE).await;
    }
}

/// Whether a probe that has failed like this, in its `tries`th try, is begun again.
fn may_try_again(stop: &Stop, tries: usize) -> bool {
    // The wire has waited for a rate limit as long as it may, and a time-out is too slow to be had thrice.
    let Some(answer) = &stop.exchange else { return false };
    let most = if matches!(answer.error, Some(WireError::Timeout(_))) { 2 } else { MAX_TRIES };
    answer.is_transient() && !answer.is_rate_limit() && !answer.cut_short() && tries < most
}

fn note_recoveries(context: &Context<'_>, failures: &[Stop]) {
    for answer in failures.iter().filter_map(|stop| stop.exchange.as_ref()) {
        context.wire.note_recovery(answer);
    }
}

/// A refusal on the way to a probe is not the refusal that the probe looks for.
fn unprepared(stop: Stop) -> Stop {
    stop.caused_by(Cause::Unprepared)
}

/// With a token from `--header` no client signs in, so the token endpoint is found and asked here. It gets a client
/// id that is made up like the code, since nothing is registered.
pub async fn made_up_code(context: &Context<'_>, tester: &Arc<Profile>, challenge: &ExchangeRef) -> Option<Redemption> {
    if !challenge.status_in(&[401]) || !context.plan.wants(&token_endpoint::CHECK) {
        return None;
    }
    let agent = Agent { persistent: true, ..Agent::new(&context.wire, tester) };
    // What is odd about the metadata is not looked into here.
    let mut journey = Journey::new(tester, Quirk::ALL.to_vec());
    let found = discovery::discover(&agent, &context.endpoint, challenge::read(challenge), &mut journey.quirks).await;
    let found = found.ok().filter(|found| found.server.is_some())?;
    let nobody = StaticClient { client_id: "mcp-smoke-made-up".to_owned(), client_secret: None, redirect_uri: None };
    journey.sign_in.client = Some(register::given(&nobody, &found, UNREGISTERED_REDIRECT.to_owned()));
    journey.sign_in.discovery = Some(found);
    let prober = Prober::new(context, &journey, &Browser::unattended(None))?;
    Some(prober.noted(prober.flow.request_token(AuthorizationGrant::MadeUpCode).await))
}

pub async fn probe(context: &Context<'_>, Walk { journey, browser, .. }: &Walk, tasks: &[Task]) -> GrantProbes {
    let mut probes = GrantProbes::default();
    let Some(mut prober) = Prober::new(context, journey, browser) else { return probes };
    let spent = journey.sign_in.grant.as_ref().and_then(|grant| grant.refresh.as_deref());
    if let Some(token) = spent
        && context.plan.wants(&checks::REFRESH)
    {
        let outcome = prober.refresh(token).await;
        let mut used = None;
        if let Ok(grant) = &outcome
            && tasks.contains(&Task::RefreshedToken)
        {
            used = Some(prober.present(grant).await);
        }
        probes.refreshes.push(Refresh { client: journey.profile.name.clone(), outcome, used });
    }
    for task in tasks {
        match task {
            Task::ReusedRefresh => {
                let (Some(spent), Some(Refresh { outcome: Ok(grant), .. })) = (spent, probes.refreshes.first()) else {
                    continue;
                };
                match grant.refresh.as_deref().filter(|successor| *successor != spent) {
                    Some(successor) => {
                        let successor = successor.to_owned();
                        prober.reuse(spent, &successor, &mut probes).await;
                    }
                    // With no successor, the client has only this token to go on with.
                    None => probes.refreshes[0].outcome = prober.refresh(spent).await,
                }
            }
            Task::WrongVerifier => probes.wrong_verifier = Some(prober.until_answered(*task).await),
            Task::NoVerifier => probes.no_verifier = Some(prober.until_answered(*task).await),
            Task::NoChallenge => probes.no_challenge = Some(prober.until_answered(*task).await),
            Task::ReplayedCode => {
                // A server may forget a client's earlier code when it starts another grant.
                let is_first = tasks.iter().take_while(|other| *other != task).all(|one| *one == Task::RefreshedToken);
                prober.spent_code = own_code(journey).filter(|_| is_first);
                probes.replayed_code = Some(prober.until_answered(*task).await);
            }
            Task::OtherAudience => {
                let own = mem::replace(&mut prober.flow.resource, audience::other_resource(context, journey));
                let issued = prober.until_answered(*task).await;
                prober.flow.resource = own;
                probes.other_audience = Some(Box::pin(audience::present_if_foreign(context, journey, issued)).await);
                // While the token still lives.
                context.cleanup.remove_own(&context.wire, &journey.profile.name, Resource::Session).await;
            }
            Task::RefreshedToken | Task::ForeignRedirect => {}
        }
    }
    probes
}

/// The code of the client's own sign-in, while it is too young to be refused for its age.
fn own_code(journey: &Journey) -> Option<Code> {
    let redemption = &journey.sign_in.grant.as_ref()?.exchange;
    if redemption.started.elapsed().ok()? > YOUNG_CODE {
        return None;
    }
    let field = |name: &str| {
        let mut fields = url::form_urlencoded::parse(&redemption.request.body);
        fields.find(|(own, _)| own == name).map(|(_, value)| value.into_owned())
    };
    Some(Code { code: field("code")?, verifier: field("code_verifier") })
}

impl<'a> Prober<'a> {
    fn new(context: &'a Context<'a>, journey: &Journey, browser: &Browser) -> Option<Self> {
        let mut flow = context.flow(journey)?;
        flow.agent.persistent = true;
        let handshake = journey.handshake.as_ref().filter(|handshake| handshake.transport == Transport::StreamableHttp);
        let served = handshake.map(|handshake| handshake.exchange.request.clone());
        Some(Self { context, flow, browser: browser.clone(), served, spent_code: None })
    }

    /// Has a grant that came of a probe tidied with the rest.
    fn noted(&self, outcome: Redemption) -> Redemption {
        if let Ok(grant) = &outcome {
            self.context.cleanup.grant(&self.flow, grant);
        }
        outcome
    }

    async fn refresh(&self, token: &str) -> Redemption {
        let outcome = self.noted(self.flow.refresh(token).await);
        if outcome.as_ref().is_ok_and(|grant| grant.refresh.as_ref().is_some_and(|successor| successor != token)) {
            self.context.cleanup.replaced(token);
        }
        outcome
    }

    /// Sends a spent token again, and then, unless that is tolerated, the one that replaced it.
    async fn reuse(&self, spent: &str, successor: &str, probes: &mut GrantProbes) {
        probes.after_reuse = Some(match self.refresh(spent).await {
            // Nothing shows that the spent token was even seen.
            Err(stop) if stop.is_transient() => Err(stop),
            Err(stop) => {
                probes.spent_refusal.clone_from(&stop.exchange);
                let is_dead = stop.exchange.is_some_and(|answer| answer.json()["error"] == "invalid_grant");
                self.context.cleanup.refuses_replaced.store(is_dead, Relaxed);
                self.refresh(successor).await
            }
            tolerated => tolerated,
        });
    }

    async fn redeem(&self, code: &Code) -> Redemption {
        self.noted(self.flow.redeem(code).await)
    }

    async fn code(&mut self) -> Result<Code, Stop> {
        self.flow.authorize(&mut self.browser).await.map_err(unprepared)
    }

    /// Shows the server a token, in a request that has worked with another.
    async fn present(&self, grant: &Grant) -> ExchangeRef {
        let session =
            Session::new(&self.flow.agent, &self.context.endpoint, Access::Token(grant.access.clone()), false);
        let request = match &self.served {
            Some(served) => served.clone().bearer(Some(&grant.access)),
            None => session.stream_request(),
        };
        let answer = replay(self.context, &session, request.with(|options| options.persistent = true)).await.exchange;
        // While the token still lives.
        self.context.cleanup.remove_own(&self.context.wire, &self.flow.agent.profile.name, Resource::Session).await;
        answer
    }

    /// Takes a new grant and refreshes it twice. With `reuses`, the token that was spent last is then sent again.
    async fn refresh_anew(&mut self, reuses: bool) -> Result<GrantProbes, Stop> {
        let code = self.code().await?;
        let grant = self.redeem(&code).await?;
        let mut token = grant.refresh.ok_or_else(|| unprepared(Stop::answer(Stage::Token, &grant.exchange)))?;
        let mut outcome = self.refresh(&token).await;
        if let Ok(grant) = &outcome {
            token = grant.refresh.clone().unwrap_or(token);
            outcome = self.refresh(&token).await.map_err(|stop| stop.because("that was the grant's second refresh"));
        }
        let mut probes = GrantProbes::default();
        let mut used = None;
        if let Ok(grant) = &outcome {
            used = Some(self.present(grant).await);
            if let Some(successor) = &grant.refresh
                && reuses
                && *successor != token
            {
                self.reuse(&token, successor, &mut probes).await;
            }
        }
        probes.refreshes.push(Refresh { client: self.flow.agent.profile.name.clone(), outcome, used });
        Ok(probes)
    }

    /// A code is spent by a request that gets no answer too, so each try takes a new one.
    async fn until_answered(&mut self, task: Task) -> Redemption {
        let mut failures = Vec::new();
        loop {
            let outcome = match task {
                Task::WrongVerifier => self.redeem_with(Some(random_id() + &random_id())).await,
                Task::NoVerifier => self.redeem_with(None).await,
                Task::NoChallenge => self.without_pkce().await,
                Task::OtherAudience => self.new_grant().await,
                _ => self.replay_code().await,
            };
            match outcome {
                Err(stop) if may_try_again(&stop, failures.len() + 1) => failures.push(stop),
                Err(stop) if stop.is_transient() => return Err(stop),
                answered => {
                    note_recoveries(self.context, &failures);
                    return answered;
                }
            }
            self.context.wire.rest(PAUSE).await;
        }
    }

    async fn redeem_with(&mut self, verifier: Option<String>) -> Redemption {
        let code = Code { verifier, ..self.code().await? };
        self.redeem(&code).await
    }

    async fn without_pkce(&mut self) -> Redemption {
        let pending = self.flow.begin(false)?;
        let back = self.flow.browse(&pending, &mut self.browser).await?;
        self.redeem(&Code { verifier: None, ..self.flow.finish(pending, &back.url)? }).await
    }

    async fn new_grant(&mut self) -> Redemption {
        let code = self.flow.authorize(&mut self.browser).await?;
        self.redeem(&code).await
    }

    async fn replay_code(&mut self) -> Redemption {
        if let Some(code) = self.spent_code.take() {
            return self.redeem(&code).await;
        }
        let code = self.code().await?;
        self.redeem(&code).await.map_err(unprepared)?;
        self.redeem(&code).await
    }

    async fn redirect_to(&mut self, uri: String) -> Result<(bool, Option<ExchangeRef>), Stop> {
        let mut flow = self.flow.clone();
        flow.client.redirect_uri = uri;
        let back = flow.browse(&flow.begin(true)?, &mut self.browser).await?;
        Ok((back.url.query_pairs().any(|(name, _)| name == "code"), back.exchange))
    }
}

impl GrantProbes {
    pub(super) fn has_refresh_trouble(&self) -> bool {
        let troubled = |refresh: &Refresh| {
            refresh.outcome.as_ref().is_err_and(|stop| !stop.is_unfinished())
                || refresh.used.as_deref().is_some_and(challenge::faults_the_token)
        };
        self.refreshes.iter().any(troubled) || matches!(&self.after_reuse, Some(Err(stop)) if !stop.is_unfinished())
    }

    /// A refresh that got no answer.
    fn unanswered(&self) -> Option<Stop> {
        let outcomes = self.refreshes.iter().map(|refresh| &refresh.outcome).chain(&self.after_reuse);
        outcomes.filter_map(|outcome| outcome.as_ref().err()).find(|stop| stop.is_transient()).cloned()
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.refreshes.extend(other.refreshes);
        self.wrong_verifier = self.wrong_verifier.take().or(other.wrong_verifier);
        self.no_verifier = self.no_verifier.take().or(other.no_verifier);
        self.no_challenge = self.no_challenge.take().or(other.no_challenge);
        self.replayed_code = self.replayed_code.take().or(other.replayed_code);
        self.foreign_redirect = self.foreign_redirect.take().or(other.foreign_redirect);
        self.spent_refusal = self.spent_refusal.take().or(other.spent_refusal);
        self.other_audience = self.other_audience.take().or(other.other_audience);
        self.after_reuse = self.after_reuse.take().or(other.after_reuse);
    }
}
