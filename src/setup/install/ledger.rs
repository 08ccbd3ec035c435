//! The entries that are ours. Some clients reject unknown keys, so an entry cannot say so itself.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::edit::Scaffold;
use super::entry;
use crate::base::{UsageError, disk};
use crate::protocol::store;

const FORMAT: u32 = 1;

/// The record of one entry that we wrote.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Installed {
    pub client: String,
    pub path: PathBuf,
    pub name: String,
    /// What we wrote. While an update is under way there are two, so that a crash leaves either one ours.
    pub entries: Vec<Value>,
    pub scaffold: Scaffold,
}

impl Installed {
    /// Whether an entry in the client's file still says what we wrote.
    pub fn wrote(&self, entry: &Value) -> bool {
        self.entries.iter().any(|ours| entry::same(ours, entry))
    }
}

/// The ledger, `installed.json`.
#[derive(Deserialize, Serialize)]
pub struct InstalledEntries {
    format: u32,
    installed: Vec<Installed>,
    #[serde(skip)]
    path: PathBuf,
}

impl InstalledEntries {
    /// The ledger's file in the state folder.
    pub fn path_in(folder: Option<PathBuf>) -> Result<PathBuf, UsageError> {
        folder
            .map(|folder| folder.join("installed.json"))
            .ok_or_else(|| UsageError("the ledger needs a folder: set HOME or MCP_SMOKE_STATE_DIR".to_owned()))
    }

    pub fn read(path: &Path) -> Result<Self, UsageError> {
        const ADVICE: &str =
            "without that file, the entries that it lists must be taken out by hand; to go on so, move it away";
        let stored: Option<Self> = store::read(path, FORMAT).map_err(|why| UsageError(format!("{why}\n{ADVICE}")))?;
        Ok(Self {
            format: FORMAT,
            installed: stored.map(|stored| stored.installed).unwrap_or_default(),
            path: path.to_owned(),
        })
    }

    /// The state folder, in which the ledger is.
    pub fn folder(&self) -> &Path {
        disk::folder_of(&self.path)
    }

    /// The records of one client's file. A home may be reached by more than one path.
    pub fn in_file<'a>(&'a self, client: &'a str, path: &'a Path) -> impl Iterator<Item = &'a Installed> {
        let real = path.canonicalize().ok();
        self.installed.iter().filter(move |record| {
            record.client == client
                && (record.path == path || (real.is_some() && record.path.canonicalize().ok() == real))
        })
    }

    /// Puts one record in place of another, and saves.
    pub fn replace(&mut self, old: Option<&Installed>, new: Option<&Installed>) -> Result<(), String> {
        if old == new {
            return Ok(());
        }
        self.installed.retain(|record| Some(record) != old);
        if let Some(new) = new {
            self.installed.push(new.clone());
        }
        store::write(&self.path, self)
    }
}
