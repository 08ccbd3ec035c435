//! What one result line tells about a server and its clients.

use std::collections::HashMap;
use std::sync::Arc;

use super::cells::{self, Cell, Column};
use super::event::{Event, Moment};
use super::key::Key;
use super::stored::{Client, Line, NEWER, clean, clean_if_any, clean_shared, older_gates_fields, why_unreadable};
use crate::model::profile::ANY;
use crate::report::results::{PARTIAL, RELEASE_GATE, ScopeCount};
use crate::report::{FORMAT, Mark, Source};

/// What a server calls itself.
#[derive(Default)]
pub struct ServerInfo {
    pub name: Option<Arc<str>>,
    pub version: Option<Arc<str>>,
}

/// All that the matrix takes from one line.
pub struct ParsedLine {
    pub key: Arc<Key>,
    /// Whether its list held another server with the same URL.
    pub has_twin: bool,
    /// Whether it is a run of ours that got an answer.
    pub answered: bool,
    pub when: Moment,
    pub server: ServerInfo,
    pub scopes: Vec<ScopeCount>,
    pub evidence: Vec<Evidence>,
}

/// What a line says about one client.
pub struct Evidence {
    pub client: String,
    pub title: String,
    pub source: Source,
    /// A failure lasts until its own track, or the whole path, passes. Empty: it is on no track.
    pub track: String,
    pub whole_run: bool,
    pub outcome: Mark,
    pub cells: Vec<(Column, Cell)>,
    pub event: Arc<Event>,
}

/// Reads lines, in the order of the input.
#[derive(Default)]
pub struct Reader {
    count: u64,
    /// By `base_url` as it is written.
    keys: HashMap<String, Arc<Key>>,
}

impl Reader {
    /// The error says why the line is skipped.
    pub fn read(&mut self, bytes: &[u8]) -> Result<ParsedLine, String> {
        self.count += 1;
        match serde_json::from_slice(bytes) {
            Ok(line) => self.interpret(&line),
            Err(error) => {
                let fields = older_gates_fields(bytes).unwrap_or_default();
                let line = serde_json::from_str(&fields).map_err(|_| why_unreadable(bytes, &error))?;
                self.interpret(&line)
            }
        }
    }

    fn interpret(&mut self, line: &Line<'_>) -> Result<ParsedLine, String> {
        if line.format > Some(FORMAT) {
            return Err(NEWER.to_owned());
        }
        let time = line.time().ok_or("its timestamp is neither RFC 3339 nor seconds since 1970")?;
        let when = Moment(time, self.count);
        let outcome = line.mark().ok_or("its outcome is none of pass, warn, fail, incomplete and skip")?;
        let server = ServerInfo {
            name: line.server.name.as_deref().map(clean_shared),
            version: line.server.version.as_deref().map(clean_shared),
        };
        let event = event_of(line, when, &server);
        let is_unreached = outcome != Mark::Pass
            && server.name.is_none()
            && matches!(line.failure_attribution.as_deref(), Some("network" | "tls"));
        let evidence = if !line.clients.is_empty() {
            summary(line, &event)
        } else if outcome == Mark::Skip || (line.format.is_some() && line.class.is_some()) {
            // A change of the catalogue says nothing of whether a client can connect today.
            Vec::new()
        } else {
            vec![single(line, outcome, event)]
        };
        Ok(ParsedLine {
            key: self.key(line),
            has_twin: line.target.as_ref().is_some_and(|target| target.has_twin),
            answered: !line.clients.is_empty() && !is_unreached,
            scopes: line.scopes.iter().map(|scope| ScopeCount { scope: clean(&scope.scope), ..*scope }).collect(),
            evidence,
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

fn event_of(line: &Line<'_>, when: Moment, server: &ServerInfo) -> Event {
    let mut catalogues = Vec::new();
    for client in &line.clients {
        // A listing that failed halfway is no sign that the tools changed.
        let has_failed_halfway = client.tool_count == Some(0) && client.stopped_at.is_some();
        if !has_failed_halfway && let Some(digest) = client.catalogue_digest {
            catalogues.push((clean(&client.client).into(), clean(digest).into()));
        }
    }
    Event {
        when,
        run_id: line.run_id.as_deref().map(clean_shared),
        server_version: server.version.clone(),
        client_runtime_version: line.runtime_version(),
        deploy_id: line.deploy_id.as_deref().map(clean_shared),
        dimension: None,
        failure_attribution: line.failure_attribution.as_deref().and_then(clean_if_any),
        catalogues: catalogues.into(),
    }
}

/// One of our failures, or any line of an older gate.
fn single(line: &Line<'_>, outcome: Mark, mut event: Event) -> Evidence {
    let ours = line.kind.as_deref() == Some("failure");
    event.dimension = Some(clean_shared(&line.dimension));
    let cells = match cells::column_named(line.stage.as_deref().unwrap_or(&line.dimension)) {
        Some(column) if line.client != ANY => vec![(column, Cell { outcome, detail: None, when: event.when })],
        _ => Vec::new(),
    };
    Evidence {
        client: if ours { clean(&line.client) } else { clean(&line.client).to_lowercase() },
        title: String::new(),
        source: line.source,
        track: if ours { stage_track(line.stage.as_deref().unwrap_or_default()) } else { clean(&line.dimension) },
        whole_run: false,
        outcome,
        cells,
        event: Arc::new(event),
    }
}

fn stage_track(stage: &str) -> String {
    format!("stage {}", clean(stage))
}

/// A run's last line, which speaks of each client and of the server's own checks.
fn summary(line: &Line<'_>, event: &Event) -> Vec<Evidence> {
    // Most of the server's checks need a client that works.
    let all_probed = line.skipped.is_empty() && line.clients.iter().any(|client| client.outcome == Mark::Pass);
    let server = line.server_as_client();
    let mut evidence = Vec::new();
    for client in line.clients.iter().chain(&server) {
        let whole_run = line.dimension != PARTIAL && (client.client != ANY || all_probed);
        evidence.extend(client_evidence(client, whole_run, event));
    }
    evidence
}

fn client_evidence(client: &Client<'_>, whole_run: bool, run: &Event) -> Vec<Evidence> {
    let version = client.client_runtime_version.as_deref().filter(|version| *version != "unknown");
    let event = Arc::new(Event {
        client_runtime_version: version.map(clean_shared),
        // The run's attribution stands in until the failure's own line is read.
        failure_attribution: if client.outcome == Mark::Fail { run.failure_attribution.clone() } else { None },
        ..run.clone()
    });
    let on_track = |track: String, outcome: Mark| Evidence {
        client: clean(&client.client),
        title: clean(&client.title),
        source: client.source,
        track,
        whole_run,
        outcome,
        cells: Vec::new(),
        event: event.clone(),
    };
    let has_failed_stage = client.stages.values().any(|mark| *mark == Mark::Fail);
    let track = if whole_run && !has_failed_stage { RELEASE_GATE } else { "" };
    let mut overall = on_track(track.to_owned(), client.outcome);
    overall.cells = cells::of_client(client, event.when);
    let mut evidence = vec![overall];
    // A whole pass clears every stage. Short of that, each stage speaks for itself.
    if !whole_run || client.outcome > Mark::Warn {
        for (stage, mark) in &client.stages {
            if client.mark(stage) != Mark::Skip {
                evidence.push(on_track(stage_track(stage), *mark));
            }
        }
    }
    evidence
}
