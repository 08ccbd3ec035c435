//! For each fixed key that works: what the server shows without it, and with a made-up one.

use std::sync::Arc;

use super::{made_up, sight};
use crate::base::secrets::names_a_secret;
use crate::check;
use crate::model::contract::{ApiKey, Credential};
use crate::model::exchange::Headers;
use crate::model::record::{Journey, KeyProbe, Record};
use crate::model::stage::Stage;
use crate::run::Context;

const FLAG: &str = "--header";

/// `lead` is a client that works.
pub async fn probe(context: &Context<'_>, record: &Record, lead: Option<&Journey>) -> Vec<KeyProbe> {
    let mut probes = Vec::new();
    if !context.plan.wants(&check::keys::CHECK) {
        return probes;
    }
    let visits = record.scopes.iter().map(|visit| &visit.journey);
    let mut journeys = visits.chain(record.journeys.iter().map(Arc::as_ref));
    let any_caller = journeys.find(|journey| journey.answered_call().is_some());
    let calls_fail = any_caller.is_none() && record.journeys.iter().any(|journey| journey.called_a_tool());
    for visit in &record.scopes {
        if let Some(key) = &visit.journey.sign_in.key
            && visit.journey.passed(Stage::Tools)
        {
            let probe = compare(context, &visit.name, key, &visit.journey, any_caller).await;
            probes.push(KeyProbe { calls_fail, ..probe });
        }
    }
    // Beside a token, a key may be only a gateway's, and a refusal would not show which of the two is missed.
    if let Some(lead) = lead.filter(|lead| !lead.has_credential() && !record.has_token_header)
        && let Some(key) = key_of_the_flag(&context.plan.network.headers)
    {
        probes.push(KeyProbe { calls_fail, ..compare(context, FLAG, &key, lead, Some(lead)).await });
    }
    probes
}

/// Those headers of `--header` that are named as credentials are.
fn key_of_the_flag(given: &Headers) -> Option<ApiKey> {
    let mut headers = Headers::default();
    for (name, value) in given.iter().filter(|(name, _)| names_a_secret(name) && *name != "authorization") {
        headers.set(name, value);
    }
    if headers.is_empty() { None } else { Some(ApiKey { headers, source: format!("the key of {FLAG}") }) }
}

/// `holder` has listed its tools with the key.
async fn compare(
    context: &Context<'_>,
    subject: &str,
    key: &ApiKey,
    holder: &Journey,
    caller: Option<&Journey>,
) -> KeyProbe {
    // A tool that the holder does not see would be refused to anybody.
    let is_listed = |name: &str| holder.tools().iter().any(|tool| tool.name == name);
    let caller = caller.filter(|caller| caller.answered_call().is_some_and(|(call, _)| is_listed(&call.tool)));
    let visit = async |headers: Headers| {
        sight::with(context, Credential::Key(ApiKey { headers, source: String::new() }), holder, caller).await
    };
    let mut removed = Headers::default();
    for (name, _) in key.headers.iter() {
        removed.set(name, "");
    }
    KeyProbe {
        subject: subject.to_owned(),
        source: key.source.clone(),
        tools: sight::tool_names(holder),
        calls_fail: false,
        without: visit(removed).await,
        made_up: visit(made_up::key_like(&key.headers)).await,
    }
}
