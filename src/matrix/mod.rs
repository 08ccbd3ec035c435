//! The dated compatibility matrix and its history, from result files. Memory grows with servers, not with lines.

pub mod evidence;
mod history;
mod lines;
#[cfg(test)]
mod tests;
pub mod view;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use self::evidence::{Evidence, Moment, NameAndVersion};
use self::history::{History, Tracks};
use self::lines::Input;
use crate::UsageError;
use crate::profile::ANY;
use crate::report::results::{ALL, ScopeCount};
use crate::report::{FORMAT, Mark, Source};

const SKIPS_NAMED: usize = 100;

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
    client_runtime_version: Option<String>,
    /// Of the latest evidence.
    timestamp: Option<String>,
    outcome: Standing,
    stages: BTreeMap<Column, Option<Cell>>,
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
    detail: Option<String>,
    #[serde(rename = "timestamp")]
    when: Moment,
}

/// All that is remembered of one client on one server.
#[derive(Default)]
struct Known {
    latest: Option<(Moment, Mark, Option<String>)>,
    title: String,
    /// The latest whole run. Older cells no longer count.
    whole_run: Option<Moment>,
    cells: BTreeMap<Column, Cell>,
    tracks: Tracks,
}

#[derive(Default)]
struct Site {
    about: Option<(Moment, NameAndVersion)>,
    scopes: Option<(Moment, Vec<ScopeCount>)>,
    clients: BTreeMap<(String, Source), Known>,
}

type Sites = BTreeMap<Arc<str>, Site>;

/// `note` is told of the lines that are skipped.
pub fn read(paths: &[PathBuf], note: &mut dyn FnMut(&str)) -> Result<Matrix, UsageError> {
    let inputs: Vec<Input> = paths.iter().map(|path| Input::open(path)).collect::<Result<_, _>>()?;
    let (mut sites, mut skipped_lines) = (Sites::new(), 0);
    lines::each(&inputs, &mut |line| match line {
        Ok(told) => {
            let site = sites.entry(told.base_url.clone()).or_default();
            if told.server.0.is_some() && site.about.as_ref().is_none_or(|(when, ..)| *when < told.when) {
                site.about = Some((told.when, told.server));
            }
            if !told.scopes.is_empty() && site.scopes.as_ref().is_none_or(|(when, _)| *when < told.when) {
                site.scopes = Some((told.when, told.scopes));
            }
            for evidence in told.evidence {
                site.clients.entry((evidence.client.clone(), evidence.source)).or_default().take(evidence);
            }
        }
        Err(why) => {
            skipped_lines += 1;
            if skipped_lines <= SKIPS_NAMED {
                note(&why);
            }
        }
    })?;
    if skipped_lines > SKIPS_NAMED {
        note(&format!("{} more lines were skipped", skipped_lines - SKIPS_NAMED));
    }
    if sites.is_empty() {
        let names = crate::text::list(paths.iter().map(|path| path.display().to_string()));
        return Err(UsageError(format!("there is no result line in {names}")));
    }
    // Where lines came out of order, the first failure after the last pass is not known yet.
    if sites.values_mut().map(Site::settle).fold(false, |any, unsure| any | unsure) {
        lines::each(&inputs, &mut |line| {
            let Some((site, told)) = line.ok().and_then(|told| Some((sites.get_mut(&told.base_url)?, told))) else {
                return;
            };
            for evidence in told.evidence {
                site.clients
                    .entry((evidence.client.clone(), evidence.source))
                    .and_modify(|known| known.tracks.reconsider(&evidence));
            }
        })?;
    }
    let named =
        sites.values().flat_map(|site| &site.clients).filter(|((name, _), _)| ![ANY, ALL].contains(&name.as_str()));
    let everyone: BTreeMap<String, String> =
        named.map(|((name, _), known)| (name.clone(), known.title.clone())).collect();
    let servers = sites.into_iter().map(|(base_url, site)| site.into_server(base_url, &everyone)).collect();
    Ok(Matrix { format: FORMAT, kind: "matrix", servers, skipped_lines })
}

impl Known {
    fn take(&mut self, evidence: Evidence) {
        self.tracks.take(&evidence);
        let when = evidence.event.when;
        for (column, cell) in evidence.cells {
            if self.cells.get(&column).is_none_or(|known| known.when < when) {
                self.cells.insert(column, cell);
            }
        }
        self.whole_run = self.whole_run.max(evidence.whole_run.then_some(when));
        if self.latest.as_ref().is_none_or(|(latest, ..)| *latest < when) {
            self.latest = Some((when, evidence.outcome, evidence.event.client_runtime_version));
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
        let current = |cell: &&Cell| {
            Some(cell.when) >= self.whole_run && (cell.outcome != Mark::Fail || outcome == Standing::Fail)
        };
        Row {
            stages: Column::ALL.map(|column| (column, self.cells.get(&column).filter(current).cloned())).into(),
            timestamp: self.latest.as_ref().map(|(when, ..)| when.to_string()),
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

    fn into_server(self, base_url: Arc<str>, everyone: &BTreeMap<String, String>) -> Server {
        let tested: BTreeSet<String> = self.clients.keys().map(|(name, _)| name.clone()).collect();
        let untested = everyone.iter().filter(|(name, _)| !tested.contains(*name));
        let mut clients: Vec<Row> = untested
            .map(|(name, title)| Known { title: title.clone(), ..Known::default() }.into_row(name.clone(), None))
            .collect();
        clients.extend(self.clients.into_iter().map(|((name, source), known)| known.into_row(name, Some(source))));
        clients.sort_by_key(|row| ([ANY, ALL].contains(&row.client.as_str()), row.client.clone(), row.source));
        let (name, version) = self.about.map(|(_, about)| about).unwrap_or_default();
        Server { base_url, name, version, scopes: self.scopes.map(|(_, scopes)| scopes).unwrap_or_default(), clients }
    }
}
