//! The content codings that an answer names.

const KNOWN: [&str; 5] = ["gzip", "x-gzip", "deflate", "br", "zstd"];

/// The codings to undo, the outermost first. As in Fetch, a body with an unknown one is left as it is.
pub fn codings(header: &str) -> Vec<String> {
    let named = header.rsplit(',').map(|coding| coding.trim().to_ascii_lowercase());
    let codings: Vec<String> = named.filter(|coding| !coding.is_empty() && coding != "identity").collect();
    if codings.iter().all(|coding| KNOWN.contains(&coding.as_str())) { codings } else { Vec::new() }
}

/// Whether a `Content-Encoding` names a compression.
pub fn is_compressed(header: &str) -> bool {
    !codings(header).is_empty()
}
