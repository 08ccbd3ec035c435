//! What `--skip` leaves out.

use crate::base::{UsageError, text};
use crate::check;
use crate::model::stage::Stage;

#[derive(Clone, Debug, Default)]
pub struct Skips(pub Vec<String>);

impl Skips {
    pub(super) fn new(names: &[String]) -> Result<Self, UsageError> {
        let known = || Stage::all().map(Stage::name).chain(check::all().map(|check| check.id));
        let names: Vec<String> =
            names.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect();
        match names.iter().find(|name| !known().any(|known| known == *name)) {
            Some(name) => Err(UsageError(format!(
                "--skip: `{name}` is neither a stage nor a check id{}\n`mcp-smoke explain` lists them",
                text::suggestion(name, known())
            ))),
            None if names.iter().any(|name| name == "connect") => Err(UsageError(
                "--skip: without `connect` nothing can be tested; skip one of its checks instead".to_owned(),
            )),
            None => Ok(Self(names)),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|skipped| skipped == name)
    }

    pub fn stage(&self, stage: Stage) -> bool {
        self.has(stage.name())
    }

    /// Whether a check is wanted: neither it nor its stage is skipped.
    pub fn wants(&self, check: &check::Check) -> bool {
        !self.has(check.id) && !check.stage.is_some_and(|stage| self.stage(stage))
    }

    /// The tables of `smoke.toml` that nothing will read.
    pub(super) fn unused_tables(&self) -> Vec<&'static str> {
        use Stage::*;
        let readers: [(&str, &[Stage]); 6] = [
            ("client", &[Register]),
            ("login", &[Authorize]),
            ("scope", &[Initialize, Calls, Scopes, Writes]),
            ("call", &[Calls]),
            ("write_probe", &[Writes]),
            ("document", &[Documents]),
        ];
        readers
            .into_iter()
            .filter(|(_, stages)| stages.iter().all(|stage| self.stage(*stage)))
            .map(|(table, _)| table)
            .collect()
    }

    pub fn shortens_journey(&self) -> bool {
        // Without these checks, their calls are not made.
        let calls = [check::calls::UNASKED.id, check::calls::CONTRACT.id];
        Stage::JOURNEY.into_iter().any(|stage| self.stage(stage)) || calls.iter().any(|id| self.has(id))
    }
}
