//! Whether a fixed key makes a difference to the server.

use super::sight::Reception;
use super::{AUTHORIZATION, Check, Finding, Presence, Rule, Verdict};
use crate::model::record::{KeyProbe, Record, Sight};
use crate::model::stage::{Party, Stage};

pub const CHECK: Check = Check {
    id: "guards.key",
    stage: Some(Stage::Guards),
    holds: "what a fixed key gets is not given without it, nor for a made-up one",
    fix: "compare the key with those that were issued, on every request",
    reference: AUTHORIZATION,
    presence: Presence::Always,
    rule: Rule::Server(|_, record| record.keys.iter().map(|probe| judge(probe).about(&probe.subject)).collect()),
};

pub const CHECKS: &[Check] = &[CHECK];

/// Whether the server takes a made-up key. Other checks of made-up credentials then have nothing to add.
pub(super) fn takes_any(record: &Record) -> bool {
    record.keys.iter().any(|probe| judge(probe).verdict == Verdict::Fail)
}

/// A visitor that is shown fewer tools than the key is has not got what the key gets.
fn reception(probe: &KeyProbe, sight: &Sight) -> Reception {
    match &sight.tools {
        Ok(tools) if !probe.tools.is_subset(tools) => Reception::Refused,
        _ => sight.reception(),
    }
}

fn judge(probe: &KeyProbe) -> Finding {
    let source = &probe.source;
    match (reception(probe, &probe.without), reception(probe, &probe.made_up)) {
        (Reception::Refused, Reception::Refused) => Finding::pass("a request gets less without it, or with another"),
        (Reception::Refused, Reception::Served) => {
            let message = format!("a made-up key in place of {source} is accepted, though no key at all is not");
            Finding { exchange: probe.made_up.answer(), ..Finding::fail(Party::Server, message) }
        }
        (Reception::Served, _) if probe.calls_fail => {
            Finding::untested(format!("no call works even with {source}, which may be wrong"))
        }
        // Only a warning, since a server may be open to all, and give a key no more than a higher rate limit.
        (Reception::Served, _) => {
            let seen = if probe.without.call.is_some() { ", and a call is answered" } else { "" };
            let message = format!("the key makes no difference: without {source}, the same tools are listed{seen}");
            let fix = "refuse a request that has no valid key; if the server is meant to be open, leave the key out";
            Finding { exchange: probe.without.answer(), ..Finding::warn(Party::Server, message).fix(fix) }
        }
        (Reception::Unclear(finding), _) | (_, Reception::Unclear(finding)) => *finding,
    }
}
