//! Splices for JSON, with or without comments. Each removal undoes the insertion that it mirrors.

use std::collections::HashSet;

use jsonc_parser::ast::{self, Object, ObjectProp};
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::{Token, TokenAndRange};
use serde_json::{Value, json};

use super::outline::outline;
use super::{Problem, Scaffold, Splice, delete, insert, line_start, newline};
use crate::base::json::commented::{self, Dialect};

/// The servers are whole; of the other settings, objects and arrays come back empty.
pub fn read(text: &str, dialect: Dialect, container: &str) -> Result<Value, Problem> {
    let outline = outline(text, container)?;
    let offset = |line: usize| outline.split_inclusive('\n').take(line - 1).map(str::len).sum();
    let root = match commented::parse(&outline, dialect).map_err(|(line, problem)| (offset(line), problem))?.value {
        None => return Ok(Value::Null),
        Some(ast::Value::Object(root)) => root,
        Some(other) => return Err((other.start(), "the file must hold an object".to_owned())),
    };
    check_container(&root, container)?;
    Ok(ast::Value::Object(root).into())
}

/// The servers must be in one object, each once: of two members with one name, clients differ in which they take.
fn check_container(root: &Object<'_>, container: &str) -> Result<(), Problem> {
    let twice = |member: &ObjectProp<'_>| (member.start(), format!("`{}` is there twice", member.name.as_str()));
    let mut containers = root.properties.iter().filter(|member| member.name.as_str() == container);
    let Some(first) = containers.next() else { return Ok(()) };
    let Some(servers) = first.value.as_object() else {
        return Err((first.start(), format!("`{container}` must be an object")));
    };
    if let Some(second) = containers.next() {
        return Err(twice(second));
    }
    let mut names = HashSet::new();
    for server in &servers.properties {
        if !names.insert(server.name.as_str()) {
            return Err(twice(server));
        }
    }
    Ok(())
}

/// Where things are in a file, and how it is indented.
struct Layout<'a> {
    text: &'a str,
    tokens: Vec<TokenAndRange<'a>>,
    root: Option<Object<'a>>,
}

impl<'a> Layout<'a> {
    fn new(text: &'a str, outline: &'a str, dialect: Dialect) -> Option<Self> {
        let parsed = commented::parse(outline, dialect).ok()?;
        let root = if let Some(ast::Value::Object(root)) = parsed.value { Some(root) } else { None };
        Some(Self { text, tokens: parsed.tokens?, root })
    }

    fn tokens_before(&self, at: usize) -> usize {
        self.tokens.partition_point(|token| token.start() < at)
    }

    fn comma_after(&self, member: &ObjectProp<'_>) -> Option<usize> {
        let next = self.tokens.get(self.tokens_before(member.end()))?;
        (next.token == Token::Comma).then_some(next.start())
    }

    fn indent_at(&self, at: usize) -> &'a str {
        let line = &self.text[line_start(self.text, at)..at];
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    /// The indentation of an object's members; `None` if it is written on one line.
    fn indent_in(&self, object: &Object<'_>) -> Option<String> {
        let spans_lines = |object: &Object<'_>| self.text[object.start()..object.end()].contains('\n');
        let on_own_line = |member: &&ObjectProp<'_>| {
            self.text[line_start(self.text, member.start())..member.start()].trim().is_empty()
        };
        let all_on_one = self.root.as_ref().is_some_and(|root| !root.properties.is_empty() && !spans_lines(root));
        let compact = !spans_lines(object) && (!object.properties.is_empty() || all_on_one);
        if compact {
            return None;
        }
        match object.properties.iter().find(on_own_line) {
            Some(member) => Some(self.indent_at(member.start()).to_owned()),
            None => Some(format!("{}{}", self.indent_at(object.start()), self.unit())),
        }
    }

    /// One level of the file's indentation.
    fn unit(&self) -> &'a str {
        let members = self.root.as_ref().map(|root| root.properties.as_slice()).unwrap_or_default();
        let mut indents = members.iter().map(|member| self.indent_at(member.start()));
        indents.find(|indent| !indent.is_empty()).unwrap_or("  ")
    }

    /// A value in the file's own style: on one line, or on several that continue at `indent`.
    fn written(&self, value: &Value, indent: Option<&str>) -> String {
        let Some(indent) = indent else { return value.to_string() };
        let mut lines = Vec::new();
        for line in format!("{value:#}").lines() {
            let content = line.trim_start();
            // serde_json indents by two spaces.
            let depth = (line.len() - content.len()) / 2;
            lines.push(self.unit().repeat(depth) + content);
        }
        lines.join(&format!("{}{indent}", newline(self.text)))
    }

    /// Adds a last member, after any comments. Returns the padding too.
    fn append(&self, object: &Object<'_>, name: &str, value: &Value) -> (Vec<Splice>, String) {
        let close = object.end() - 1;
        let at = self.after_content(close);
        let indent = self.indent_in(object);
        let last = object.properties.last();

        let lead = match &indent {
            Some(indent) => format!("{}{indent}", newline(self.text)),
            None if last.is_some() => " ".to_owned(),
            None => String::new(),
        };
        let mut member = format!("{lead}{}: {}", json!(name), self.written(value, indent.as_deref()));
        let mut splices = Vec::new();
        let mut padding = String::new();
        if let Some(last) = last {
            // A file with trailing commas keeps its style.
            if self.comma_after(last).is_some() {
                member.push(',');
            } else {
                splices.push(insert(last.end(), ","));
            }
        } else if indent.is_some() && !self.text[at..close].contains('\n') {
            padding = format!("{}{}", newline(self.text), self.indent_at(object.start()));
        }
        splices.push(insert(at, member + &padding));
        (splices, padding)
    }

    /// Where the white space before `at` begins. That at the end of an earlier line stays with the line.
    fn after_content(&self, at: usize) -> usize {
        let end = self.text[..at].trim_end().len();
        self.text[end..at].find(['\r', '\n']).map_or(end, |offset| end + offset)
    }

    /// Takes a member out with one comma, and the only member with the `padding` that came with it.
    fn cut(&self, object: &Object<'_>, name: &str, padding: &str) -> Option<Vec<Splice>> {
        let index = object.properties.iter().position(|member| member.name.as_str() == name)?;
        let member = &object.properties[index];
        let closes = |rest: &str| rest.trim_start_matches([' ', '\t']).starts_with('}');
        let mut end = member.end();
        if object.properties.len() == 1 && self.text[end..].strip_prefix(padding).is_some_and(closes) {
            end += padding.len();
        }

        // What follows on the entry's line must not be pulled up into a comment.
        let space = self.after_content(member.start());
        let ends_line = self.text[end..].trim_start_matches([',', ' ', '\t']).starts_with(['\r', '\n']);
        let previous_token = self.tokens.get(self.tokens_before(member.start()).checked_sub(1)?)?;
        let gap = &self.text[previous_token.end()..space];
        let start = if ends_in_line_comment(gap) && !ends_line { member.start() } else { space };

        let mut splices = Vec::new();
        let previous_member = object.properties[..index].last();
        if let Some(comma) = self.comma_after(member).or_else(|| self.comma_after(previous_member?)) {
            splices.push(delete(comma..comma + 1));
        }
        splices.push(delete(start..end));
        Some(splices)
    }

    /// Whether there is nothing else between the braces, not even a comment.
    fn holds_only(&self, object: &Object<'_>, member: &ObjectProp<'_>) -> bool {
        let around = [&self.text[object.start() + 1..member.start()], &self.text[member.end()..object.end() - 1]];
        around.iter().all(|text| text.trim_matches(|c: char| c.is_whitespace() || c == ',').is_empty())
    }
}

/// `gap` holds only comments and white space.
fn ends_in_line_comment(mut gap: &str) -> bool {
    while let Some((opening, comment)) = gap.trim_start().split_at_checked(2) {
        let closing = if opening == "//" { "\n" } else { "*/" };
        let Some((_, rest)) = comment.split_once(closing) else { return true };
        gap = rest;
    }
    false
}

/// Adds or replaces an entry. A first entry comes with the scaffold that it needed.
pub fn put(
    text: &str,
    dialect: Dialect,
    container: &str,
    name: &str,
    entry: &Value,
) -> Option<(Vec<Splice>, Option<Scaffold>)> {
    let outline = outline(text, container).ok()?;
    let layout = Layout::new(text, &outline, dialect)?;
    let Some(root) = &layout.root else {
        let whole = layout.written(&json!({container: {name: entry}}), Some(""));
        let scaffold = Scaffold { root: true, container: true, padding: newline(text).to_owned() };
        // In front, since the file may end inside a comment.
        return Some((vec![insert(0, whole + newline(text))], Some(scaffold)));
    };
    let Some(servers) = root.get_object(container) else {
        let (splices, padding) = layout.append(root, container, &json!({name: entry}));
        return Some((splices, Some(Scaffold { root: false, container: true, padding })));
    };
    if let Some(old) = servers.get(name) {
        let written = layout.written(entry, layout.indent_in(servers).as_deref());
        return Some((vec![(old.value.start()..old.value.end(), written)], None));
    }
    let (splices, padding) = layout.append(servers, name, entry);
    let scaffold = if servers.properties.is_empty() { Some(Scaffold { padding, ..Scaffold::default() }) } else { None };
    Some((splices, scaffold))
}

/// Takes an entry out, and with the last one the scaffold.
pub fn remove(text: &str, dialect: Dialect, container: &str, name: &str, scaffold: &Scaffold) -> Option<Vec<Splice>> {
    let outline = outline(text, container).ok()?;
    let layout = Layout::new(text, &outline, dialect)?;
    let root = layout.root.as_ref()?;
    let servers = root.get_object(container)?;
    if !scaffold.container {
        return layout.cut(servers, name, &scaffold.padding);
    }
    if !layout.holds_only(servers, servers.get(name)?) {
        return layout.cut(servers, name, "");
    }
    if scaffold.root && layout.holds_only(root, root.get(container)?) {
        let ending = if text[root.end()..].starts_with(newline(text)) { newline(text) } else { "" };
        return Some(vec![delete(root.start()..root.end() + ending.len())]);
    }
    layout.cut(root, container, &scaffold.padding)
}
