//! Shows the server tokens that are valid, but for another audience.

use super::sight;
use crate::check;
use crate::inspect::{audience, token};
use crate::model::contract::{Bearer, BearerSource, Credential};
use crate::model::record::{ForeignToken, Journey, Record, Redemption};
use crate::model::stage::Stage;
use crate::protocol::oauth::authorize::Flow;
use crate::protocol::oauth::token::AuthorizationGrant;
use crate::run::Context;

/// The `resource` to ask for, if this client's token shows that another would tell its audience too.
pub fn other_resource(context: &Context<'_>, journey: &Journey) -> Option<String> {
    let audiences = token::audiences(journey.token()?)?;
    if audiences.is_empty() || !journey.passed(Stage::Tools) || journey.sign_in.challenge.is_none() {
        return None;
    }
    let named = journey.sign_in.discovery.as_ref()?.resource_says("resource").as_str();
    audience::other_resource(named.unwrap_or(context.endpoint.as_str()))
}

/// Presents the token that was asked for with the other resource, if it is foreign.
pub async fn present_if_foreign(context: &Context<'_>, journey: &Journey, issued: Redemption) -> ForeignToken {
    let grant = match issued {
        Ok(grant) => grant,
        Err(stop) => return ForeignToken::NotIssued(stop),
    };
    if audience::foreign(&grant.access, journey.token().unwrap_or_default(), &context.endpoint).is_none() {
        return ForeignToken::NotForeign;
    }
    present(context, journey, &grant.access).await
}

async fn present(context: &Context<'_>, model: &Journey, token: &str) -> ForeignToken {
    let refused = model.sign_in.challenge.as_ref().and_then(|challenge| challenge.request.rpc_method());
    let sight = sight::with(context, Credential::Bearer(Bearer::given(token, "")), model, Some(model)).await;
    ForeignToken::Presented {
        audiences: token::audiences(token).unwrap_or_default(),
        sight: Box::new(sight),
        needs_a_call: refused.as_deref() == Some("tools/call"),
    }
}

/// What is left to do after the clients' own grants. `lead` is a client that works.
pub async fn probe(context: &Context<'_>, record: &mut Record, lead: Option<&Journey>) {
    let Some(lead) = lead.filter(|_| context.plan.wants(&check::audience::CHECK)) else { return };
    let is_guarded = lead.sign_in.challenge.is_some()
        || record.session.without_header.as_ref().is_some_and(|answer| !answer.succeeded());
    if let Some(token) = &context.plan.policy.contract.foreign_token
        && is_guarded
    {
        record.foreign_token = Some(present(context, lead, token).await);
    }
    if let Some(Bearer { source: BearerSource::Machine(scope), .. }) = &lead.sign_in.bearer
        && let Some(resource) = other_resource(context, lead)
        && let Some(own) = context.machines.issued(scope).await
    {
        let flow = Flow { resource: Some(resource), ..own.flow };
        let issued = flow.request_token(AuthorizationGrant::ClientCredentials).await;
        if let Ok(grant) = &issued {
            context.cleanup.grant(&flow, grant);
        }
        record.grants.other_audience = Some(present_if_foreign(context, lead, issued).await);
    }
}
