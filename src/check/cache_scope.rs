//! Whether a list that any cache may share is the same for everyone.

use super::{Check, Finding, Presence, Rule, spec};
use crate::model::record::SharedList;
use crate::model::stage::{Party, Stage};

pub const CHECK: Check = Check {
    id: "guards.cache-scope",
    stage: Some(Stage::Guards),
    holds: "a list whose cacheScope is public is the same with another token",
    fix: "send \"cacheScope\": \"private\" with whatever depends on the token",
    reference: spec!("2026-07-28/server/utilities/caching"),
    presence: Presence::Occasional,
    rule: Rule::Server(|_, record| record.shared_lists.iter().map(finding).collect()),
};

pub const CHECKS: &[Check] = &[CHECK];

/// That for the tools has no subject.
fn finding(list: &SharedList) -> Finding {
    if list.key == "tools" { judge(list) } else { judge(list).about(list.key).excused() }
}

fn judge(SharedList { key, own, others }: &SharedList) -> Finding {
    if own.names.is_some() && others.iter().any(|other| other.names.is_some() && other.names != own.names) {
        let message =
            format!("{key}/list is marked public, but differs by token: a cache may give one user another's {key}");
        return Finding::warn(Party::Server, message).at(&own.exchange);
    }
    match others.iter().chain([own]).find(|page| page.names.is_none()) {
        Some(unread) => Finding::inconclusive(&unread.exchange),
        None => Finding::pass("the same with each token"),
    }
}
