//! The dry-run probe. It is sent only when the live schema proves that the server knows the argument.

use std::time::Duration;

use serde_json::{Map, Value};

use crate::check;
use crate::config::contract::{READ, WriteProbe};
use crate::config::file::Witness;
use crate::journey::{Context, Walk, attempt};
use crate::mcp::{Reply, Session};
use crate::record::{Attempt, DryRun, Journey, SentDryRun, WriteAttempt};
use crate::stage::Stage;
use crate::tool::Tool;
use crate::tool::schema::Fit;

/// Long enough for a clock that counts seconds to show in the witness.
const SETTLING: Duration = Duration::from_millis(1100);

pub async fn probe_all(context: &Context<'_>, visits: &[(&str, Walk)]) -> Vec<WriteAttempt> {
    let open = |scope: &str| {
        visits
            .iter()
            .find(|(name, walk)| *name == scope && walk.journey.passed(Stage::Tools))
            .and_then(|(_, walk)| Some((&walk.journey, walk.session.as_ref()?)))
    };
    let mut attempts = Vec::new();
    for (index, probe) in
        context.plan.contract.writes.iter().enumerate().filter(|_| context.plan.skip.wants(&check::writes::DRY_RUN))
    {
        let outcome = match open(&probe.scope) {
            Some(writer) => dry_run(context, probe, writer, open(READ)).await.unwrap_or_else(|refusal| refusal),
            None => DryRun::NoSession,
        };
        let may_have_written = matches!(&outcome, DryRun::Sent(sent) if !is_harmless(probe, sent));
        attempts.push(WriteAttempt { index, outcome });
        if may_have_written {
            break;
        }
    }
    attempts
}

fn is_harmless(probe: &WriteProbe, sent: &SentDryRun) -> bool {
    let as_expected = matches!(&sent.attempt, Attempt::Sent(_, reply) if reply.failure().is_none() && probe.expect.iter().all(|expectation| expectation.unmet(&reply.payload()).is_none()));
    as_expected && sent.witness.as_ref().is_none_or(|(before, after)| after.as_ref() == Some(before))
}

async fn dry_run(
    context: &Context<'_>,
    probe: &WriteProbe,
    writer: (&Journey, &Session),
    reader: Option<(&Journey, &Session)>,
) -> Result<DryRun, DryRun> {
    let proved = |journey: &Journey| {
        journey
            .tools()
            .iter()
            .filter(|tool| tool.name == probe.tool)
            .all(|tool| tool.takes_boolean(&probe.dry_run_argument))
    };
    let tool =
        writer.0.tools().iter().find(|tool| tool.name == probe.tool).ok_or(DryRun::Refused(Attempt::NotListed))?;
    if !proved(writer.0) {
        return Err(DryRun::Unproved);
    }
    if let Fit::Breaks(problem) = tool.accepts(&probe.arguments) {
        return Err(DryRun::Refused(Attempt::BadArguments(problem)));
    }
    let mut before = None;
    if let Some(witness) = &probe.witness {
        let first = observe(witness, writer).await?;
        if first.as_array().is_some_and(Vec::is_empty) && witness.path.is_some() {
            return Err(DryRun::WitnessPathEmpty);
        }
        context.wire.rest(SETTLING).await;
        before = Some((
            witness,
            Some(observe(witness, writer).await?).filter(|second| *second == first).ok_or(DryRun::WitnessUnsteady)?,
        ));
    }
    let mut sent = SentDryRun {
        attempt: Attempt::Sent(tool.clone(), send_once(writer.1, tool, probe).await),
        witness: None,
        as_reader: None,
    };
    let look_again = async || {
        let (witness, before) = before.as_ref()?;
        Some((before.clone(), observe(witness, writer).await.ok()))
    };
    sent.witness = look_again().await;
    let reader = reader.filter(|(journey, _)| journey.token() != writer.0.token() && proved(journey));
    if let Some((_, session)) =
        reader.filter(|_| is_harmless(probe, &sent) && context.plan.skip.wants(&check::writes::READ_REFUSED))
    {
        sent.as_reader = Some(send_once(session, tool, probe).await);
        sent.witness = look_again().await;
    }
    Ok(DryRun::Sent(Box::new(sent)))
}

async fn send_once(session: &Session, tool: &Tool, probe: &WriteProbe) -> Reply {
    // On a connection of its own, since it cannot be retried if a pooled one has closed.
    session
        .send(
            session
                .prepare_call(tool, &probe.arguments, Map::new())
                .with(|manner| (manner.once, manner.fresh_connection) = (true, true)),
        )
        .await
}

async fn observe(witness: &Witness, (journey, session): (&Journey, &Session)) -> Result<Value, DryRun> {
    match attempt(session, journey.tools(), &witness.tool, &witness.arguments.clone().into(), witness.read_only, true)
        .await
    {
        Attempt::Sent(_, reply) if reply.failure().is_none() && reply.is_whole() => {
            let payload = reply.payload();
            Ok(witness.path.as_ref().map_or_else(
                || payload.clone().into_owned(),
                |path| path.select(&payload).into_iter().cloned().collect(),
            ))
        }
        failed => Err(DryRun::WitnessFailed(failed)),
    }
}
