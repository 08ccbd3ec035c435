//! Which lines speak of the same server.
//!
//! Lines with the same URL and the same `target` always do. Beyond that, a credential may have been rotated, an
//! older line may say less about its server than a newer one, and an older gate names only the origin.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::event::Moment;
use super::evidence::ParsedLine;
use super::key::Key;

/// What the lines with one key have in common.
struct Seen {
    first: Moment,
    last: Moment,
    /// What the server called itself.
    server_name: Option<Arc<str>>,
    has_twin: bool,
    /// Whether a run of ours got an answer at this very URL.
    answered: bool,
}

/// Every key that the lines have, and when it was seen.
#[derive(Default)]
pub struct Identities(BTreeMap<Arc<Key>, Seen>);

impl Identities {
    pub fn add(&mut self, line: &ParsedLine) {
        let new = Seen { first: line.when, last: line.when, server_name: None, has_twin: false, answered: false };
        let seen = self.0.entry(line.key.clone()).or_insert(new);
        seen.first = seen.first.min(line.when);
        seen.last = seen.last.max(line.when);
        if line.server.name.is_some() && (seen.server_name.is_none() || seen.last == line.when) {
            seen.server_name.clone_from(&line.server.name);
        }
        seen.has_twin |= line.has_twin;
        seen.answered |= line.answered;
    }

    /// For each key whose lines belong to another key's server, that other key.
    pub fn aliases(self) -> HashMap<Arc<Key>, Arc<Key>> {
        let (keys, seen): (Vec<_>, Vec<_>) = self.0.into_iter().unzip();
        let mut servers = Servers { joined: (0..keys.len()).collect(), keys, seen };
        let all: Vec<usize> = (0..servers.keys.len()).collect();
        let same_url = |a: &usize, b: &usize| servers.keys[*a].base_url == servers.keys[*b].base_url;
        let alike: Vec<&[usize]> = all.chunk_by(same_url).filter(|alike| alike.len() > 1).collect();
        for alike in alike {
            servers.join_rotated(alike);
            servers.join_vague(alike);
        }
        servers.join_origins();
        let mut aliases = HashMap::new();
        for index in all {
            let server = servers.server_of(index);
            if server != index {
                aliases.insert(servers.keys[index].clone(), servers.keys[server].clone());
            }
        }
        aliases
    }
}

/// The keys in order, by their index.
struct Servers {
    keys: Vec<Arc<Key>>,
    seen: Vec<Seen>,
    /// The key that each has been joined to; its own index if there is none.
    joined: Vec<usize>,
}

impl Servers {
    fn server_of(&mut self, index: usize) -> usize {
        let mut server = index;
        while self.joined[server] != server {
            server = self.joined[server];
        }
        self.joined[index] = server;
        server
    }

    /// Joins a key to the next one, where only a secret changed between them.
    fn join_rotated(&mut self, alike: &[usize]) {
        let mut lineages: BTreeMap<(Option<&str>, Option<&str>), Vec<usize>> = BTreeMap::new();
        for &index in alike {
            // Under one name in a list, any hidden part may be the one that is rotated.
            let key = &self.keys[index];
            let id = if key.name.is_some() { None } else { key.id.as_deref() };
            if key.name.is_some() || key.credential_id.is_some() {
                lineages.entry((key.name.as_deref(), id)).or_default().push(index);
            }
        }
        for ((name, _), mut lineage) in lineages {
            lineage.sort_by_key(|index| self.seen[*index].first);
            for pair in lineage.windows(2) {
                let (old, new) = (&self.seen[pair[0]], &self.seen[pair[1]]);
                let is_the_same_entry = name.is_some() && self.keys[pair[0]].id == self.keys[pair[1]].id;
                let were_listed_together = name.is_none() && old.has_twin && new.has_twin;
                let took_over = old.last < new.first && old.server_name.is_some() && old.server_name == new.server_name;
                if is_the_same_entry || (took_over && !were_listed_together) {
                    self.joined[pair[0]] = pair[1];
                }
            }
        }
    }

    /// Joins a key that lacks a name or an id to the server that has them.
    fn join_vague(&mut self, alike: &[usize]) {
        let keys: Vec<Arc<Key>> = alike.iter().map(|index| self.keys[*index].clone()).collect();
        // Thousands of servers may be shown alike, so a key is compared only with those that share a mark.
        let mut with_mark: HashMap<&str, Vec<usize>> = HashMap::new();
        for (key, index) in keys.iter().zip(alike) {
            for mark in key.marks().into_iter().flatten() {
                with_mark.entry(mark).or_default().push(*index);
            }
        }
        let mut most_exact_first: Vec<_> = keys.iter().zip(alike).collect();
        most_exact_first.sort_by_key(|(key, _)| key.marks().iter().filter(|mark| mark.is_none()).count());
        for (key, &index) in most_exact_first {
            if self.joined[index] != index {
                continue;
            }
            let sharing = key.marks().into_iter().flatten().map(|mark| with_mark[mark].as_slice());
            let near = sharing.min_by_key(|near| near.len()).unwrap_or(alike);
            let candidates = near.iter().copied().filter(|other| key.is_vaguer_than(&self.keys[*other])).collect();
            self.join_likeliest(index, candidates);
        }
    }

    /// Joins the lines that name a bare origin to the endpoint on it, unless the origin is an endpoint itself.
    fn join_origins(&mut self) {
        for index in 0..self.keys.len() {
            let origin = self.keys[index].clone();
            let is_bare = origin.base_url.starts_with("http")
                && origin.base_url.ends_with('/')
                && origin.base_url.matches('/').count() == 3;
            if !is_bare || self.seen[index].answered || self.joined[index] != index {
                continue;
            }
            // The keys are sorted, so those on this origin come next.
            let mut endpoints = Vec::new();
            for (other, key) in self.keys.iter().enumerate().skip(index + 1) {
                if !key.base_url.starts_with(&*origin.base_url) {
                    break;
                }
                if key.base_url != origin.base_url && (origin.name.is_none() || origin.name == key.name) {
                    endpoints.push(other);
                }
            }
            // Of several, the older gates mean the usual one.
            let usual = format!("{}mcp", origin.base_url);
            let is_usual = |other: &usize| self.keys[*other].base_url.trim_end_matches('/') == usual;
            if endpoints.iter().any(is_usual) {
                endpoints.retain(is_usual);
            }
            if endpoints.windows(2).all(|pair| self.keys[pair[0]].base_url == self.keys[pair[1]].base_url) {
                self.join_likeliest(index, endpoints);
            }
        }
    }

    /// Lines that could be any of several servers' stay by themselves: they must not clear another's failure.
    fn join_likeliest(&mut self, index: usize, mut candidates: Vec<usize>) {
        let name = &self.seen[index].server_name;
        let has_the_name = |other: &usize| name.is_some() && self.seen[*other].server_name == *name;
        // A server that is down gives no name, and is not ruled out by that.
        if candidates.iter().any(has_the_name) {
            candidates.retain(|other| has_the_name(other) || self.seen[*other].server_name.is_none());
        }
        let Some(earliest) = candidates.iter().copied().min_by_key(|other| self.seen[*other].first) else { return };
        let server = self.server_of(earliest);
        let is_the_only_one = candidates.iter().all(|other| self.server_of(*other) == server);
        // The server that was tested next, and alone, took over from these lines.
        let took_over = !self.seen[earliest].has_twin && self.seen[index].last < self.seen[earliest].first;
        if (is_the_only_one || took_over) && server != index {
            self.joined[index] = server;
        }
    }
}
