//! Visits the server as a client that works, but with another credential.

use std::collections::BTreeSet;

use crate::model::contract::{Credential, Scope};
use crate::model::record::{Cause, Journey, Sight, Stop};
use crate::model::stage::Stage;
use crate::run::Context;
use crate::run::journey::{Checkpoint, Pace, Purpose, Walk, walk};

/// Lists the tools as the client of `model` does, and repeats a read-only call that has worked for `caller`.
pub async fn with(context: &Context<'_>, credential: Credential, model: &Journey, caller: Option<&Journey>) -> Sight {
    let mut start = Checkpoint::new(context, &model.profile);
    start.journey.sign_in.hold(&credential);
    let scope = Scope::new("", credential);
    let purpose = Purpose::Control { until: Stage::Tools, scope: Some(&scope) };
    let Walk { journey, session, .. } = Box::pin(walk(context, start, purpose, Pace::default())).await;
    if !journey.passed(Stage::Tools) {
        let stop = journey.stop.unwrap_or_else(|| Stop::new(Stage::Tools, Cause::Unknown, "no tools were listed"));
        return Sight { tools: Err(stop), call: None };
    }
    let mut call = None;
    if let (Some(session), Some((known, tool))) = (&session, caller.and_then(Journey::answered_call)) {
        call = Some(context.with_call_permit(session.call(tool, &known.arguments)).await);
    }
    Sight { tools: Ok(tool_names(&journey)), call }
}

pub fn tool_names(journey: &Journey) -> BTreeSet<String> {
    journey.tools().iter().map(|tool| tool.name.clone()).collect()
}
