//! The dated compatibility matrix and its history, from result files. Memory grows with servers, not with lines.

mod cells;
mod collect;
mod event;
pub mod evidence;
mod history;
mod identity;
mod key;
mod lines;
mod stored;
mod suspect;
mod table;
#[cfg(test)]
mod tests;
pub mod view;

use std::path::PathBuf;

use self::collect::Collector;
use self::identity::Identities;
use self::lines::Input;
pub use self::table::Matrix;
use super::FORMAT;
use crate::base::{UsageError, text};

const SKIPS_NAMED: usize = 100;

/// Reads the files, up to three times over. `note` is told of the lines that are skipped.
pub fn read(paths: &[PathBuf], note: &mut dyn FnMut(&str)) -> Result<Matrix, UsageError> {
    let inputs: Vec<Input> = paths.iter().map(|path| Input::open(path)).collect::<Result<_, _>>()?;
    let mut collector = Collector::default();
    let mut identities = Identities::default();
    let mut skipped_lines = 0;
    lines::each(&inputs, &mut |line| match line {
        Ok(line) => {
            identities.add(&line);
            collector.add(line)
        }
        Err(why) => {
            skipped_lines += 1;
            if skipped_lines <= SKIPS_NAMED {
                note(&why);
            }
            Ok(())
        }
    })?;
    if skipped_lines > SKIPS_NAMED {
        note(&format!("{} more lines were skipped", skipped_lines - SKIPS_NAMED));
    }
    if collector.is_empty() {
        let names = text::list(paths.iter().map(|path| path.display().to_string()));
        return Err(UsageError(format!("there is no result line in {names}")));
    }
    // Which keys are one server is known only after the last line.
    let aliases = identities.aliases();
    if !aliases.is_empty() {
        collector = Collector::with_aliases(aliases);
        lines::each(&inputs, &mut |line| match line {
            Ok(line) => collector.add(line),
            Err(_) => Ok(()),
        })?;
    }
    // Where lines came out of order, the first failure after the last pass is not known yet.
    if collector.settle() {
        lines::each(&inputs, &mut |line| {
            if let Ok(line) = line {
                collector.reconsider(line);
            }
            Ok(())
        })?;
    }
    Ok(Matrix { format: FORMAT, kind: "matrix", servers: collector.into_servers()?, skipped_lines })
}
