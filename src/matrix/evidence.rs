//! What one result line tells: ours, or an older shell gate's.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::history::Event;
use super::{Cell, Column};
use crate::profile::ANY;
use crate::report::results::{PARTIAL, RELEASE_GATE, ScopeCount};
use crate::report::{FORMAT, Mark, Source};
use crate::secrets::public_url;
use crate::text;

/// A line's time. Within one second, its place in the input decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(Timestamp, u64);

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.strftime("%FT%TZ"))
    }
}

impl Serialize for Moment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

pub type NameAndVersion = (Option<Arc<str>>, Option<Arc<str>>);

pub struct Told {
    pub base_url: Arc<str>,
    pub when: Moment,
    pub server: NameAndVersion,
    pub scopes: Vec<ScopeCount>,
    pub evidence: Vec<Evidence>,
}

/// What a line says about one client.
pub struct Evidence {
    pub client: String,
    pub title: String,
    pub source: Source,
    /// A failure lasts until its own track, or the whole path, passes.
    pub track: String,
    pub whole_run: bool,
    pub outcome: Mark,
    pub cells: Vec<(Column, Cell)>,
    pub event: Event,
}

#[derive(Deserialize)]
struct Line<'a> {
    format: Option<u32>,
    #[serde(borrow)]
    kind: Option<Cow<'a, str>>,
    run_id: Option<String>,
    timestamp: Value,
    #[serde(borrow)]
    base_url: Cow<'a, str>,
    #[serde(borrow)]
    client: Cow<'a, str>,
    #[serde(default)]
    client_runtime_version: Value,
    #[serde(default)]
    source: Source,
    #[serde(borrow)]
    dimension: Cow<'a, str>,
    #[serde(borrow)]
    outcome: Cow<'a, str>,
    failure_attribution: Option<String>,
    stage: Option<String>,
    #[serde(default)]
    server: About,
    #[serde(default, borrow)]
    clients: Vec<Client<'a>>,
    #[serde(default, borrow)]
    stages: BTreeMap<&'a str, Mark>,
    #[serde(default)]
    scopes: Vec<ScopeCount>,
    #[serde(default)]
    skipped: Vec<serde::de::IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct About {
    name: Option<String>,
    version: Option<String>,
}

#[derive(Deserialize)]
struct Client<'a> {
    client: String,
    #[serde(default)]
    title: String,
    client_runtime_version: Option<String>,
    #[serde(default)]
    source: Source,
    outcome: Mark,
    stopped_at: Option<&'a str>,
    protocol_version: Option<&'a str>,
    tool_count: Option<usize>,
    call_count: Option<usize>,
    #[serde(default, borrow)]
    stages: BTreeMap<&'a str, Mark>,
}

fn clean(text: &str) -> String {
    text::printable(&text::clip(text.trim(), 200))
}

#[derive(Default)]
pub struct Reader {
    count: u64,
    urls: HashMap<String, Arc<str>>,
}

impl Reader {
    pub fn read(&mut self, bytes: &[u8]) -> Result<Told, String> {
        self.count += 1;
        let core;
        let line: Line<'_> = match serde_json::from_slice(bytes) {
            Ok(line) => line,
            Err(error) => {
                core = older_gates_fields(bytes).unwrap_or_default();
                serde_json::from_str(&core).map_err(|_| why_not(bytes, &error))?
            }
        };
        if line.format > Some(FORMAT) {
            return Err(NEWER.to_owned());
        }
        let when = Moment(
            time(&line.timestamp).ok_or("its timestamp is neither RFC 3339 nor seconds since 1970")?,
            self.count,
        );
        let outcome = mark(&line.outcome).ok_or("its outcome is none of pass, warn, fail, incomplete and skip")?;
        let shared = |text: &Option<String>| text.as_deref().map(|text| Arc::from(clean(text)));
        let server = (shared(&line.server.name), shared(&line.server.version));
        let version = match &line.client_runtime_version {
            Value::String(text) => Some(clean(text)).filter(|text| !text.is_empty()),
            other => other.as_number().map(ToString::to_string),
        };
        let event = Event {
            when,
            run_id: line.run_id.as_deref().map(clean),
            server_version: server.1.clone(),
            client_runtime_version: version,
            dimension: None,
            failure_attribution: None,
        };
        Ok(Told {
            base_url: self.url(&line.base_url),
            evidence: if line.clients.is_empty() {
                single(&line, outcome, event).into_iter().collect()
            } else {
                summary(&line, &event)
            },
            scopes: line.scopes.iter().map(|scope| ScopeCount { scope: clean(&scope.scope), ..*scope }).collect(),
            server,
            when,
        })
    }

    /// Older gates may have written a credential into theirs.
    fn url(&mut self, written: &str) -> Arc<str> {
        if let Some(known) = self.urls.get(written) {
            return known.clone();
        }
        let parsed = url::Url::parse(written.trim()).ok().filter(|url| url.scheme().starts_with("http"));
        let url: Arc<str> = text::printable(&parsed.map_or_else(|| written.to_owned(), |url| public_url(&url))).into();
        self.urls.insert(written.to_owned(), url.clone());
        url
    }
}

/// An older gate may have put anything into fields that are named like ours.
fn older_gates_fields(bytes: &[u8]) -> Option<String> {
    let document = crate::json::object(bytes).filter(|document| !document["format"].is_u64())?;
    let fields =
        ["timestamp", "base_url", "client", "client_runtime_version", "dimension", "outcome", "failure_attribution"];
    Some(Value::from_iter(fields.map(|field| (field, document[field].clone()))).to_string())
}

const NEWER: &str = "its format needs a newer mcp-smoke";

/// The parser's own words could quote the line.
fn why_not(bytes: &[u8], error: &serde_json::Error) -> String {
    let Some(document) = crate::json::object(bytes) else {
        return if error.is_eof() { "it is torn" } else { "it is not a JSON object" }.to_owned();
    };
    match ["base_url", "client", "dimension", "outcome", "timestamp"]
        .into_iter()
        .find(|field| document[*field].is_null())
    {
        _ if document["format"].as_u64() > Some(FORMAT.into()) => NEWER.to_owned(),
        Some(field) => format!("it is no result line: it has no `{field}`"),
        None => format!("a field has the wrong type, at column {}", error.column()),
    }
}

/// A time without an offset is taken as UTC.
fn time(value: &Value) -> Option<Timestamp> {
    let Some(text) = value.as_str().map(str::trim) else { return Timestamp::from_second(value.as_f64()? as i64).ok() };
    let civil = || TimeZone::UTC.to_timestamp(text.parse().ok()?).ok();
    text.parse().ok().or_else(civil).or_else(|| Timestamp::from_second(text.parse().ok()?).ok())
}

fn mark(outcome: &str) -> Option<Mark> {
    Some(match outcome.trim().to_ascii_lowercase().as_str() {
        "pass" | "passed" | "ok" | "success" => Mark::Pass,
        "warn" | "warning" => Mark::Warn,
        "fail" | "failed" | "failure" | "error" => Mark::Fail,
        "incomplete" => Mark::Incomplete,
        "skip" | "skipped" => Mark::Skip,
        _ => return None,
    })
}

/// The column of a stage, or of an older gate's dimension by the words in it.
fn column(name: &str) -> Option<Column> {
    const WORDS: [(Column, &[&str]); 6] = [
        (Column::Discovery, &["discover", "metadata", "known", "challenge"]),
        (Column::Oauth, &["auth", "regist", "dcr", "token", "pkce", "redirect"]),
        (Column::Handshake, &["initiali", "handshake", "session"]),
        (Column::Calls, &["call"]),
        (Column::Tools, &["tool", "catalog", "scope"]),
        (Column::Connect, &["connect", "tls", "dns"]),
    ];
    let name = name.to_ascii_lowercase();
    WORDS.into_iter().find(|(_, words)| words.iter().any(|word| name.contains(word))).map(|(column, _)| column)
}

/// One of our failures, or any line of an older gate.
fn single(line: &Line<'_>, outcome: Mark, mut event: Event) -> Option<Evidence> {
    let ours = line.kind.as_deref() == Some("failure");
    event.dimension = Some(clean(&line.dimension));
    event.failure_attribution = line.failure_attribution.as_deref().map(clean).filter(|party| !party.is_empty());
    let column = column(line.stage.as_deref().unwrap_or(&line.dimension)).filter(|_| line.client != ANY);
    (outcome != Mark::Skip).then(|| Evidence {
        client: if ours { clean(&line.client) } else { clean(&line.client).to_lowercase() },
        title: String::new(),
        source: line.source,
        track: if ours { stage_track(line.stage.as_deref().unwrap_or_default()) } else { clean(&line.dimension) },
        whole_run: false,
        outcome,
        cells: column.map(|column| (column, Cell { outcome, detail: None, when: event.when })).into_iter().collect(),
        event,
    })
}

fn stage_track(stage: &str) -> String {
    format!("stage {}", clean(stage))
}

fn summary(line: &Line<'_>, event: &Event) -> Vec<Evidence> {
    let mut evidence = Vec::new();
    let worst = line.stages.values().copied().max().filter(|mark| *mark != Mark::Skip);
    let source = line.clients.first().map(|client| client.source).unwrap_or_default();
    let server = worst.map(|outcome| Client {
        client: ANY.to_owned(),
        title: String::new(),
        client_runtime_version: None,
        source,
        outcome,
        stopped_at: None,
        protocol_version: None,
        tool_count: None,
        call_count: None,
        stages: line.stages.clone(),
    });
    // Most of the server's checks need a client that works.
    let all_probed = line.skipped.is_empty() && line.clients.iter().any(|client| client.outcome == Mark::Pass);
    for client in line.clients.iter().chain(&server) {
        let whole_run = line.dimension != PARTIAL && (client.client != ANY || all_probed);
        let event = Event {
            client_runtime_version: client
                .client_runtime_version
                .as_deref()
                .filter(|version| *version != "unknown")
                .map(clean),
            ..event.clone()
        };
        let told = |track: String, outcome: Mark, cells: Vec<(Column, Cell)>| Evidence {
            client: clean(&client.client),
            title: clean(&client.title),
            source: client.source,
            track,
            whole_run,
            outcome,
            cells,
            event: event.clone(),
        };
        // A whole pass clears every stage. Short of that, each stage speaks for itself.
        let by_stage = !whole_run || client.outcome > Mark::Warn;
        let judged = client.stages.iter().filter(|(_, mark)| by_stage && **mark != Mark::Skip);
        let failed_stage = client.stages.values().any(|mark| *mark == Mark::Fail);
        let track = if whole_run && !failed_stage { RELEASE_GATE } else { "" };
        evidence.push(told(track.to_owned(), client.outcome, cells(client, event.when)));
        evidence.extend(judged.map(|(stage, mark)| told(stage_track(stage), *mark, Vec::new())));
    }
    evidence
}

fn cells(client: &Client<'_>, when: Moment) -> Vec<(Column, Cell)> {
    let of = |stage: &str| client.stages.get(stage).copied().unwrap_or(Mark::Skip);
    let count = |count: Option<usize>| count.map(|count| count.to_string());
    let oauth = [of("register"), of("authorize"), of("token")].into_iter().max().unwrap_or(Mark::Skip);
    // A bearer may have carried the client past the login page.
    let up_to_login = (oauth <= Mark::Warn && of("token") == Mark::Skip).then(|| "to the login".to_owned());
    let stages = [
        (Column::Connect, "connect", of("connect"), None),
        (Column::Discovery, "discovery", of("discovery"), None),
        (Column::Oauth, "", oauth, up_to_login),
        (Column::Handshake, "initialize", of("initialize"), client.protocol_version.map(clean)),
        (Column::Tools, "tools", of("tools"), count(client.tool_count)),
        (Column::Calls, "calls", of("calls"), count(client.call_count)),
    ];
    let tested = stages.into_iter().filter(|(_, _, outcome, _)| *outcome != Mark::Skip);
    tested
        .map(|(column, stage, outcome, detail)| {
            (column, Cell { outcome, detail: detail.filter(|_| client.stopped_at != Some(stage)), when })
        })
        .collect()
}
