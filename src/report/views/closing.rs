//! The closing line of a run: what works, what fails, and what was not tested.

use std::collections::BTreeSet;

use crate::base::text::{self, count};
use crate::check;
use crate::model::feature::Feature;
use crate::model::profile::ANY;
use crate::model::record::Obstacle;
use crate::model::stage::Stage;
use crate::report::{CheckResult, ClientResult, Mark, Outcome, Report};

impl Report {
    /// "3 of 4 clients work"
    pub(crate) fn tally(&self) -> String {
        let prefix = if self.outcome == Outcome::Incomplete { "incomplete: " } else { "" };
        if !self.tallies.is_empty() {
            return format!("{prefix}{}", self.conformance_tally());
        }
        let failures = self.failures_beside_the_clients();
        let connecting = self.clients.iter().filter(|client| self.connects(client)).count();
        let verb = match (self.partial, failures.is_empty(), self.clients.len()) {
            (true, ..) => "got through the stages asked for",
            (_, true, 1) => "works",
            (_, true, _) => "work",
            (_, false, 1) => "connects",
            (_, false, _) => "connect",
        };
        let clients = format!("{connecting} of {} {verb}", count(self.clients.len(), "client"));
        // What makes the run fail comes first.
        let mut parts = failures;
        if connecting == self.clients.len() {
            parts.push(clients);
        } else {
            parts.insert(0, clients);
        }
        if let Some(discovery) = self.discovery_tally() {
            parts.push(discovery);
        }

        let unfinished_clients = self.clients.iter().filter(|client| client.outcome == Outcome::Incomplete).count();
        if unfinished_clients > 0 {
            parts.push(format!("{unfinished_clients} could not finish"));
        }
        let unanswered = self.checks.iter().filter(|check| check.client == ANY && check.incomplete).count();
        if unanswered > 0 {
            parts.push(format!("{} could not finish", count(unanswered, "server check")));
        }
        let untested = self.untested();
        if !untested.is_empty() {
            parts.push(format!("not tested: {}", text::list(untested)));
        }
        format!("{prefix}{}", parts.join(" · "))
    }

    /// For a client under its suites: its checks by outcome.
    fn conformance_tally(&self) -> String {
        let with = |mark: Mark| self.checks.iter().filter(|check| check.mark() == mark).count();
        format!(
            "{}: {} pass, {} warn, {} fail",
            text::list(self.clients.iter().map(ClientResult::label)),
            count(with(Mark::Pass), "check"),
            with(Mark::Warn),
            with(Mark::Fail)
        )
    }

    /// Whether a client gets all the way, whatever the operator expects of the results.
    fn connects(&self, client: &ClientResult) -> bool {
        let mut own = self.checks.iter().filter(|check| check.client == client.client);
        client.outcome == Outcome::Pass || own.all(|check| check.mark() <= Mark::Warn || is_a_false_expectation(check))
    }

    /// "1 guard fails", for each kind of failure that keeps no client out.
    fn failures_beside_the_clients(&self) -> Vec<String> {
        let mut expectations = BTreeSet::new();
        let mut guards = BTreeSet::new();
        let mut others = BTreeSet::new();
        for check in self.checks.iter().filter(|check| check.outcome == Mark::Fail) {
            let identity = (check.id, &check.subject);
            if is_a_false_expectation(check) {
                expectations.insert(identity);
            } else if check.client == ANY
                && (check.stage == Stage::Guards || check.id == check::writes::READ_REFUSED.id)
            {
                guards.insert(identity);
            } else if check.client == ANY {
                others.insert(identity);
            }
        }
        let mut phrases = Vec::new();
        for (failing, noun) in [(expectations, "expectation"), (guards, "guard"), (others, "server check")] {
            if !failing.is_empty() {
                let verb = if failing.len() == 1 { "fails" } else { "fail" };
                phrases.push(format!("{} {verb}", count(failing.len(), noun)));
            }
        }
        phrases
    }

    /// For a run that ends with discovery, where little else can be said of the clients.
    fn discovery_tally(&self) -> Option<String> {
        let is_skipped = |stage: Stage| self.skipped.iter().any(|name| name == stage.name());
        if !is_skipped(Stage::Register) || !is_skipped(Stage::Initialize) {
            return None;
        }
        let of_discovery =
            |check: &&CheckResult| [Stage::Connect, Stage::Discovery, Stage::Documents].contains(&check.stage);
        let made: Vec<&CheckResult> =
            self.checks.iter().filter(of_discovery).filter(|check| check.outcome != Mark::Skip).collect();
        let held = made.iter().filter(|check| check.outcome == Mark::Pass).count();
        // A fleet does not keep the checks that passed.
        (held > 0).then(|| format!("{held} of {} discovery checks hold", made.len()))
    }

    fn untested_stages(&self) -> BTreeSet<Stage> {
        let mut stages = BTreeSet::new();
        for client in &self.clients {
            // A probe may have shown that a bypassed stage fails.
            stages.extend(client.untested.iter().filter(|stage| client.mark(**stage) != Mark::Fail));
        }
        stages
    }

    /// The stages that were not exercised, then the checks that showed nothing, then what `--skip` left out.
    fn untested(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self.untested_stages().into_iter().map(Stage::name).collect();
        let mut more: Vec<&str> = self.checks.iter().filter(|check| check.untested).map(|check| check.id).collect();
        // A partial run says so already.
        if !self.partial {
            more.extend(self.skipped.iter().map(String::as_str));
        }
        for name in more {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }

    /// How to test what was not tested, on one line.
    pub(crate) fn how_to_test(&self) -> Option<String> {
        let stages = self.untested_stages();
        let mut ways = Vec::new();
        let next_step = self.next_step_at_login.unwrap_or(Obstacle::NoLogin.next_step());
        let past_the_login = format!("to test sign-in and its guards, {next_step}");
        let met_no_challenge = stages.contains(&Stage::Register) && stages.contains(&Stage::Discovery);
        if stages.contains(&Stage::Token) {
            ways.push(if met_no_challenge && stages.contains(&Stage::Calls) {
                "sign-in is tested once a request needs a token that no --header gives"
            } else if met_no_challenge {
                "to test sign-in, give the token as READ_BEARER in place of --header"
            } else {
                &past_the_login
            });
        } else if stages.contains(&Stage::Discovery) {
            ways.push("to test discovery, serve OAuth metadata, so that no client has to guess");
        }
        if stages.contains(&Stage::Calls) {
            ways.push("to test calls, add a [[call]] to smoke.toml");
        }
        let is_the_handshake = |check: &CheckResult| check.id == check::apps::HANDSHAKE.id;
        if self.checks.iter().any(|check| check.untested && is_the_handshake(check)) {
            ways.push("to see the widgets run, pass --render");
        }
        if self.checks.iter().any(|check| check.untested && !is_the_handshake(check)) {
            ways.push("-v says why a check was not tested");
        }
        (!ways.is_empty()).then(|| ways.join("; "))
    }
}

/// Whether a check fails only by what the operator has stated, in `smoke.toml` or in a variable.
fn is_a_false_expectation(check: &CheckResult) -> bool {
    let stated = [
        check::calls::CONTRACT.id,
        check::features::of(Feature::Resources).contract.id,
        check::features::of(Feature::Prompts).contract.id,
        check::scopes::TOOLS_ID,
        check::documents::CONTRACT.id,
        check::writes::DRY_RUN.id,
    ];
    check.outcome == Mark::Fail && stated.contains(&check.id)
}
