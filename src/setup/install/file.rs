//! A client's file on disk: read once, backed up, and replaced only if it is still what was read.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use tempfile::NamedTempFile;

use crate::base::disk;

const MAX_MIB: u64 = 64;

pub struct ClientFile {
    pub path: PathBuf,
    /// `None` if there is no such file.
    pub text: Option<String>,
}

fn content(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Ok(about) if !about.is_file() => Err(io::Error::other("it is not a regular file")),
        Ok(about) if about.len() > MAX_MIB << 20 => {
            Err(io::Error::other(format!("it is larger than the limit of {MAX_MIB} MiB")))
        }
        _ => fs::read(path).map(Some),
    }
}

fn utf8(bytes: Vec<u8>) -> Result<String, String> {
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.split(|byte| *byte == b'\n').count();
        format!("line {line}: this is not UTF-8 text")
    })
}

impl ClientFile {
    pub fn read(path: &Path) -> Result<Self, String> {
        let bytes = content(path).map_err(|error| format!("it cannot be read: {error}"))?;
        let text = bytes.map(utf8).transpose()?;
        Ok(Self { path: path.to_owned(), text })
    }

    /// A rename would get past the permission, and whoever set it meant something by it.
    pub fn is_read_only(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|about| about.permissions().readonly())
    }

    /// A free name beside the file; `None` for a file that is not there.
    pub fn backup_path(&self) -> Option<PathBuf> {
        let stamp = Timestamp::now().strftime("%Y%m%dT%H%M%SZ").to_string();
        let numbered = |number: usize| {
            let suffix = if number > 1 { format!("-{number}") } else { String::new() };
            self.path.with_added_extension(format!("mcp-smoke-{stamp}{suffix}.bak"))
        };
        if self.text.is_some() { (1..).map(numbered).find(|path| path.symlink_metadata().is_err()) } else { None }
    }

    /// Writes the backup, and then the new text. If the file cannot be replaced, no backup is left either.
    pub fn replace(&self, new: &str, backup: Option<&Path>) -> io::Result<()> {
        let target = disk::resolve(&self.path)?;
        // The client may come to keep its own secrets in a file that we create.
        let staged = disk::stage(&target, new.as_bytes(), true)?;
        let (Some(old), Some(backup)) = (&self.text, backup) else {
            return self.persist_if_unchanged(staged, &target);
        };
        write_backup(backup, old, &target)?;
        let replaced = self.persist_if_unchanged(staged, &target);
        if replaced.is_err() {
            fs::remove_file(backup).ok();
        }
        replaced
    }

    /// Clients know nothing of our lock, so this look comes as late as it can.
    fn persist_if_unchanged(&self, staged: NamedTempFile, target: &Path) -> io::Result<()> {
        if content(target)?.as_deref() != self.text.as_deref().map(str::as_bytes) {
            return Err(io::Error::other("it has changed since it was read; close the client, and run this again"));
        }
        if self.text.is_some() {
            staged.persist(target)?;
        } else {
            staged.persist_noclobber(target)?;
        }
        Ok(())
    }
}

/// The backup may hold secrets, so it gets the owner and the permissions of the `original`.
fn write_backup(backup: &Path, text: &str, original: &Path) -> io::Result<()> {
    let mut copy = NamedTempFile::new_in(disk::folder_of(backup))?;
    copy.write_all(text.as_bytes())?;
    disk::match_owner_and_permissions(copy.as_file(), &fs::metadata(original)?)?;
    copy.as_file().sync_all()?;
    copy.persist_noclobber(backup)?;
    Ok(())
}
