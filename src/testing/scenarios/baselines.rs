//! The gate on whole runs.

use serde_json::json;

use super::{PLAIN, named, play, play_with};
use crate::demo::faults::{Fault, HEALTHY};
use crate::report::baseline::{Baseline, Gate, Run};
use crate::report::{Outcome, Report};

async fn baseline(fault: Fault) -> Baseline {
    Run::of(&play(fault).await.report).baseline().unwrap()
}

async fn gated(before: Fault, after: Fault) -> Report {
    let baseline = baseline(before).await;
    play_with(after, |plan| plan.results.baselines.gate = Some(baseline)).await.report
}

#[tokio::test]
async fn the_same_server_on_another_port_gives_the_same_bytes() {
    for fault in [HEALTHY, named("waf-blocks-claude"), named("document-outdated")] {
        assert_eq!(baseline(fault).await.to_text(), baseline(fault).await.to_text());
    }
}

#[tokio::test]
async fn a_mended_fault_is_fixed_and_trips_nothing() {
    for name in [
        "waf-blocks-claude",
        "input-schema-untyped",
        "schema-is-not-a-schema",
        "pkce-not-enforced",
        "state-lost",
        "cursor-repeats",
        "callback-not-allowed",
    ] {
        // Some of these are mended by taking a tool away, which is a change of the catalogue.
        let gate = Gate::judge(&baseline(named(name)).await, &Run::of(&play(PLAIN).await.report));
        assert!(
            gate.success && gate.fixed_checks.iter().any(|check| check.id == named(name).fires),
            "{name}: {gate:?}"
        );
    }
}

#[tokio::test]
async fn a_known_failure_stays_a_failure_while_the_gate_holds() {
    let report = gated(named("waf-blocks-claude"), named("waf-blocks-claude")).await;
    assert_eq!((report.outcome(), report.success, report.verdict()), (Outcome::Fail, false, Outcome::Pass));
}

#[tokio::test]
async fn another_choice_of_unasked_calls_is_no_regression() {
    let grown = PLAIN.setup(|state| {
        let mut tool = state.tools[1].1.clone();
        tool["name"] = json!("list_drafts");
        state.tools.insert(0, ("read", tool));
    });
    let as_listing = grown.intercept(|site, request| {
        let mut request = Some(request.clone()).filter(|request| request.tool() == "list_drafts")?;
        request.json["params"]["name"] = json!("list_pages");
        request.headers.insert("mcp-name", "list_pages".parse().ok()?);
        Some(site.handle(&request))
    });
    assert_eq!(gated(PLAIN, as_listing).await.verdict(), Outcome::Pass);
}

#[tokio::test]
async fn a_lost_protocol_version_trips_the_gate_though_every_client_works() {
    let report = gated(PLAIN, PLAIN.legacy()).await;
    assert!(
        report.success
            && report.regression_gate.unwrap().missing_coverage.contains(&"protocol_versions: 2026-07-28".to_owned())
    );
}

#[tokio::test]
async fn a_known_failure_hides_no_new_part_of_it() {
    let one_leak = named("scope-leaks-a-tool");
    let two_leaks = one_leak.setup(|state| state.tools.iter_mut().for_each(|entry| entry.0 = "read"));
    let worse = gated(one_leak, two_leaks).await.regression_gate.unwrap();
    assert!(!worse.success && worse.new_failures.iter().any(|check| check.id == "scopes.tools"), "{worse:?}");
    let better = gated(two_leaks, one_leak).await.regression_gate.unwrap();
    assert!(better.known_failures.iter().any(|check| check.id == "scopes.tools"), "{better:?}");
    assert!(baseline(one_leak).await.to_text().contains(r#""particulars":["unexpected delete_page"]"#));
}
