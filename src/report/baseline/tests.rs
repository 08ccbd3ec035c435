//! What a gate makes of a run, and how a baseline is stored.

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::base::source::Source;
use crate::testing::seeded;

/// Each check is "id[:subject]=outcome", for the client claude at the stage tools.
fn run(checks: &str) -> Run {
    let check = |word: &str| {
        let (name, outcome) = word.split_once('=').unwrap();
        let (id, subject) = name.split_once(':').map_or((name, None), |(id, subject)| (id, Some(subject)));
        json!({"client": "claude", "id": id, "subject": subject, "stage": "tools", "outcome": outcome})
    };
    let checks: Vec<_> = format!("anchor=pass {checks}").split_whitespace().map(check).collect();
    let coverage =
        json!({"clients": ["claude"], "protocol_versions": ["2025-11-25"], "transports": ["streamable-http"]});
    serde_json::from_value(json!({"complete": true, "coverage": coverage, "checks": checks})).unwrap()
}

fn verdict(before: &str, after: &str) -> String {
    let gate = Gate::judge(&run(before).baseline().unwrap(), &run(after));
    let lists = [
        ("new", &gate.new_failures),
        ("missing", &gate.missing_checks),
        ("fixed", &gate.fixed_checks),
        ("known", &gate.known_failures),
    ];
    let named =
        lists.into_iter().flat_map(|(name, checks)| checks.iter().map(move |check| format!(" {name}:{}", check.id)));
    format!("{}{}", if gate.success { "holds" } else { "trips" }, named.collect::<String>())
}

#[test]
fn each_rule_holds_and_trips() {
    for (before, after, expected) in [
        ("a=pass", "a=pass", "holds"),
        ("a=pass", "a=fail", "trips new:a"),
        ("a=pass", "a=warn", "trips new:a"),
        ("a=pass", "a=skip", "trips missing:a"),
        ("a=pass", "", "trips missing:a"),
        ("a:x=pass", "a:y=pass", "trips missing:a"),
        ("", "b=pass c=warn d=skip", "holds"),
        ("", "b=fail", "trips new:b"),
        ("a=warn b=skip", "a=fail b=fail", "trips new:a new:b"),
        ("a=warn b=skip", "a=warn b=skip", "holds"),
        ("a=fail", "a=fail", "holds known:a"),
        ("a:x=fail", "a:x=fail a:y=fail", "trips new:a known:a"),
        ("a=fail", "a=pass", "holds fixed:a"),
        ("a=fail", "a=warn", "holds fixed:a"),
        ("a=fail", "a=skip", "trips missing:a"),
        ("a=fail", "", "trips missing:a"),
    ] {
        assert_eq!(verdict(before, after), expected, "{before} → {after}");
    }
}

#[test]
fn a_check_that_shows_only_when_it_fires_is_fixed_only_on_evidence() {
    for (before, after, expected) in [
        ("tools.cursor-loop=fail", "tools.listed=pass", "holds fixed:tools.cursor-loop"),
        ("tools.cursor-loop=fail", "tools.listed=skip", "trips missing:tools.cursor-loop"),
        ("tools.definition:x=fail", "tools.definition=pass", "holds fixed:tools.definition"),
        ("tools.definition:x=fail", "tools.definition=skip", "trips missing:tools.definition"),
        ("tools.names=pass", "tools.names:x=warn", "trips new:tools.names"),
        ("calls.contract:x=fail calls.contract:y=pass", "calls.contract:y=pass", "trips missing:calls.contract"),
        ("calls.provenance:x=pass", "calls.provenance:y=pass", "holds"),
        ("calls.provenance:x=pass", "calls.provenance=skip", "trips missing:calls.provenance"),
    ] {
        assert_eq!(verdict(before, after), expected, "{before} → {after}");
    }
}

#[test]
fn coverage_must_have_been_run_and_may_grow() {
    let baseline = run("").baseline().unwrap();
    for kind in ["clients", "protocol_versions", "transports"] {
        let mut other = run("");
        other.coverage.get_mut(kind).unwrap().insert("more".to_owned());
        assert!(Gate::judge(&baseline, &other).success);
        other.coverage.get_mut(kind).unwrap().retain(|item| item == "more");
        let gate = Gate::judge(&baseline, &other);
        assert!(gate.outcome() == Outcome::Fail && gate.missing_coverage[0].starts_with(kind));
    }
}

#[test]
fn an_incomplete_run_is_no_pass_and_no_baseline() {
    let baseline = run("a=pass").baseline().unwrap();
    let cut = |checks: &str| Run { complete: false, ..run(checks) };
    assert_eq!(
        ["a=pass", "a=skip", "a=fail"].map(|checks| Gate::judge(&baseline, &cut(checks)).outcome()),
        [Outcome::Incomplete, Outcome::Incomplete, Outcome::Fail]
    );
    assert_eq!(cut("a=fail").baseline(), Err("the run is incomplete"));
    assert!(Run { checks: Vec::new(), ..run("") }.baseline().is_err());
}

#[test]
fn changes_are_named() {
    let [before, after] =
        ["a=pass b=fail c=pass", "a=fail b=fail d:x=pass"].map(|checks| run(checks).baseline().unwrap());
    assert_eq!(
        after.changes_from(&before),
        ["~ claude a: passing → failing", "- claude c: was passing", "+ claude d \"x\": passing"]
    );
}

fn parse(text: &str) -> Result<Baseline, String> {
    Baseline::parse(&Source::new("b.json", text)).map(|(baseline, _)| baseline).map_err(|error| error.0)
}

#[test]
fn format_1_opens_whole() {
    let text = include_str!("../../../tests/formats/baseline-1.json").replace("\r\n", "\n");
    assert_eq!(parse(&text).unwrap().to_text(), text);
    assert_eq!(parse(include_str!("../../../tests/formats/report-1.json")).unwrap().failing.len(), 1);
}

#[test]
fn format_2_opens_whole() {
    let text = include_str!("../../../tests/formats/baseline-2.json").replace("\r\n", "\n");
    assert_eq!(parse(&text).unwrap().to_text(), text);
    let compact = serde_json::from_str::<serde_json::Value>(&text).unwrap().to_string();
    assert_eq!(parse(&compact), parse(&text));
    let merged_badly = text.replacen("\"client\": \"claude\"", "\"client\": \"other\"", 1);
    assert!(parse(&merged_badly).unwrap_err().contains("is for claude, which has no view"));
}

#[test]
fn what_is_no_baseline_is_refused_by_its_cause() {
    let good = run("a=fail").baseline().unwrap().to_text();
    for (text, words) in [
        (good.replace("\"format\": 1", "\"format\": 3"), "newer mcp-smoke"),
        (good.replace("\"format\": 1", "\"format\": 2"), "its catalogue is missing"),
        (good.replace("\"a\"", "\"anchor\""), "both passing and failing"),
        (good.replace("passing", "pasing"), "missing field `passing`"),
        (good[..40].to_owned(), "line 4"),
        ("{}".to_owned(), "neither a baseline nor"),
    ] {
        assert!(parse(&text).unwrap_err().contains(words), "{:?}", parse(&text));
    }
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn a_baseline_survives_its_file_and_its_own_run_passes(
        checks in prop::collection::btree_map("[^\\s=]{1,12}", "pass|fail|warn|skip", 0..8),
    ) {
        let run = run(&checks.iter().map(|(subject, outcome)| format!("a:{subject}={outcome} ")).collect::<String>());
        let baseline = run.baseline().unwrap();
        prop_assert!(Gate::judge(&baseline, &run).success);
        prop_assert_eq!(parse(&baseline.to_text()), Ok(baseline));
    }
}
