//! The entries that are ours. Some clients reject unknown keys, so an entry cannot say so itself.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::edit::Scaffold;
use super::entry;
use crate::base::UsageError;
use crate::protocol::store;

const FORMAT: u32 = 1;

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
    pub fn wrote(&self, entry: &Value) -> bool {
        self.entries.iter().any(|ours| entry::same(ours, entry))
    }
}

#[derive(Deserialize, Serialize)]
pub struct InstalledEntries {
    format: u32,
    installed: Vec<Installed>,
    #[serde(skip)]
    path: PathBuf,
}

impl InstalledEntries {
    pub fn place(folder: Option<PathBuf>) -> Result<PathBuf, UsageError> {
        folder
            .map(|folder| folder.join("installed.json"))
            .ok_or_else(|| UsageError("the ledger needs a folder: set HOME or MCP_SMOKE_STATE_DIR".to_owned()))
    }

    pub fn read(path: &Path) -> Result<Self, UsageError> {
        let stored: Option<Self> = store::read(path, FORMAT).map_err(|why| UsageError(format!("{why}\nwithout that file, the entries that it lists must be taken out by hand; to go on so, move it away")))?;
        Ok(Self {
            format: FORMAT,
            installed: stored.map(|stored| stored.installed).unwrap_or_default(),
            path: path.to_owned(),
        })
    }

    /// A home may be reached by more than one path.
    pub fn in_file<'a>(&'a self, client: &'a str, path: &'a Path) -> impl Iterator<Item = &'a Installed> {
        let real = path.canonicalize().ok();
        self.installed.iter().filter(move |record| {
            record.client == client
                && (record.path == path || (real.is_some() && record.path.canonicalize().ok() == real))
        })
    }

    /// Puts one record in place of another, and saves.
    pub fn exchange(&mut self, old: Option<&Installed>, new: Option<&Installed>) -> Result<(), String> {
        if old == new {
            return Ok(());
        }
        self.installed.retain(|record| Some(record) != old);
        self.installed.extend(new.cloned());
        store::write(&self.path, self)
    }
}
