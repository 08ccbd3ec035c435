//! Tests that an edit changes one entry, and that undoing it gives back every byte.

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::testing::seeded;

const JSONC: Syntax = Syntax::Json(Dialect::CommentsAndTrailingCommas);

fn entry(word: &str) -> Value {
    json!({"command": word, "args": ["a \"b\" \\ é\u{7f}", "//"], "env": {"KEY": "${KEY}"}})
}

fn put(text: &str, syntax: Syntax, name: &str) -> Edit {
    Document::parse(text, syntax, "servers").unwrap().put(name, &entry("one")).unwrap()
}

fn remove(text: &str, syntax: Syntax, name: &str, scaffold: &Scaffold) -> String {
    Document::parse(text, syntax, "servers").unwrap().remove(name, scaffold).unwrap().text
}

/// Two entries go in, one is updated, and they come out in either order.
fn round_trip(original: &str, syntax: Syntax) -> Result<(), TestCaseError> {
    let first = put(original, syntax, "ours");
    let scaffold = first.scaffold.unwrap_or_default();
    prop_assert_eq!(remove(&first.text, syntax, "ours", &scaffold), original);
    let both = put(&first.text, syntax, "also").text;
    let both = Document::parse(&both, syntax, "servers").unwrap().put("ours", &entry("two")).unwrap().text;
    for order in [["ours", "also"], ["also", "ours"]] {
        prop_assert_eq!(order.iter().fold(both.clone(), |text, name| remove(&text, syntax, name, &scaffold)), original);
    }
    Ok(())
}

fn saved(text: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    (text, any::<bool>(), "\u{feff}?")
        .prop_map(|(text, crlf, bom)| bom + &if crlf { text.replace('\n', "\r\n") } else { text })
}

fn json_files(commented: bool) -> impl Strategy<Value = String> {
    let gap = if commented { "( |\t|\n|\n  |// c, \\} ?\n|/\\* \\{ \\*/){0,3}" } else { "( |\t|\n|\n    ){0,2}" };
    let object = move |members: BoxedStrategy<Vec<(&'static str, String)>>| {
        (members, prop::collection::vec(gap, 12), any::<bool>()).prop_map(move |(members, gaps, trailing)| {
            let written: Vec<String> = members
                .iter()
                .zip(gaps.chunks(3))
                .map(|((name, value), gap)| format!("{}\"{name}\":{}{value}{}", gap[0], gap[1], gap[2]))
                .collect();
            format!(
                "{{{}{}{}}}",
                written.join(","),
                if trailing && commented && !members.is_empty() { "," } else { "" },
                gaps[11]
            )
        })
    };
    let others = || {
        prop::sample::subsequence(
            vec![("a", r#"{"url": "http://x//y"}"#.to_owned()), ("é", "[1.50, 1e999, null]".to_owned())],
            0..=2,
        )
    };
    let members = (others(), prop::option::of(object(others().boxed())))
        .prop_map(|(others, servers)| {
            others.into_iter().chain(servers.map(|servers| ("servers", servers))).collect::<Vec<_>>()
        })
        .prop_shuffle();
    saved(
        (gap, prop::option::weighted(0.9, object(members.boxed())), gap)
            .prop_map(|(before, root, after)| before + &root.unwrap_or_default() + &after),
    )
}

fn toml_files() -> impl Strategy<Value = String> {
    let top = prop::sample::select(vec![
        "",
        "model = 'x' # c\n",
        "servers = {}\n",
        "servers = { a = { url = 'u' } }\n",
        "servers.d.url = 'u'\n",
        "text = '''\n[servers.ours]\n'''\n",
    ]);
    let tables = prop::sample::subsequence(
        vec![
            "[servers]\nb = { url = 'u' }\n",
            "# about\n[servers.c]\n\turl = 'u'\n[servers.c.env]\n",
            "[[list]]\nn = [\n1,\n]\n",
            "\n",
            "[other]\nwhen = 2026-01-01\nn = nan\n",
        ],
        0..=5,
    );
    let text = (top, tables.prop_shuffle(), "(\n|# end| ){0,2}", any::<bool>()).prop_map(|(top, tables, end, bare)| {
        let text = format!("{top}{}{end}", tables.concat());
        if bare { text.trim_end().to_owned() } else { text }
    });
    saved(text.prop_filter("valid", |text| ::toml::de::DeTable::parse(text).is_ok()))
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn json_comes_back_byte_for_byte(text in json_files(false)) {
        round_trip(&text, Syntax::Json(Dialect::Strict))?;
    }

    #[test]
    fn jsonc_comes_back_byte_for_byte(text in json_files(true)) {
        round_trip(&text, JSONC)?;
    }

    #[test]
    fn toml_comes_back_byte_for_byte(text in toml_files()) {
        round_trip(&text, Syntax::Toml)?;
    }
}

#[test]
fn an_entry_takes_on_the_files_own_layout() {
    let put = |text: &str, syntax| {
        Document::parse(text, syntax, "servers").unwrap().put("x", &json!({"url": "u"})).unwrap().text
    };
    assert_eq!(
        put("{\r\n\t\"servers\": {\r\n\t\t\"a\": 1 // mine\r\n\t}\r\n}", JSONC),
        "{\r\n\t\"servers\": {\r\n\t\t\"a\": 1, // mine\r\n\t\t\"x\": {\r\n\t\t\t\"url\": \"u\"\r\n\t\t}\r\n\t}\r\n}"
    );
    assert_eq!(put(r#"{"servers":{}}"#, JSONC), r#"{"servers":{"x": {"url":"u"}}}"#);
    assert_eq!(put("a = 1\r\n", Syntax::Toml), "a = 1\r\n\r\n[servers.x]\r\nurl = \"u\"\r\n");
}

#[test]
fn removal_takes_nested_tables_and_leaves_what_came_later() {
    let text =
        "[servers.x]\nurl = 'u'\n\n# theirs\n[servers.xy]\n\n[servers.\"x\".env]\nA = '''\n[b]'''\n\n# last\n[z]\n";
    assert_eq!(remove(text, Syntax::Toml, "x", &Scaffold::default()), "# theirs\n[servers.xy]\n\n# last\n[z]\n");
    let made = Scaffold { container: true, ..Scaffold::default() };
    assert_eq!(
        remove("{\"servers\": { // c\n \"x\": 1, \"y\": 2}}", JSONC, "x", &made),
        "{\"servers\": { // c\n  \"y\": 2}}"
    );
}

#[test]
fn the_diff_shows_nothing_of_other_entries() {
    for text in [r#"{"servers": {"a": {"key": "s3cret"}}, "b": "s3cret"}"#, "{\n\"key\": \"s3cret\" // s3cret\n}"] {
        let diff = put(text, JSONC, "ours").diff;
        assert!(diff.contains("\"ours\"") && !diff.contains("s3cret"), "{diff}");
    }
}

#[test]
fn what_a_client_could_not_read_is_refused_with_its_line() {
    for (text, syntax, words) in [
        ("{\n\"a\": 1\n\"b\": 2}", JSONC, "line 2"),
        ("{\n\"a\": 1,\n}", Syntax::Json(Dialect::Comments), "line 2"),
        ("\n// c\n{}", Syntax::Json(Dialect::Strict), "line 2"),
        ("{\"a\": [1,\n2 3]}", JSONC, "line 2"),
        ("{\"a\": [1,\n2,]}", Syntax::Json(Dialect::Strict), "line 2"),
        ("{\"a\": {\n/* c */}}", Syntax::Json(Dialect::Strict), "line 2"),
        ("\n[]", JSONC, "line 2: the file must hold an object"),
        ("{\n\"servers\": []}", JSONC, "line 2: `servers` must be an object"),
        ("{\"servers\": {\"a\": 1,\n\"a\": 2}}", JSONC, "line 2: `a` is there twice"),
        (&"[".repeat(100_000), JSONC, "line 1"),
        ("a = 1\nb = ", Syntax::Toml, "line 2"),
        ("\n[[servers]]", Syntax::Toml, "line 2: `servers` must be a table"),
    ] {
        let error = Document::parse(text, syntax, "servers").err().unwrap();
        assert!(error.starts_with(words), "{error}");
    }
}

#[test]
fn the_diff_has_the_files_own_line_numbers() {
    let text = "{\n  \"a\": [\n    1\n  ],\n  \"servers\": {\n    \"b\": 2\n  }\n}\n";
    let edit = Document::parse(text, JSONC, "servers").unwrap().put("x", &json!(3)).unwrap();
    assert_eq!(edit.diff, "@@ -6 +6,2 @@\n-    …\n+    …,\n+    \"x\": 3\n");
}

#[test]
fn half_an_emoji_is_kept_as_it_is() {
    let text = r#"{"history": [{"display": "cut \ud83d"}], "tip": "\udE00", "servers": {"a": {"note": "\ud83d\n"}}}"#;
    round_trip(text, Syntax::Json(Dialect::Strict)).unwrap();
}

#[test]
fn only_the_servers_and_the_outermost_settings_count_towards_the_limit() {
    let numbers = format!("[{}1]", "1,".repeat(100_000));
    let history = format!(r#"{{"history": {numbers}, "servers": {{"a": [1]}}}}"#);
    let document = Document::parse(&history, JSONC, "servers").unwrap();
    assert_eq!(document.value, json!({"history": [], "servers": {"a": [1]}}));

    let servers = format!(r#"{{"servers": {{"a": {numbers}}}}}"#);
    assert!(Document::parse(&servers, JSONC, "servers").err().unwrap().contains("limit of 4 MiB or 200000 tokens"));
    let comment = "#".repeat((1 << 20) + 1);
    assert!(Document::parse(&comment, Syntax::Toml, "servers").err().unwrap().contains("limit of 1 MiB"));
}
