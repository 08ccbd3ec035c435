//! Works out the change to one client's file and to the ledger. Nothing is written here.

use std::path::Path;

use serde_json::Value;

use super::app::App;
use super::change::{Action, Change, Kept, Refusal, Wish};
use super::edit::{Document, Edit, Scaffold, Syntax};
use super::entry;
use super::file::ClientFile;
use super::ledger::{Installed, InstalledEntries};

/// What carrying a change out takes.
pub struct Work {
    pub file: ClientFile,
    /// The file's new text; `None` if it stays as it is.
    pub text: Option<String>,
    /// The entry's record in the ledger, before and after the change.
    pub before: Option<Installed>,
    pub after: Option<Installed>,
}

impl Work {
    /// The record for the time while the file is written. It owns both the old entry and the new.
    pub fn interim_record(&self) -> Option<Installed> {
        let Some(mut record) = self.after.clone() else { return self.before.clone() };
        if let Some(before) = &self.before
            && before.entries != record.entries
        {
            record.entries.extend(before.entries.iter().cloned());
        }
        Some(record)
    }
}

impl Change {
    /// Reads the client's file, and fills in what is there and what would be done.
    pub(super) fn plan(&mut self, app: &App, wish: &Wish<'_>, ledger: &InstalledEntries) -> Result<Work, Refusal> {
        let file = ClientFile::read(&self.path).map_err(Refusal::Error)?;
        // No file is ever deleted, so one that we create must still be valid once its entry is gone.
        let blank = if app.syntax == Syntax::Toml { "" } else { "{}\n" };
        let text = file.text.as_deref().unwrap_or(blank);
        let document = Document::parse(text, app.syntax, &app.container).map_err(Refusal::Error)?;
        let records: Vec<Installed> = ledger.in_file(app.name, &self.path).cloned().collect();
        self.list_servers(&document, &records);

        let (name, connection) = match *wish {
            Wish::Look => return Ok(Work { file, text: None, before: None, after: None }),
            Wish::Install(name, connection) => (name, Some(connection)),
            Wish::Remove(name) => (name, None),
        };
        let before = record_named(&records, name).cloned();
        self.claim_name(&document, name, before.as_ref())?;
        let mut wanted = None;
        if let Some(connection) = connection {
            wanted = Some(app.entry.entry(connection, ledger.folder()).map_err(Refusal::Error)?);
            if let Some(variable) = app.entry.variable_for_file(connection) {
                self.ask_for_header_file(variable, ledger.folder());
            }
        }
        // The scaffold is the file's, and is handed on among the entries that are in it.
        let holder = records.iter().find(|record| self.managed.contains(&record.name));
        let mut scaffold = holder.map(|record| record.scaffold.clone()).unwrap_or_default();

        let mut text = None;
        match edit_for(&document, name, wanted.as_ref(), &scaffold).map_err(Refusal::Error)? {
            Some((action, edit)) => {
                if file.is_read_only() {
                    return Err(Refusal::Error("the file is read-only".to_owned()));
                }
                self.describe(app, &file, action, &edit);
                scaffold = edit.scaffold.unwrap_or(scaffold);
                text = Some(edit.text);
            }
            None if wanted.is_some() => self.reason = Some("it is installed already".to_owned()),
            None => self.reason = Some("it is not there".to_owned()),
        }
        let after = wanted.map(|entry| Installed {
            client: app.name.to_owned(),
            path: self.path.clone(),
            name: name.to_owned(),
            entries: vec![entry],
            scaffold,
        });
        Ok(Work { file, text, before, after })
    }

    fn list_servers(&mut self, document: &Document<'_>, records: &[Installed]) {
        for (name, entry) in document.servers() {
            self.servers.push(name.clone());
            if record_named(records, name).is_some_and(|record| record.wrote(entry)) {
                self.managed.push(name.clone());
            }
        }
    }

    /// Notes what is kept beside the entry `name`, and refuses if that entry is somebody else's.
    fn claim_name(&mut self, document: &Document<'_>, name: &str, record: Option<&Installed>) -> Result<(), Refusal> {
        let is_foreign = document.server(name).is_some() && !self.managed.iter().any(|ours| ours == name);
        self.kept = Kept {
            servers: self.servers.iter().filter(|other| *other != name || is_foreign).cloned().collect(),
            settings: document.settings().cloned().collect(),
        };
        if !is_foreign {
            return Ok(());
        }
        let why = match record {
            Some(_) => "has been edited since mcp-smoke wrote it",
            None => "was not written by mcp-smoke",
        };
        Err(Refusal::Conflict(format!("the entry `{name}` {why}; choose another --name, or take it out by hand")))
    }

    fn ask_for_header_file(&mut self, variable: &str, state_folder: &Path) {
        let file = entry::header_file(state_folder, variable);
        if !file.exists() {
            let command = header_command(variable, &file);
            let title = &self.title;
            self.todo = Some(format!("{title} passes on no variable, so put the token in a file: {command}"));
        }
    }

    fn describe(&mut self, app: &App, file: &ClientFile, action: Action, edit: &Edit) {
        self.action = action;
        self.diff = Some(edit.diff.clone());
        self.backup = file.backup_path();
        self.restart = Some(app.restart.clone());
        if let Some(backup) = &self.backup {
            self.restore = Some(format!("close {}, then: {}", app.title, copy_command(backup, &self.path)));
        }
    }
}

fn record_named<'a>(records: &'a [Installed], name: &str) -> Option<&'a Installed> {
    records.iter().find(|record| record.name == name)
}

/// The edit that leaves `wanted` under `name`; `None` if that is so already.
fn edit_for(
    document: &Document<'_>,
    name: &str,
    wanted: Option<&Value>,
    scaffold: &Scaffold,
) -> Result<Option<(Action, Edit)>, String> {
    let edit = match (document.server(name), wanted) {
        (None, None) => return Ok(None),
        (Some(present), Some(wanted)) if entry::same(present, wanted) => return Ok(None),
        (None, Some(wanted)) => (Action::Add, document.put(name, wanted)?),
        (Some(_), Some(wanted)) => (Action::Update, document.put(name, wanted)?),
        (Some(_), None) => (Action::Remove, document.remove(name, scaffold)?),
    };
    Ok(Some(edit))
}

/// For the user's shell.
fn copy_command(from: &Path, to: &Path) -> String {
    if cfg!(windows) {
        return format!("copy \"{}\" \"{}\"", from.display(), to.display());
    }
    format!("cp {} {}", quoted(from), quoted(to))
}

/// Has the user's shell, which on Windows is PowerShell, write the variable's token into a file of headers.
fn header_command(variable: &str, file: &Path) -> String {
    if cfg!(windows) {
        let file = file.display().to_string().replace('\'', "''");
        return format!("Set-Content -LiteralPath '{file}' -Value \"Authorization: Bearer $env:{variable}\"");
    }
    format!("(umask 077; echo \"Authorization: Bearer ${{{variable}:?}}\" >{})", quoted(file))
}

fn quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
}
