//! Starting the server as a process, and the handshake with it.

use std::time::Duration;

use super::handshake::{Discovered, may_be_modern_only};
use super::{Checkpoint, Pace, Purpose, Walk, Walker};
use crate::model::contract::Scope;
use crate::model::describe;
use crate::model::exchange::WireError;
use crate::model::profile::behaviour::Era;
use crate::model::quirk::Quirk;
use crate::model::record::Stop;
use crate::model::stage::Stage;
use crate::protocol::mcp::Session;
use crate::run::Context;

impl Walker<'_> {
    pub(super) async fn handshake_over_stdio(&mut self) -> Result<Session, Stop> {
        let behaviour = self.agent.profile.behaviour.clone();
        self.restart().await?;
        let mut probe = None;
        if behaviour.stdio.probes {
            match self.discover_server(Some(Duration::from_secs(behaviour.stdio.probe_seconds.into()))).await? {
                Discovered::Session(session) => return Ok(*session),
                Discovered::FallBack(answer) => probe = Some(answer),
            }
        }
        let trouble = probe.as_ref().and_then(|probe| probe.error.as_ref());
        if matches!(trouble, Some(WireError::Exited(_))) {
            self.restart().await?;
        }
        let outcome = self.initialize().await;
        // A server that is slow to start meets the probe only after the client has given up on it.
        let unheard = matches!(trouble, Some(WireError::Timeout(_)));
        if (unheard || (probe.is_none() && behaviour.mcp.era == Era::LegacyFirst))
            && outcome.as_ref().is_err_and(may_be_modern_only)
            && let Ok(Discovered::Session(session)) = self.discover_server(None).await
        {
            return Ok(*session);
        }
        let session = outcome?;
        let Some(probe) = &probe else { return Ok(session) };
        let quirk = if matches!(trouble, Some(WireError::Exited(_))) {
            Quirk::DiscoverEndsProcess
        } else if session.was_ignored() {
            Quirk::DiscoverIgnored
        } else {
            return Ok(session);
        };
        self.journey.quirks.record_or_stop(Stage::Initialize, quirk.seen(describe::exchange(probe)).at(probe))?;
        Ok(session)
    }

    async fn restart(&mut self) -> Result<(), Stop> {
        self.end_process().await;
        let started = self.new_session().with_process().await;
        self.started = Some(started.map_err(|failure| Stop::answer(Stage::Connect, &failure))?);
        Ok(())
    }

    async fn end_process(&mut self) {
        if let Some(process) = self.started.take().and_then(|session| session.process) {
            process.end().await;
        }
    }

    /// Adds what the process printed to a silence that it may explain, and ends it unless the tester needs it still.
    pub(super) async fn leave_process(&mut self) {
        let Some(process) = self.started.as_ref().and_then(|session| session.process.clone()) else { return };
        let timed_out = |stop: &mut Stop| {
            stop.exchange.as_ref().is_some_and(|exchange| matches!(exchange.error, Some(WireError::Timeout(_))))
        };
        if let Some(mut stop) = self.journey.stop.take_if(timed_out) {
            if let Some(line) = process.noise.get() {
                stop = stop.because(&format!("stdout had a line that is no JSON-RPC message: {line}"));
            }
            let stderr = process.stderr.words();
            if !stderr.is_empty() {
                stop = stop.because(&format!("stderr: {stderr}"));
            }
            self.journey.stop = Some(stop);
        }
        if self.purpose.imitates_a_client() || self.session.is_none() {
            self.session = None;
            self.end_process().await;
        }
    }
}

/// A scope's calls, in the session of a walk that is over: a process has no tokens to tell scopes apart by.
pub async fn revisit(context: &Context<'_>, first: &Walk, scope: &Scope) -> Walk {
    let start = Checkpoint { journey: first.journey.clone(), browser: first.browser.clone() };
    let mut walker = Walker::new(context, start, Purpose::Scope(scope), Pace::default());
    if let Some(session) = &first.session
        && first.journey.stop.is_none()
    {
        walker.journey.stop = walker.call_tools(session).await.err();
    }
    Walk { journey: walker.journey, browser: walker.browser, session: first.session.clone() }
}
