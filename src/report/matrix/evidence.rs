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
use super::identity::Key;
use super::{Cell, Column};
use crate::base::text;
use crate::model::profile::ANY;
use crate::report::results::{PARTIAL, RELEASE_GATE, ScopeCount, Target};
use crate::report::{FORMAT, Mark, Source};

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

pub struct SeenMetadata {
    pub key: Arc<Key>,
    /// Whether its list held another server with the same URL.
    pub has_twin: bool,
    /// Whether it is a run of ours that got an answer.
    pub answered: bool,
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
    pub event: Arc<Event>,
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
    target: Option<Target>,
    deploy_id: Option<String>,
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
    catalogue_digest: Option<&'a str>,
    #[serde(default, borrow)]
    untested: Vec<&'a str>,
    #[serde(default, borrow)]
    stages: BTreeMap<&'a str, Mark>,
}

fn clean(text: &str) -> String {
    text::printable(&text::clip(text.trim(), 200))
}

fn shared(text: &str) -> Arc<str> {
    clean(text).into()
}

#[derive(Default)]
pub struct Reader {
    count: u64,
    keys: HashMap<String, Arc<Key>>,
}

impl Reader {
    pub fn read(&mut self, bytes: &[u8]) -> Result<SeenMetadata, String> {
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
        let server = (line.server.name.as_deref().map(shared), line.server.version.as_deref().map(shared));
        let version = match &line.client_runtime_version {
            Value::String(text) => Some(shared(text)).filter(|text| !text.is_empty()),
            other => other.as_number().map(|number| number.to_string().into()),
        };
        let mut catalogues = Vec::new();
        for client in &line.clients {
            // A listing that failed halfway is no sign that the tools changed.
            if let Some(digest) =
                client.catalogue_digest.filter(|_| client.tool_count != Some(0) || client.stopped_at.is_none())
            {
                catalogues.push((clean(&client.client).into(), clean(digest).into()));
            }
        }
        let event = Event {
            when,
            run_id: line.run_id.as_deref().map(shared),
            server_version: server.1.clone(),
            client_runtime_version: version,
            deploy_id: line.deploy_id.as_deref().map(shared),
            dimension: None,
            failure_attribution: line.failure_attribution.as_deref().map(shared).filter(|party| !party.is_empty()),
            catalogues: catalogues.into(),
        };
        let is_unreached = outcome != Mark::Pass
            && server.0.is_none()
            && matches!(line.failure_attribution.as_deref(), Some("network" | "tls"));
        Ok(SeenMetadata {
            key: self.key(&line),
            has_twin: line.target.as_ref().is_some_and(|target| target.has_twin),
            answered: !line.clients.is_empty() && !is_unreached,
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

    fn key(&mut self, line: &Line<'_>) -> Arc<Key> {
        let written = match self.keys.get(&*line.base_url) {
            Some(known) => known.clone(),
            None => {
                let key = Arc::new(Key::of_written(&line.base_url));
                self.keys.insert(line.base_url.to_string(), key.clone());
                key
            }
        };
        let Some(target) = &line.target else { return written };
        Arc::new(Key {
            base_url: written.base_url.clone(),
            name: target.name.as_deref().map(clean),
            id: target.id.as_deref().map(clean),
            credential_id: target.credential_id.as_deref().map(clean),
        })
    }
}

/// An older gate may have put anything into fields that are named like ours.
fn older_gates_fields(bytes: &[u8]) -> Option<String> {
    let document = crate::base::json::object(bytes).filter(|document| !document["format"].is_u64())?;
    let fields =
        ["timestamp", "base_url", "client", "client_runtime_version", "dimension", "outcome", "failure_attribution"];
    Some(Value::from_iter(fields.map(|field| (field, document[field].clone()))).to_string())
}

const NEWER: &str = "its format needs a newer mcp-smoke";

/// The parser's own words could quote the line.
fn why_not(bytes: &[u8], error: &serde_json::Error) -> String {
    let Some(document) = crate::base::json::object(bytes) else {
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
    event.dimension = Some(shared(&line.dimension));
    let column = column(line.stage.as_deref().unwrap_or(&line.dimension)).filter(|_| line.client != ANY);
    (outcome != Mark::Skip).then(|| Evidence {
        client: if ours { clean(&line.client) } else { clean(&line.client).to_lowercase() },
        title: String::new(),
        source: line.source,
        track: if ours { stage_track(line.stage.as_deref().unwrap_or_default()) } else { clean(&line.dimension) },
        whole_run: false,
        outcome,
        cells: column.map(|column| (column, Cell { outcome, detail: None, when: event.when })).into_iter().collect(),
        event: Arc::new(event),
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
        catalogue_digest: None,
        untested: Vec::new(),
        stages: line.stages.clone(),
    });
    // Most of the server's checks need a client that works.
    let all_probed = line.skipped.is_empty() && line.clients.iter().any(|client| client.outcome == Mark::Pass);
    for client in line.clients.iter().chain(&server) {
        let whole_run = line.dimension != PARTIAL && (client.client != ANY || all_probed);
        let version = client.client_runtime_version.as_deref().filter(|version| *version != "unknown");
        let event = Arc::new(Event {
            client_runtime_version: version.map(shared),
            // The run's attribution stands in until the failure's own line is read.
            failure_attribution: event.failure_attribution.clone().filter(|_| client.outcome == Mark::Fail),
            ..event.clone()
        });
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
        let judged = client.stages.iter().filter(|(stage, _)| by_stage && client.mark(stage) != Mark::Skip);
        let failed_stage = client.stages.values().any(|mark| *mark == Mark::Fail);
        let track = if whole_run && !failed_stage { RELEASE_GATE } else { "" };
        evidence.push(told(track.to_owned(), client.outcome, cells(client, event.when)));
        evidence.extend(judged.map(|(stage, mark)| told(stage_track(stage), *mark, Vec::new())));
    }
    evidence
}

impl Client<'_> {
    /// A stage that was not exercised has not passed, whatever was seen on the way.
    fn mark(&self, stage: &str) -> Mark {
        let mark = self.stages.get(stage).copied().unwrap_or(Mark::Skip);
        let called_nothing = stage == "calls" && self.call_count == Some(0);
        if mark <= Mark::Warn && (called_nothing || self.untested.contains(&stage)) { Mark::Skip } else { mark }
    }
}

fn cells(client: &Client<'_>, when: Moment) -> Vec<(Column, Cell)> {
    let of = |stage: &str| client.mark(stage);
    let count = |count: Option<usize>| count.map(|count| count.to_string());
    let sign_in = ["register", "authorize", "token"];
    let mut oauth = sign_in.into_iter().map(of).max().unwrap_or(Mark::Skip);
    if oauth <= Mark::Warn && sign_in.iter().any(|stage| client.untested.contains(stage)) {
        oauth = Mark::Skip;
    }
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
            (
                column,
                Cell { outcome, detail: detail.filter(|_| client.stopped_at != Some(stage)).map(Into::into), when },
            )
        })
        .collect()
}
