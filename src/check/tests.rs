//! Tests of the catalogue, and of verdicts on records that are built by hand.

use std::sync::Arc;
use std::time::SystemTime;

use http::Method;
use url::Url;

use super::*;
use crate::model::contract::Contract;
use crate::model::exchange::{Exchange, ExchangeRef, Headers, Kind, Request, Response};
use crate::model::profile::Library;
use crate::model::record::ClientRun;
use crate::model::reply::{Answer, Reply};
use crate::model::stage::Party;

#[test]
fn every_quirk_belongs_to_one_check() {
    for quirk in Quirk::ALL {
        assert_eq!(all().filter(|check| check.quirks().contains(quirk)).count(), 1, "{quirk:?}");
    }
}

#[test]
fn ids_are_unique_and_none_is_ever_withdrawn() {
    let mut ids: Vec<&str> = all().map(|check| check.id).collect();
    ids.sort_unstable();
    assert_eq!(ids, include_str!("../../tests/formats/check-ids.txt").lines().collect::<Vec<_>>());
    assert!(ids.windows(2).all(|pair| pair[0] != pair[1]));
}

#[test]
fn quirks_and_their_checks_name_each_other() {
    for quirk in Quirk::ALL {
        assert!(by_id(quirk.check()).is_some_and(|check| matches!(check.rule, Rule::Quirks(_))), "{quirk:?}");
    }
    for check in all().filter(|check| matches!(check.rule, Rule::Quirks(_))) {
        assert!(!check.quirks().is_empty(), "{}", check.id);
    }
}

/// Without one, a stop at that stage would give no finding.
#[test]
fn each_stage_of_a_journey_has_its_own_check() {
    assert!(Stage::JOURNEY.into_iter().all(|stage| stage_check(stage).is_some()));
}

#[test]
fn a_checks_presence_fits_its_rule() {
    for check in all() {
        match check.rule {
            Rule::Cause(_) => assert_eq!(check.presence, Presence::InPlaceOfStage, "{}", check.id),
            Rule::Quirks(_) => assert_eq!(check.presence, Presence::ForEachFault, "{}", check.id),
            Rule::Stage(_) => assert_eq!(check.presence, Presence::Always, "{}", check.id),
            Rule::Client(_) | Rule::Server(_) | Rule::Suite => {}
        }
    }
}

fn default_policy() -> Policy {
    Policy {
        contract: Contract::default(),
        directories: Vec::new(),
        skip: Skips::default(),
        strict: false,
        is_stdio: false,
        profiles: Vec::new(),
        library: Library::load().unwrap(),
    }
}

/// A POST to the endpoint, answered with no body.
fn answer(status: u16, headers: &[(&str, &str)]) -> ExchangeRef {
    let url = Url::parse("https://mcp.example/mcp").unwrap();
    let mut response = Response::new(status, Headers::default());
    for (name, value) in headers {
        response.headers.set(name, value);
    }
    let mut exchange = Exchange::begin(Request::new("tester", Kind::Mcp, Method::POST, &url), SystemTime::UNIX_EPOCH);
    exchange.sent = true;
    exchange.response = Some(response);
    Arc::new(exchange)
}

/// The findings of a client whose first request drew this answer.
fn stopped_by(policy: &Policy, answer: &ExchangeRef) -> Vec<Judged> {
    let mut journey = Journey::new(&policy.library.tester().unwrap(), Vec::new());
    journey.stop = Some(Stop::answer(Stage::Connect, answer));
    client(policy, &ClientRun::Imitated(Arc::new(journey)))
}

fn ids_with(verdict: Verdict, judged: &[Judged]) -> Vec<&'static str> {
    judged.iter().filter(|judged| judged.finding.verdict == verdict).map(|judged| judged.check.id).collect()
}

fn finding_of<'a>(id: &str, judged: &'a [Judged]) -> &'a Finding {
    &judged.iter().find(|judged| judged.check.id == id).unwrap().finding
}

#[test]
fn a_stop_at_a_502_blames_the_gateway_and_blocks_the_later_stages() {
    let judged = stopped_by(&default_policy(), &answer(502, &[("server", "nginx")]));
    assert_eq!(ids_with(Verdict::Fail, &judged), ["edge.gateway"]);
    assert_eq!(finding_of("edge.gateway", &judged).party, Party::Proxy);
    assert_eq!(finding_of("tools.listed", &judged).message, "blocked by edge.gateway");
}

#[test]
fn a_rate_limit_is_unfinished_and_no_failure() {
    let judged = stopped_by(&default_policy(), &answer(429, &[("retry-after", "30")]));
    assert!(ids_with(Verdict::Fail, &judged).is_empty());
    assert_eq!(ids_with(Verdict::Unfinished, &judged), ["connect.answered"]);
    assert!(finding_of("connect.answered", &judged).message.starts_with("rate-limited for 30 s: "));
}

#[test]
fn a_stop_at_a_skipped_check_is_unfinished() {
    let policy = Policy { skip: Skips(vec!["edge.gateway".to_owned()]), ..default_policy() };
    let judged = stopped_by(&policy, &answer(502, &[]));
    assert!(ids_with(Verdict::Fail, &judged).is_empty());
    assert_eq!(ids_with(Verdict::Unfinished, &judged), ["edge.gateway"]);
}

#[test]
fn strict_turns_a_warning_into_a_failure() {
    let mut record = Record::default();
    record.session.foreign_origin = Some(Reply::new(answer(200, &[]), Answer::Missing));
    assert_eq!(ids_with(Verdict::Warn, &server(&default_policy(), &record)), ["guards.origin"]);

    let strict = Policy { strict: true, ..default_policy() };
    assert_eq!(ids_with(Verdict::Fail, &server(&strict, &record)), ["guards.origin"]);
}

#[test]
fn an_empty_record_passes_nothing() {
    let judged = server(&default_policy(), &Record::default());
    assert_eq!(ids_with(Verdict::Skip, &judged).len(), judged.len());
}
