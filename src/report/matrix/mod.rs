//! The dated compatibility matrix and its history, from result files. Memory grows with servers, not with lines.

pub mod evidence;
mod history;
mod identity;
mod lines;
mod suspect;
#[cfg(test)]
mod tests;
pub mod view;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use self::evidence::{Evidence, Moment, NameAndVersion, SeenMetadata};
use self::history::{History, Tracks};
use self::identity::{Identities, Key};
use self::lines::Input;
use super::results::{ALL, ScopeCount};
use super::{FORMAT, Mark, Source};
use crate::base::UsageError;
use crate::model::profile::ANY;

const SKIPS_NAMED: usize = 100;
/// So many rows, one for each client on each server, fit into the memory that a command may take.
const MAX_ROWS: usize = 125_000;

#[derive(Serialize)]
pub struct Matrix {
    format: u32,
    kind: &'static str,
    servers: Vec<Server>,
    skipped_lines: usize,
}

#[derive(Serialize)]
struct Server {
    base_url: Arc<str>,
    /// Its name in a list of servers.
    #[serde(skip_serializing_if = "Option::is_none")]
    listed_as: Option<String>,
    /// Only where another server is shown alike.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    name: Option<Arc<str>>,
    version: Option<Arc<str>>,
    /// From the latest run that visited any.
    scopes: Vec<ScopeCount>,
    clients: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    client: String,
    title: String,
    source: Option<Source>,
    client_runtime_version: Option<Arc<str>>,
    /// Of the latest evidence.
    timestamp: Option<Moment>,
    outcome: Standing,
    stages: Cells,
    history: History,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Standing {
    Pass,
    /// What was tested passed, but no run has walked the whole path.
    Partial,
    Incomplete,
    Fail,
    NotTested,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Column {
    Connect,
    Discovery,
    Oauth,
    Handshake,
    Tools,
    Calls,
}

impl Column {
    const ALL: [Self; 6] = [Self::Connect, Self::Discovery, Self::Oauth, Self::Handshake, Self::Tools, Self::Calls];
}

#[derive(Clone, Serialize)]
pub struct Cell {
    outcome: Mark,
    /// The protocol version, or a count.
    detail: Option<Box<str>>,
    #[serde(rename = "timestamp")]
    when: Moment,
}

/// A place for each column.
#[derive(Default)]
struct Cells([Option<Cell>; Column::ALL.len()]);

impl Serialize for Cells {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Column::ALL.iter().zip(&self.0))
    }
}

/// All that is remembered of one client on one server.
#[derive(Default)]
struct Known {
    latest: Option<(Moment, Mark, Option<Arc<str>>)>,
    title: String,
    /// The latest whole run. Older cells no longer count.
    whole_run: Option<Moment>,
    cells: Cells,
    tracks: Tracks,
}

#[derive(Default)]
struct Site {
    about: Option<(Moment, NameAndVersion)>,
    scopes: Option<(Moment, Vec<ScopeCount>)>,
    clients: BTreeMap<(String, Source), Box<Known>>,
}

/// The servers, as far as their lines have been read.
#[derive(Default)]
struct Sites {
    by_key: BTreeMap<Arc<Key>, Site>,
    /// The keys whose lines belong to another key's server.
    aliases: HashMap<Arc<Key>, Arc<Key>>,
    rows: usize,
}

/// `note` is told of the lines that are skipped.
pub fn read(paths: &[PathBuf], note: &mut dyn FnMut(&str)) -> Result<Matrix, UsageError> {
    let inputs: Vec<Input> = paths.iter().map(|path| Input::open(path)).collect::<Result<_, _>>()?;
    let (mut sites, mut identities, mut skipped_lines) = (Sites::default(), Identities::default(), 0);
    lines::each(&inputs, &mut |line| match line {
        Ok(told) => {
            identities.take(&told);
            sites.take(told)
        }
        Err(why) => {
            skipped_lines += 1;
            if skipped_lines <= SKIPS_NAMED {
                note(&why);
            }
            Ok(())
        }
    })?;
    if skipped_lines > SKIPS_NAMED {
        note(&format!("{} more lines were skipped", skipped_lines - SKIPS_NAMED));
    }
    if sites.by_key.is_empty() {
        let names = crate::base::text::list(paths.iter().map(|path| path.display().to_string()));
        return Err(UsageError(format!("there is no result line in {names}")));
    }
    // Which keys are one server is known only after the last line.
    let aliases = identities.aliases();
    if !aliases.is_empty() {
        sites = Sites { aliases, ..Sites::default() };
        lines::each(&inputs, &mut |line| line.map_or(Ok(()), |told| sites.take(told)))?;
    }
    // Where lines came out of order, the first failure after the last pass is not known yet.
    if sites.settle() {
        lines::each(&inputs, &mut |line| {
            if let Ok(told) = line {
                sites.reconsider(told);
            }
            Ok(())
        })?;
    }
    Ok(Matrix { format: FORMAT, kind: "matrix", servers: sites.into_servers()?, skipped_lines })
}

fn within_limit(rows: usize) -> Result<(), UsageError> {
    if rows > MAX_ROWS {
        return Err(UsageError(format!(
            "the matrix has a limit of {MAX_ROWS} rows, one for each client on each server; give fewer files at a time"
        )));
    }
    Ok(())
}

impl Sites {
    fn site(&mut self, key: &Arc<Key>) -> &mut Site {
        self.by_key.entry(self.aliases.get(key).unwrap_or(key).clone()).or_default()
    }

    fn take(&mut self, told: SeenMetadata) -> Result<(), UsageError> {
        let is_new = !self.by_key.contains_key(self.aliases.get(&told.key).unwrap_or(&told.key));
        let site = self.site(&told.key);
        let rows_before = site.clients.len();
        if told.server.0.is_some() && site.about.as_ref().is_none_or(|(when, ..)| *when < told.when) {
            site.about = Some((told.when, told.server));
        }
        if !told.scopes.is_empty() && site.scopes.as_ref().is_none_or(|(when, _)| *when < told.when) {
            site.scopes = Some((told.when, told.scopes));
        }
        for evidence in told.evidence {
            site.clients.entry((evidence.client.clone(), evidence.source)).or_default().take(evidence);
        }
        // A server's own heading takes about as much memory as a row.
        self.rows += site.clients.len() - rows_before + usize::from(is_new);
        within_limit(self.rows)
    }

    /// Returns whether the lines must be read again.
    fn settle(&mut self) -> bool {
        let mut unsure = false;
        for site in self.by_key.values_mut() {
            unsure |= site.settle();
        }
        unsure
    }

    fn reconsider(&mut self, told: SeenMetadata) {
        let site = self.site(&told.key);
        for evidence in told.evidence {
            if let Some(known) = site.clients.get_mut(&(evidence.client.clone(), evidence.source)) {
                known.tracks.reconsider(&evidence);
            }
        }
    }

    fn into_servers(self) -> Result<Vec<Server>, UsageError> {
        let mut everyone = BTreeMap::new();
        let mut shown_alike: HashMap<(Arc<str>, Option<String>), usize> = HashMap::new();
        for (key, site) in &self.by_key {
            *shown_alike.entry((key.base_url.clone(), key.name.clone())).or_default() += 1;
            for ((name, _), known) in &site.clients {
                if ![ANY, ALL].contains(&name.as_str()) {
                    everyone.insert(name.clone(), known.title.clone());
                }
            }
        }
        let (mut servers, mut rows) = (Vec::new(), 0);
        for (key, site) in self.by_key {
            let mut server = site.into_server(&key, &everyone);
            if shown_alike[&(key.base_url.clone(), key.name.clone())] > 1 {
                let marks: Vec<&str> = key.id.iter().chain(&key.credential_id).map(String::as_str).collect();
                server.id = Some(marks.join(".")).filter(|id| !id.is_empty());
            }
            rows += server.clients.len();
            within_limit(rows)?;
            servers.push(server);
        }
        Ok(servers)
    }
}

impl Known {
    fn take(&mut self, evidence: Evidence) {
        self.tracks.take(&evidence);
        let when = evidence.event.when;
        for (column, cell) in evidence.cells {
            let place = &mut self.cells.0[column as usize];
            if place.as_ref().is_none_or(|known| known.when < when) {
                *place = Some(cell);
            }
        }
        self.whole_run = self.whole_run.max(evidence.whole_run.then_some(when));
        if self.latest.as_ref().is_none_or(|(latest, ..)| *latest < when) {
            self.latest = Some((when, evidence.outcome, evidence.event.client_runtime_version.clone()));
        }
        if self.title.is_empty() {
            self.title = evidence.title;
        }
    }

    fn into_row(self, client: String, source: Option<Source>) -> Row {
        let history = self.tracks.history();
        let outcome = match &self.latest {
            None => Standing::NotTested,
            _ if history.first_failure.is_some() => Standing::Fail,
            Some((_, Mark::Incomplete, _)) => Standing::Incomplete,
            _ if self.tracks.passed_whole() => Standing::Pass,
            _ => Standing::Partial,
        };
        // A failure that a later pass has overtaken says nothing about today.
        let current = |cell: &Cell| {
            Some(cell.when) >= self.whole_run && (cell.outcome != Mark::Fail || outcome == Standing::Fail)
        };
        Row {
            stages: Cells(self.cells.0.map(|cell| cell.filter(current))),
            timestamp: self.latest.as_ref().map(|(when, ..)| *when),
            client_runtime_version: self.latest.and_then(|(.., version)| version),
            title: self.title,
            client,
            source,
            outcome,
            history,
        }
    }
}

impl Site {
    /// Applies the passes that cover other lines' failures. Returns whether the lines must be read again.
    fn settle(&mut self) -> bool {
        // An older gate's line for `all` names no clients, and speaks for every imitated one.
        let for_all = self.clients.get(&(ALL.to_owned(), Source::Imitated)).and_then(|known| known.tracks.whole_pass());
        let unsure = self
            .clients
            .iter_mut()
            .map(|((_, source), known)| known.tracks.settle(for_all.as_ref().filter(|_| *source == Source::Imitated)));
        unsure.fold(false, |any, unsure| any | unsure)
    }

    fn into_server(self, key: &Key, everyone: &BTreeMap<String, String>) -> Server {
        let tested: BTreeSet<String> = self.clients.keys().map(|(name, _)| name.clone()).collect();
        let untested = everyone.iter().filter(|(name, _)| !tested.contains(*name));
        let mut clients: Vec<Row> = untested
            .map(|(name, title)| Known { title: title.clone(), ..Known::default() }.into_row(name.clone(), None))
            .collect();
        clients.extend(self.clients.into_iter().map(|((name, source), known)| known.into_row(name, Some(source))));
        clients.sort_by_key(|row| ([ANY, ALL].contains(&row.client.as_str()), row.client.clone(), row.source));
        let (name, version) = self.about.map(|(_, about)| about).unwrap_or_default();
        let scopes = self.scopes.map(|(_, scopes)| scopes).unwrap_or_default();
        clients.shrink_to_fit();
        Server { base_url: key.base_url.clone(), listed_as: key.name.clone(), id: None, name, version, scopes, clients }
    }
}
