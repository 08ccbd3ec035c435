//! Splices for JSON, with or without comments. Each removal undoes the insertion that it mirrors.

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
    // Of two members with one name, clients differ in which they take.
    let mut containers = root.properties.iter().filter(|member| member.name.as_str() == container);
    if let Some(first) = containers.next() {
        let servers =
            first.value.as_object().ok_or_else(|| (first.start(), format!("`{container}` must be an object")))?;
        let mut names = std::collections::HashSet::new();
        if let Some(twin) =
            containers.chain(servers.properties.iter().filter(|member| !names.insert(member.name.as_str()))).next()
        {
            return Err((twin.start(), format!("`{}` is there twice", twin.name.as_str())));
        }
    }
    Ok(ast::Value::Object(root).into())
}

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
        let own = object.properties.iter().find(on_own_line).map(|member| self.indent_at(member.start()).to_owned());
        (!compact).then(|| own.unwrap_or_else(|| format!("{}{}", self.indent_at(object.start()), self.unit())))
    }

    fn unit(&self) -> &'a str {
        let first = self
            .root
            .iter()
            .flat_map(|root| &root.properties)
            .map(|member| self.indent_at(member.start()))
            .find(|indent| !indent.is_empty());
        first.unwrap_or("  ")
    }

    fn written(&self, value: &Value, indent: Option<&str>) -> String {
        let Some(indent) = indent else { return value.to_string() };
        let line = |line: &str| self.unit().repeat((line.len() - line.trim_start().len()) / 2) + line.trim_start();
        format!("{value:#}").lines().map(line).collect::<Vec<_>>().join(&format!("{}{indent}", newline(self.text)))
    }

    /// Adds a last member, after any comments. Returns the padding too.
    fn append(&self, object: &Object<'_>, name: &str, value: &Value) -> (Vec<Splice>, String) {
        let (close, indent, last) = (object.end() - 1, self.indent_in(object), object.properties.last());
        let at = self.after_content(close);
        let trailing_comma = last.and_then(|last| self.comma_after(last)).is_some();
        let lead = indent.as_ref().map_or(if last.is_some() { " " } else { "" }.to_owned(), |indent| {
            format!("{}{indent}", newline(self.text))
        });
        let pads = last.is_none() && indent.is_some() && !self.text[at..close].contains('\n');
        let padding =
            if pads { format!("{}{}", newline(self.text), self.indent_at(object.start())) } else { String::new() };
        let member = format!(
            "{lead}{}: {}{}{padding}",
            json!(name),
            self.written(value, indent.as_deref()),
            if trailing_comma { "," } else { "" }
        );
        let comma = last.filter(|_| !trailing_comma).map(|last| insert(last.end(), ","));
        (comma.into_iter().chain([insert(at, member)]).collect(), padding)
    }

    /// Where the white space before `at` begins. That at the end of an earlier line stays with the line.
    fn after_content(&self, at: usize) -> usize {
        let end = self.text[..at].trim_end().len();
        self.text[end..at].find(['\r', '\n']).map_or(end, |offset| end + offset)
    }

    fn cut(&self, object: &Object<'_>, name: &str, padding: &str) -> Option<Vec<Splice>> {
        let index = object.properties.iter().position(|member| member.name.as_str() == name)?;
        let member = &object.properties[index];
        let comma = self.comma_after(member).or_else(|| self.comma_after(&object.properties[index.checked_sub(1)?]));
        let closes = |rest: &str| rest.trim_start_matches([' ', '\t']).starts_with('}');
        let padded = object.properties.len() == 1
            && !padding.is_empty()
            && self.text[member.end()..].strip_prefix(padding).is_some_and(closes);
        let end = member.end() + if padded { padding.len() } else { 0 };
        // What follows on the entry's line must not be pulled up into a comment.
        let space = self.after_content(member.start());
        let ends_line = self.text[end..].trim_start_matches([',', ' ', '\t']).starts_with(['\r', '\n']);
        let gap = &self.text[self.tokens.get(self.tokens_before(member.start()).checked_sub(1)?)?.end()..space];
        let start = if ends_in_line_comment(gap) && !ends_line { member.start() } else { space };
        Some(comma.map(|at| delete(at..at + 1)).into_iter().chain([delete(start..end)]).collect())
    }

    fn holds_only(&self, object: &Object<'_>, member: &ObjectProp<'_>) -> bool {
        let around = [&self.text[object.start() + 1..member.start()], &self.text[member.end()..object.end() - 1]];
        around.iter().all(|text| text.trim_matches(|c: char| c.is_whitespace() || c == ',').is_empty())
    }
}

/// `gap` holds only comments and white space.
fn ends_in_line_comment(mut gap: &str) -> bool {
    while let Some(end) = gap.trim_start().get(..2).map(|opening| if opening == "//" { "\n" } else { "*/" }) {
        let Some((_, rest)) = gap.trim_start()[2..].split_once(end) else { return true };
        gap = rest;
    }
    false
}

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
        return Some((
            vec![(old.value.start()..old.value.end(), layout.written(entry, layout.indent_in(servers).as_deref()))],
            None,
        ));
    }
    let (splices, padding) = layout.append(servers, name, entry);
    Some((splices, servers.properties.is_empty().then(|| Scaffold { padding, ..Scaffold::default() })))
}

pub fn remove(text: &str, dialect: Dialect, container: &str, name: &str, scaffold: &Scaffold) -> Option<Vec<Splice>> {
    let outline = outline(text, container).ok()?;
    let layout = Layout::new(text, &outline, dialect)?;
    let root = layout.root.as_ref()?;
    let servers = root.get_object(container)?;
    if !(scaffold.container && layout.holds_only(servers, servers.get(name)?)) {
        return layout.cut(servers, name, if scaffold.container { "" } else { &scaffold.padding });
    }
    if scaffold.root && layout.holds_only(root, root.get(container)?) {
        let ending = Some(newline(text)).filter(|ending| text[root.end()..].starts_with(ending)).unwrap_or_default();
        return Some(vec![delete(root.start()..root.end() + ending.len())]);
    }
    layout.cut(root, container, &scaffold.padding)
}
