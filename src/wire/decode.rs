//! Content-Encoding, undone chunk by chunk and within the message limit.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use crate::base::{lock, text};
use crate::model::exchange::{MAX_MESSAGE, WireError, codings};

/// The 8 MiB that RFC 9659 allows.
const ZSTD_WINDOW_LOG: u32 = 23;
/// How a brotli stream begins that asks for more than the 16 MiB window of RFC 7932.
const BROTLI_LARGE_WINDOW: u8 = 0x11;

/// Refuses to grow past the limit, so that a small chunk cannot expand without bound.
#[derive(Clone, Default)]
struct Capped(Arc<Mutex<Vec<u8>>>);

impl Write for Capped {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut held = lock(&self.0);
        if held.len() + bytes.len() > MAX_MESSAGE {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        held.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Each layer takes a window of memory, and no server needs more.
const MAX_CODINGS: usize = 2;

/// Undoes the codings of one body.
pub struct Decoder(Vec<Layer>);

impl Decoder {
    /// `None` when the body is not encoded.
    pub fn new(header: &str) -> Result<Option<Self>, WireError> {
        let codings = codings(header);
        if codings.len() > MAX_CODINGS {
            return Err(WireError::Encoding(text::excerpt(header)));
        }
        let layers: Vec<Layer> = codings.into_iter().map(Layer::new).collect::<Result<_, _>>()?;
        if layers.is_empty() { Ok(None) } else { Ok(Some(Self(layers))) }
    }

    /// Takes the next encoded bytes, and returns what they decode to.
    pub fn push(&mut self, chunk: &[u8]) -> Result<Vec<u8>, WireError> {
        let mut bytes = chunk.to_vec();
        for layer in &mut self.0 {
            bytes = layer.push(&bytes)?;
        }
        Ok(bytes)
    }
}

/// One coding: what is written to `input` appears decoded in `output`.
struct Layer {
    encoding: String,
    input: Box<dyn Write + Send + Sync>,
    output: Capped,
    started: bool,
}

impl Layer {
    fn new(encoding: String) -> Result<Self, WireError> {
        let output = Capped::default();
        let input: Box<dyn Write + Send + Sync> = match encoding.as_str() {
            "deflate" => Box::new(flate2::write::ZlibDecoder::new(output.clone())),
            "br" => Box::new(brotli_decompressor::DecompressorWriter::new(output.clone(), 8192)),
            "zstd" => Box::new(zstd_decoder(output.clone()).map_err(|_| WireError::Encoding(encoding.clone()))?),
            _ => Box::new(flate2::write::MultiGzDecoder::new(output.clone())),
        };
        Ok(Self { encoding, input, output, started: false })
    }

    fn push(&mut self, chunk: &[u8]) -> Result<Vec<u8>, WireError> {
        let Some(first) = chunk.first() else { return Ok(Vec::new()) };
        let is_the_start = !self.started;
        self.started = true;
        if is_the_start && self.encoding == "br" && first & 0x7f == BROTLI_LARGE_WINDOW {
            return Err(WireError::Encoding(self.encoding.clone()));
        }
        match self.input.write_all(chunk).and_then(|()| self.input.flush()) {
            Ok(()) => Ok(std::mem::take(&mut *lock(&self.output.0))),
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => Err(WireError::TooLarge),
            Err(_) => Err(WireError::Encoding(self.encoding.clone())),
        }
    }
}

fn zstd_decoder(output: Capped) -> io::Result<zstd::stream::write::Decoder<'static, Capped>> {
    let mut decoder = zstd::stream::write::Decoder::new(output)?;
    decoder.window_log_max(ZSTD_WINDOW_LOG)?;
    Ok(decoder)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn a_body_decodes_byte_by_byte() {
        for (encoding, packed) in [
            ("gzip", gzip(b"hello")),
            ("zstd", zstd::encode_all(&b"hello"[..], 1).unwrap()),
            ("GZIP, identity", gzip(b"hello")),
            ("gzip, zstd", zstd::encode_all(&gzip(b"hello")[..], 1).unwrap()),
            ("br", b"\x0b\x02\x80hello\x03".to_vec()),
        ] {
            let mut decoder = Decoder::new(encoding).unwrap().unwrap();
            let plain: Vec<u8> = packed.chunks(1).flat_map(|byte| decoder.push(byte).unwrap()).collect();
            assert_eq!(plain, b"hello", "{encoding}");
        }
    }

    #[test]
    fn an_unknown_coding_passes_through() {
        for encoding in ["", "identity", "none", "utf-8", "gzip, aws-chunked"] {
            assert!(Decoder::new(encoding).unwrap().is_none(), "{encoding}");
        }
    }

    #[test]
    fn a_bomb_is_cut_off() {
        let bomb = zstd::encode_all(&vec![b' '; MAX_MESSAGE + 1][..], 1).unwrap();
        assert_eq!(Decoder::new("zstd").unwrap().unwrap().push(&bomb), Err(WireError::TooLarge));
    }
}
