//! Plays the embedded server's fixtures to a client, and judges what the client shows.

use serde_json::{Value, json};

use super::{Bench, Case, cannot_be_driven, cut_short};
use crate::base::text::{count, excerpt};
use crate::check::{Finding, Verdict, real};
use crate::demo::Demo;
use crate::demo::fixtures::{self, Fixture, LARGE, MANY_TOOLS, PROBE, Want};
use crate::model::mcp::MODERN;
use crate::model::stage::Party;
use crate::real::drive::{Ability, DriveError, Driver, Listing, Setup};
use crate::setup::install::entry::Connection;

const TRANSPORTS: [&str; 3] = ["http", "oauth", "stdio"];
const GIVES_UP: &str = "it gives up, with an error";

/// Plays every fixture, in each mode and over each transport.
pub async fn run(bench: &Bench<'_>) -> Vec<Case> {
    let lanes = bench.suites.modes.iter().flat_map(|mode| TRANSPORTS.map(|transport| (*mode, transport))).collect();
    bench.each(lanes, |(mode, transport)| run_lane(bench, mode, transport)).await
}

/// The fixtures of one mode and transport, one after another.
async fn run_lane(bench: &Bench<'_>, mode: &'static str, transport: &'static str) -> Vec<Case> {
    let mut cases: Vec<Case> = Vec::new();
    for fixture in fixtures::ALL.iter().filter(|fixture| fixture.applies(mode, transport == "stdio")) {
        (bench.progress)(&format!("fixtures {mode} {transport} {}", fixture.name));
        let finding = if bench.is_over() {
            cut_short()
        } else if let Some(first) = cases.first()
            && first.verdict() != Verdict::Pass
        {
            // A client that cannot connect at all would seem to refuse what it should refuse.
            Finding::skip(format!("blocked by {}", first.name))
        } else if !bench.suites.executable.kind.can(needs(fixture.want)) {
            cannot_be_driven()
        } else {
            let outcome = play(bench, fixture, mode, transport).await;
            if bench.is_over() { cut_short() } else { finding_for(outcome) }
        };
        let name = fixture.name.to_owned();
        cases.push(Case { check: &real::FIXTURE, mode, transport, name, findings: vec![finding] });
    }
    cases
}

fn finding_for(outcome: Result<String, String>) -> Finding {
    match outcome {
        Ok(message) => Finding::pass(message),
        Err(message) => Finding::fail(Party::Client, excerpt(&message)),
    }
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
    let setup = Setup { modern: mode == MODERN, ..Setup::new(connection) };
    let mut driver = Driver::new(&bench.suites.executable, &setup, bench.wire, bench.env).await?;
    let listing = driver.connect(None).await;
    let verdict = judge(fixture.want, listing, &mut driver).await;
    driver.close().await;
    verdict
}

/// What the client did: `Ok` if that is what is wanted.
async fn judge(want: Want, listing: Result<Listing, DriveError>, driver: &mut Driver) -> Result<String, String> {
    let listing = match (want, listing) {
        (Want::Refusal | Want::ListEnds, Err(error)) => return judge_giving_up(error),
        (_, listing) => listing?,
    };
    let listed = count(listing.tools.len(), "tool");
    match want {
        Want::Tools(wanted) if listing.tools.len() == wanted => Ok(format!("it lists {listed}")),
        Want::Tools(wanted) => Err(format!("it lists {listed} of {wanted}")),
        Want::Refusal if listing.tools.is_empty() => Ok("it takes no tools".to_owned()),
        Want::Refusal => Err(format!("it takes the answer, and lists {listed}")),
        Want::ListEnds if listing.tools.len() < MANY_TOOLS => Ok(format!("it stops, with {listed}")),
        Want::ListEnds => Err(format!("it follows the same cursor until it has {listed}")),
        Want::ExactSchema => judge_maximum(&listing.tools.first().ok_or("it lists no tool")?["inputSchema"]),
        Want::ExactQuestion => judge_question(driver).await,
        Want::Result => {
            let result = call_probe(driver).await?;
            if result.to_string().contains(fixtures::DONE) {
                Ok("it has the result".to_owned())
            } else {
                Err("it shows another result than the server's last".to_owned())
            }
        }
        Want::CallEnds => match call_probe(driver).await {
            Ok(result) if result["isError"] == true => Ok(GIVES_UP.to_owned()),
            Ok(_) => Err("it takes a request for input for the result".to_owned()),
            Err(error) => judge_giving_up(error),
        },
    }
}

async fn call_probe(driver: &mut Driver) -> Result<Value, DriveError> {
    driver.call(PROBE, &json!({}), Some(&json!({"n": 1}))).await
}

/// Where a client should give up, any error of its own will do. Hanging will not.
fn judge_giving_up(error: DriveError) -> Result<String, String> {
    match error {
        DriveError::Failed(_) | DriveError::Silent(_) => Ok(GIVES_UP.to_owned()),
        DriveError::NoAnswer(message) => Err(message),
    }
}

/// Whether the large integer in a schema came through unrounded.
fn judge_maximum(schema: &Value) -> Result<String, String> {
    let shown = &schema["properties"]["n"]["maximum"];
    if shown.as_u64() == Some(LARGE) {
        Ok(format!("{LARGE} is exact"))
    } else {
        Err(format!("the maximum {LARGE} is shown as {shown}"))
    }
}

async fn judge_question(driver: &mut Driver) -> Result<String, String> {
    let called = call_probe(driver).await;
    let Some(question) = driver.questions().first() else {
        called?;
        return Err("it did not pass the question on".to_owned());
    };
    let message = judge_maximum(&question["requestedSchema"])?;
    called?;
    Ok(message)
}
