//! Reads result files a line at a time, however they were saved.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use tempfile::NamedTempFile;

use super::evidence::{ParsedLine, Reader};
use crate::base::UsageError;

const MAX_LINE_MIB: u64 = 4;

/// A result file that can be read more than once.
pub struct Input {
    name: String,
    path: PathBuf,
    /// The copy of a pipe, which cannot be read twice.
    _spool: Option<NamedTempFile>,
}

fn unreadable(name: &str, error: &io::Error) -> UsageError {
    UsageError(format!("cannot read {name}: {error}"))
}

impl Input {
    pub fn open(path: &Path) -> Result<Self, UsageError> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "standard input".to_owned() } else { path.display().to_string() };
        let spool = if is_stdin {
            Some(spool(io::stdin()))
        } else if path.is_file() {
            None
        } else {
            Some(File::open(path).and_then(spool))
        };
        let spool = spool.transpose().map_err(|error| unreadable(&name, &error))?;
        Ok(Self { path: spool.as_ref().map_or(path, NamedTempFile::path).to_owned(), name, _spool: spool })
    }
}

fn spool(mut source: impl Read) -> io::Result<NamedTempFile> {
    let mut copy = NamedTempFile::new()?;
    io::copy(&mut source, &mut copy)?;
    Ok(copy)
}

/// Is given what a line tells, or why it is skipped. Its error ends the reading.
type Visit<'a> = &'a mut dyn FnMut(Result<ParsedLine, String>) -> Result<(), UsageError>;

/// Visits every line that is not blank, file after file.
pub fn each(inputs: &[Input], visit: Visit<'_>) -> Result<(), UsageError> {
    let mut reader = Reader::default();
    let mut line = Vec::new();
    for input in inputs {
        let failed = |error: io::Error| unreadable(&input.name, &error);
        let decoded =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).build(File::open(&input.path).map_err(failed)?);
        let mut source = BufReader::with_capacity(1 << 16, decoded);
        for number in 1u64.. {
            line.clear();
            let read = source.by_ref().take(MAX_LINE_MIB << 20).read_until(b'\n', &mut line).map_err(failed)?;
            if read == 0 {
                break;
            }
            // Files that were joined have a BOM in the middle.
            let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
            let parsed = if read as u64 == MAX_LINE_MIB << 20 && !line.ends_with(b"\n") {
                source.skip_until(b'\n').map_err(failed)?;
                Err(format!("it is longer than {MAX_LINE_MIB} MiB"))
            } else if text.is_empty() {
                continue;
            } else {
                reader.read(text)
            };
            visit(parsed.map_err(|why| format!("{}, line {number}: skipped, since {why}", input.name)))?;
        }
    }
    Ok(())
}
