//! What installing or removing a server would do to each client, and the doing of it.

use std::path::PathBuf;

use serde::Serialize;

use super::app::App;
use super::entry::Connection;
use super::ledger::InstalledEntries;
use super::machine::Machine;
use super::plan::Work;
use crate::base::UsageError;
use crate::protocol::store;

/// What the user asks for. The text is the entry's name.
pub enum Wish<'a> {
    /// Only to see what is there.
    Look,
    Install(&'a str, &'a Connection),
    Remove(&'a str),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Add,
    Update,
    Remove,
    /// It is so already.
    #[default]
    None,
    /// `all` passes over a client that is not detected.
    Skip,
    Conflict,
    Error,
}

/// What is done, or would be done, to one client's file.
#[derive(Debug, Default, Serialize)]
pub struct Change {
    pub client: &'static str,
    pub title: String,
    pub detected: bool,
    pub detected_by: Option<PathBuf>,
    pub path: PathBuf,
    pub exists: bool,
    /// The names in the file beforehand, and those of them that are ours.
    pub servers: Vec<String>,
    pub managed: Vec<String>,
    pub kept: Kept,
    pub action: Action,
    pub reason: Option<String>,
    /// Whether the file was written.
    pub changed: bool,
    pub diff: Option<String>,
    pub backup: Option<PathBuf>,
    pub restore: Option<String>,
    pub restart: Option<String>,
    /// What the user must still do before the entry can work.
    pub todo: Option<String>,
}

/// What else is in the file, and stays as it is.
#[derive(Debug, Default, Serialize)]
pub struct Kept {
    pub servers: Vec<String>,
    pub settings: Vec<String>,
}

/// Why a client's file is left alone.
pub(super) enum Refusal {
    NotDetected,
    /// The name belongs to an entry that is not ours.
    Conflict(String),
    Error(String),
}

/// With `apply`, the changes are made. One client's trouble does not stop the others.
pub async fn carry_out(
    clients: &[String],
    wish: &Wish<'_>,
    apply: bool,
    machine: &Machine,
) -> Result<Vec<Change>, UsageError> {
    let apps = chosen_apps(clients)?;
    let mut changes: Vec<Change> = apps.iter().map(|app| Change::new(app, machine)).collect::<Result<_, _>>()?;
    let ledger_path = InstalledEntries::path_in(machine.env.state_folder())?;
    let _lock = if apply { Some(store::lock_beside(&ledger_path).await.map_err(UsageError)?) } else { None };
    let mut ledger = InstalledEntries::read(&ledger_path)?;
    for (app, change) in apps.iter().zip(&mut changes) {
        // A client that is skipped is planned too, so that its servers are listed.
        let planned = change.plan(app, wish, &ledger);
        let is_named = clients.iter().any(|name| name == app.name);
        if !is_named && !change.is_covered_by_all(wish, &ledger) {
            change.refuse(Refusal::NotDetected);
            continue;
        }
        match planned {
            Ok(work) if apply => {
                if let Err(why) = change.apply(work, &mut ledger) {
                    change.refuse(Refusal::Error(why));
                }
            }
            Ok(_) => {}
            Err(refusal) => change.refuse(refusal),
        }
    }
    Ok(changes)
}

/// The clients that are named, each once. A wrong name is an error even beside `all`.
fn chosen_apps(clients: &[String]) -> Result<Vec<App>, UsageError> {
    let mut apps: Vec<App> = Vec::new();
    for name in clients {
        if name != "all" && !apps.iter().any(|app| app.name == name) {
            apps.push(App::named(name)?);
        }
    }
    if clients.iter().any(|name| name == "all") { App::all() } else { Ok(apps) }
}

impl Change {
    fn new(app: &App, machine: &Machine) -> Result<Self, UsageError> {
        let detected_by = app.detect(machine);
        let path = app.file(machine)?;
        Ok(Self {
            client: app.name,
            title: app.title.clone(),
            detected: detected_by.is_some(),
            detected_by,
            exists: path.exists(),
            path,
            ..Self::default()
        })
    }

    /// Whether `all` includes this client. An entry of ours is removed even if its client has gone.
    fn is_covered_by_all(&self, wish: &Wish<'_>, ledger: &InstalledEntries) -> bool {
        match wish {
            Wish::Look => true,
            Wish::Install(..) => self.detected,
            Wish::Remove(name) => {
                self.detected || ledger.in_file(self.client, &self.path).any(|record| record.name == *name)
            }
        }
    }

    fn refuse(&mut self, refusal: Refusal) {
        let (action, reason) = match refusal {
            Refusal::NotDetected => (Action::Skip, "it is not detected".to_owned()),
            Refusal::Conflict(reason) => (Action::Conflict, reason),
            Refusal::Error(reason) => (Action::Error, reason),
        };
        self.action = action;
        self.reason = Some(reason);
        if !self.changed {
            self.diff = None;
            self.backup = None;
            self.restore = None;
            self.restart = None;
            self.todo = None;
        }
    }

    /// The ledger knows of an entry before the file has it, and until the file has it no more.
    fn apply(&mut self, work: Work, ledger: &mut InstalledEntries) -> Result<(), String> {
        let meanwhile = work.interim_record();
        ledger.replace(work.before.as_ref(), meanwhile.as_ref())?;
        if let Some(text) = &work.text {
            if let Err(why) = work.file.replace(text, self.backup.as_deref()) {
                // If this fails too, the file's error is still the one to tell.
                ledger.replace(meanwhile.as_ref(), work.before.as_ref()).ok();
                return Err(format!("it was not written: {why}"));
            }
            self.changed = true;
        }
        ledger.replace(meanwhile.as_ref(), work.after.as_ref())
    }
}
