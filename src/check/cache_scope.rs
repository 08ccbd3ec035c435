//! Whether a list that any cache may share is the same for everyone.

use super::{Check, Finding, Presence, Rule, spec};
use crate::model::record::SharedList;
use crate::model::stage::{Party, Stage};

pub const CHECK: Check = Check {
    id: "guards.cache-scope",
    stage: Some(Stage::Guards),
    holds: "a tools/list whose cacheScope is public is the same with another token",
    fix: "send \"cacheScope\": \"private\" with whatever depends on the token",
    reference: spec!("2026-07-28/server/utilities/caching"),
    presence: Presence::Occasional,
    rule: Rule::Server(|_, record| record.shared_list.iter().map(judge).collect()),
};

pub const CHECKS: &[Check] = &[CHECK];

fn judge(SharedList { own, others }: &SharedList) -> Finding {
    if own.names.is_some() && others.iter().any(|other| other.names.is_some() && other.names != own.names) {
        let message = "tools/list is marked public, but differs by token: a cache may give one user another's tools";
        return Finding::warn(Party::Server, message).at(&own.exchange);
    }
    match others.iter().chain([own]).find(|page| page.names.is_none()) {
        Some(unread) => Finding::inconclusive(&unread.exchange),
        None => Finding::pass("the same with each token"),
    }
}
