//! Rules that keep the source easy to read and safe to extend.

use syn::visit::{self, Visit};

use crate::{assert_none, files_in};

/// As in `rustfmt.toml`. Rustfmt leaves a whole statement alone, without a word, when one line of it cannot fit.
const MAX_WIDTH: usize = 120;

#[test]
fn no_line_is_too_long_for_rustfmt() {
    let mut problems = Vec::new();
    for file in files_in("src").into_iter().chain(files_in("tests")) {
        for (index, line) in file.text.lines().enumerate() {
            if line.chars().count() > MAX_WIDTH {
                problems.push(format!("{}:{}: longer than {MAX_WIDTH} columns", file.path, index + 1));
            }
        }
    }
    assert_none(&problems);
}

#[test]
fn each_module_opens_by_saying_what_it_is_for() {
    let silent = files_in("src").into_iter().chain(files_in("tests")).filter(|file| !file.text.starts_with("//! "));
    assert_none(&silent.map(|file| file.path).collect::<Vec<_>>());
}

/// Collects the lines of the matches that name some stages, and leave the rest to a catch-all arm.
#[derive(Default)]
struct Wildcards(Vec<usize>);

fn names_a_stage(pattern: &syn::Pat) -> bool {
    match pattern {
        syn::Pat::Path(path) => path.path.segments.iter().any(|segment| segment.ident == "Stage"),
        syn::Pat::Or(choices) => choices.cases.iter().any(names_a_stage),
        syn::Pat::Tuple(tuple) => tuple.elems.iter().any(names_a_stage),
        syn::Pat::TupleStruct(tuple) => tuple.elems.iter().any(names_a_stage),
        _ => false,
    }
}

impl Visit<'_> for Wildcards {
    fn visit_expr_match(&mut self, expression: &syn::ExprMatch) {
        let arms = &expression.arms;
        let catches_all = |arm: &syn::Arm| matches!(arm.pat, syn::Pat::Wild(_) | syn::Pat::Ident(_));
        if arms.iter().any(|arm| names_a_stage(&arm.pat)) && arms.iter().any(catches_all) {
            self.0.push(expression.match_token.span.start().line);
        }
        visit::visit_expr_match(self, expression);
    }
}

fn wildcard_lines(text: &str) -> Vec<usize> {
    let mut wildcards = Wildcards::default();
    wildcards.visit_file(&syn::parse_file(text).unwrap());
    wildcards.0
}

/// A new stage must then be thought of wherever stages are told apart.
#[test]
fn no_match_on_a_stage_has_a_wildcard_arm() {
    assert_eq!(wildcard_lines("fn f() { match stage { Stage::Tools => 1, _ => 2 } }"), [1]);
    let mut problems = Vec::new();
    for file in files_in("src") {
        for line in wildcard_lines(&file.text) {
            problems.push(format!("{}:{line}: name every stage", file.path));
        }
    }
    assert_none(&problems);
}
