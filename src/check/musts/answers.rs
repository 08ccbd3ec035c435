//! What the rules share: going through the probes' answers, and telling a refusal from no answer.

use crate::check::Finding;
use crate::inspect::signatures;
use crate::model::describe;
use crate::model::exchange::{ExchangeRef, WireError};
use crate::model::mcp::{METHOD_NOT_FOUND, SESSION_HEADER};
use crate::model::record::{Probe, Probed, ProbedSession, Record};
use crate::model::reply::Answer;
use crate::model::stage::Party;

pub fn holds() -> Finding {
    Finding::pass("holds")
}

pub fn broken(exchange: &ExchangeRef, message: impl Into<String>) -> Finding {
    Finding::warn(Party::Server, message).at(exchange)
}

/// A pass, unless there is a problem.
pub fn verdict(probed: &Probed, problem: Option<String>) -> Finding {
    match problem {
        Some(problem) => broken(&probed.reply.exchange, problem),
        None => holds(),
    }
}

/// Judges every answer. `judge` gives `None` for one that the rule is not about.
pub fn each(record: &Record, judge: impl Fn(&ProbedSession, &Probed) -> Option<Finding>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for session in &record.musts.sessions {
        findings.extend(session.answers.iter().filter_map(|probed| judge(session, probed)));
    }
    findings
}

/// Judges the answers to some probes. One that shows nothing is never given to `judge`, and is no pass.
pub fn answers_to(
    record: &Record,
    probes: &[Probe],
    judge: impl Fn(&ProbedSession, &Probed) -> Option<Finding>,
) -> Vec<Finding> {
    each(record, |session, probed| {
        if !probes.contains(&probed.probe) {
            return None;
        }
        unclear(probed).or_else(|| judge(session, probed))
    })
}

/// The finding on an answer that is not about what the probe changed, if this is one.
pub fn unclear(probed: &Probed) -> Option<Finding> {
    let exchange = &probed.reply.exchange;
    if matches!(exchange.error, Some(WireError::Exited(_))) {
        return Some(broken(exchange, format!("{} ends the process", probed.probe.words())));
    }
    if exchange.is_transient() {
        return Some(Finding::unanswered(exchange));
    }
    let is_barred = exchange.status_in(&[401]) || (exchange.status_in(&[403]) && probed.probe != Probe::ForeignOrigin);
    let lost_its_session = exchange.request.headers.get(SESSION_HEADER).is_some()
        && exchange.status_in(&[404])
        && probed.reply.error_code() != Some(METHOD_NOT_FOUND)
        && !matches!(probed.probe, Probe::EndedSession | Probe::Stream);
    if is_barred || lost_its_session || exchange.bot_check().is_some() {
        return Some(Finding::inconclusive(exchange));
    }
    None
}

/// "an unknown method draws 200 with a result, not …"
pub fn draws(probed: &Probed, wanted: &str) -> Finding {
    let exchange = &probed.reply.exchange;
    let status = exchange.http_status().map(|status| format!("{status} with ")).unwrap_or_default();
    let outcome = match &probed.reply.answer {
        Answer::Result(_) => format!("{status}a result"),
        Answer::Error { code, .. } => format!("{status}the error {code}"),
        _ => describe::outcome(exchange),
    };
    let party = if signatures::proxy_page(exchange) { Party::Proxy } else { Party::Server };
    Finding::warn(party, format!("{} draws {outcome}, not {wanted}", probed.probe.words())).at(exchange)
}

pub fn has_status(probed: &Probed, status: u16) -> Finding {
    if probed.reply.exchange.status_in(&[status]) { holds() } else { draws(probed, &status.to_string()) }
}

pub fn has_code(probed: &Probed, code: i64) -> Finding {
    if probed.reply.error_code() == Some(code) { holds() } else { draws(probed, &format!("the error {code}")) }
}

/// Over stdio, only the code counts.
pub fn has_status_and_code(probed: &Probed, status: u16, code: i64) -> Finding {
    match probed.reply.exchange.http_status() {
        None => has_code(probed, code),
        Some(seen) if seen == status && probed.reply.error_code() == Some(code) => holds(),
        Some(_) => draws(probed, &format!("{status} with the error {code}")),
    }
}

/// For a breach that no client can meet on this server. It is told under `-v`, and is no pass.
pub fn noted(finding: Finding) -> Finding {
    Finding::skip(format!("harmless here: {}", finding.message))
}
