//! Chooses the profiles of a run: those that `--profile` names, else those in `smoke.toml`, else the defaults.

use std::path::Path;
use std::sync::Arc;

use url::Url;

use super::args::RunArgs;
use super::env::Env;
use super::file::File;
use crate::base::source::Source;
use crate::base::{UsageError, text};
use crate::model::profile::{BASE, DEFAULTS, Key, Library, Profile};

pub(super) fn select(
    library: &Library,
    args: &RunArgs,
    env: &Env,
    file: &File,
    is_stdio: bool,
) -> Result<Vec<Arc<Profile>>, UsageError> {
    let current_folder = Path::new("");
    let chosen = if !args.profile.is_empty() {
        resolve(library, &args.profile, current_folder, is_stdio)?
    } else if let Some(written) = &file.entries.profiles {
        resolve(library, written.get_ref(), &file.folder, is_stdio).map_err(|error| file.error(written, error))?
    } else if is_stdio {
        resolve(library, &stdio_clients(library), current_folder, is_stdio)?
    } else {
        resolve(library, &DEFAULTS.map(str::to_owned), current_folder, is_stdio)?
    };
    chosen.into_iter().map(|profile| with_redirect_from(env, profile)).collect()
}

/// The profiles that the names stand for, each once. A name may be `all`, or a path from `folder`.
fn resolve(
    library: &Library,
    names: &[String],
    folder: &Path,
    is_stdio: bool,
) -> Result<Vec<Arc<Profile>>, UsageError> {
    let can_connect = |profile: &Profile| !is_stdio || profile.behaviour.stdio.starts;
    let mut chosen = Vec::new();
    for name in names {
        match name.trim() {
            "" => {}
            "all" => {
                for profile in library.all().iter().filter(|profile| can_connect(profile)) {
                    add_once(&mut chosen, profile.clone())?;
                }
            }
            name => {
                let profile = find_profile(library, name, folder)?;
                if !can_connect(&profile) {
                    return Err(UsageError(format!(
                        "`{}` cannot start a local server; these can: {}",
                        profile.name,
                        text::list(stdio_clients(library))
                    )));
                }
                add_once(&mut chosen, profile)?;
            }
        }
    }
    if chosen.is_empty() {
        return Err(UsageError("no profile is selected".to_owned()));
    }
    Ok(chosen)
}

fn add_once(chosen: &mut Vec<Arc<Profile>>, profile: Arc<Profile>) -> Result<(), UsageError> {
    let Some(namesake) = chosen.iter().find(|other| other.name == profile.name) else {
        chosen.push(profile);
        return Ok(());
    };
    if !Arc::ptr_eq(namesake, &profile) {
        return Err(UsageError(format!("two profiles are named `{}`; set `name` in one of them", profile.name)));
    }
    Ok(())
}

/// The names of the built-in clients that can start a local server.
fn stdio_clients(library: &Library) -> Vec<String> {
    let clients = library.all().iter().filter(|profile| profile.behaviour.stdio.starts && profile.name != BASE);
    clients.map(|profile| profile.name.clone()).collect()
}

/// `CLAUDE_REDIRECT_URI` and its like replace the profile's redirect URI.
fn with_redirect_from(env: &Env, profile: Arc<Profile>) -> Result<Arc<Profile>, UsageError> {
    let variable = format!("{}_REDIRECT_URI", profile.name.to_uppercase().replace('-', "_"));
    let Some(uri) = env.get(&variable) else { return Ok(profile) };
    Url::parse(uri).map_err(|error| UsageError(format!("{variable} is not a URL: {error}")))?;
    // The vendor's metadata document would not list this URI, so the client registers.
    let changes = [
        (Key::RegistrationRedirectUri, uri.into()),
        (Key::RegistrationRedirectUriWithoutIss, "".into()),
        (Key::RegistrationPrefersDocument, false.into()),
    ];
    profile.with(changes).map(Arc::new).map_err(|error| UsageError(error.to_string()))
}

/// A built-in profile by its name, or a file by its path from `folder`.
pub fn find_profile(library: &Library, name_or_path: &str, folder: &Path) -> Result<Arc<Profile>, UsageError> {
    if !name_or_path.contains(['/', '\\', '.']) {
        return library.named(name_or_path);
    }
    let path = folder.join(name_or_path);
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    library.read(&Source::read(&path)?, &stem).map(Arc::new)
}
