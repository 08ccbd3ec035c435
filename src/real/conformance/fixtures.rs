//! Plays the embedded server's fixtures to a client, and judges what the client shows.

use serde_json::{Value, json};

use super::{Bench, Case, cannot_be_driven, cut_short};
use crate::base::text::{count, excerpt};
use crate::check::{Finding, Verdict, real};
use crate::demo::Demo;
use crate::demo::fixtures::{self, Fixture, LARGE, MANY_TOOLS, PROBE, Want};
use crate::model::stage::Party;
use crate::real::drive::{Ability, Driver, Listing, NO_ANSWER, Setup};
use crate::setup::install::entry::Connection;

const TRANSPORTS: [&str; 3] = ["http", "oauth", "stdio"];

pub async fn run(bench: &Bench<'_>) -> Vec<Case> {
    let lanes = bench.suites.modes.iter().flat_map(|mode| TRANSPORTS.map(|transport| (*mode, transport))).collect();
    let lane = async |(mode, transport): (&'static str, &'static str)| {
        let mut cases: Vec<Case> = Vec::new();
        for fixture in fixtures::ALL.iter().filter(|fixture| fixture.applies(mode, transport == "stdio")) {
            (bench.progress)(&format!("fixtures {mode} {transport} {}", fixture.name));
            // A client that cannot connect at all would seem to refuse what it should refuse.
            let finding = match cases.first().filter(|first| first.verdict() != Verdict::Pass) {
                _ if bench.is_over() => cut_short(),
                Some(first) => Finding::skip(format!("blocked by {}", first.name)),
                None if !bench.suites.executable.kind.can(needs(fixture.want)) => cannot_be_driven(),
                None => match play(bench, fixture, mode, transport).await {
                    _ if bench.is_over() => cut_short(),
                    Ok(words) => Finding::pass(words),
                    Err(words) => Finding::fail(Party::Client, excerpt(&words)),
                },
            };
            cases.push(Case {
                check: &real::FIXTURE,
                mode,
                transport,
                name: fixture.name.to_owned(),
                findings: vec![finding],
            });
        }
        cases
    };
    bench.each(lanes, &lane).await
}

fn needs(want: Want) -> Ability {
    match want {
        Want::ExactSchema => Ability::ShowSchemas,
        Want::ExactQuestion => Ability::Elicit,
        Want::Result | Want::CallEnds => Ability::Call,
        Want::Tools(_) | Want::Refusal | Want::ListEnds => Ability::List,
    }
}

async fn play(bench: &Bench<'_>, fixture: &Fixture, mode: &'static str, transport: &str) -> Result<String, String> {
    let demo = Demo::start(&fixture.server, 0, true).await.map_err(|error| error.0)?;
    fixtures::prepare(&demo.site, mode, transport == "oauth");
    let connection = match transport {
        "stdio" => Connection::Command {
            program: bench.suites.own_program.display().to_string(),
            arguments: ["clients", "fixture", fixture.name, mode].map(str::to_owned).to_vec(),
            variables: Vec::new(),
        },
        _ => Connection::Url { url: demo.url.clone(), bearer: None },
    };
    let setup = Setup { modern: mode == crate::model::mcp::MODERN, ..Setup::new(connection) };
    let mut driver = Driver::new(&bench.suites.executable, &setup, bench.wire, bench.env).await?;
    let listing = driver.connect(None).await;
    let verdict = judge(fixture.want, listing, &mut driver).await;
    driver.close().await;
    verdict
}

async fn judge(want: Want, listing: Result<Listing, String>, driver: &mut Driver) -> Result<String, String> {
    let gave_up = |words: String| {
        if words.starts_with(NO_ANSWER) { Err(words) } else { Ok("it gives up, with an error".to_owned()) }
    };
    let listing = match (want, listing) {
        (Want::Refusal | Want::ListEnds, Err(words)) => return gave_up(words),
        (_, listing) => listing?,
    };
    let listed = count(listing.tools.len(), "tool");
    let exact = |schema: &Value| match &schema["properties"]["n"]["maximum"] {
        shown if shown.as_u64() == Some(LARGE) => Ok(format!("{LARGE} is exact")),
        shown => Err(format!("the maximum {LARGE} is shown as {shown}")),
    };
    let mut call = async || driver.call(PROBE, &json!({}), Some(&json!({"n": 1}))).await;
    match want {
        Want::Tools(wanted) if listing.tools.len() == wanted => Ok(format!("it lists {listed}")),
        Want::Tools(wanted) => Err(format!("it lists {listed} of {wanted}")),
        Want::Refusal if listing.tools.is_empty() => Ok("it takes no tools".to_owned()),
        Want::Refusal => Err(format!("it takes the answer, and lists {listed}")),
        Want::ListEnds if listing.tools.len() < MANY_TOOLS => Ok(format!("it stops, with {listed}")),
        Want::ListEnds => Err(format!("it follows the same cursor until it has {listed}")),
        Want::ExactSchema => exact(&listing.tools.first().ok_or("it lists no tool")?["inputSchema"]),
        Want::ExactQuestion => {
            let called = call().await;
            match driver.questions().first() {
                Some(question) => exact(&question["requestedSchema"]).and_then(|words| called.map(|_| words)),
                None => Err(called.err().unwrap_or_else(|| "it did not pass the question on".to_owned())),
            }
        }
        Want::Result if call().await?.to_string().contains(fixtures::DONE) => Ok("it has the result".to_owned()),
        Want::Result => Err("it shows another result than the server's last".to_owned()),
        Want::CallEnds => match call().await {
            Ok(result) if result["isError"] != true => Err("it takes a request for input for the result".to_owned()),
            outcome => gave_up(outcome.err().unwrap_or_default()),
        },
    }
}
