//! The dry-run probe. It is sent only when the live schema proves that the server knows the argument.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

use super::session::replay;
use crate::base::json;
use crate::check;
use crate::model::contract::{READ, Witness, WriteProbe, expect};
use crate::model::exchange::Request;
use crate::model::mcp::TOOL_CALL;
use crate::model::record::{Attempt, DryRun, Journey, SentDryRun, Transport, WriteAttempt};
use crate::model::reply::Reply;
use crate::model::stage::Stage;
use crate::model::tool::{MAX_TOOLS, Tool};
use crate::protocol::mcp::Session;
use crate::run::Context;
use crate::run::journey::{PlannedCall, Walk};

/// Long enough for a clock that counts seconds to show in the witness.
const SETTLING: Duration = Duration::from_millis(1100);
const FRESH_LOOKS: usize = 4;

/// A scope's visit that has listed the tools, and whose session is still open.
#[derive(Clone, Copy)]
struct Visit<'a> {
    journey: &'a Journey,
    session: &'a Session,
}

impl<'a> Visit<'a> {
    fn find(visits: &'a [(&str, Walk)], scope: &str) -> Option<Self> {
        let (_, walk) = visits.iter().find(|(name, walk)| *name == scope && walk.journey.passed(Stage::Tools))?;
        Some(Self { journey: &walk.journey, session: walk.session.as_ref()? })
    }

    /// Whether every definition of the tool that this visit saw has the dry-run argument.
    fn proves(self, probe: &WriteProbe) -> bool {
        let mut named = self.journey.tools().iter().filter(|tool| tool.name == probe.tool);
        named.all(|tool| tool.takes_boolean(&probe.dry_run_argument))
    }
}

/// Sends the dry runs one after another, and none after one that may have written.
pub async fn probe_all(context: &Context<'_>, visits: &[(&str, Walk)]) -> Vec<WriteAttempt> {
    if !context.plan.wants(&check::writes::DRY_RUN) {
        return Vec::new();
    }
    let mut attempts = Vec::new();
    for (index, probe) in context.plan.policy.contract.writes.iter().enumerate() {
        let outcome = match Visit::find(visits, &probe.scope) {
            Some(writer) => match dry_run(context, probe, writer, Visit::find(visits, READ)).await {
                Ok(sent) => DryRun::Sent(Box::new(sent)),
                Err(why_not) => why_not,
            },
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
    let Attempt::Sent(_, reply) = &sent.attempt else { return false };
    let as_expected = reply.failure().is_none() && expect::unmet(&probe.expect, &reply.payload()).is_empty();
    let unchanged = sent.witness.as_ref().is_none_or(|(before, after)| after.as_ref() == Some(before));
    probe.has_evidence() && as_expected && unchanged
}

/// The error says why nothing was sent.
async fn dry_run(
    context: &Context<'_>,
    probe: &WriteProbe,
    writer: Visit<'_>,
    reader: Option<Visit<'_>>,
) -> Result<SentDryRun, DryRun> {
    refuse_mixed_deploy(context, probe)?;
    let Some(tool) = writer.journey.tools().iter().find(|tool| tool.name == probe.tool) else {
        return Err(DryRun::Refused(Box::new(Attempt::NotListed)));
    };
    if !writer.proves(probe) {
        return Err(DryRun::Unproved);
    }
    let arguments = arguments_for(probe, tool);
    if let Some(problem) = context.validator.refusal(tool, &arguments).await {
        return Err(DryRun::Refused(Box::new(Attempt::BadArguments(problem))));
    }
    let mut before = None;
    if let Some(witness) = &probe.witness {
        before = Some((witness, steady_value(context, witness, writer).await?));
    }
    look_for_other_replicas(context, probe, writer).await?;
    refuse_mixed_deploy(context, probe)?;

    let reply = send_once(context, writer.session, tool, &arguments).await;
    let result_fit = context.validator.reply_fit(writer.session.reader(TOOL_CALL), tool, &reply).await;
    let mut sent = SentDryRun {
        result_fit,
        attempt: Attempt::Sent(tool.clone(), reply),
        witness: None,
        as_reader: None,
        mixed_deploy: None,
    };
    let look_again = async || {
        let (witness, before) = before.as_ref()?;
        Some((before.clone(), observe(context, witness, writer).await.ok()))
    };
    sent.witness = look_again().await;
    sent.mixed_deploy = context.deploys.mixed(&probe.tool);
    let may_go_on = is_harmless(probe, &sent) && sent.mixed_deploy.is_none();
    if let Some(reader) = reader
        && reader.journey.access() != writer.journey.access()
        && reader.proves(probe)
        && may_go_on
        && context.plan.wants(&check::writes::READ_REFUSED)
    {
        sent.as_reader = Some(send_once(context, reader.session, tool, &arguments).await);
        sent.witness = look_again().await;
    }
    Ok(sent)
}

fn refuse_mixed_deploy(context: &Context<'_>, probe: &WriteProbe) -> Result<(), DryRun> {
    match context.deploys.mixed(&probe.tool) {
        Some(sign) => Err(DryRun::MixedDeploy(sign)),
        None => Ok(()),
    }
}

/// What the witness says before the dry run. It must say it twice, or a change afterwards would prove nothing.
async fn steady_value(context: &Context<'_>, witness: &Witness, writer: Visit<'_>) -> Result<Value, DryRun> {
    let first = observe(context, witness, writer).await?;
    if first.as_array().is_some_and(Vec::is_empty) && witness.path.is_some() {
        return Err(DryRun::WitnessPathEmpty);
    }
    context.wire.rest(SETTLING).await;
    if observe(context, witness, writer).await? != first {
        return Err(DryRun::WitnessUnsteady);
    }
    Ok(first)
}

/// The default probe knows no list that a tool requires, and gives each as an empty one.
fn arguments_for(probe: &WriteProbe, tool: &Tool) -> Value {
    let mut arguments = probe.arguments.clone();
    if probe.is_default {
        for name in json::strings(&tool.definition()["inputSchema"]["required"]) {
            if arguments.get(name).is_none() && tool.types_of(name).contains(&"array") {
                arguments[name] = Value::Array(Vec::new());
            }
        }
    }
    arguments
}

/// The dry run goes over a new connection, which may reach a replica that no request has reached yet. So the
/// handshake and the listing go over some new ones first.
async fn look_for_other_replicas(
    context: &Context<'_>,
    probe: &WriteProbe,
    Visit { journey, session }: Visit<'_>,
) -> Result<(), DryRun> {
    if session.transport() != Transport::StreamableHttp {
        return Ok(());
    }
    let is_one_page = journey.catalogue.as_ref().is_some_and(|catalogue| catalogue.pages == 1);
    let anew = |request: Request| replay(context, session, request.with(|options| options.fresh_connection = true));
    for _ in 0..FRESH_LOOKS {
        let reply = anew(session.prepare("tools/list", Value::Null)).await;
        let listed = reply.listed(MAX_TOOLS).ok_or_else(|| DryRun::Unconfirmed(reply.exchange.clone()))?;
        let tools: Vec<Arc<Tool>> = listed.into_iter().filter_map(|text| context.tool_cache.tool(text).ok()).collect();
        context.note_definitions(session, &tools);
        if is_one_page && tools.iter().all(|tool| tool.name != probe.tool) {
            return Err(DryRun::MixedDeploy(format!("the server lists {} only at times", probe.tool)));
        }
    }
    // A run of its own, so that it meets every replica of a rotation too.
    if let Some(handshake) = &journey.handshake {
        for _ in 0..FRESH_LOOKS {
            anew(handshake.exchange.request.clone()).await;
        }
    }
    Ok(())
}

async fn send_once(context: &Context<'_>, session: &Session, tool: &Tool, arguments: &Value) -> Reply {
    let mut request = session.prepare_call(tool, arguments, Map::new());
    request.options.once = true;
    // On a connection of its own, since it cannot be retried if a pooled one has closed.
    request.options.fresh_connection = true;
    let reply = session.send(request).await;
    context.deploys.note_version(&reply);
    reply
}

/// Calls the witness, and returns the part of its answer that is watched.
async fn observe(
    context: &Context<'_>,
    witness: &Witness,
    Visit { journey, session }: Visit<'_>,
) -> Result<Value, DryRun> {
    let arguments = witness.arguments.clone().into();
    let call = PlannedCall {
        tool: &witness.tool,
        arguments: &arguments,
        is_vouched_for: witness.read_only,
        is_meant_to_err: false,
    };
    match call.attempt(context, session, journey.tools()).await {
        Attempt::Sent(_, reply) if reply.failure().is_none() && reply.is_whole() => {
            context.deploys.note_version(&reply);
            let payload = reply.payload();
            Ok(match &witness.path {
                Some(path) => path.select(&payload).into_iter().cloned().collect(),
                None => payload.into_owned(),
            })
        }
        failed => Err(DryRun::WitnessFailed(Box::new(failed))),
    }
}
