//! Writes a file so that a reader sees the old content or the new, never a part; and tells which file a path means.

use std::fs;
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use super::UsageError;

const MAX_LINKS: usize = 40;
const RENAME_TIME_LIMIT: Duration = Duration::from_secs(2);
const RENAME_PAUSE: Duration = Duration::from_millis(20);

/// The file that a path stands for, even through a link whose target does not exist yet.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path = folder_of(&path).join(target);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

/// The same for every spelling of a file's path, and through links of either kind.
#[derive(Debug, PartialEq)]
pub enum FileId {
    #[cfg(unix)]
    Inode(u64, u64),
    /// Where it is, or will be once it is written.
    Place(PathBuf),
}

impl FileId {
    /// `None` for anything but a regular file, or the place for one.
    pub fn of(path: &Path) -> Option<Self> {
        let mut links_left = MAX_LINKS;
        let place = path.canonicalize().or_else(|_| future_place(path, &mut links_left)).ok()?;
        match fs::metadata(path).or_else(|_| fs::metadata(&place)) {
            Ok(about) if !about.is_file() => None,
            #[cfg(unix)]
            Ok(about) => {
                use std::os::unix::fs::MetadataExt;
                Some(Self::Inode(about.dev(), about.ino()))
            }
            _ => Some(Self::Place(place)),
        }
    }
}

/// Like `canonicalize`, for a path whose missing folders are yet to be made: `new/../a` will be `a`.
fn future_place(path: &Path, links_left: &mut usize) -> io::Result<PathBuf> {
    let mut place = PathBuf::new();
    for part in std::path::absolute(path)?.components() {
        if part == Component::ParentDir {
            place.pop();
            continue;
        }
        place.push(part);
        if let Ok(target) = fs::read_link(&place) {
            *links_left = links_left.checked_sub(1).ok_or_else(|| io::Error::other("too many symbolic links"))?;
            place = future_place(&folder_of(&place).join(target), links_left)?;
        }
    }
    Ok(place)
}

/// The path's parent, which for a bare name is `.`.
pub fn folder_of(path: &Path) -> &Path {
    match path.parent() {
        Some(folder) if !folder.as_os_str().is_empty() => folder,
        _ => Path::new("."),
    }
}

/// The new content beside `path`, ready to be renamed, with the owner and permissions of the file that is there.
/// `private`: a new file is for its owner alone.
pub fn stage(path: &Path, bytes: &[u8], private: bool) -> io::Result<NamedTempFile> {
    fs::create_dir_all(folder_of(path))?;
    let existing = fs::metadata(path).ok();
    let mut builder = tempfile::Builder::new();
    if existing.is_none() && !private {
        // As for any new file, the umask decides.
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    }
    let mut file = builder.prefix(".mcp-smoke-").tempfile_in(folder_of(path))?;
    file.write_all(bytes)?;
    if let Some(about) = &existing {
        match_owner_and_permissions(file.as_file(), about)?;
    }
    file.as_file().sync_all()?;
    Ok(file)
}

pub fn match_owner_and_permissions(file: &fs::File, model: &fs::Metadata) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        // Only root may give a file away; anyone else's new file is theirs already.
        std::os::unix::fs::fchown(file, Some(model.uid()), Some(model.gid())).ok();
    }
    file.set_permissions(model.permissions())
}

/// Gives a file new content, whole or not at all. A link stays a link.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = resolve(path)?;
    put_in_place(stage(&path, bytes, false)?, &path)
}

/// Renames a temporary file over `path`. Windows refuses that while a reader or a virus scanner has `path` open.
pub fn put_in_place(mut file: NamedTempFile, path: &Path) -> io::Result<()> {
    let began = Instant::now();
    loop {
        match file.persist(path) {
            Ok(_) => return Ok(()),
            Err(refused) if cfg!(windows) && began.elapsed() < RENAME_TIME_LIMIT => file = refused.file,
            Err(refused) => return Err(refused.error),
        }
        std::thread::sleep(RENAME_PAUSE);
    }
}

/// A new file, whole or not at all.
pub fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    stage(path, bytes, false)?.persist_noclobber(path)?;
    Ok(())
}

/// Writes what can be made again, in place, so that `/dev/stdout` and pipes work too.
pub fn save(path: &Path, text: &str) -> Result<(), UsageError> {
    fs::create_dir_all(folder_of(path)).and_then(|()| fs::write(path, text)).map_err(|error| unwritable(path, &error))
}

/// The same for content that is too large to be held at once.
pub fn stream(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), UsageError> {
    let written = || {
        fs::create_dir_all(folder_of(path))?;
        let mut out = io::BufWriter::new(fs::File::create(path)?);
        write(&mut out)?;
        out.flush()
    };
    written().map_err(|error| unwritable(path, &error))
}

/// Every file in a folder and below it. Links are not followed.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(folder) else { return Vec::new() };
    let mut files = Vec::new();
    for entry in entries.flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            files.extend(files_under(&entry.path()));
        } else {
            files.push(entry.path());
        }
    }
    files
}

pub fn unwritable(path: &Path, error: &io::Error) -> UsageError {
    UsageError(format!("cannot write {}: {error}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_replaced_although_a_reader_has_it_open_for_a_moment() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.json");
        fs::write(&path, "old").unwrap();
        let reader = fs::File::open(&path).unwrap();
        std::thread::spawn(move || {
            std::thread::sleep(RENAME_PAUSE * 10);
            drop(reader);
        });
        replace(&path, b"new").unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "new");
    }
}
