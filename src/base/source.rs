//! A text file that a user hands us: read within the limit, however it was saved, with errors that show the line.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use toml::Spanned;
use toml::de::DeTable;

use super::{UsageError, text};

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

    pub fn table(&self) -> Result<Spanned<DeTable<'_>>, UsageError> {
        DeTable::parse(&self.text).map_err(|error| self.toml_error(&error))
    }

    pub fn deserialize<'a, T: Deserialize<'a>>(&self, table: Spanned<DeTable<'a>>) -> Result<T, UsageError> {
        T::deserialize(toml::de::Deserializer::from(table)).map_err(|error| self.toml_error(&error))
    }

    pub fn check_format(&self, stated: Option<&Spanned<u32>>, known: u32) -> Result<(), UsageError> {
        match stated.filter(|format| *format.get_ref() > known) {
            Some(format) => Err(self.error(format.span().start, "this format needs a newer mcp-smoke")),
            None => Ok(()),
        }
    }

    /// An error at a byte offset. The line is shown without its value, which may be a secret.
    pub fn error(&self, at: usize, problem: &str) -> UsageError {
        let number = self.text.as_bytes().iter().take(at).filter(|byte| **byte == b'\n').count() + 1;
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

fn plain_type(wanted: &str) -> &str {
    match wanted {
        "a sequence" => "an array (for a table that repeats, write [[name]])",
        "u32" | "u64" | "usize" => "a whole number",
        _ if wanted == "a map" || wanted.starts_with("struct") => "a table",
        _ => wanted,
    }
}

/// UTF-8, or UTF-16 as PowerShell writes it. The error is the line of the first bad byte.
fn decode(bytes: &[u8]) -> Result<String, usize> {
    let wide = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&bytes.as_chunks().0.iter().map(|pair| unit(*pair)).collect::<Vec<_>>()).map_err(|_| 1)
    };
    match bytes {
        [0xff, 0xfe, ..] => wide(u16::from_le_bytes),
        [0xfe, 0xff, ..] => wide(u16::from_be_bytes),
        _ => str::from_utf8(bytes)
            .map(str::to_owned)
            .map_err(|error| bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_encodings_read_alike() {
        let wide: Vec<u8> = "\u{feff}a = \"é\"\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(Source::new("f", &decode(&wide).unwrap()).text, "a = \"é\"\n");
        assert_eq!(decode(b"a\nb = \"\xe9\""), Err(2));
    }

    #[test]
    fn an_error_shows_the_key_and_never_the_value() {
        let source = Source::new("f", "\ntokne = \"s3cret\"\nc2VjcmV0==");
        assert_eq!(source.error(1, "bad").0, "f, line 2: bad\n  2 | tokne = …");
        assert_eq!(source.error(20, "bad").0, "f, line 3: bad");
    }
}
