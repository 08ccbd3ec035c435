//! Reads `--skip`.

use crate::base::{UsageError, text};
use crate::check;
use crate::model::policy::Skips;
use crate::model::stage::Stage;

/// Each table of `smoke.toml`, and the stages that read it.
const TABLE_READERS: [(&str, &[Stage]); 9] = [
    ("client", &[Stage::Register]),
    ("login", &[Stage::Authorize]),
    ("scope", &[Stage::Initialize, Stage::Calls, Stage::Scopes, Stage::Writes]),
    ("guards", &[Stage::Guards]),
    ("call", &[Stage::Calls]),
    ("resource", &[Stage::Resources]),
    ("prompt", &[Stage::Prompts]),
    ("write_probe", &[Stage::Writes]),
    ("document", &[Stage::Documents]),
];

/// Refuses a name that is neither a stage nor a check.
pub fn read(given: &[String]) -> Result<Skips, UsageError> {
    let known: Vec<&str> = Stage::all().map(Stage::name).chain(check::all().map(|check| check.id)).collect();
    let mut skips = Skips::default();
    for name in given.iter().map(|name| name.trim()).filter(|name| !name.is_empty()) {
        if !known.contains(&name) {
            return Err(UsageError(format!(
                "--skip: `{name}` is neither a stage nor a check id{}\n`mcp-smoke explain` lists them",
                text::suggestion(name, known)
            )));
        }
        skips.0.push(name.to_owned());
    }
    if skips.stage(Stage::Connect) {
        return Err(UsageError(
            "--skip: without `connect` nothing can be tested; skip one of its checks instead".to_owned(),
        ));
    }
    Ok(skips)
}

/// The tables of `smoke.toml` that nothing will read.
pub fn unused_tables(skips: &Skips) -> Vec<&'static str> {
    let mut unused = Vec::new();
    for (table, readers) in TABLE_READERS {
        if readers.iter().all(|stage| skips.stage(*stage)) {
            unused.push(table);
        }
    }
    unused
}
