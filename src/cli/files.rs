//! The files that a command reads and writes, checked before any request: no output may overwrite another file
//! of the same command.

use std::path::{Path, PathBuf};

use crate::base::disk::FileId;
use crate::base::source::Source;
use crate::base::{UsageError, text};
use crate::config::args::{ResultArgs, RunArgs};
use crate::config::env::Env;
use crate::config::file::DEFAULT_NAME;
use crate::config::results::Results;

#[derive(Default)]
pub(super) struct Files {
    inputs: Vec<NamedFile>,
    outputs: Vec<NamedFile>,
}

struct NamedFile {
    /// What it is to the user: "the file of --ca-cert".
    role: String,
    path: PathBuf,
    id: FileId,
    is_baseline: bool,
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
        for word in args.login_command.as_deref().and_then(text::command_words).unwrap_or_default() {
            files.reads("part of --login-command", Some(Path::new(&word)));
        }
        files.reads("the file of --ca-cert", args.network.ca_cert.as_deref());
        if let Some(path) = &args.results.baseline_report
            && path.exists()
            && let Some(file) = NamedFile::baseline("the file of --baseline-report", path)
        {
            files.inputs.push(file);
        }
        // Without the baselines, which are not to be read twice.
        let results = ResultArgs { baseline_report: None, write_baseline: None, ..args.results.clone() };
        files.writes("the result file", Results::new(&results, env)?.file.as_deref());
        if let Some(path) = &args.results.write_baseline
            && let Some(file) = NamedFile::baseline("the file of --write-baseline", path)
        {
            files.outputs.push(file);
        }
        Ok(files)
    }

    /// Notes an input. `role` is what an error calls it.
    pub fn reads(&mut self, role: &str, path: Option<&Path>) {
        if let Some(path) = path
            && path.exists()
            && let Some(file) = NamedFile::new(role, path)
        {
            self.inputs.push(file);
        }
    }

    /// Notes an output.
    pub fn writes(&mut self, role: &str, path: Option<&Path>) {
        if let Some(path) = path
            && let Some(file) = NamedFile::new(role, path)
        {
            self.outputs.push(file);
        }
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

    /// Refuses an output that is also an input, or another output.
    pub fn check(&self) -> Result<(), UsageError> {
        for (index, output) in self.outputs.iter().enumerate() {
            for input in &self.inputs {
                // A baseline is renewed in place, and only while its gate holds.
                if !(input.is_baseline && output.is_baseline) {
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

impl NamedFile {
    /// `None` for a device or a pipe, which holds nothing that could be lost.
    fn new(role: &str, path: &Path) -> Option<Self> {
        Some(Self { role: role.to_owned(), path: path.to_owned(), id: FileId::of(path)?, is_baseline: false })
    }

    fn baseline(role: &str, path: &Path) -> Option<Self> {
        Some(Self { is_baseline: true, ..Self::new(role, path)? })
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
