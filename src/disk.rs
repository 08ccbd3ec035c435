//! Writes a file so that a reader sees the old content or the new, never a part.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::UsageError;

const MAX_LINKS: usize = 40;

/// The file that a path stands for, even through a link whose target does not exist yet.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path = folder_of(&path).join(target);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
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
    existing.map(|about| match_owner_and_permissions(file.as_file(), &about)).transpose()?;
    file.as_file().sync_all().map(|()| file)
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

pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = resolve(path)?;
    stage(&path, bytes, false)?.persist(&path).map(drop).map_err(|error| error.error)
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

/// Links are not followed.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .flat_map(|entry| {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                files_under(&entry.path())
            } else {
                vec![entry.path()]
            }
        })
        .collect()
}

pub fn unwritable(path: &Path, error: &io::Error) -> UsageError {
    UsageError(format!("cannot write {}: {error}", path.display()))
}
