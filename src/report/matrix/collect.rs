//! Adds up lines into a state for each client on each server, and makes rows of those.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::cells::{Cell, Cells};
use super::event::Moment;
use super::evidence::{Evidence, ParsedLine, ServerInfo};
use super::history::{History, Tracks};
use super::key::Key;
use super::table::{Row, Server, Standing};
use crate::base::UsageError;
use crate::model::profile::ANY;
use crate::report::results::{ALL, ScopeCount};
use crate::report::{Mark, Source};

/// So many rows, one for each client on each server, fit into the memory that a command may take.
const MAX_ROWS: usize = 125_000;

/// The servers, as far as their lines have been read.
#[derive(Default)]
pub struct Collector {
    by_key: BTreeMap<Arc<Key>, ServerState>,
    /// The keys whose lines belong to another key's server.
    aliases: HashMap<Arc<Key>, Arc<Key>>,
    rows: usize,
}

#[derive(Default)]
struct ServerState {
    about: Option<(Moment, ServerInfo)>,
    scopes: Option<(Moment, Vec<ScopeCount>)>,
    clients: BTreeMap<(String, Source), Box<ClientState>>,
}

/// All that is remembered of one client on one server.
#[derive(Default)]
struct ClientState {
    latest: Option<Latest>,
    title: String,
    /// The latest whole run. Older cells no longer count.
    whole_run: Option<Moment>,
    cells: Cells,
    tracks: Tracks,
}

/// From the latest evidence about a client.
struct Latest {
    when: Moment,
    outcome: Mark,
    runtime_version: Option<Arc<str>>,
}

fn within_limit(rows: usize) -> Result<(), UsageError> {
    if rows > MAX_ROWS {
        return Err(UsageError(format!(
            "the matrix has a limit of {MAX_ROWS} rows, one for each client on each server; give fewer files at a time"
        )));
    }
    Ok(())
}

impl Collector {
    pub fn with_aliases(aliases: HashMap<Arc<Key>, Arc<Key>>) -> Self {
        Self { aliases, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.by_key.is_empty()
    }

    fn state(&mut self, key: &Arc<Key>) -> &mut ServerState {
        self.by_key.entry(self.aliases.get(key).unwrap_or(key).clone()).or_default()
    }

    pub fn add(&mut self, line: ParsedLine) -> Result<(), UsageError> {
        let is_new = !self.by_key.contains_key(self.aliases.get(&line.key).unwrap_or(&line.key));
        let state = self.state(&line.key);
        let rows_before = state.clients.len();
        if line.server.name.is_some() && state.about.as_ref().is_none_or(|(when, ..)| *when < line.when) {
            state.about = Some((line.when, line.server));
        }
        if !line.scopes.is_empty() && state.scopes.as_ref().is_none_or(|(when, _)| *when < line.when) {
            state.scopes = Some((line.when, line.scopes));
        }
        for evidence in line.evidence {
            state.clients.entry((evidence.client.clone(), evidence.source)).or_default().add(evidence);
        }
        // A server's own heading takes about as much memory as a row.
        self.rows += state.clients.len() - rows_before + usize::from(is_new);
        within_limit(self.rows)
    }

    /// Returns whether the lines must be read again.
    pub fn settle(&mut self) -> bool {
        let mut unsure = false;
        for state in self.by_key.values_mut() {
            unsure |= state.settle();
        }
        unsure
    }

    /// Takes a line on that further reading.
    pub fn reconsider(&mut self, line: ParsedLine) {
        let state = self.state(&line.key);
        for evidence in line.evidence {
            if let Some(known) = state.clients.get_mut(&(evidence.client.clone(), evidence.source)) {
                known.tracks.reconsider(&evidence);
            }
        }
    }

    pub fn into_servers(self) -> Result<Vec<Server>, UsageError> {
        let mut everyone = BTreeMap::new();
        let mut shown_alike: HashMap<(Arc<str>, Option<String>), usize> = HashMap::new();
        for (key, state) in &self.by_key {
            *shown_alike.entry((key.base_url.clone(), key.name.clone())).or_default() += 1;
            for ((name, _), known) in &state.clients {
                if ![ANY, ALL].contains(&name.as_str()) {
                    everyone.insert(name.clone(), known.title.clone());
                }
            }
        }
        let mut servers = Vec::new();
        let mut rows = 0;
        for (key, state) in self.by_key {
            let mut server = state.into_server(&key, &everyone);
            if shown_alike[&(key.base_url.clone(), key.name.clone())] > 1 {
                let marks: Vec<&str> = key.id.iter().chain(&key.credential_id).map(String::as_str).collect();
                let id = marks.join(".");
                if !id.is_empty() {
                    server.id = Some(id);
                }
            }
            rows += server.clients.len();
            within_limit(rows)?;
            servers.push(server);
        }
        Ok(servers)
    }
}

impl ServerState {
    /// Applies the passes that cover other lines' failures. Returns whether the lines must be read again.
    fn settle(&mut self) -> bool {
        // An older gate's line for `all` names no clients, and speaks for every imitated one.
        let for_all = self.clients.get(&(ALL.to_owned(), Source::Imitated)).and_then(|known| known.tracks.whole_pass());
        let mut unsure = false;
        for ((_, source), known) in &mut self.clients {
            let shared_pass = if *source == Source::Imitated { for_all.as_ref() } else { None };
            unsure |= known.tracks.settle(shared_pass);
        }
        unsure
    }

    /// `everyone`: the name and the title of each client that any server was tested as.
    fn into_server(self, key: &Key, everyone: &BTreeMap<String, String>) -> Server {
        let tested: BTreeSet<String> = self.clients.keys().map(|(name, _)| name.clone()).collect();
        let untested = everyone.iter().filter(|(name, _)| !tested.contains(*name));
        let mut clients: Vec<Row> = untested
            .map(|(name, title)| {
                ClientState { title: title.clone(), ..ClientState::default() }.into_row(name.clone(), None)
            })
            .collect();
        clients.extend(self.clients.into_iter().map(|((name, source), known)| known.into_row(name, Some(source))));
        clients.sort_by_key(|row| ([ANY, ALL].contains(&row.client.as_str()), row.client.clone(), row.source));
        let ServerInfo { name, version } = self.about.map(|(_, about)| about).unwrap_or_default();
        let scopes = self.scopes.map(|(_, scopes)| scopes).unwrap_or_default();
        clients.shrink_to_fit();
        Server { base_url: key.base_url.clone(), listed_as: key.name.clone(), id: None, name, version, scopes, clients }
    }
}

impl ClientState {
    fn add(&mut self, evidence: Evidence) {
        self.tracks.add(&evidence);
        let when = evidence.event.when;
        for (column, cell) in evidence.cells {
            let place = &mut self.cells.0[column as usize];
            if place.as_ref().is_none_or(|known| known.when < when) {
                *place = Some(cell);
            }
        }
        if evidence.whole_run {
            self.whole_run = self.whole_run.max(Some(when));
        }
        if self.latest.as_ref().is_none_or(|latest| latest.when < when) {
            let runtime_version = evidence.event.client_runtime_version.clone();
            self.latest = Some(Latest { when, outcome: evidence.outcome, runtime_version });
        }
        if self.title.is_empty() {
            self.title = evidence.title;
        }
    }

    fn standing(&self, history: &History) -> Standing {
        let Some(latest) = &self.latest else { return Standing::NotTested };
        if history.first_failure.is_some() {
            Standing::Fail
        } else if latest.outcome == Mark::Incomplete {
            Standing::Incomplete
        } else if self.tracks.passed_whole() {
            Standing::Pass
        } else {
            Standing::Partial
        }
    }

    fn into_row(self, client: String, source: Option<Source>) -> Row {
        let history = self.tracks.history();
        let outcome = self.standing(&history);
        // A failure that a later pass has overtaken says nothing about today.
        let current = |cell: &Cell| {
            Some(cell.when) >= self.whole_run && (cell.outcome != Mark::Fail || outcome == Standing::Fail)
        };
        Row {
            stages: Cells(self.cells.0.map(|cell| cell.filter(current))),
            timestamp: self.latest.as_ref().map(|latest| latest.when),
            client_runtime_version: self.latest.and_then(|latest| latest.runtime_version),
            title: self.title,
            client,
            source,
            outcome,
            history,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::matrix::evidence::Reader;
    use crate::report::matrix::tests::old;

    #[test]
    fn a_matrix_past_its_limit_is_refused() {
        let line = old(1, "claude", "release_gate", "pass").to_string();
        let parsed = Reader::default().read(line.as_bytes()).unwrap();
        let mut full = Collector { rows: MAX_ROWS, ..Collector::default() };
        assert!(full.add(parsed).unwrap_err().0.contains("limit of 125000 rows"));
    }
}
