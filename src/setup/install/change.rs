//! What installing or removing a server would do to each client, and the doing of it.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use super::app::App;
use super::edit::{Document, Edit, Syntax};
use super::entry::{self, Connection};
use super::file::ClientFile;
use super::ledger::{Installed, InstalledEntries};
use super::machine::Machine;
use crate::base::UsageError;
use crate::protocol::store;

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
}

#[derive(Debug, Default, Serialize)]
pub struct Kept {
    pub servers: Vec<String>,
    pub settings: Vec<String>,
}

/// What carrying a change out takes.
struct Work {
    file: ClientFile,
    text: Option<String>,
    before: Option<Installed>,
    after: Option<Installed>,
}

/// With `apply`, the changes are made. One client's trouble does not stop the others.
pub async fn carry_out(
    clients: &[String],
    wish: &Wish<'_>,
    apply: bool,
    machine: &Machine,
) -> Result<Vec<Change>, UsageError> {
    let everyone = clients.iter().any(|name| name == "all");
    let named = clients.iter().filter(|name| *name != "all").map(|name| App::named(name)).collect::<Result<_, _>>()?;
    let mut apps = if everyone { App::all()? } else { named };
    let mut seen = std::collections::HashSet::new();
    apps.retain(|app| seen.insert(app.name));
    let mut changes: Vec<Change> = apps.iter().map(|app| Change::new(app, machine)).collect::<Result<_, _>>()?;
    let place = InstalledEntries::place(machine.env.state_folder())?;
    let _lock = if apply { Some(store::lock_beside(&place).await.map_err(UsageError)?) } else { None };
    let mut ledger = InstalledEntries::read(&place)?;
    for (app, change) in apps.iter().zip(&mut changes) {
        let wanted = clients.iter().any(|name| name == app.name)
            || change.detected
            || match wish {
                Wish::Look => true,
                Wish::Install(..) => false,
                Wish::Remove(name) => ledger.in_file(app.name, &change.path).any(|record| record.name == *name),
            };
        let done = match change.plan(app, wish, &ledger) {
            _ if !wanted => Err((Action::Skip, "it is not detected".to_owned())),
            Ok(work) if apply => change.apply(work, &mut ledger),
            planned => planned.map(drop),
        };
        if let Err((action, reason)) = done {
            (change.action, change.reason) = (action, Some(reason));
            if !change.changed {
                (change.diff, change.backup, change.restore, change.restart) = (None, None, None, None);
            }
        }
    }
    Ok(changes)
}

type Refusal = (Action, String);

fn error(reason: String) -> Refusal {
    (Action::Error, reason)
}

impl Change {
    fn new(app: &App, machine: &Machine) -> Result<Self, UsageError> {
        let (detected_by, path) = (app.detect(machine), app.file(machine)?);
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

    fn plan(&mut self, app: &App, wish: &Wish<'_>, ledger: &InstalledEntries) -> Result<Work, Refusal> {
        let file = ClientFile::read(&self.path).map_err(error)?;
        // No file is ever deleted, so one that we create must still be valid once its entry is gone.
        let blank = if app.syntax == Syntax::Toml { "" } else { "{}\n" };
        let document =
            Document::parse(file.text.as_deref().unwrap_or(blank), app.syntax, &app.container).map_err(error)?;
        let records: Vec<Installed> = ledger.in_file(app.name, &self.path).cloned().collect();
        let record = |name: &str| records.iter().find(|record| record.name == name);
        let is_ours = |(name, entry): &(&String, &Value)| record(name).is_some_and(|record| record.wrote(entry));
        self.servers = document.servers().map(|(name, _)| name.clone()).collect();
        self.managed = document.servers().filter(is_ours).map(|(name, _)| name.clone()).collect();
        let (name, connection) = match *wish {
            Wish::Look => return Ok(Work { file, text: None, before: None, after: None }),
            Wish::Install(name, connection) => (name, Some(connection)),
            Wish::Remove(name) => (name, None),
        };
        let (present, before) = (document.server(name), record(name).cloned());
        let is_foreign = present.is_some() && !self.managed.iter().any(|ours| ours == name);
        self.kept = Kept {
            servers: self.servers.iter().filter(|other| *other != name || is_foreign).cloned().collect(),
            settings: document.settings().cloned().collect(),
        };
        if is_foreign {
            let why = if before.is_some() {
                "has been edited since mcp-smoke wrote it"
            } else {
                "was not written by mcp-smoke"
            };
            return Err((
                Action::Conflict,
                format!("the entry `{name}` {why}; choose another --name, or take it out by hand"),
            ));
        }
        let wanted = connection.map(|connection| app.entry.entry(connection)).transpose().map_err(error)?;
        // The scaffold is the file's, and is handed on among the entries that are in it.
        let scaffold = records
            .iter()
            .find(|record| self.managed.contains(&record.name))
            .map(|record| record.scaffold.clone())
            .unwrap_or_default();
        let (action, edit) = match (present, &wanted) {
            (None, Some(wanted)) => (Action::Add, Some(document.put(name, wanted))),
            (Some(present), Some(wanted)) if !entry::same(present, wanted) => {
                (Action::Update, Some(document.put(name, wanted)))
            }
            (Some(_), None) => (Action::Remove, Some(document.remove(name, &scaffold))),
            _ => (Action::None, None),
        };
        let edit = edit.transpose().map_err(error)?;
        if edit.is_some() && file.is_read_only() {
            return Err(error("the file is read-only".to_owned()));
        }
        let scaffold = edit.as_ref().and_then(|edit| edit.scaffold.clone()).unwrap_or(scaffold);
        self.action = action;
        match &edit {
            Some(edit) => self.describe(app, &file, edit),
            None => {
                self.reason =
                    Some(if present.is_some() { "it is installed already" } else { "it is not there" }.to_owned())
            }
        }
        let after = wanted.map(|entry| Installed {
            client: app.name.to_owned(),
            path: self.path.clone(),
            name: name.to_owned(),
            entries: vec![entry],
            scaffold,
        });
        Ok(Work { text: edit.map(|edit| edit.text), file, before, after })
    }

    fn describe(&mut self, app: &App, file: &ClientFile, edit: &Edit) {
        (self.diff, self.backup, self.restart) =
            (Some(edit.diff.clone()), file.backup_path(), Some(app.restart.clone()));
        self.restore = self.backup.as_ref().map(|backup| {
            let [from, to] = [backup, &self.path].map(|path| path.display().to_string());
            let quoted = |path: &str| shlex::try_quote(path).unwrap_or_default().into_owned();
            let copy = if cfg!(windows) {
                format!("copy \"{from}\" \"{to}\"")
            } else {
                format!("cp {} {}", quoted(&from), quoted(&to))
            };
            format!("close {}, then: {copy}", app.title)
        });
    }

    /// The ledger knows of an entry before the file has it, and until the file has it no more.
    fn apply(
        &mut self,
        Work { file, text, before, after }: Work,
        ledger: &mut InstalledEntries,
    ) -> Result<(), Refusal> {
        let mut meanwhile = after.clone().or(before.clone());
        if let Some((record, before)) =
            meanwhile.as_mut().zip(before.as_ref()).filter(|(record, before)| record.entries != before.entries)
        {
            record.entries.extend(before.entries.iter().cloned());
        }
        ledger.exchange(before.as_ref(), meanwhile.as_ref()).map_err(error)?;
        let written = text.as_ref().map_or(Ok(()), |text| file.replace(text, self.backup.as_deref()));
        self.changed = text.is_some() && written.is_ok();
        let recorded =
            ledger.exchange(meanwhile.as_ref(), if written.is_ok() { after.as_ref() } else { before.as_ref() });
        written.map_err(|why| format!("it was not written: {why}")).and(recorded).map_err(error)
    }
}
