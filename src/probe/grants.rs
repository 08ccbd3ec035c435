//! Probes of the authorization server, each on a grant of its own.

use std::sync::Arc;

use futures_util::future::{OptionFuture, join_all};

use super::session::PATIENCE;
use crate::check::{Check, grants as checks};
use crate::journey::Context;
use crate::mcp::Session;
use crate::oauth::authorize::{Code, Flow};
use crate::oauth::{Grant, Jar};
use crate::record::{GrantProbes, Journey, Redemption, Refresh, Stop};
use crate::stage::Stage;
use crate::text::random_id;
use crate::wire::Shared;

const UNREGISTERED_REDIRECT: &str = "https://unregistered.invalid/callback";

#[derive(Clone, Copy, PartialEq)]
pub enum Task {
    RefreshedToken,
    ReusedRefresh,
    WrongVerifier,
    NoVerifier,
    NoChallenge,
    ReplayedCode,
    ForeignRedirect,
}

/// Spreads the tasks over the clients that this tester registered.
pub fn share_out(context: &Context<'_>, journeys: &[Arc<Journey>], lead: Option<usize>) -> Vec<Vec<Task>> {
    // With the requests that each adds to its lane. The first two need the refreshed grant to stand still.
    let tasks: [(Task, &Check, usize); 7] = [
        (Task::RefreshedToken, &checks::REFRESH, 1),
        (Task::ReusedRefresh, &checks::ROTATION, 2),
        (Task::NoChallenge, &checks::PKCE, 2),
        (Task::ReplayedCode, &checks::CODE_REPLAY, 3),
        (Task::WrongVerifier, &checks::PKCE, 2),
        (Task::NoVerifier, &checks::PKCE, 2),
        (Task::ForeignRedirect, &checks::REDIRECT_URI, 0),
    ];
    let mut lanes = vec![Vec::new(); journeys.len()];
    let mut loads: Vec<usize> = (0..journeys.len()).map(|index| if Some(index) == lead { 3 } else { 0 }).collect();
    for (task, _, requests) in tasks.into_iter().filter(|(_, check, _)| context.plan.skip.wants(check)) {
        let fits = |journey: &Journey| match (&journey.client, &journey.grant) {
            (_, Some(grant)) if task == Task::RefreshedToken => grant.refresh.is_some() && journey.passed(Stage::Tools),
            (Some(client), Some(grant)) => {
                client.is_ours()
                    && (task != Task::NoChallenge || client.secret.is_none())
                    && (task != Task::ReusedRefresh || grant.refresh.is_some())
            }
            _ => false,
        };
        if let Some(index) =
            (0..journeys.len()).filter(|index| fits(&journeys[*index])).min_by_key(|index| loads[*index])
        {
            loads[index] += requests;
            lanes[index].push(task);
        }
    }
    lanes
}

struct Prober<'a> {
    context: &'a Context<'a>,
    flow: Flow,
    jar: Jar,
}

/// Starts no grant where the server is sound, so it need not wait its turn.
pub async fn foreign_redirect(
    context: &Context<'_>,
    journey: &Journey,
    tasks: &[Task],
) -> Option<Result<(bool, Shared), Stop>> {
    let client = journey.client.as_ref().filter(|_| tasks.contains(&Task::ForeignRedirect))?;
    // The second shows a server that compares only the start.
    let uris = [UNREGISTERED_REDIRECT.to_owned(), format!("{}-unregistered", client.redirect_uri)];
    let tries = join_all(uris.map(async |uri| Some(Prober::new(context, journey)?.redirect_to(uri).await))).await;
    tries.into_iter().flatten().min_by_key(|outcome| outcome.as_ref().map_or(2, |(with_code, _)| u8::from(!with_code)))
}

/// The probes of one client may have revoked what those of another were using, so a refresh that went wrong is
/// tried again, alone and on a new grant. That one is refreshed twice, to tell a dead successor from a race.
pub async fn second_look(context: &Context<'_>, journey: &Journey, first: &mut GrantProbes) -> Option<()> {
    let mut prober = Prober::new(context, journey)?;
    let code = prober.code().await?;
    let token = prober.redeem(&code).await.ok()?.refresh?;
    let (mut outcome, mut token) = (prober.refresh(&token).await, token);
    if let Ok(grant) = &outcome {
        token = grant.refresh.clone().unwrap_or(token);
        outcome = prober.refresh(&token).await.map_err(|stop| stop.because("that was the grant's second refresh"));
    }
    let used = OptionFuture::from(outcome.as_ref().ok().map(|grant| prober.present(grant))).await;
    let successor = outcome
        .as_ref()
        .ok()
        .and_then(|grant| grant.refresh.as_deref())
        .filter(|next| *next != token && first.after_reuse.is_some());
    first.after_reuse = OptionFuture::from(successor.map(|successor| prober.reuse(&token, successor))).await;
    first.refreshes = vec![Refresh { client: journey.profile.name.clone(), outcome, used }];
    Some(())
}

pub async fn probe(context: &Context<'_>, journey: &Journey, tasks: &[Task]) -> GrantProbes {
    let mut probes = GrantProbes::default();
    let Some(mut prober) = Prober::new(context, journey) else { return probes };
    let spent = journey.grant.as_ref().and_then(|grant| grant.refresh.as_deref());
    if let Some(token) = spent.filter(|_| context.plan.skip.wants(&checks::REFRESH)) {
        let outcome = prober.refresh(token).await;
        let used = match outcome.as_ref().ok().filter(|_| tasks.contains(&Task::RefreshedToken)) {
            Some(grant) => Some(prober.present(grant).await),
            None => None,
        };
        probes.refreshes.push(Refresh { client: journey.profile.name.clone(), outcome, used });
    }
    for task in tasks {
        match task {
            Task::ReusedRefresh => {
                let Some((spent, grant)) =
                    spent.zip(probes.refreshes.first().and_then(|refresh| refresh.outcome.as_ref().ok()))
                else {
                    continue;
                };
                match grant.refresh.as_deref().filter(|successor| *successor != spent) {
                    Some(successor) => probes.after_reuse = Some(prober.reuse(spent, successor).await),
                    // With no successor, the client has only this token to go on with.
                    None => probes.refreshes[0].outcome = prober.refresh(spent).await,
                }
            }
            Task::WrongVerifier => probes.wrong_verifier = prober.redeem_with(Some(random_id() + &random_id())).await,
            Task::NoVerifier => probes.no_verifier = prober.redeem_with(None).await,
            Task::NoChallenge => probes.no_challenge = Some(prober.without_pkce().await),
            Task::ReplayedCode => probes.replayed_code = prober.replay_code().await,
            Task::RefreshedToken | Task::ForeignRedirect => {}
        }
    }
    probes
}

impl<'a> Prober<'a> {
    fn new(context: &'a Context<'a>, journey: &Journey) -> Option<Self> {
        let mut flow = context.flow(journey)?;
        flow.agent.patience = Some(PATIENCE * 2);
        Some(Self { context, flow, jar: journey.jar.clone() })
    }

    fn noted(&self, outcome: Redemption) -> Redemption {
        outcome.inspect(|grant| self.context.ledger.grant(&self.flow, grant))
    }

    async fn refresh(&self, token: &str) -> Redemption {
        let outcome = self.noted(self.flow.refresh(token).await);
        if outcome.as_ref().is_ok_and(|grant| grant.refresh.as_ref().is_some_and(|successor| successor != token)) {
            self.context.ledger.replaced(&self.flow, token);
        }
        outcome
    }

    /// Sends a spent token again, and then, unless that is tolerated, the one that replaced it.
    async fn reuse(&self, spent: &str, successor: &str) -> Redemption {
        match self.refresh(spent).await {
            Err(stop) => {
                let is_dead = stop.exchange.is_some_and(|answer| answer.json()["error"] == "invalid_grant");
                self.context.ledger.refuses_replaced.store(is_dead, std::sync::atomic::Ordering::Relaxed);
                self.refresh(successor).await
            }
            tolerated => tolerated,
        }
    }

    async fn redeem(&self, code: &Code) -> Redemption {
        self.noted(self.flow.redeem(code).await)
    }

    async fn code(&mut self) -> Option<Code> {
        self.flow.authorize(self.context.plan.login.as_ref(), &mut self.jar).await.ok()
    }

    /// Shows the server a token outside any session: only a challenge says that the token is at fault.
    async fn present(&self, grant: &Grant) -> Shared {
        let session = Session::new(&self.flow.agent, &self.context.endpoint, Some(&grant.access), false);
        session.send(session.prepare_ping()).await.exchange
    }

    async fn redeem_with(&mut self, verifier: Option<String>) -> Option<Redemption> {
        let code = Code { verifier, ..self.code().await? };
        Some(self.redeem(&code).await)
    }

    async fn without_pkce(&mut self) -> Redemption {
        let pending = self.flow.begin(false)?;
        let (callback, _) = self.flow.browse(&pending, self.context.plan.login.as_ref(), &mut self.jar).await?;
        self.redeem(&Code { verifier: None, ..self.flow.finish(pending, &callback)? }).await
    }

    async fn replay_code(&mut self) -> Option<Redemption> {
        let code = self.code().await?;
        self.redeem(&code).await.ok()?;
        Some(self.redeem(&code).await)
    }

    async fn redirect_to(&mut self, uri: String) -> Result<(bool, Shared), Stop> {
        let mut flow = self.flow.clone();
        flow.client.redirect_uri = uri;
        let (callback, exchange) =
            flow.browse(&flow.begin(true)?, self.context.plan.login.as_ref(), &mut self.jar).await?;
        Ok((callback.query_pairs().any(|(name, _)| name == "code"), exchange))
    }
}

impl GrantProbes {
    pub(super) fn has_refresh_trouble(&self) -> bool {
        let troubled = |refresh: &Refresh| {
            refresh.outcome.as_ref().is_err_and(|stop| !stop.is_unfinished()) || refresh.refusal().is_some()
        };
        self.refreshes.iter().any(troubled) || matches!(self.after_reuse, Some(Err(_)))
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.refreshes.extend(other.refreshes);
        self.wrong_verifier = self.wrong_verifier.take().or(other.wrong_verifier);
        self.no_verifier = self.no_verifier.take().or(other.no_verifier);
        self.no_challenge = self.no_challenge.take().or(other.no_challenge);
        self.replayed_code = self.replayed_code.take().or(other.replayed_code);
        self.foreign_redirect = self.foreign_redirect.take().or(other.foreign_redirect);
        self.after_reuse = self.after_reuse.take().or(other.after_reuse);
    }
}
