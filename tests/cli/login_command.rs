//! `--login-command`.

use crate::{Home, Server};

/// Signs in to the demo with the shell's own sockets.
const PROGRAM: &str = r#"
address=${1#http://} && address=${address%%/*}
header() {
  exec 3<>"/dev/tcp/${address/://}"
  printf '%s\r\n' "$2 HTTP/1.0" "Cookie: $cookie" "Content-Type: application/x-www-form-urlencoded" \
    "Content-Length: ${#3}" "" "$3" >&3
  sed -n "s/^$1: //p" <&3 | tr -d '\r'
}
cookie=$(header set-cookie "GET ${1#*"$address"}" | cut -d';' -f1)
echo "signing in"
header none "POST /login" 'password=demo+%26+h0rse%3D%C3%A9'
header location "POST /consent" answer=yes
"#;

fn behind_a_login() -> (Home, Server) {
    (Home::new(), Server::start(&["--fault", "login-needs-a-person"]))
}

#[test]
fn each_client_gets_its_code_through_the_program() {
    let (home, server) = behind_a_login();
    home.write("my login.sh", PROGRAM);
    let report = home.run(&["run", &server.url, "--login-command", "bash 'my login.sh'", "--format", "json"]).json();
    assert_eq!(report["outcome"], "pass", "{report}");
    assert!(report["clients"].as_array().unwrap().iter().all(|client| client["stages"]["token"] == "pass"));
    home.run(&["init", &server.url, "--login-command", "bash 'my login.sh'"]).exits(0, "wrote smoke.toml");
}

#[test]
fn a_program_that_fails_is_started_once_and_quoted() {
    let (home, server) = behind_a_login();
    home.write("login.sh", "echo >>starts; echo 'Error: no such button' >&2; exit 4");
    home.run(&["run", &server.url, "--login-command", "bash login.sh"]).exits(3, "no such button");
    assert_eq!(home.read("starts"), "\n");
    home.run(&["run", &server.url, "--login-command", "no-such-program"]).exits(2, "--login-command");
}

#[test]
fn a_refused_login_is_one_verdict_for_all_clients() {
    let (home, server) = behind_a_login();
    home.write("login.sh", &PROGRAM.replace("answer=yes", "answer=no"));
    home.run(&["run", &server.url, "--login-command", "bash login.sh"]).exits(3, "4 could not finish");
}

#[test]
fn a_program_that_hangs_is_ended() {
    let (home, server) = behind_a_login();
    home.run(&["run", &server.url, "--timeout", "1", "--login-command", "sh -c 'sleep 600'"])
        .exits(3, "printed no callback URL in 1 s");
}
