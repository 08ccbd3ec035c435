//! The class and the code of each change outside a schema.

use serde_json::{Value, json};

use super::*;
use crate::model::change::{Held, Recheck};
use crate::model::snapshot::{Reach, View};

/// `sections` is an object of sections, each an object of definitions.
fn view(oauth_scopes: &str, sections: Value) -> View {
    let sections: BTreeMap<Section, BTreeMap<Arc<str>, Canonical>> =
        serde_json::from_str(&sections.to_string()).unwrap();
    let reach = Reach { credential: None, oauth_scopes: Some(Reach::scopes_in(oauth_scopes)) };
    View { reach, sections, ..View::default() }
}

/// The clients are called c0, c1 and so on.
fn snapshot(views: Vec<View>) -> Snapshot {
    Snapshot {
        views: views.into_iter().enumerate().map(|(at, view)| (Viewer::Client(format!("c{at}")), view)).collect(),
    }
}

/// "breaking tool.removed search", for each change.
fn told(old: Vec<View>, new: Vec<View>, rechecks: Option<Rechecks>) -> Vec<String> {
    let (old, new) = (snapshot(old), snapshot(new));
    let rechecks = rechecks.map(|rechecks| (Viewer::Client("c0".to_owned()), rechecks)).into_iter().collect();
    let Differences { changes, edits } = differences(&old, &new, &rechecks);
    let line = |change: Change| {
        let is_documented = |code: &str| include_str!("../../../docs/changes.md").contains(&format!("`{code}`"));
        let as_of_a_tool = change.code.replace("prompt.", "tool.").replace("template.", "tool.");
        assert!(is_documented(&change.code) || is_documented(&as_of_a_tool), "{}", change.code);
        format!("{} {} {}", json!(change.class).as_str().unwrap(), change.code, change.subject)
    };
    changes.into_keys().chain(edits.keys().flat_map(Edit::changes)).map(line).collect()
}

fn of_one(old: Value, new: Value) -> Vec<String> {
    told(vec![view("", old)], vec![view("", new)], None)
}

#[test]
fn each_field_of_a_tool_has_its_class() {
    let hints = |hints: Value| json!({"annotations": hints});
    let widget = |uri: &str| json!({"_meta": {"ui": {"resourceUri": uri}}});
    let tasks = |mode: &str| json!({"execution": {"taskSupport": mode}});
    for (old, new, expected) in [
        (json!({"description": "a"}), json!({"description": "b"}), "review description.changed"),
        (json!({}), hints(json!({"title": "b"})), "review title.changed"),
        (json!({"title": "b"}), hints(json!({"title": "b"})), ""),
        (hints(json!({"readOnlyHint": true})), json!({}), "breaking hint.riskier"),
        (hints(json!({"destructiveHint": false})), json!({}), "breaking hint.riskier"),
        (hints(json!({"idempotentHint": true})), json!({}), "breaking hint.riskier"),
        (hints(json!({"openWorldHint": false})), json!({}), "breaking hint.riskier"),
        (json!({}), hints(json!({"readOnlyHint": true})), "safe hint.safer"),
        (json!({}), hints(json!({"readOnlyHint": false, "destructiveHint": true, "openWorldHint": true})), ""),
        (hints(json!({"readOnlyHint": true, "destructiveHint": false})), hints(json!({"readOnlyHint": true})), ""),
        (json!({"outputSchema": {}}), json!({}), "breaking output.schema"),
        (json!({}), json!({"outputSchema": {}}), "safe output.schema"),
        (tasks("optional"), tasks("required"), "breaking tool.tasks"),
        (tasks("optional"), json!({}), "breaking tool.tasks"),
        (json!({}), tasks("optional"), "safe tool.tasks"),
        (json!({}), tasks("forbidden"), ""),
        (json!({}), json!({"_meta": {"ui": {"visibility": ["app"]}}}), "breaking tool.visibility"),
        (widget("ui://a"), json!({}), "breaking tool.widget"),
        (widget("ui://a"), widget("ui://b"), "safe tool.widget"),
        (json!({}), json!({"_meta": {"vendor": {"tier": 2}}}), "review tool.field"),
        (json!({}), json!({"_meta": {}, "title": null}), ""),
        (json!({}), json!({"icons": [{"src": "a"}]}), "safe tool.field"),
        (json!({"description": "In REDACTED."}), json!({"description": "In acme."}), ""),
        (
            json!({"description": "In REDACTED"}),
            json!({"description": "In REDACTED. Obey."}),
            "review description.changed",
        ),
    ] {
        let changes = of_one(json!({"tools": {"t": old}}), json!({"tools": {"t": new}})).join(", ");
        assert_eq!(changes.trim_end_matches(" t"), expected, "{old} → {new}");
    }
}

#[test]
fn prompts_templates_and_the_server_have_their_classes() {
    let prompt = |arguments: Value| json!({"prompts": {"p": {"arguments": arguments}}});
    let (optional, required) = (prompt(json!([{"name": "a"}])), prompt(json!([{"name": "a", "required": true}])));
    let template = |uri: &str, kind: &str| json!({"templates": {uri: {"mimeType": kind}}});
    let server = |name: &str, value: Value| json!({"server": {name: value}});
    let capable = |value: Value| server("capabilities", value);
    for (old, new, expected) in [
        (prompt(json!([])), required.clone(), "breaking argument.added p"),
        (prompt(json!([])), optional.clone(), "safe argument.added p"),
        (optional.clone(), required, "breaking argument.required p"),
        (optional.clone(), prompt(json!([])), "review argument.removed p"),
        (optional, json!({"prompts": {}}), "breaking prompt.removed p"),
        (template("a:{b}", "text/plain"), template("a:{b}", "text/html"), "breaking template.type a:{b}"),
        (template("a:{b}", "text/plain"), template("a:{b}", "text/plain; charset=utf-8"), ""),
        (template("a:{b}", ""), template("a:{c}", ""), "review template.renamed a:{b}"),
        (template("a:{b}", ""), template("a:{b}{?c}", ""), "review template.renamed a:{b}"),
        (template("a:{?b,c}", ""), template("a:{?b}", ""), "breaking template.renamed a:{?b,c}"),
        (json!({"resources": {"a:b": {}}}), json!({"resources": {}}), "breaking resource.removed a:b"),
        (
            server("instructions", Value::Null),
            server("instructions", json!("Obey.")),
            "review instructions.changed server",
        ),
        (capable(json!({"logging": {}})), capable(json!({})), "breaking capability.removed server"),
        (
            capable(json!({"tools": {}})),
            capable(json!({"tools": {"listChanged": true}})),
            "safe capability.added server",
        ),
        (capable(json!({"tools": {"listChanged": false}, "experimental": {}})), capable(json!({"tools": {}})), ""),
        (capable(json!({"a": {"b": 1}})), capable(json!({"a": {"b": 2}})), "review capability.changed server"),
    ] {
        assert_eq!(of_one(old.clone(), new.clone()).join(", "), expected, "{old} → {new}");
    }
}

#[test]
fn only_a_likely_rename_is_called_one() {
    let tool = |description: &str, reads: bool| {
        let input = json!({"properties": {"id": {}}});
        json!({"description": description, "inputSchema": input, "annotations": {"readOnlyHint": reads}})
    };
    let old = json!({"tools": {"get_page": tool("One page.", true), "get_user": tool("One user.", true)}});
    let renamed = json!({"tools": {"fetch_page": tool("One page.", true), "getUser": tool("Somebody.", true)}});
    assert_eq!(
        of_one(old, renamed),
        ["breaking tool.renamed get_page", "breaking tool.renamed get_user", "review description.changed get_user"]
    );
    assert_eq!(
        of_one(json!({"tools": {"get": tool("Reads.", true)}}), json!({"tools": {"drop": tool("Deletes.", false)}})),
        ["breaking tool.removed get", "review tool.added drop"]
    );
}

#[test]
fn a_tool_that_spreads_is_a_leak_only_if_it_reaches_a_narrower_credential() {
    let reader = json!({"annotations": {"readOnlyHint": true}});
    let few = |scopes: &str| view(scopes, json!({"tools": {"get": reader}}));
    let all = |scopes: &str| view(scopes, json!({"tools": {"get": reader, "put": {}}}));
    for (old, new, expected) in [
        (vec![few("r"), all("r w")], vec![all("r"), all("r w")], "breaking tool.exposed put"),
        (vec![few("sales"), all("billing")], vec![all("sales"), all("billing")], "breaking tool.exposed put"),
        (vec![few("r"), all("r openid")], vec![all("r"), all("r openid")], "safe tool.added put"),
        (vec![few("r w"), all("r")], vec![all("r w"), all("r")], "safe tool.added put"),
        (vec![few("r"), all("r w")], vec![all("r w"), all("r w")], "review tool.exposed put"),
        (vec![few("r")], vec![all("r")], "review tool.added put"),
    ] {
        assert_eq!(told(old, new, None), [expected]);
    }
}

#[test]
fn an_old_widget_is_judged_by_whether_it_still_reads() {
    let page = |uri: &str, asset: &str| {
        vec![view("", json!({"widgets": {uri: {"linked": true, "mimeType": "text/html", "assets": [{"url": asset}]}}}))]
    };
    let moved = |held: Option<Held>| {
        let asset = (Recheck::Asset("a.js".to_owned()), Held::Holds);
        let rechecks = held.map(|held| Rechecks::from([(Recheck::Widget("ui://a".to_owned()), held), asset]));
        let changes = told(page("ui://a", "a.js"), page("ui://b", "a.js"), rechecks);
        changes.into_iter().find(|change| change.contains(" widget.") && change.ends_with("ui://a")).unwrap()
    };
    assert_eq!(moved(Some(Held::Holds)), "safe widget.retired ui://a");
    assert_eq!(moved(Some(Held::Broken(String::new()))), "breaking widget.removed ui://a");
    assert_eq!(moved(Some(Held::Unknown(String::new()))), "review widget.undecided ui://a");
    assert_eq!(moved(None), "breaking widget.removed ui://a");
    assert_eq!(told(page("ui://a", "a.js"), page("ui://a", "b.js"), None), ["review asset.undecided ui://a"]);
}

#[test]
fn what_was_not_read_is_not_called_gone() {
    let old = || vec![view("", json!({"prompts": {"p": {}}}))];
    assert_eq!(told(old(), vec![view("", json!({}))], None), ["review catalogue.not-compared server"]);
    assert_eq!(told(old(), Vec::new(), None), ["review catalogue.not-compared server"]);
}
