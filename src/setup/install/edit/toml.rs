//! Splices for TOML. An entry is a table at the end of the file, unless the servers are an inline table.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Problem, Splice, delete, insert, line_start, newline};

type Member<'a, 'b> = (&'a Spanned<Cow<'b, str>>, &'a Spanned<DeValue<'b>>);

pub fn read(text: &str, container: &str) -> Result<Value, Problem> {
    let located = |error: toml::de::Error| (error.span().map_or(0, |span| span.start), error.message().to_owned());
    let root = DeTable::parse(text).map_err(located)?;
    if let Some((key, servers)) = member(root.get_ref(), container)
        && !servers.get_ref().is_table()
    {
        return Err((key.span().start, format!("`{container}` must be a table")));
    }
    serde::Deserialize::deserialize(toml::de::Deserializer::from(root)).map_err(located)
}

fn member<'a, 'b>(table: &'a DeTable<'b>, name: &str) -> Option<Member<'a, 'b>> {
    table.iter().find(|(key, _)| key.get_ref() == name)
}

fn is_inline(text: &str, value: &Spanned<DeValue<'_>>) -> bool {
    !value.get_ref().is_table() || text[value.span().start..].starts_with('{')
}

/// The lines that make up a member, without their last line break: headers, and keys with their values.
fn statements(text: &str, (key, value): Member<'_, '_>, found: &mut Vec<Range<usize>>) {
    let line_end = |at: usize| text[at..].find(['\r', '\n']).map_or(text.len(), |offset| at + offset);
    let start = value.span().start;
    if is_inline(text, value) {
        found.push(line_start(text, key.span().start)..line_end(value.span().end));
        return;
    }
    if text[start..].starts_with('[') {
        found.push(line_start(text, start)..line_end(start));
    }
    if let Some(table) = value.get_ref().as_table() {
        for inner in table {
            statements(text, inner, found);
        }
    }
}

/// Runs of statements with only white space between them.
fn blocks(text: &str, entry: Member<'_, '_>) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    statements(text, entry, &mut found);
    found.sort_by_key(|range| range.start);
    let mut blocks: Vec<Range<usize>> = Vec::new();
    for next in found {
        if let Some(block) = blocks.last_mut()
            && text.get(block.end..next.start).is_none_or(|between| between.trim().is_empty())
        {
            block.end = block.end.max(next.end);
        } else {
            blocks.push(next);
        }
    }
    blocks
}

fn has_header(text: &str, block: &Range<usize>) -> bool {
    text[block.start..].trim_start().starts_with('[')
}

/// A block goes with the line break before it, and a table with the blank line too.
fn cut(text: &str, block: &Range<usize>) -> Splice {
    let breaks = if has_header(text, block) { 2 } else { 1 };
    if block.start == 0 {
        // Nothing comes before it, so it goes with the line breaks after it.
        let mut after = &text[block.end..];
        for _ in 0..breaks {
            after = without_first_break(after);
        }
        return delete(0..text.len() - after.len());
    }
    let mut before = &text[..block.start];
    for _ in 0..breaks {
        before = without_last_break(before);
    }
    delete(before.len()..block.end)
}

fn without_first_break(text: &str) -> &str {
    text.strip_prefix("\r\n").or(text.strip_prefix('\n')).unwrap_or(text)
}

fn without_last_break(text: &str) -> &str {
    text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text)
}

/// TOML 1.0, on one line. The keys are ours, and need no quotes.
fn literal(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(literal).collect::<Vec<_>>().join(", ")),
        Value::Object(_) => format!("{{ {} }}", pairs(value).join(", ")),
        other => other.to_string().replace('\u{7f}', "\\u007F"),
    }
}

fn pairs(table: &Value) -> Vec<String> {
    table.as_object().into_iter().flatten().map(|(key, value)| format!("{key} = {}", literal(value))).collect()
}

/// Adds an entry, or replaces it where its table is.
pub fn put(text: &str, container: &str, name: &str, entry: &Value) -> Option<Vec<Splice>> {
    let root = DeTable::parse(text).ok()?;
    let nl = newline(text);
    let servers = member(root.get_ref(), container).map(|(_, servers)| servers);
    let old = servers.and_then(|servers| member(servers.get_ref().as_table()?, name));
    if let Some((_, value)) = old
        && is_inline(text, value)
    {
        return Some(vec![(value.span(), literal(entry))]);
    }
    if let Some(servers) = servers
        && is_inline(text, servers)
    {
        let comma = if servers.get_ref().as_table()?.is_empty() { "" } else { "," };
        return Some(vec![insert(servers.span().start + 1, format!(" {name} = {}{comma}", literal(entry)))]);
    }
    let table = format!("[{container}.{name}]{nl}{}", pairs(entry).join(nl));
    let mut old = old.map(|old| blocks(text, old)).unwrap_or_default();
    let new = if old.first().is_some_and(|first| has_header(text, first)) {
        (old.remove(0), table)
    } else if text.is_empty() {
        insert(0, table + nl)
    } else {
        insert(without_last_break(text).len(), format!("{nl}{nl}{table}"))
    };
    let mut splices: Vec<Splice> = old.iter().map(|block| cut(text, block)).collect();
    splices.push(new);
    Some(splices)
}

/// Takes an entry out, with the tables that are nested in it.
pub fn remove(text: &str, container: &str, name: &str) -> Option<Vec<Splice>> {
    let root = DeTable::parse(text).ok()?;
    let (_, servers) = member(root.get_ref(), container)?;
    let entry = member(servers.get_ref().as_table()?, name)?;
    if !is_inline(text, servers) {
        return Some(blocks(text, entry).iter().map(|block| cut(text, block)).collect());
    }
    let (key, value) = entry;
    let before = text[..key.span().start].trim_end_matches(' ');
    let end = value.span().end;
    // It goes with the comma after it, or else with the one before.
    let splice = match text[end..].trim_start().strip_prefix(',') {
        Some(after) => delete(before.len()..text.len() - after.len()),
        None => delete(before.strip_suffix(',').unwrap_or(before).len()..end),
    };
    Some(vec![splice])
}
