//! The report as one self-contained page. The template escapes all that it is given, and has no script.

use std::time::{Duration, SystemTime};

use askama::Template;

use super::cause::Cause;
use super::overview::Overview;
use crate::base::{UsageError, json, text};
use crate::model::profile::ANY;
use crate::model::stage::Stage;
use crate::report::traffic::{Exchanged, Message};
use crate::report::{CheckResult, Mark, Report, Source};

/// A longer timeline is no help to a reader; the HAR file has the rest.
const MAX_REQUESTS: usize = 200;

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
    let page = Page { title, overview, runs: reports.iter().enumerate().map(Run::new).collect() };
    page.render().map_err(|error| UsageError(format!("cannot make the page: {error}")))
}

impl<'a> Run<'a> {
    fn new((key, report): (usize, &'a Report)) -> Self {
        let start = report.traffic.first().map_or(SystemTime::UNIX_EPOCH, |first| first.started);
        let ends = report
            .traffic
            .iter()
            .filter_map(|exchange| (exchange.started + exchange.elapsed).duration_since(start).ok());
        let mut run = Self {
            report,
            key,
            causes: report.causes(),
            lanes: Vec::new(),
            start,
            span: ends.max().unwrap_or_default(),
        };
        let clients =
            report.clients.iter().map(|client| (client.client.as_str(), client.label(), client.outcome.into()));
        for (name, label, mark) in clients.chain([(ANY, "the tester itself".to_owned(), Mark::Skip)]) {
            let all: Vec<&Exchanged> = report.traffic.iter().filter(|exchange| exchange.client == name).collect();
            let shown = all
                .iter()
                .enumerate()
                .filter(|(index, exchange)| *index < MAX_REQUESTS || run.verdict_on(exchange) != Mark::Skip);
            let (extra, own): (Vec<_>, Vec<_>) =
                shown.map(|(_, exchange)| *exchange).partition(|exchange| exchange.extra);
            let omitted = all.len() - own.len() - extra.len();
            run.lanes.extend((!all.is_empty()).then_some(Lane { label, mark, parts: [own, extra], omitted }));
        }
        run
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

    fn exchange_of(&self, cause: &Cause<'_>) -> Option<usize> {
        cause
            .advice
            .evidence
            .exchange
            .filter(|serial| self.report.traffic.iter().any(|exchange| exchange.serial == *serial))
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
        written_out(&format!("{} {}", exchange.method, exchange.url), &exchange.sent, None)
    }

    fn answer(&self, exchange: &Exchanged) -> String {
        let first = exchange.redirects.iter().map(ToString::to_string).chain([exchange.outcome.clone()]);
        let first = first.collect::<Vec<_>>().join("\n");
        written_out(
            &first,
            &exchange.received,
            exchange.production_data.then_some("(withheld, since a tool's result is production data; --har has it)"),
        )
    }
}

fn written_out(first: &str, message: &Message, in_place_of_body: Option<&str>) -> String {
    // Escapes are spelled out again, since parsing turns them into characters.
    let indented = json::object(message.body.as_bytes())
        .map(|document| format!("{document:#}").lines().map(text::printable).collect::<Vec<_>>().join("\n"));
    let body =
        Message { headers: Vec::new(), body: indented.unwrap_or_else(|| message.body.clone()), size: message.size }
            .short_body();
    let headers: String = message.headers.iter().map(|(name, value)| format!("\n{name}: {value}")).collect();
    format!("{first}{headers}\n\n{}", in_place_of_body.unwrap_or(&body)).trim_end().to_owned()
}
