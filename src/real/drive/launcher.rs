//! The script through which a real client starts the user's command, so that the server runs as it does under `run`:
//! in the user's folder and with the user's variables, none of which the client gets.

use std::ffi::OsStr;

use super::Sandbox;
use crate::setup::install::entry::Connection;
use crate::wire::child::{Launch, Marker};

const FILE: &str = "server.sh";

/// Writes the script into the scratch home, and gives the command that runs it with no other variables.
pub fn write(sandbox: &Sandbox, server: &Launch, marker: &Marker) -> Result<Connection, String> {
    let mut server = server.clone();
    server.env.insert(marker.variable.clone().into(), "1".into());
    sandbox.write(FILE, &script(&server)?)?;
    let arguments = vec!["-i".to_owned(), "/bin/sh".to_owned(), sandbox.path(FILE).display().to_string()];
    Ok(Connection::Command { program: "/usr/bin/env".to_owned(), arguments, variables: Vec::new() })
}

fn script(server: &Launch) -> Result<String, String> {
    let here = std::env::current_dir().map_err(|error| format!("cannot tell the current folder: {error}"))?;
    let folder = here.join(server.folder.clone().unwrap_or_default());
    let mut script = format!("cd {} || exit\n", quoted(folder.as_os_str())?);
    for (name, value) in &server.env {
        // `command` keeps the shell going when a name is not one that it can set.
        script += &format!("command export {}={} 2>/dev/null\n", quoted(name)?, quoted(value)?);
    }
    script += &format!("exec {}", quoted(server.program.as_os_str())?);
    for argument in &server.arguments {
        script += &format!(" {}", quoted(argument.as_ref())?);
    }
    Ok(script + "\n")
}

fn quoted(word: &OsStr) -> Result<String, String> {
    match shlex::try_quote(&word.to_string_lossy()) {
        Ok(quoted) => Ok(quoted.into_owned()),
        Err(error) => Err(format!("cannot pass the command on: {error}")),
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn the_server_gets_its_folder_variables_and_arguments_as_they_are() {
        let odd = "it's $HOME\n`id` \"é\"";
        let env = [("KEY", odd), ("not a name", "1")].map(|(name, value)| (name.into(), value.into())).into();
        let arguments = ["-c", r#"printf '%s|' "$PWD" "$KEY" "$0""#, odd].map(str::to_owned).to_vec();
        let server = Launch { program: "/bin/sh".into(), arguments, env, folder: Some("/usr".into()) };
        let output = std::process::Command::new("/bin/sh").args(["-c", &script(&server).unwrap()]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), format!("/usr|{odd}|{odd}|"));
    }
}
