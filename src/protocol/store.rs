//! Sign-ins, registrations and whatever else outlives a run: owner-only files, replaced atomically under a lock.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use url::Url;

use crate::base::secrets::Secrets;
use crate::base::text::short_digest;
use crate::base::{disk, json};
use crate::model::oauth::Client;

/// Format 2 adds `scope`. A file without one is still written in format 1, which earlier releases read.
const FORMAT: u32 = 2;
/// New tokens may be longer than the ones that they replace.
const SPARE_BYTES: usize = 32 << 10;
const LOCK_TIME_LIMIT: Duration = Duration::from_secs(40);
const LOCK_POLL: Duration = Duration::from_millis(20);

/// The file of a sign-in, or of a kept registration.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Saved {
    pub format: u32,
    pub issuer: String,
    pub resource: String,
    /// The OAuth scope that the user named for this sign-in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    pub client: Client,
    /// Absent from a kept registration.
    pub tokens: Option<Tokens>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Tokens {
    pub access_token: String,
    pub refresh_token: Option<String>,
    /// Seconds since 1970.
    pub expires_at: Option<i64>,
}

impl Tokens {
    pub fn hide_from(&self, secrets: &Secrets) {
        if let Some(refresh_token) = &self.refresh_token {
            secrets.add(refresh_token);
        }
        secrets.add(&self.access_token);
    }
}

/// The folder that holds the files.
#[derive(Clone, Debug)]
pub struct Store(pub PathBuf);

/// The place of one saved thing.
pub struct Slot {
    pub path: PathBuf,
    issuer: String,
    resource: String,
    /// Its names are in order, so that one scope has one slot.
    pub scope: Option<String>,
}

/// Space on the disk, held for a save that must not fail.
pub struct Reserved(NamedTempFile);

impl Store {
    pub fn sign_in(&self, issuer: &str, resource: &str, scope: Option<&str>) -> Slot {
        let names: BTreeSet<&str> = scope.unwrap_or_default().split_whitespace().collect();
        let scope = if names.is_empty() { None } else { Some(Vec::from_iter(names).join(" ")) };
        self.slot("sign-in", issuer, resource, scope)
    }

    pub fn registration(&self, profile: &str, issuer: &str, endpoint: &Url) -> Slot {
        self.slot(&format!("client-{profile}"), issuer, &resource_key(endpoint), None)
    }

    fn slot(&self, kind: &str, issuer: &str, resource: &str, scope: Option<String>) -> Slot {
        let key = match &scope {
            Some(scope) => format!("{issuer} {resource} {scope}"),
            None => format!("{issuer} {resource}"),
        };
        let path = self.0.join(format!("{kind}-{}.json", short_digest(&key)));
        Slot { path, issuer: issuer.to_owned(), resource: resource.to_owned(), scope }
    }

    /// The sign-ins for a resource, whoever issued them and for whatever scope.
    pub fn sign_ins(&self, resource: &str) -> Vec<Slot> {
        let paths = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        let saved = paths
            .filter(|path| path.extension().is_some_and(|extension| extension == "json"))
            .filter_map(|path| read::<Saved>(&path, FORMAT).ok().flatten());
        saved
            .filter(|saved| saved.resource == resource && saved.tokens.is_some())
            .map(|saved| self.sign_in(&saved.issuer, resource, saved.scope.as_deref()))
            .collect()
    }
}

/// `None` if there is no such file. One in a format later than `known_format` is an error.
pub fn read<T: DeserializeOwned>(path: &Path, known_format: u32) -> Result<Option<T>, String> {
    let unreadable = |why: &dyn Display| format!("cannot read {}: {why}", path.display());
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        other => other.map_err(|error| unreadable(&error))?,
    };
    let document = json::parse(&bytes).map_err(|error| unreadable(&error))?;
    if document["format"].as_u64().is_some_and(|format| format > known_format.into()) {
        return Err(unreadable(&"its format needs a newer mcp-smoke"));
    }
    // serde's own message could quote a token.
    serde_json::from_value(document).map(Some).map_err(|_| unreadable(&"a field is missing or damaged"))
}

impl Slot {
    pub fn load(&self) -> Result<Option<Saved>, String> {
        read(&self.path, FORMAT)
    }

    pub fn save(&self, client: &Client, tokens: Option<Tokens>) -> Result<(), String> {
        write(&self.path, &self.content(client, tokens))
    }

    pub fn reserve(&self) -> Result<Reserved, String> {
        let reserve = || -> io::Result<Reserved> {
            let mut file = NamedTempFile::new_in(folder_for(&self.path)?)?;
            // Only bytes that are written take up space.
            file.write_all(&vec![b' '; fs::read(&self.path)?.len() + SPARE_BYTES])?;
            file.as_file().sync_all()?;
            file.rewind()?;
            Ok(Reserved(file))
        };
        reserve().map_err(|error| unwritable(&self.path, &error))
    }

    pub fn save_into(&self, space: Reserved, client: &Client, tokens: Tokens) -> Result<(), String> {
        finish(space.0, &self.path, &self.content(client, Some(tokens))).map_err(|error| unwritable(&self.path, &error))
    }

    fn content(&self, client: &Client, tokens: Option<Tokens>) -> Saved {
        let issuer = self.issuer.clone();
        let resource = self.resource.clone();
        let format = if self.scope.is_some() { FORMAT } else { 1 };
        Saved { format, issuer, resource, scope: self.scope.clone(), client: client.clone(), tokens }
    }

    pub fn delete(&self) -> Result<(), String> {
        fs::remove_file(&self.path).map_err(|error| format!("cannot delete {}: {error}", self.path.display()))
    }

    pub async fn lock(&self) -> Result<File, String> {
        lock_beside(&self.path).await
    }
}

/// Replaces a file atomically.
pub fn write(path: &Path, content: &impl Serialize) -> Result<(), String> {
    // A temporary file is created for its owner alone.
    let write = || finish(NamedTempFile::new_in(folder_for(path)?)?, path, content);
    write().map_err(|error| unwritable(path, &error))
}

/// Writes over whatever the temporary file holds, and puts it in its place.
fn finish(mut file: NamedTempFile, path: &Path, content: &impl Serialize) -> io::Result<()> {
    let bytes = serde_json::to_vec_pretty(content)?;
    file.write_all(&bytes)?;
    file.as_file().set_len(bytes.len() as u64)?;
    file.as_file().sync_all()?;
    disk::put_in_place(file, path)
}

fn unwritable(path: &Path, error: &io::Error) -> String {
    format!("cannot write {}: {error}", path.display())
}

/// Keeps other runs out until the file that comes back is dropped.
/// The lock is on a second file, since saving replaces the first.
pub async fn lock_beside(path: &Path) -> Result<File, String> {
    let failed = |why: &dyn Display| format!("cannot lock {}: {why}", path.display());
    // Windows does not lock a file that is open only for appending.
    let file = folder_for(path)
        .and_then(|_| {
            private(File::options().create(true).write(true).truncate(false)).open(path.with_extension("lock"))
        })
        .map_err(|error| failed(&error))?;
    let began = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(fs::TryLockError::WouldBlock) if began.elapsed() < LOCK_TIME_LIMIT => {
                tokio::time::sleep(LOCK_POLL).await
            }
            Err(error) => return Err(failed(&error)),
        }
    }
}

/// Creates the folder of a file, for its owner alone, if it is missing.
fn folder_for(path: &Path) -> io::Result<&Path> {
    let folder = disk::folder_of(path);
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    Ok(folder)
}

fn private(options: &mut fs::OpenOptions) -> &mut fs::OpenOptions {
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
    options
}

/// The resource under which things are saved for an endpoint.
pub fn resource_key(endpoint: &Url) -> String {
    endpoint[..url::Position::AfterQuery].trim_end_matches('/').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_format_opens_whole() {
        for sample in ["sign-in-1.json", "sign-in-2.json", "registration-1.json"] {
            let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats").join(sample);
            let original: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
            assert_eq!(serde_json::to_value(read::<Saved>(&path, FORMAT).unwrap().unwrap()).unwrap(), original);
        }
    }

    #[test]
    fn the_file_name_for_a_key_never_changes() {
        let path = |scope| Store("state".into()).sign_in("https://as.test", "https://mcp.test/mcp", scope).path;
        assert_eq!(path(None), Path::new("state").join("sign-in-_yH3laFVu4LH.json"));
        assert_eq!(path(Some("write  read")), Path::new("state").join("sign-in-kDss8r7cYRRz.json"));
    }

    #[tokio::test]
    async fn a_lock_keeps_others_out_until_it_is_dropped() {
        let folder = tempfile::tempdir().unwrap();
        let held = lock_beside(&folder.path().join("a.json")).await.unwrap();
        // What Windows asks of a file that is to be locked.
        #[cfg(unix)]
        assert!(!rustix::fs::fcntl_getfl(&held).unwrap().contains(rustix::fs::OFlags::APPEND));
        let other = File::open(folder.path().join("a.lock")).unwrap();
        assert!(matches!(other.try_lock(), Err(fs::TryLockError::WouldBlock)));
        drop(held);
        lock_beside(&folder.path().join("a.json")).await.unwrap();
    }
}
