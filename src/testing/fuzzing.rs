//! What the targets under `fuzz/` run: each parser of ours, with what must hold of it. It is in no release.

use serde_json::{Value, json};

use crate::base::json;
use crate::base::json::commented::Dialect;
use crate::base::secrets::{Secrets, public_command};
use crate::base::source::Source;
use crate::config;
use crate::inspect::{challenge, csp, form};
use crate::model::tool;
use crate::report::matrix;
use crate::setup::install::edit::{Document, Syntax};
use crate::wire::sse::Parser;

/// Events do not depend on where the bytes are cut.
pub fn events(data: &[u8]) {
    let read = |size: usize| {
        let mut parser = Parser::default();
        for chunk in data.chunks(size) {
            let _ = parser.push(chunk);
        }
        (std::iter::from_fn(|| parser.pop()).collect::<Vec<_>>(), parser.last_id, parser.retry)
    };
    assert_eq!(read(1), read(data.len().max(1)));
}

/// JSON is read as serde_json reads it, and whatever it holds can be examined as a tool.
pub fn messages(data: &[u8]) {
    if let Ok(expected) = serde_json::from_slice::<Value>(data) {
        assert_eq!(json::parse(data), Ok(expected));
    }
    if let Ok(message) = json::message(data, 500, Some("tools")) {
        let listed = message.items.as_deref().and_then(|tools| json::raw_items(tools, 3)).unwrap_or_default();
        for text in listed.into_iter().chain(str::from_utf8(data)) {
            tool::ToolCache::default().tool(text).ok();
        }
    }
}

/// A challenge, a policy and a login page.
pub fn sign_in(data: &[u8]) {
    let text = String::from_utf8_lossy(data).into_owned();
    let Ok(page) = url::Url::parse("https://a.test/login") else { return };
    challenge::parse(&text);
    form::Page::read(&text, &page, &[("password".to_owned(), "p".to_owned())].into());
    csp::forbidding(&[text], &page, &page, false);
}

/// Whatever surrounds a secret, it is not shown, and neither is a control character.
pub fn redaction(data: &[u8]) {
    const SECRET: &str = "s3cret-tok3n";
    let text = String::from_utf8_lossy(data);
    let secrets = Secrets::default();
    secrets.add(SECRET);
    secrets.learn_fields(&text);
    for line in text.lines().take(2) {
        secrets.add(line);
    }
    secrets.add_variable("A", &text);
    public_command(&text.split(' ').map(str::to_owned).collect::<Vec<_>>());
    let shown = secrets.redact(&format!("{text}{SECRET}{text}"));
    assert!(!shown.contains(SECRET) && !shown.contains(char::is_control));
}

/// A list of servers, a `smoke.toml` and a result line.
pub fn files(data: &[u8]) {
    let source = Source::new("file", &String::from_utf8_lossy(data));
    let env = [("A", "b")].into_iter().collect();
    for entry in config::targets::parse(&source).unwrap_or_default() {
        entry.resolve(&env).ok();
    }
    config::file::File::parse(source, "".as_ref(), &env, &[]).ok();
    matrix::evidence::Reader::default().read(data).ok();
}

/// An entry that could be put into a client's file comes out without a trace.
pub fn edits(data: &[u8]) {
    let Ok(text) = str::from_utf8(data) else { return };
    for syntax in [Syntax::Json(Dialect::CommentsAndTrailingCommas), Syntax::Toml] {
        let Ok(before) = Document::parse(text, syntax, "s") else { continue };
        before.remove("x", &Default::default()).ok();
        let Ok(edit) = before.put("x", &json!({"url": "u"})) else { continue };
        let back = Document::parse(&edit.text, syntax, "s")
            .and_then(|after| after.remove("x", &edit.scaffold.unwrap_or_default()));
        assert!(before.server("x").is_some() || back.is_ok_and(|back| back.text == text));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_target_holds_on_its_seeds() {
        let targets: [fn(&[u8]); 6] = [events, messages, sign_in, redaction, files, edits];
        let seeds: Vec<_> = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/seeds")).unwrap().collect();
        assert!(!seeds.is_empty());
        for seed in seeds {
            let data = std::fs::read(seed.unwrap().path()).unwrap();
            for target in targets {
                target(&data);
            }
        }
    }
}
