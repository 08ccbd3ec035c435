//! Splices for TOML. An entry is a table at the end of the file, unless the servers are an inline table.

use std::ops::Range;

use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Problem, Splice, delete, insert, line_start, newline};

type Member<'a, 'b> = (&'a Spanned<std::borrow::Cow<'b, str>>, &'a Spanned<DeValue<'b>>);

pub fn read(text: &str, container: &str) -> Result<Value, Problem> {
    let located = |error: toml::de::Error| (error.span().map_or(0, |span| span.start), error.message().to_owned());
    let root = DeTable::parse(text).map_err(located)?;
    if let Some((key, _)) = member(root.get_ref(), container).filter(|(_, servers)| !servers.get_ref().is_table()) {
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
        return found.push(line_start(text, key.span().start)..line_end(value.span().end));
    }
    found.extend(text[start..].starts_with('[').then(|| line_start(text, start)..line_end(start)));
    value.get_ref().as_table().into_iter().flatten().for_each(|inner| statements(text, inner, found));
}

/// Runs of statements with only white space between them.
fn blocks(text: &str, entry: Member<'_, '_>) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    statements(text, entry, &mut found);
    found.sort_by_key(|range| range.start);
    found.dedup_by(|next, block| {
        let adjoins = text.get(block.end..next.start).is_none_or(|between| between.trim().is_empty());
        block.end = if adjoins { next.end.max(block.end) } else { block.end };
        adjoins
    });
    found
}

fn has_header(text: &str, block: &Range<usize>) -> bool {
    text[block.start..].trim_start().starts_with('[')
}

/// A block goes with the line break before it, and a table with the blank line too.
fn cut(text: &str, block: &Range<usize>) -> Splice {
    let breaks = if has_header(text, block) { 2 } else { 1 };
    if block.start == 0 {
        let after = (0..breaks)
            .fold(&text[block.end..], |rest, _| rest.strip_prefix("\r\n").or(rest.strip_prefix('\n')).unwrap_or(rest));
        return delete(0..text.len() - after.len());
    }
    delete((0..breaks).fold(&text[..block.start], |rest, _| without_last_break(rest)).len()..block.end)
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

pub fn put(text: &str, container: &str, name: &str, entry: &Value) -> Option<Vec<Splice>> {
    let (root, nl) = (DeTable::parse(text).ok()?, newline(text));
    let servers = member(root.get_ref(), container).map(|(_, servers)| servers);
    let old = servers.and_then(|servers| member(servers.get_ref().as_table()?, name));
    if let Some((_, value)) = old.filter(|(_, value)| is_inline(text, value)) {
        return Some(vec![(value.span(), literal(entry))]);
    }
    if let Some(servers) = servers.filter(|servers| is_inline(text, servers)) {
        let comma = if servers.get_ref().as_table()?.is_empty() { "" } else { "," };
        return Some(vec![insert(servers.span().start + 1, format!(" {name} = {}{comma}", literal(entry)))]);
    }
    let table = format!("[{container}.{name}]{nl}{}", pairs(entry).join(nl));
    let old = old.map(|old| blocks(text, old)).unwrap_or_default();
    let in_place = old.first().filter(|first| has_header(text, first));
    let mut splices: Vec<Splice> =
        old.iter().skip(usize::from(in_place.is_some())).map(|block| cut(text, block)).collect();
    splices.push(match in_place {
        Some(first) => (first.clone(), table),
        None if text.is_empty() => insert(0, table + nl),
        None => insert(without_last_break(text).len(), format!("{nl}{nl}{table}")),
    });
    Some(splices)
}

pub fn remove(text: &str, container: &str, name: &str) -> Option<Vec<Splice>> {
    let root = DeTable::parse(text).ok()?;
    let (_, servers) = member(root.get_ref(), container)?;
    let entry = member(servers.get_ref().as_table()?, name)?;
    if !is_inline(text, servers) {
        return Some(blocks(text, entry).iter().map(|block| cut(text, block)).collect());
    }
    let (before, end) = (text[..entry.0.span().start].trim_end_matches(' '), entry.1.span().end);
    Some(vec![match text[end..].trim_start().strip_prefix(',') {
        Some(after) => delete(before.len()..text.len() - after.len()),
        None => delete(before.strip_suffix(',').unwrap_or(before).len()..end),
    }])
}
