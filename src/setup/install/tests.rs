//! Tests of detecting, installing and removing, in scratch homes.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::app::App;
use super::change::{Action, Change, Wish, carry_out};
use super::entry::Connection;
use super::file::ClientFile;
use super::machine::{Machine, Os};
use crate::base::disk;
use crate::config::env::Env;

const THEIRS: &str = "\u{feff}{\r\n\t// mine\r\n\t\"mcpServers\": {\r\n\t\t\"other\": {\"url\": \"u\"}\r\n\t}\r\n}";

struct Scratch {
    root: TempDir,
    machine: Machine,
}

fn at(url: &str) -> Connection {
    Connection::given(Some(url), &[], None, Vec::new()).unwrap()
}

impl Scratch {
    fn new(os: Os, variables: &[&str]) -> Self {
        let root = TempDir::new().unwrap();
        let home = if os == Os::Windows { "USERPROFILE" } else { "HOME" };
        let folders = [(home, "me"), ("MCP_SMOKE_STATE_DIR", "state"), ("PATH", "bin")]
            .into_iter()
            .chain(variables.iter().map(|name| (*name, *name)));
        let env: Env = folders.map(|(name, folder)| (name, root.path().join(folder).display().to_string())).collect();
        let machine = Machine { os, env, root: root.path().to_owned() };
        Self { root, machine }
    }

    fn with_cursor_file(text: &str) -> (Self, PathBuf) {
        let scratch = Self::new(Os::Linux, &[]);
        let path = scratch.write("me/.cursor/mcp.json", text);
        (scratch, path)
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.root.path().join(name);
        disk::save(&path, text).unwrap();
        path
    }

    fn files(&self) -> Vec<String> {
        let relative = |app: &App| {
            app.file(&self.machine)
                .unwrap()
                .strip_prefix(self.root.path())
                .unwrap()
                .display()
                .to_string()
                .replace('\\', "/")
        };
        App::all().unwrap().iter().map(relative).collect()
    }

    async fn all(&self, client: &str, wish: Wish<'_>, apply: bool) -> Vec<Change> {
        carry_out(&[client.to_owned()], &wish, apply, &self.machine).await.unwrap()
    }

    async fn install(&self, url: &str) -> Change {
        self.all("cursor", Wish::Install("ours", &at(url)), true).await.remove(0)
    }

    async fn remove(&self) -> Change {
        self.all("cursor", Wish::Remove("ours"), true).await.remove(0)
    }
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

fn beside(path: &Path) -> usize {
    fs::read_dir(path.parent().unwrap()).unwrap().count()
}

#[test]
fn each_system_has_its_paths() {
    for (os, base) in
        [(Os::Macos, "Library/Application Support"), (Os::Linux, ".config"), (Os::Windows, "AppData/Roaming")]
    {
        let own = [
            &format!("{base}/Claude/claude_desktop_config.json"),
            ".codex/config.toml",
            ".claude.json",
            ".gemini/settings.json",
            ".cursor/mcp.json",
            &format!("{base}/Code/User/mcp.json"),
        ];
        assert_eq!(Scratch::new(os, &[]).files(), own.map(|path| format!("me/{path}")));
    }
    let moved =
        Scratch::new(Os::Linux, &["XDG_CONFIG_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME"]).files();
    assert_eq!(moved.iter().filter(|path| path.starts_with("me/")).collect::<Vec<_>>(), ["me/.cursor/mcp.json"]);
    let windows = Scratch::new(Os::Windows, &["APPDATA"]);
    assert_eq!(windows.files()[0], "APPDATA/Claude/claude_desktop_config.json");
    windows.write("me/AppData/Local/Packages/Claude_pzs8sxrjxfjjc/x", "");
    assert!(windows.files()[0].ends_with("LocalCache/Roaming/Claude/claude_desktop_config.json"));
}

#[tokio::test]
async fn a_bundle_or_a_binary_is_detected_and_a_config_file_is_not() {
    for (os, sign) in
        [(Os::Macos, "Applications/Cursor.app/x"), (Os::Windows, "me/AppData/Local/Programs/cursor/Cursor.exe")]
    {
        let scratch = Scratch::new(os, &[]);
        for file in scratch.files() {
            scratch.write(&file, "");
        }
        scratch.write(sign, "");
        let changes = scratch.all("all", Wish::Install("ours", &at("https://a.test/")), true).await;
        let touched: Vec<_> = changes
            .iter()
            .filter(|change| change.detected || !read(&change.path).is_empty())
            .map(|change| (change.client, change.action))
            .collect();
        assert_eq!(touched, [("cursor", Action::Add)]);
    }
}

#[tokio::test]
async fn a_plan_writes_nothing_anywhere() {
    let (scratch, path) = Scratch::with_cursor_file(THEIRS);
    let plan = scratch.all("cursor", Wish::Install("ours", &at("https://a.test/")), false).await.remove(0);
    assert!(
        plan.action == Action::Add
            && plan.kept.servers == ["other"]
            && plan.backup.is_some()
            && plan.diff.unwrap().contains("https://a.test/")
    );
    assert_eq!((read(&path).as_str(), beside(&path), beside(&scratch.root.path().join("me"))), (THEIRS, 1, 1));
}

#[tokio::test]
async fn install_update_and_remove_each_back_up_and_repeats_do_nothing() {
    let (scratch, path) = Scratch::with_cursor_file(THEIRS);
    let steps = [
        scratch.install("https://a.test/").await,
        scratch.install("https://a.test/").await,
        scratch.install("https://b.test/").await,
        scratch.remove().await,
        scratch.remove().await,
    ];
    assert_eq!(
        steps.each_ref().map(|step| step.action),
        [Action::Add, Action::None, Action::Update, Action::Remove, Action::None]
    );
    let backups: Vec<String> = steps.iter().filter_map(|step| step.backup.as_deref()).map(read).collect();
    assert!(backups[0] == THEIRS && backups[1].contains("a.test") && backups[2].contains("b.test"));
    assert_eq!((read(&path).as_str(), beside(&path)), (THEIRS, 4));
}

#[tokio::test]
async fn a_new_file_needs_no_backup_and_is_never_deleted() {
    let scratch = Scratch::new(Os::Linux, &[]);
    assert_eq!(scratch.install("https://a.test/").await.backup, None);
    assert_eq!(read(&scratch.remove().await.path), "{}\n");
}

#[tokio::test]
async fn a_foreign_or_edited_entry_is_a_conflict() {
    let (foreign, _) = Scratch::with_cursor_file(r#"{"mcpServers": {"ours": {"url": "https://a.test/"}}}"#);
    let (edited, path) = Scratch::with_cursor_file(THEIRS);
    edited.install("https://a.test/").await;
    fs::write(&path, read(&path).replace("a.test", "mine.test")).unwrap();
    for (scratch, words) in [(foreign, "not written by"), (edited, "has been edited")] {
        let before = read(&scratch.root.path().join("me/.cursor/mcp.json"));
        for change in [scratch.install("https://a.test/").await, scratch.remove().await] {
            assert!(
                change.action == Action::Conflict
                    && change.reason.unwrap().contains(words)
                    && read(&change.path) == before
            );
        }
    }
}

#[tokio::test]
async fn an_entry_that_the_client_has_only_rewritten_is_still_ours() {
    let (scratch, path) = Scratch::with_cursor_file("{}");
    scratch.install("https://a.test/").await;
    fs::write(&path, r#"{"mcpServers":{"ours":{"env":{},"url":"https://a.test/"}},"new":1}"#).unwrap();
    assert_eq!((scratch.remove().await.action, read(&path).as_str()), (Action::Remove, r#"{"new":1}"#));
}

#[tokio::test]
async fn a_broken_file_or_ledger_stops_everything() {
    let (scratch, path) = Scratch::with_cursor_file("{\n\"a\": ]");
    assert!(scratch.install("https://a.test/").await.reason.unwrap().starts_with("line 2") && beside(&path) == 1);
    scratch.write("state/installed.json", r#"{"format": 2}"#);
    assert!(
        carry_out(&["cursor".to_owned()], &Wish::Remove("ours"), true, &scratch.machine)
            .await
            .unwrap_err()
            .0
            .contains("newer mcp-smoke")
    );
}

#[test]
fn a_file_that_changed_meanwhile_is_left_as_it_is() {
    let (_scratch, path) = Scratch::with_cursor_file("{}");
    let file = ClientFile::read(&path).unwrap();
    fs::write(&path, "{ }").unwrap();
    assert!(file.replace("ours", file.backup_path().as_deref()).unwrap_err().to_string().contains("has changed"));
    assert_eq!((read(&path).as_str(), beside(&path)), ("{ }", 1));
}

#[cfg(unix)]
#[tokio::test]
async fn links_and_permissions_survive() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let (scratch, link) = Scratch::with_cursor_file("");
    let real = scratch.write("dotfiles/cursor.json", THEIRS);
    fs::remove_file(&link).and_then(|()| symlink("../../dotfiles/cursor.json", &link)).unwrap();
    fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    let backup = scratch.install("https://a.test/").await.backup.unwrap();
    assert!(link.is_symlink() && read(&real).contains("a.test") && backup.parent() == link.parent());
    assert_eq!([&real, &backup].map(|path| fs::metadata(path).unwrap().permissions().mode() & 0o777), [0o640; 2]);
    fs::set_permissions(&real, PermissionsExt::from_mode(0o440)).unwrap();
    assert_eq!(scratch.remove().await.reason.as_deref(), Some("the file is read-only"));
}

#[test]
fn each_client_names_a_variable_in_its_own_way() {
    let url = Connection::given(Some("http://a.test/mcp"), &[], Some("T".to_owned()), Vec::new()).unwrap();
    let state = Path::new("state");
    let entries: Vec<Value> = App::all().unwrap().iter().map(|app| app.entry.entry(&url, state).unwrap()).collect();
    let header_file = std::path::absolute("state/T.headers").unwrap();
    assert_eq!(
        entries[0],
        json!({
            "command": "npx",
            "args": ["-y", "mcp-remote", "http://a.test/mcp", "--allow-http", "--header-file", header_file],
        })
    );
    assert_eq!(entries[1], json!({"url": "http://a.test/mcp", "bearer_token_env_var": "T"}));
    assert_eq!(entries[3], json!({"httpUrl": "http://a.test/mcp", "headers": {"Authorization": "Bearer ${T}"}}));
    assert_eq!(
        entries[5],
        json!({"type": "http", "url": "http://a.test/mcp", "headers": {"Authorization": "Bearer ${env:T}"}})
    );
    let command = Connection::given(
        None,
        &["node".to_owned(), "Cargo.toml".to_owned()],
        None,
        vec!["A".to_owned(), "B".to_owned()],
    )
    .unwrap();
    let entry = |name: &str| App::named(name).unwrap().entry.entry(&command, state);
    assert_eq!(
        entry("codex").unwrap(),
        json!({"command": "node", "args": [std::path::absolute("Cargo.toml").unwrap()], "env_vars": ["A", "B"]})
    );
    assert!(
        entry("claude-code").unwrap()["env"] == json!({"A": "${A}", "B": "${B}"}) && entry("claude-desktop").is_err()
    );
}

#[test]
fn a_secret_is_refused_without_being_repeated() {
    let words = |line: &str| line.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
    for (url, command, variables) in [
        (Some("https://u:s3cret@a.test/"), "", ""),
        (Some("https://a.test/?api_key=s3cret"), "", ""),
        (None, "server --token s3cret", ""),
        (None, "server", "KEY=s3cret"),
    ] {
        assert!(!Connection::given(url, &words(command), None, words(variables)).unwrap_err().0.contains("s3cret"));
    }
}

#[tokio::test]
async fn a_ledger_of_format_1_opens_whole() {
    let (scratch, path) =
        Scratch::with_cursor_file("{\n  \"mcpServers\": {\n    \"ours\": {\"url\": \"https://a.test/\"}\n  }\n}\n");
    scratch.write(
        "state/installed.json",
        &include_str!("../../../tests/formats/installed-1.json")
            .replace("\"/home/me/.cursor/mcp.json\"", &json!(path).to_string()),
    );
    assert_eq!((scratch.remove().await.action, read(&path).as_str()), (Action::Remove, "{}\n"));
}

#[tokio::test]
async fn an_entry_that_names_the_variable_to_the_bridge_is_updated_or_removed() {
    let old = json!({
        "command": "npx",
        "args": ["-y", "mcp-remote", "https://a.test/", "--header", "Authorization:Bearer ${T}"],
    });
    let url = Connection::given(Some("https://a.test/"), &[], Some("T".to_owned()), Vec::new()).unwrap();
    for (wish, action) in [(Wish::Install("ours", &url), Action::Update), (Wish::Remove("ours"), Action::Remove)] {
        let scratch = Scratch::new(Os::Linux, &[]);
        let text = json!({"mcpServers": {"ours": old}}).to_string();
        let path = scratch.write("me/.config/Claude/claude_desktop_config.json", &text);
        let scaffold = super::edit::Scaffold::default();
        let record =
            json!({"client": "claude-desktop", "path": path, "name": "ours", "entries": [old], "scaffold": scaffold});
        scratch.write("state/installed.json", &json!({"format": 1, "installed": [record]}).to_string());
        assert_eq!(scratch.all("claude-desktop", wish, true).await[0].action, action);
        assert!(!read(&path).contains("${T}"));
    }
}
