//! Imports go only down the layers, and the pure layers touch nothing outside.

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};

use crate::{SourceFile, assert_none, files_in};

/// Each layer, and those that it may import. A layer names only earlier ones, so there can be no cycle.
const LAYERS: [(&str, &str); 13] = [
    ("base", ""),
    ("model", "base"),
    ("inspect", "base model"),
    ("wire", "base model"),
    ("check", "base model inspect"),
    ("report", "base model inspect check"),
    ("protocol", "base model inspect wire"),
    ("config", "base model inspect wire check report protocol"),
    ("run", "base model inspect wire check report protocol config"),
    ("demo", "base model wire check report config"),
    ("setup", "base model inspect wire check report protocol config run"),
    ("real", "base model inspect wire check report protocol config run demo setup"),
    ("cli", "base model inspect wire check report protocol config run demo setup real"),
];

const PURE_LAYERS: [&str; 3] = ["model", "inspect", "check"];

/// The network, processes, threads, files, the environment, clocks and chance.
const EFFECTS: [&str; 20] = [
    "tokio",
    "reqwest",
    "axum",
    "std::process",
    "std::thread",
    "std::fs",
    "std::env",
    "TcpStream",
    "ToSocketAddrs",
    "Instant",
    "SystemTime::now",
    "Timestamp::now",
    "Zoned::now",
    "clock",
    "disk",
    "base::time_limit",
    "Source::read",
    "random_id",
    "getrandom",
    "tempfile",
];

/// Collects the paths that a file names outside its tests, each with its line.
#[derive(Default)]
struct Paths(Vec<(usize, Vec<String>)>);

impl Paths {
    fn add_use(&mut self, prefix: &[String], tree: &syn::UseTree) {
        let extended = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        match tree {
            syn::UseTree::Path(path) => self.add_use(&extended(&path.ident), &path.tree),
            syn::UseTree::Name(syn::UseName { ident }) | syn::UseTree::Rename(syn::UseRename { ident, .. }) => {
                self.0.push((ident.span().start().line, extended(ident)));
            }
            syn::UseTree::Glob(glob) => self.0.push((glob.star_token.span.start().line, prefix.to_vec())),
            syn::UseTree::Group(group) => {
                for item in &group.items {
                    self.add_use(prefix, item);
                }
            }
        }
    }

    /// A macro's arguments are only tokens, so there a path is names with `::` between them.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let mut colons = 0;
        let mut is_in_a_path = false;
        for token in tokens {
            match token {
                TokenTree::Punct(punct) if punct.as_char() == ':' => {
                    colons += 1;
                    continue;
                }
                TokenTree::Ident(name) => {
                    match self.0.last_mut() {
                        Some((_, path)) if is_in_a_path && colons == 2 => path.push(name.to_string()),
                        _ => self.0.push((name.span().start().line, vec![name.to_string()])),
                    }
                    is_in_a_path = true;
                }
                TokenTree::Group(group) => {
                    self.add_tokens(group.stream());
                    is_in_a_path = false;
                }
                TokenTree::Punct(_) | TokenTree::Literal(_) => is_in_a_path = false,
            }
            colons = 0;
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        if module.ident != "tests" {
            visit::visit_item_mod(self, module);
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let names = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        self.0.push((path.segments[0].ident.span().start().line, names));
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, invocation: &syn::Macro) {
        self.add_tokens(invocation.tokens.clone());
    }

    // `pub(crate)` and `pub(super)` import nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

/// The top-level name that a path in `module` leads to, if it goes by the crate's root.
fn top_level<'a>(module: &[&str], path: &'a [String]) -> Option<&'a str> {
    let steps_up = path.iter().take_while(|name| *name == "super").count();
    if path[0] == "crate" {
        path.get(1).map(String::as_str)
    } else if steps_up >= module.len() {
        path.get(steps_up).map(String::as_str)
    } else {
        None
    }
}

fn violations(file: &SourceFile) -> Vec<String> {
    let name = file.path.trim_start_matches("src/").trim_end_matches(".rs");
    if ["lib", "main"].contains(&name) || name.starts_with("testing/") || name.ends_with("/tests") {
        return Vec::new();
    }
    let module: Vec<&str> = name.trim_end_matches("/mod").split('/').collect();
    let known = LAYERS.iter().find(|(layer, _)| name.starts_with(&format!("{layer}/")));
    let Some((layer, allowed)) = known else { return vec![format!("{} is in no layer", file.path)] };

    let mut paths = Paths::default();
    paths.visit_file(&syn::parse_file(&file.text).unwrap());
    let mut problems = Vec::new();
    for (line, path) in &paths.0 {
        if let Some(other) = top_level(&module, path)
            && other != *layer
            && !allowed.split(' ').any(|allowed| allowed == other)
        {
            problems.push(format!("{}:{line}: {layer} must not import {other}", file.path));
        }
        let spelt = format!("::{}::", path.join("::"));
        for effect in EFFECTS {
            if PURE_LAYERS.contains(layer) && spelt.contains(&format!("::{effect}::")) {
                problems.push(format!("{}:{line}: {layer} is pure, and must not use {effect}", file.path));
            }
        }
    }
    problems
}

#[test]
fn imports_go_down_the_layers() {
    assert_none(&files_in("src").iter().flat_map(violations).collect::<Vec<_>>());
}

#[test]
fn the_layers_have_no_cycle() {
    for (index, (layer, allowed)) in LAYERS.iter().enumerate() {
        for other in allowed.split_whitespace() {
            assert!(LAYERS[..index].iter().any(|(earlier, _)| *earlier == other), "{layer} imports {other}");
        }
    }
}

#[test]
fn every_way_of_breaking_the_layers_is_seen() {
    let cases = [
        ("src/check/a.rs", "use crate::{base::text, wire::Wire};", "a.rs:1: check must not import wire"),
        ("src/check/a.rs", "\nfn f() { crate::wire::send(); }", "a.rs:2: check must not import wire"),
        ("src/check/a.rs", "fn f() { format!(\"{}\", (crate::config::A)); }", "must not import config"),
        ("src/check/a.rs", "use super::super::run;", "must not import run"),
        ("src/base/mod.rs", "use super::model::*;", "must not import model"),
        ("src/base/a.rs", "use crate::Plan;", "must not import Plan"),
        ("src/model/a.rs", "use std::{fmt, thread};", "must not use std::thread"),
        ("src/inspect/a.rs", "fn f() { jiff::Timestamp::now(); }", "must not use Timestamp::now"),
        ("src/wire.rs", "", "is in no layer"),
        ("src/extra/mod.rs", "", "is in no layer"),
    ];
    for (path, text, expected) in cases {
        let found = violations(&SourceFile { path: path.to_owned(), text: text.to_owned() });
        assert!(found.len() == 1 && found[0].contains(expected), "{text}: {found:?}");
    }
}
