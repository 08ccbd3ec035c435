//! Applies the catalogue to a record.

use super::{Check, Finding, Rule, Verdict, all, by_id, stage_check};
use super::{attribution, causes, contracts, edge, flaky, oauth, quirks, real, scopes, stacks, token_endpoint};
use crate::inspect::signatures;
use crate::model::oauth::Origin;
use crate::model::policy::Policy;
use crate::model::record::{Cause, ClientRun, Difference, Ending, Journey, Reason, Record, Stop};
use crate::model::stage::{Party, Stage};

/// A finding with its check and its stage, after `--skip` and `--strict`.
#[derive(Clone)]
pub struct Judged {
    pub check: &'static Check,
    pub stage: Stage,
    pub finding: Finding,
}

/// One client's findings.
pub fn client(policy: &Policy, run: &ClientRun) -> Vec<Judged> {
    let mut judged = match run {
        ClientRun::Imitated(journey) => imitated(policy, journey),
        ClientRun::Real(journey, observed) => suite(policy, real::findings(policy, journey, observed)),
    };
    stacks::name_settings(&mut judged, run.journey(), &[]);
    judged
}

fn imitated(policy: &Policy, journey: &Journey) -> Vec<Judged> {
    let explained = journey.stop.as_ref().and_then(|stop| explain(journey, stop));
    let blocker = explained.as_ref().map(|(check, _)| check.id);
    let reuses_a_registration = journey.sign_in.client.as_ref().is_some_and(|client| client.origin == Origin::Kept);
    let mut judged = Vec::new();
    for check in all() {
        let findings = match (&check.rule, &explained) {
            (_, Some((cause, finding))) if cause.id == check.id && check.quirks().is_empty() => vec![finding.clone()],
            (Rule::Stage(words), _) => vec![stage_finding(check, *words, journey, blocker)],
            (Rule::Quirks(occasion), _) => quirks::findings(policy, journey, check, occasion(journey)),
            (Rule::Client(rule), _) => rule(policy, journey),
            (Rule::Cause(_) | Rule::Server(_) | Rule::Suite, _) => Vec::new(),
        };
        for mut finding in findings {
            // The run that wrote a baseline may have made the registration that this one reuses.
            if reuses_a_registration && check.id == oauth::register::ANSWER_ID && finding.verdict == Verdict::Skip {
                finding.excused = true;
            }
            judged.push(settle(policy, check, finding, blocker == Some(check.id)));
        }
    }
    if let Some(refusal) = &journey.origin_refused {
        let message = format!("a server on loopback need not allow this client's web origin: {}", refusal.detail);
        judged.push(settle(policy, &edge::BLOCKED, Finding::skip(message), false));
    }
    judged.sort_by_key(|judged| judged.stage);
    judged
}

/// The findings that belong to the server as a whole.
pub fn server(policy: &Policy, record: &Record) -> Vec<Judged> {
    let mut findings: Vec<(&'static Check, Finding)> = Vec::new();
    for check in all() {
        if let Rule::Server(rule) = check.rule {
            findings.extend(rule(policy, record).into_iter().map(|finding| (check, finding)));
        }
    }
    findings.extend(flaky::under_overlap(record));
    if let Some(outcome) = &record.made_up_code {
        findings.push((&token_endpoint::CHECK, token_endpoint::judge(outcome)));
    }
    findings.extend(contracts::in_scopes(policy, record));
    findings.extend(record.scopes.iter().filter_map(|visit| scopes::failed_visit(policy, visit)));
    let mut judged = suite(policy, findings);
    if let Some(journey) = record.journeys.iter().max_by_key(|journey| journey.sign_in.discovery.is_some()) {
        let refusals: Vec<_> = record.session.garbage_tokens.iter().map(|reply| &reply.exchange).collect();
        stacks::name_settings(&mut judged, journey, &refusals);
    }
    judged
}

/// Findings that are made already, in order.
pub fn suite(policy: &Policy, findings: Vec<(&'static Check, Finding)>) -> Vec<Judged> {
    let mut judged: Vec<Judged> =
        findings.into_iter().map(|(check, finding)| settle(policy, check, finding, false)).collect();
    judged.sort_by_key(|judged| judged.stage);
    judged
}

/// Applies `--skip` and `--strict`.
fn settle(policy: &Policy, check: &'static Check, mut finding: Finding, stops_client: bool) -> Judged {
    let stage = finding.stage.or(check.stage).unwrap_or(Stage::Connect);
    if policy.skip.has(check.id) || policy.skip.stage(stage) {
        let left_out = if stops_client {
            Finding::unfinished(format!("the client stops at a skipped check: {}", finding.full_message()))
                .fix("mend it, or take the check out of --skip")
        } else {
            Finding::skip("not asked for (--skip)")
        };
        finding = Finding { subject: finding.subject, ..left_out };
    }
    if policy.is_stdio && matches!(stage, Stage::Transport | Stage::Guards | Stage::Documents) {
        finding = Finding { subject: finding.subject, ..Finding::skip("does not apply to stdio") };
    }
    // Nothing excuses a failure, unless only `--strict` makes it one.
    finding.excused &= finding.verdict != Verdict::Fail;
    if policy.strict && finding.verdict == Verdict::Warn {
        finding.verdict = Verdict::Fail;
    }
    Judged { check, stage, finding }
}

/// The one check that accounts for a stop.
pub(super) fn explain(journey: &Journey, stop: &Stop) -> Option<(&'static Check, Finding)> {
    let own_stage_check = stage_check(stop.stage)?;
    let (check, mut finding) = match stop.ending {
        Ending::Done => return None,
        Ending::Unfinished(reason) => (own_stage_check, unfinished(stop, reason)),
        Ending::Failed(cause) => match (causes::first(journey, stop), cause) {
            (Some(explained), _) => explained,
            (None, Cause::Quirk(quirk)) => (by_id(quirk.check())?, Finding::fail(quirk.party(), &stop.detail)),
            (None, _) => (own_stage_check, without_known_cause(journey, stop)),
        },
    };
    finding.stage = Some(stop.stage);
    if finding.exchange.is_none() {
        finding.exchange = stop.exchange.clone();
    }
    finding.controls = attribution::control_lines(&journey.controls);
    Some((check, finding))
}

fn unfinished(stop: &Stop, reason: Reason) -> Finding {
    let mut message = stop.detail.clone();
    let fix = match reason {
        Reason::NeedsPerson(obstacle) => return Finding::unfinished(message).fix(obstacle.fix()),
        Reason::OutOfSight => {
            "let the client finish, with a longer --idle; with OAuth, put the observer behind the server's public URL"
        }
        Reason::ClientCutShort => "run again, with a longer --timeout or --deadline",
        Reason::RunEnded => "run again, with a longer --deadline if it ran out",
        Reason::VendorOnly => {
            message += ", and the server offers no dynamic registration";
            "give a pre-registered client under [client.NAME] in smoke.toml"
        }
        Reason::RateLimited => {
            message = match stop.exchange.as_ref().and_then(|exchange| exchange.retry_after()) {
                Some(wait) => format!("rate-limited for {} s: {message}", wait.as_secs()),
                None => format!("rate-limited: {message}"),
            };
            if stop.stage == Stage::Register {
                "run again later, and pass --reuse-registration to register only once"
            } else {
                "run again later, or with fewer profiles"
            }
        }
    };
    Finding::unfinished(message).fix(fix)
}

/// The finding on a failure that no cause explains.
fn without_known_cause(journey: &Journey, stop: &Stop) -> Finding {
    let finding = Finding::fail(party_at_fault(stop), &stop.detail);
    if let Some(culprit) = journey.controls.culprit() {
        let mut fix = culprit.difference.fix().to_owned();
        let setting = &journey.profile.behaviour.mcp.sse_setting;
        if culprit.difference == Difference::Transport && !setting.is_empty() {
            fix += &format!("; until then, its users must put {setting} in the server's entry");
        }
        return finding.decided_by(culprit).fix(fix);
    }
    if oauth::register::document_was_refused(journey) {
        return finding.fix(
            "this client's id is the URL of its metadata document: let the authorization server fetch that (egress, \
             DNS, TLS) and accept it, or stop advertising client_id_metadata_document_supported",
        );
    }
    let sign_in = &journey.sign_in;
    if let (Some(key), Some(without), Some(with)) = (&sign_in.key, &sign_in.refused_without_key, &stop.exchange)
        && signatures::alike(with, without)
    {
        // A wrong key and a broken server look the same.
        let fix =
            format!("the answer is the same with and without {}: check those, and then the server's log", key.source);
        return Finding { party: Party::Unknown, ..finding.fix(fix) };
    }
    if stop.is(Cause::OwnInput) {
        return finding.fix("correct or remove what the message names");
    }
    if stop.is(Cause::Unknown) {
        return finding.fix(
            "go by the client's own words; with `mcp-smoke observe` in between, you see the last answer that it got",
        );
    }
    let is_forbidden = stop.exchange.as_ref().is_some_and(|answer| answer.status_in(&[403]));
    if stop.stage == Stage::Connect && is_forbidden {
        return finding.fix(
            "check that the URL is the MCP endpoint; then look for this request in the logs of the server and \
             its proxy, where a firewall or a list of allowed hosts or regions may refuse it",
        );
    }
    finding
}

fn party_at_fault(stop: &Stop) -> Party {
    match (stop.cause(), &stop.exchange) {
        (Some(Cause::OwnInput), _) => Party::Config,
        (Some(Cause::Unknown), _) => Party::Unknown,
        (Some(Cause::RpcError(_)), _) => Party::Server,
        (Some(Cause::Answer | Cause::NoMetadata), Some(exchange)) => attribution::sender(exchange),
        (_, Some(exchange)) => attribution::addressee(exchange),
        (_, None) if stop.stage.is_sign_in() => Party::AuthServer,
        (_, None) => Party::Unknown,
    }
}

/// The finding of a stage's own check, unless the client's stop is reported by it.
fn stage_finding(check: &Check, words: fn(&Journey) -> String, journey: &Journey, blocker: Option<&str>) -> Finding {
    let stage = check.stage.unwrap_or(Stage::Connect);
    if journey.passed(stage) {
        if stage == Stage::Calls && !journey.called_a_tool() {
            return Finding::skip("no tool could be called").excused();
        }
        if stage == Stage::Discovery && journey.guessed_without_evidence() {
            return Finding::skip("the guessed endpoints answer, but nothing shows that this client guesses").excused();
        }
        if stage == Stage::Register && oauth::register::document_was_refused(journey) {
            return Finding::skip("nothing shows that the server took the client's metadata document").excused();
        }
        return Finding::pass(words(journey));
    }
    Finding::skip(why_not_passed(journey, stage, blocker))
}

/// `blocker` is the id of the check that explains the client's stop.
fn why_not_passed(journey: &Journey, stage: Stage, blocker: Option<&str>) -> String {
    let sign_in = &journey.sign_in;
    if stage.is_sign_in() {
        if let (Some(bypassed), Some(stand_in)) = (&sign_in.bypassed_at, sign_in.stand_in()) {
            return format!("{}; went on with {stand_in}", bypassed.detail);
        }
        if let Some(key) = sign_in.key.as_ref().filter(|_| journey.handshake.is_some()) {
            return format!("the server offers no OAuth; went on with {}", key.source);
        }
        if sign_in.challenge.is_none() && journey.handshake.is_some() {
            return "the server asked for no sign-in".to_owned();
        }
    }
    match blocker {
        Some(blocker) => format!("blocked by {blocker}"),
        None => "not asked for (--skip)".to_owned(),
    }
}
