//! What is hidden, and what stays readable.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::heuristics::credentials_within;
use super::*;
use crate::base::text::clip;

fn knowing(secret: &str) -> Secrets {
    let secrets = Secrets::default();
    secrets.add(secret);
    secrets
}

#[test]
fn every_spelling_is_hidden() {
    let secrets = knowing("p&ss w/rd=é");
    for echo in [
        "p&ss w/rd=é",
        "p%26ss+w%2Frd%3D%C3%A9",
        "p%26ss%20w%2Frd%3D%C3%A9",
        "p&amp;ss w/rd=é",
        "p&ss w/rd=\\u00e9",
        "p\\u0026ss\\u0020w\\/rd=\\u00E9",
        "p%26ss%20w/rd%3d%c3%a9",
        "p&#38;ss w&#x2F;rd=&#233;",
        "p%2526ss%2Bw%252Frd%253D%25C3%25A9",
        "p\\\\u0026ss w/rd=é",
    ] {
        assert_eq!(secrets.redact(&format!("got {echo}.")), "got REDACTED.");
    }
}

#[test]
fn a_token_is_hidden_by_its_end_and_inside_base64() {
    let token = "Zq7/Kp2+Wm9xR4tYv8Ln3Bc6Hd==";
    let secrets = knowing(token);
    assert_eq!(secrets.redact(&format!("...{} is bad", &token[9..])), "...REDACTED is bad");
    for before in ["Bearer ", "user:", "id:"] {
        let shown = secrets.redact(&STANDARD_NO_PAD.encode(format!("{before}{token}!")));
        assert!(shown.replace(MASK, "").len() < 2 * before.len() + 6, "{shown}");
    }
}

#[test]
fn a_short_secret_does_not_eat_words() {
    assert_eq!(knowing("on").redact("connection: on"), "connection: REDACTED");
}

#[test]
fn tokens_are_found_in_broken_documents() {
    let secrets = Secrets::default();
    secrets.learn_fields(r#"{"access_token": "abc.def-123", "refresh_token":null, 'client_secret':'xyz/789+="#);
    assert_eq!(secrets.redact("abc.def-123 null xyz/789+="), "REDACTED null REDACTED");
}

#[test]
fn a_public_url_keeps_what_names_the_server() {
    let public = |url: &str| public_url(&url.parse().unwrap());
    assert_eq!(
        public("https://u:pw@h.test/mcp?tenant=acme&api_key=s3cr3t#x"),
        "https://h.test/mcp?tenant=acme&api_key=REDACTED"
    );
    assert_eq!(public("https://h.test/s/Zm9vYmFyMTIzNDU2Nzg5MGFiY2RlZg/mcp"), "https://h.test/s/REDACTED/mcp");
    for plain in [
        "https://h.test/mcp?profile=reader&toolsets=repos,issues&readonly=true&limit=50&api-version=2025-06-18",
        "https://h.test/v1beta1/tenant42/getSiteInformation/auth/mcp?debug&region=eu-west-1",
        "https://h.test/@acme/weather-forecasts/token/mcp",
    ] {
        assert_eq!(public(plain), plain);
    }
    for (url, shown) in [
        ("/0b5a3f0e-7c1d-4b8e-9a55-3f2f6f6f1c11/mcp", "/REDACTED/mcp"),
        ("/key/opensesame/mcp", "/key/REDACTED/mcp"),
        ("/u/Zz9fK2mQ7x/sse", "/u/REDACTED/sse"),
        ("/mcp?k=opensesame&pat=abcd&Zz9fK2mQ7x", "/mcp?k=REDACTED&pat=REDACTED&REDACTED"),
        ("/mcp?profile=Zz9fK2mQ7x&config=eyJhIjoiYiJ9", "/mcp?profile=REDACTED&config=REDACTED"),
        ("/mcp?config=%7B%22a%22%3A%22b%22%7D", "/mcp?config=REDACTED"),
    ] {
        assert_eq!(public(&format!("https://h.test{url}")), format!("https://h.test{shown}"));
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded())]
    #[test]
    fn no_cut_leaves_a_piece_of_a_secret(secret in "[a-z0-9]{8,40}", before in "[ -@é]{0,30}", cut in 0usize..80) {
        let clean = knowing(&secret).redact(&clip(&format!("{before} {secret} !"), cut));
        prop_assert!(!clean.contains(&secret[..5]), "{clean}");
    }

    #[test]
    fn any_secret_is_hidden_in_any_text(secret in "[^\\s\\pC]{9,20}", text in "\\PC{0,40}") {
        let clean = knowing(&secret).redact(&format!("{text}{secret}{text}"));
        prop_assert!(!clean.contains(&secret));
    }
}

#[test]
fn credentials_in_a_command_are_found_and_nothing_else() {
    let line = r#"--api-key s3cret-1 --token=s3cret-2 postgres://u:s3cret-3@h/db
--header 'Authorization: Bearer s3cret-4'
GITHUB_PAT=s3cret-5 --config '{"apiKey":"s3cret-6"}' 'host=x password=s3cret-7' --env=GITHUB_TOKEN_RW=s3cret-8
--access-token-value s3cret-9 -c 'srv --token s3cret-10' DATABASE_URL=postgres://u:s3cret-11@db/x
https://s3cret-12@github.com/x 'Server=x;Password=s3cret-13;' DB_PWD=s3cret-14
--auth-mode browser --no-auth /srv/data/files --auth oauth-device --verbose --key '${KEY_NAME}' --key /etc/a.pem
--credentials account.json --token-file tokens/current MAX_TOKENS=1000000 'https://h.test/?api_key=${TOK}' server.js"#;
    let found: std::collections::BTreeSet<String> =
        credentials_among(&shlex::split(line).unwrap()).into_iter().collect();
    assert_eq!(found, (1..=14).map(|number| format!("s3cret-{number}")).collect());
    assert_eq!(credentials_within("-k sk-abcdefghij0123456789"), ["sk-abcdefghij0123456789"]);
}

#[test]
fn a_url_in_a_query_is_no_credential() {
    let url = Url::parse("https://a.test/authorize?resource=http%3A%2F%2F127.0.0.1%3A9001%2Fmcp").unwrap();
    assert!(credentials_in(&url).is_empty());
}

fn command(line: &str) -> (String, Secrets) {
    let (public, secrets) = (public_command(&shlex::split(line).unwrap()), Secrets::default());
    for private in &public.private {
        secrets.add_private(private);
    }
    (public.text, secrets)
}

#[test]
fn a_commands_arguments_are_secret_unless_plain() {
    for plain in [
        "npx -y @modelcontextprotocol/server-filesystem@2025.8.21 /tmp/tmpx9_k2f7a ./data --port 8080",
        "uvx blenderkit --transport stdio --log-level WARNING --timeout=30000 --read-only",
        "docker run -i --rm -e GITHUB_TOKEN -v /srv:/srv ghcr.io/github/github-mcp-server:v1.2.0",
        "python3 -m weatherman serve --token-file tokens/current --url https://api.example.test/v1 dist/index.js",
        "uvx mcp-server-git==1.2.3 http://localhost:3000/@acme/mcp owner/package@1.2 0.0.0.0:8080 tenant-a",
        "sh -c 'weatherman forecasts'",
        "sh -c 'echo misconfigured warehouse $HOME >&2; exit 1'",
    ] {
        assert_eq!(command(plain).0, format!("stdio:{plain}"));
    }
    for (written, shown) in [
        ("mongodb://u:SECRET@h1:27017,h2:27017/db", "mongodb://u:REDACTED@h1:27017,h2:27017/db"),
        ("--dsn u:SECRET@tcp(h:3306)/db", "--dsn u:REDACTED@tcp(h:3306)/db"),
        ("scott/SECRET@db.test:1521/orcl", "scott/REDACTED@db.test:1521/orcl"),
        ("redis://:p@/SECRET@h", "redis://:REDACTED@h"),
        ("jdbc:sqlserver://h;user=u;password=SECRET", "jdbc:sqlserver://h;user=u;password=REDACTED"),
        ("'Server=h;User Id=u;Pwd=SECRET;'", "'Server=h;User Id=u;Pwd=REDACTED;'"),
        ("https://h.test/mcp?x=SECRET", "https://h.test/mcp?x=REDACTED"),
        ("--password $SECRET", "--password REDACTED"),
        ("--passphrase 'my SECRET'", "--passphrase REDACTED"),
        ("--header 'X-Custom: SECRET'", "--header 'X-Custom: REDACTED'"),
        ("--licence=SECRET", "--licence=REDACTED"),
        ("-e THING=SECRET", "-e THING=REDACTED"),
        ("'u:é SECRET@tcp(h)/db'", "u:REDACTED@tcp(h)/db"),
        ("https://SECRET@h.test/x", "https://REDACTED@h.test/x"),
        ("-x 'my SECRET'", "-x REDACTED"),
        ("-x SECRET", "-x REDACTED"),
        ("SECRET", "REDACTED"),
    ] {
        for secret in ["Zz9fK2mQ7x", "opensesame", "hunter2", "my_secret_value"] {
            let (text, secrets) = command(&format!("srv {}", written.replace("SECRET", secret)));
            assert_eq!(text, format!("stdio:srv {shown}"));
            assert!(!secrets.redact(&written.replace("SECRET", secret)).contains(secret), "{written}");
        }
        assert_eq!(command(&format!("srv {shown}")).0, format!("stdio:srv {shown}"));
    }
}

#[test]
fn a_childs_variables_are_secret_unless_plain() {
    let secrets = Secrets::default();
    for (name, value) in [
        ("THING", "Zz9fK2mQ7x"),
        ("OTHER", "opensesame"),
        ("API_KEYS", "a1b2c3d4,e5f6g7h8"),
        ("BLOB", "{\"private_key\": \"first\\nMIIEvQIBADANBg9k\", \"kind\": \"account\"}"),
        ("DATABASE_URL", "postgres://app:swordfish@db.test/shop"),
        ("PATH", "/opt/x9f2k1m3/bin:/bin"),
        ("NODE_ENV", "preproduction"),
        ("STEP", "initialize"),
        ("TOOL", "list_pages"),
        ("AUTH", "false"),
        ("SORT_KEY", "name"),
        ("WORKERS", "200"),
    ] {
        secrets.add_variable(name, value);
    }
    assert_eq!(secrets.redact("Zz9fK2mQ7x opensesame e5f6g7h8 MIIEvQIBADANBg9k swordfish"), [MASK; 5].join(" "));
    let plain = "/opt/x9f2k1m3/bin preproduction initialize list_pages false name 200 db.test account";
    assert_eq!(secrets.redact(plain), plain);
    assert_eq!(secrets.redact_name("opensesame"), "opensesame");
}

#[test]
fn what_windows_and_macos_set_for_every_process_is_no_secret() {
    for (name, value) in [
        ("SystemDrive", "C:"),
        ("HOMEPATH", r"\Users\margaret"),
        ("SESSIONNAME", "Console"),
        ("PROCESSOR_REVISION", "8c01"),
        ("COMMAND_MODE", "unix2003"),
        ("XPC_FLAGS", "0x0"),
    ] {
        let secrets = Secrets::default();
        secrets.add_variable(name, value);
        assert_eq!(secrets.redact(value), value);
    }
}

#[test]
fn fields_that_are_named_as_credentials_are_hidden_at_any_depth() {
    let settings = |secret: &str, key: &str| {
        json!({
            "apiKey": secret, "db": {"password": secret, "url": format!("postgres://u:{key}@h/db")},
            "api_keys": [key], "credentials": {"kind": "basic", "value": key}, "env": format!("A=1\nMY_TOKEN={key}\n"),
            "key": "title", "token_type": "Bearer", "nextPageToken": "p2x9k1", "secret": {"type": "string"},
        })
    };
    let result = |settings: Value| {
        json!({"content": [{"text": format!("{settings:#}")}], "structuredContent": settings}).to_string()
    };
    let shown = Secrets::default().redact_lines(&result(settings("a \"b\" \\", "Zz9fK2mQ7x")));
    assert_eq!(shown, result(settings(MASK, MASK)));
    assert_eq!(Secrets::default().redact(r#"got {"token":"abc…; again"#), r#"got {"token":"REDACTED…; again"#);
}

#[test]
fn an_explanation_is_no_credential() {
    let text = "READ_BEARER: rejected; bad token: malformed; Authorization: Bearer; max_tokens=4096; \
                with no token: 401: unauthorized";
    assert_eq!(Secrets::default().redact(text), text);
    assert_eq!(
        Secrets::default().redact("password: hunter2, secret=opensesame"),
        "password: REDACTED, secret=REDACTED"
    );
}

#[test]
fn a_flood_of_cookies_uncovers_nothing() {
    let secrets = Secrets::default();
    for number in 0..3000 {
        secrets.learn_cookie(&format!("id=c00kie{number}x"));
    }
    secrets.learn("the-session");
    assert_eq!(secrets.redact("the-session c00kie0x c00kie2999x is refused"), "REDACTED REDACTED REDACTED is refused");
}

#[test]
fn secrets_that_begin_alike_are_each_hidden_whole() {
    let secrets = knowing("eyJhbG");
    for number in 0..50 {
        secrets.add(&format!("eyJhbGciOiJSUzI1NiJ9.{number}.signature-{number}"));
    }
    assert_eq!(secrets.redact("eyJhbGciOiJSUzI1NiJ9.17.signature-17, eyJhbGc!"), "REDACTED, REDACTEDc!");
}

proptest! {
    #![proptest_config(crate::testing::seeded())]
    #[test]
    fn a_uuid_is_hidden_wherever_it_stands(uuid in "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}") {
        let url = Url::parse(&format!("https://h.test/{uuid}/mcp?profile={uuid}")).unwrap();
        prop_assert_eq!(public_url(&url), "https://h.test/REDACTED/mcp?profile=REDACTED");
        prop_assert_eq!(command(&format!("npx {uuid}")).0, "stdio:npx REDACTED");
    }

    #[test]
    fn no_text_upsets_the_readers(text in "(token|key|://|[\\\\\"':=@/ \\[\\]{}$%&?;é…a1-]){0,24}") {
        let secrets = Secrets::default();
        secrets.add_variable("A", &text);
        public_command(&[text.clone(), text.clone(), text.clone()]);
        prop_assert!(!secrets.redact(&text).contains(char::is_control));
    }
}

#[test]
fn a_fingerprint_cannot_confirm_a_guess() {
    let of = |value: String| fingerprint(&[Private { value, is_credential: true }], true).unwrap();
    let guessable: std::collections::BTreeSet<String> = (0..5000).map(|n| of(format!("hunter{n}"))).collect();
    let unguessable: std::collections::BTreeSet<String> =
        (0..5000).map(|n| of(format!("65f1c0ffee12ab34cd56{n:04}"))).collect();
    assert!((900..=1024).contains(&guessable.len()));
    assert_eq!(unguessable.len(), 5000);
}

#[test]
fn a_value_that_is_attached_to_a_short_flag_is_a_value() {
    let (shown, _) = command("server -phunter22 -p8080 -verbose -log-level");
    assert!(shown.ends_with("server -pREDACTED -p8080 -verbose -log-level"), "{shown}");
}

#[test]
fn a_value_is_hidden_by_the_name_that_stands_beside_it() {
    let text = r#"[{"name":"API_KEY","value":"open sesame"},{"name":"REGION","value":"eu-west"}]"#;
    assert_eq!(Secrets::default().redact(text), text.replace("open sesame", MASK));
}
