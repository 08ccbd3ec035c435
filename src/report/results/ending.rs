//! Continues a file as it was saved: in its own encoding, and after a last line that may be torn.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

/// How a file is to be continued.
#[derive(Default)]
pub struct Ending {
    /// The bytes of a code unit, if the file is UTF-16, as Windows PowerShell saves it.
    utf16: Option<fn(u16) -> [u8; 2]>,
    /// What closes a torn last line.
    mending: Vec<u8>,
}

impl Ending {
    pub fn of(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let mut start = Vec::new();
        (&file).take(2).read_to_end(&mut start)?;
        let mut ending = Self::default();
        match start[..] {
            [0xff, 0xfe] => ending.utf16 = Some(u16::to_le_bytes),
            [0xfe, 0xff] => ending.utf16 = Some(u16::to_be_bytes),
            _ => {}
        }
        let newline = ending.encode("\n");
        let mut last = vec![0; newline.len()];
        let position = file.seek(SeekFrom::End(-(newline.len() as i64)))?;
        file.read_exact(&mut last)?;
        // Half a code unit would shift all that follows.
        if ending.utf16.is_some() && position % 2 == 1 {
            ending.mending.push(0);
        }
        if last != newline || !ending.mending.is_empty() {
            ending.mending.extend(newline);
        }
        Ok(ending)
    }

    /// `encoding_rs` reads UTF-16, but does not write it.
    fn encode(&self, text: &str) -> Vec<u8> {
        match self.utf16 {
            Some(bytes_of) => text.encode_utf16().flat_map(bytes_of).collect(),
            None => text.as_bytes().to_vec(),
        }
    }

    /// The bytes that append a line.
    pub fn followed_by(&self, line: &str) -> Vec<u8> {
        [self.mending.clone(), self.encode(line), self.encode("\n")].concat()
    }
}
