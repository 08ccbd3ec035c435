//! A text file that a user hands us: read within the limit, however it was saved, with errors that show the line.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use serde::Deserialize;
use toml::Spanned;
use toml::de::DeTable;

use super::{UsageError, text};

/// A file's text, with `\n` for every line break, and the name by which errors call it.
pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn new(name: &str, text: &str) -> Self {
        Self {
            name: name.to_owned(),
            text: text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"),
        }
    }

    /// Reads a file of up to 1 MiB.
    pub fn read(path: &Path) -> Result<Self, UsageError> {
        Self::read_up_to(path, 1)
    }

    pub fn read_up_to(path: &Path, mebibytes: u64) -> Result<Self, UsageError> {
        let name = path.strip_prefix(".").unwrap_or(path).display().to_string();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take((mebibytes << 20) + 1).read_to_end(&mut bytes))
            .map_err(|error| UsageError(format!("cannot read {name}: {error}")))?;
        if bytes.len() as u64 > mebibytes << 20 {
            return Err(UsageError(format!("{name} is larger than the limit of {mebibytes} MiB")));
        }
        let text = decode(&bytes).map_err(|line| {
            UsageError(format!("{name}, line {line}: this is not UTF-8 text; save the file as UTF-8"))
        })?;
        Ok(Self::new(&name, &text))
    }

    /// Parses the text as TOML, keeping the place of each value.
    pub fn table(&self) -> Result<Spanned<DeTable<'_>>, UsageError> {
        DeTable::parse(&self.text).map_err(|error| self.toml_error(&error))
    }

    pub fn deserialize<'a, T: Deserialize<'a>>(&self, table: Spanned<DeTable<'a>>) -> Result<T, UsageError> {
        T::deserialize(toml::de::Deserializer::from(table)).map_err(|error| self.toml_error(&error))
    }

    /// Refuses a file whose `format` is past the one that this version knows.
    pub fn check_format(&self, stated: Option<&Spanned<u32>>, known: u32) -> Result<(), UsageError> {
        if let Some(format) = stated
            && *format.get_ref() > known
        {
            return Err(self.error(format.span().start, "this format needs a newer mcp-smoke"));
        }
        Ok(())
    }

    /// An error at a byte offset. The line is shown without its value, which may be a secret.
    pub fn error(&self, at: usize, problem: &str) -> UsageError {
        let number = line_number(self.text.as_bytes(), at);
        let line = self.text.lines().nth(number - 1).unwrap_or_default().trim();
        let is_key = |key: &str| key.chars().all(|c| c.is_alphanumeric() || "_-.[] ".contains(c));
        let shown = match line.split_once('=') {
            Some((key, value)) if is_key(key) && value.starts_with([' ', '"', '\'', '[', '{']) => {
                format!("\n  {number} | {} = …", key.trim())
            }
            None if line.starts_with('[') && is_key(line) => format!("\n  {number} | {line}"),
            _ => String::new(),
        };
        UsageError(format!("{}, line {number}: {problem}{shown}", self.name))
    }

    /// The problem of a misspelt key, for `error`.
    pub fn unknown_key<'a>(key: &str, known: impl IntoIterator<Item = &'a str>) -> String {
        let nearest = text::nearest(key, known).map(|near| format!("; the nearest known key is `{near}`"));
        format!("unknown key `{key}`{}", nearest.unwrap_or_default())
    }

    fn toml_error(&self, error: &toml::de::Error) -> UsageError {
        let message = error.message();
        let mut quoted = message.split('`').skip(1).step_by(2);
        let problem = match (quoted.next(), message.rsplit_once(", expected ")) {
            (Some(key), _) if message.starts_with("unknown field") => Self::unknown_key(key, quoted),
            // serde would quote the value.
            (_, Some((_, wanted))) if message.starts_with("invalid type") => {
                format!("this value must be {}", plain_type(wanted))
            }
            _ => message.to_owned(),
        };
        self.error(error.span().map_or(0, |span| span.start), &problem)
    }
}

/// What serde says that it expected, in TOML's terms.
fn plain_type(wanted: &str) -> &str {
    if wanted == "a map" || wanted.starts_with("struct") {
        return "a table";
    }
    match wanted {
        "a sequence" => "an array (for a table that repeats, write [[name]])",
        "u32" | "u64" | "usize" => "a whole number",
        _ => wanted,
    }
}

/// UTF-8, or what a byte order mark names: PowerShell writes UTF-16.
/// The error is the first line that is not UTF-8.
fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, usize> {
    let (text, _, is_malformed) = UTF_8.decode(bytes);
    if is_malformed {
        return Err(line_number(bytes, Encoding::utf8_valid_up_to(bytes)));
    }
    Ok(text)
}

/// The line that holds a byte offset, counted from 1.
fn line_number(bytes: &[u8], at: usize) -> usize {
    bytes.iter().take(at).filter(|byte| **byte == b'\n').count() + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_encodings_read_alike() {
        let wide: Vec<u8> = "\u{feff}a = \"é\"\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(Source::new("f", &decode(&wide).unwrap()).text, "a = \"é\"\n");
        assert_eq!(decode(b"a\nb = \"\xe9\""), Err(2));
        assert_eq!(decode(b"\xef\xbb\xbfa").unwrap(), "a");
        assert_eq!(decode(b"\xfe\xff\0a").unwrap(), "a");
        assert_eq!(decode(b"\xff\xfea\0\n\0\0\xd8"), Err(1));
    }

    #[test]
    fn an_error_shows_the_key_and_never_the_value() {
        let source = Source::new("f", "\ntokne = \"s3cret\"\nc2VjcmV0==");
        assert_eq!(source.error(1, "bad").0, "f, line 2: bad\n  2 | tokne = …");
        assert_eq!(source.error(20, "bad").0, "f, line 3: bad");
    }
}
