//! The files that a command reads and writes, checked before any request: no output may overwrite another file
//! of the same command.

use std::path::{Path, PathBuf};

use crate::base::UsageError;
use crate::base::disk::FileId;
use crate::base::source::Source;
use crate::config::args::{ResultArgs, RunArgs};
use crate::config::env::Env;
use crate::config::file::DEFAULT_NAME;
use crate::config::results::Results;

const OLD_BASELINE: &str = "the file of --baseline-report";
const NEW_BASELINE: &str = "the file of --write-baseline";

#[derive(Default)]
pub(super) struct Files {
    inputs: Vec<Named>,
    outputs: Vec<Named>,
}

struct Named {
    /// What it is to the user: "the file of --ca-cert".
    role: String,
    path: PathBuf,
    id: FileId,
}

impl Files {
    /// The files that the flags of a run name, and those that its `smoke.toml` names.
    pub fn of_run(args: &RunArgs, env: &Env) -> Result<Self, UsageError> {
        let mut files = Self::default();
        // A smoke.toml that this run does not use is still the user's.
        files.reads_config(Path::new(DEFAULT_NAME), env);
        if let Some(path) = &args.config {
            files.reads_config(path, env);
        }
        for name in &args.profile {
            files.reads_profile(Path::new(""), name);
        }
        files.reads("the file of --ca-cert", args.network.ca_cert.as_deref());
        files.reads(OLD_BASELINE, args.results.baseline_report.as_deref());
        // Without the baselines, which are not to be read twice.
        let results = ResultArgs { baseline_report: None, write_baseline: None, ..args.results.clone() };
        files.writes("the result file", Results::new(&results, env)?.file.as_deref());
        files.writes(NEW_BASELINE, args.results.write_baseline.as_deref());
        Ok(files)
    }

    pub fn reads(&mut self, role: &str, path: Option<&Path>) {
        if path.is_some_and(Path::exists) {
            self.inputs.extend(Named::new(role, path));
        }
    }

    pub fn writes(&mut self, role: &str, path: Option<&Path>) {
        self.outputs.extend(Named::new(role, path));
    }

    /// Reads the file by itself, since a plan leaves out the tables of skipped stages. The plan tells its errors.
    fn reads_config(&mut self, path: &Path, env: &Env) {
        // A pipe can be read only once.
        if !path.is_file() {
            return;
        }
        self.reads("the configuration", Some(path));
        let Ok(source) = Source::read(path) else { return };
        let Ok(table) = source.text.parse::<toml::Table>() else { return };
        let folder = path.parent().unwrap_or(Path::new(""));
        let items = |key: &str| table.get(key).and_then(toml::Value::as_array).into_iter().flatten();
        let text = |value: &toml::Value| env.interpolate(value.as_str()?).ok();
        for name in items("profiles").filter_map(text) {
            self.reads_profile(folder, &name);
        }
        for call in items("call") {
            if let Some(schema) = call.get("schema").and_then(text) {
                self.reads("the schema of a [[call]]", Some(&folder.join(schema)));
            }
        }
    }

    fn reads_profile(&mut self, folder: &Path, name: &str) {
        // Any other name is a built-in profile's.
        if name.contains(['/', '\\', '.']) {
            self.reads("a profile", Some(&folder.join(name.trim())));
        }
    }

    pub fn check(&self) -> Result<(), UsageError> {
        for (index, output) in self.outputs.iter().enumerate() {
            for input in &self.inputs {
                // A baseline is renewed in place, and only while its gate holds.
                if input.role != OLD_BASELINE || output.role != NEW_BASELINE {
                    output.keep_apart_from(input)?;
                }
            }
            for earlier in &self.outputs[..index] {
                if !(output.is_stream() && earlier.is_stream()) {
                    output.keep_apart_from(earlier)?;
                }
            }
        }
        Ok(())
    }
}

impl Named {
    /// `None` for a device or a pipe, which holds nothing that could be lost.
    fn new(role: &str, path: Option<&Path>) -> Option<Self> {
        let path = path?;
        Some(Self { role: role.to_owned(), path: path.to_owned(), id: FileId::of(path)? })
    }

    /// Where the shell sends a stream is the user's own choice.
    fn is_stream(&self) -> bool {
        ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|stream| self.path.starts_with(stream))
    }

    fn keep_apart_from(&self, other: &Self) -> Result<(), UsageError> {
        if self.id != other.id {
            return Ok(());
        }
        let alias = if self.path == other.path { String::new() } else { format!(" ({})", other.path.display()) };
        Err(UsageError(format!(
            "{} is {}{alias}, and would be overwritten; give {} another name",
            self.path.display(),
            other.role,
            self.role
        )))
    }
}
