//! The report as one self-contained page. The template escapes all that it is given, and has no script.

use std::time::{Duration, SystemTime};

use askama::Template;

use super::cause::Cause;
use super::overview::Overview;
use crate::base::{UsageError, json, text};
use crate::model::change::Words;
use crate::model::profile::ANY;
use crate::model::stage::Stage;
use crate::report::traffic::{Exchanged, Message};
use crate::report::{CheckResult, Mark, Report, Source};

/// A longer timeline is no help to a reader; the HAR file has the rest.
const MAX_REQUESTS: usize = 200;
const WITHHELD: &str = "(withheld, since a tool's result is production data; --har has it)";

#[derive(Template)]
#[template(path = "run.html")]
struct Page<'a> {
    title: String,
    overview: Option<Overview>,
    runs: Vec<Run<'a>>,
}

struct Run<'a> {
    report: &'a Report,
    /// What makes its anchors differ from another server's.
    key: usize,
    causes: Vec<Cause<'a>>,
    lanes: Vec<Lane<'a>>,
    start: SystemTime,
    span: Duration,
}

/// One client's requests.
struct Lane<'a> {
    label: String,
    mark: Mark,
    /// The client's own path, then the tester's further requests.
    parts: [Vec<&'a Exchanged>; 2],
    omitted: usize,
}

pub fn render(reports: &[Report]) -> Result<String, UsageError> {
    let overview = Overview::of_several(reports);
    let title = match &overview {
        Some(overview) => overview.tally.clone(),
        None => reports.iter().map(|only| format!("{} · {}", only.tally(), only.base_url)).collect(),
    };
    let runs = reports.iter().enumerate().map(|(key, report)| Run::new(key, report)).collect();
    let page = Page { title, overview, runs };
    page.render().map_err(|error| UsageError(format!("cannot make the page: {error}")))
}

impl<'a> Run<'a> {
    fn new(key: usize, report: &'a Report) -> Self {
        let start = report.traffic.first().map_or(SystemTime::UNIX_EPOCH, |first| first.started);
        let end = |exchange: &Exchanged| (exchange.started + exchange.elapsed).duration_since(start).ok();
        let span = report.traffic.iter().filter_map(end).max().unwrap_or_default();
        let mut run = Self { report, key, causes: report.causes(), lanes: Vec::new(), start, span };
        for client in &report.clients {
            run.add_lane(&client.client, client.label(), client.outcome.into());
        }
        run.add_lane(ANY, "the tester itself".to_owned(), Mark::Skip);
        run
    }

    /// A client that sent nothing gets none.
    fn add_lane(&mut self, client: &str, label: String, mark: Mark) {
        let mut own = Vec::new();
        let mut extra = Vec::new();
        let mut omitted = 0;
        for (index, exchange) in self.report.traffic.iter().filter(|exchange| exchange.client == client).enumerate() {
            // What a finding cites is shown however late it came.
            if index >= MAX_REQUESTS && self.verdict_on(exchange) == Mark::Skip {
                omitted += 1;
            } else if exchange.extra {
                extra.push(exchange);
            } else {
                own.push(exchange);
            }
        }
        if !own.is_empty() || !extra.is_empty() {
            self.lanes.push(Lane { label, mark, parts: [own, extra], omitted });
        }
    }

    fn mark(&self) -> Mark {
        self.report.outcome.into()
    }

    fn gate_mark(&self) -> Mark {
        self.report.verdict().into()
    }

    fn is_imitated(&self) -> bool {
        self.report.clients.iter().any(|client| client.source == Source::Imitated)
    }

    /// The finding that a cell of the grid leads to.
    fn cause_at(&self, client: &str, stage: &Stage) -> Option<usize> {
        self.causes.iter().position(|cause| cause.touches(client, *stage))
    }

    /// The worst finding that has this exchange as its evidence.
    fn verdict_on(&self, exchange: &Exchanged) -> Mark {
        let cites = |check: &&CheckResult| {
            check.advice.as_ref().is_some_and(|advice| advice.evidence.exchange == Some(exchange.serial))
        };
        self.report.checks.iter().filter(cites).map(CheckResult::mark).max().unwrap_or(Mark::Skip)
    }

    /// The serial number of the exchange that a cause cites, if the traffic has it.
    fn exchange_of(&self, cause: &Cause<'_>) -> Option<usize> {
        let serial = cause.advice.evidence.exchange?;
        self.report.traffic.iter().any(|exchange| exchange.serial == serial).then_some(serial)
    }

    /// Where the exchange's bar lies.
    fn bar(&self, exchange: &Exchanged) -> String {
        let share = |time: Duration| 100.0 * time.as_secs_f64() / self.span.as_secs_f64().max(1e-6);
        format!(
            "left:{:.1}%;width:{:.1}%",
            share(exchange.started.duration_since(self.start).unwrap_or_default()),
            share(exchange.elapsed)
        )
    }

    fn request(&self, exchange: &Exchanged) -> String {
        let start_line = format!("{} {}", exchange.method, exchange.url);
        message_text(&start_line, &exchange.sent, &readable_body(&exchange.sent))
    }

    fn answer(&self, exchange: &Exchanged) -> String {
        let mut start_lines: Vec<String> = exchange.redirects.iter().map(ToString::to_string).collect();
        start_lines.push(exchange.outcome.clone());
        let body = if exchange.production_data { WITHHELD.to_owned() } else { readable_body(&exchange.received) };
        message_text(&start_lines.join("\n"), &exchange.received, &body)
    }
}

impl Lane<'_> {
    fn request_count(&self) -> usize {
        self.parts.iter().map(Vec::len).sum::<usize>() + self.omitted
    }
}

fn message_text(start: &str, message: &Message, body: &str) -> String {
    let headers: String = message.headers.iter().map(|(name, value)| format!("\n{name}: {value}")).collect();
    format!("{start}{headers}\n\n{body}").trim_end().to_owned()
}

/// The start of the body, indented if it is JSON.
fn readable_body(message: &Message) -> String {
    let Some(document) = json::object(message.body.as_bytes()) else { return message.short_body() };
    // Escapes are spelled out again, since parsing turns them into characters.
    let body = format!("{document:#}").lines().map(text::printable).collect::<Vec<_>>().join("\n");
    Message { headers: Vec::new(), body, size: message.size }.short_body()
}
