//! What is sent for a page.

use proptest::prelude::*;

use super::*;

fn form(html: &str) -> Option<Submission> {
    let values = [("user", "me"), ("pw", "secret")].map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    Page::read(html, &"https://as.test/a/page?x=1".parse().unwrap(), &values).form
}

fn sent(html: &str) -> String {
    let form = form(html).unwrap();
    format!(
        "{} {}",
        form.action,
        form.entries.iter().map(|entry| format!("{}={}", entry.name, entry.value)).collect::<Vec<_>>().join("&")
    )
}

#[test]
fn the_login_form_wins_over_others() {
    let html = r#"<form action=/search><input name=q><button>Go</button></form>
        <form method=POST action=in><input type=hidden name=t value="a&amp;b">
        <input name=user><input type=password name=pw><input name=note>
        <input type=checkbox name=stay><input type=checkbox name=s checked>
        <select name=l><option>de<option selected value=e>en</select></form>"#;
    assert_eq!(sent(html), "https://as.test/a/in t=a&b&user=me&pw=secret&note=&s=on&l=e");
    assert_eq!(form(html).unwrap().lacking, [""; 0]);
}

#[test]
fn consent_is_given_and_never_refused() {
    assert_eq!(
        sent("<form><button name=a value=0>Don't allow</button><button name=a value=1>Allow</button></form>"),
        "https://as.test/a/page?x=1 a=1"
    );
    assert_eq!(
        sent(
            "<form action=/n><button>Deny</button></form><form id=y action=/n></form>\
             <button form=y formaction=/y>Erlauben</button>"
        ),
        "https://as.test/y "
    );
    assert_eq!(
        sent("<form><button name=cancel>Avbryt</button><button name=allow>Tillåt</button></form>"),
        "https://as.test/a/page?x=1 allow="
    );
    assert_eq!(
        sent("<form><input type=checkbox name=scope value=read><button>Submit</button></form>"),
        "https://as.test/a/page?x=1 scope=read"
    );
    assert_eq!(
        sent("<form action=/acs><input type=hidden name=SAMLResponse value=x></form>"),
        "https://as.test/acs SAMLResponse=x"
    );
}

#[test]
fn nothing_is_pressed_on_a_guess() {
    for html in [
        "<form><button>Delete account</button></form>",
        "<form action=/leave><button>Use another account</button></form>",
        "<form action=/logout><input type=hidden name=t></form>",
        "<form><input type=hidden name=d><button type=button>Allow</button></form>",
    ] {
        assert_eq!(form(html), None, "{html}");
    }
}

#[test]
fn a_password_field_that_cannot_be_seen_stays_empty() {
    assert_eq!(
        sent("<form><input name=user><input name=pw type=password style='display: none'></form>"),
        "https://as.test/a/page?x=1 user=me&pw="
    );
}

#[test]
fn a_field_without_a_value_is_named() {
    assert_eq!(
        form("<form><input name=user><input type=password name=password></form>").unwrap().lacking,
        ["password"]
    );
    assert_eq!(form("<form><input name=otp></form>").unwrap().lacking, ["otp"]);
}

fn posted(html: &str) -> (String, String) {
    let (content_type, body) = form(html).unwrap().body("B");
    (content_type, String::from_utf8(body).unwrap())
}

#[test]
fn the_entry_list_follows_html() {
    for (controls, expected) in [
        ("<input type=image name=allow alt=Allow>", "allow.x=0&allow.y=0"),
        ("<input type=image name=a alt=Deny><input type=image alt=Allow>", "x=0&y=0"),
        ("<button name=a value=1><img alt=Allow></button><input type=hidden name=b value=2>", "a=1&b=2"),
        ("<input type=submit name=go>", "go=Submit"),
        ("<button type=odd name=a value=1>Allow</button>", "a=1"),
        (
            "<fieldset disabled><legend><input name=a value=1></legend><input name=b><button>OK</button></fieldset>",
            "a=1",
        ),
        ("<datalist><input name=a></datalist><input type=hidden name=_charset_>", "_charset_=UTF-8"),
        ("<select name=s multiple><option selected>a<option>b<option selected> c  d </select>", "s=a&s=c+d"),
        ("<select name=s multiple><option>a</select><select name=t size=2><option>a</select>", ""),
        ("<select name=s><option disabled>a<optgroup disabled><option>b</optgroup><option>c</select>", "s=c"),
        ("<select name=s><option selected>a<option selected disabled>b</select>", ""),
        ("<textarea name=t>\na\nb</textarea><textarea name=u></textarea>", "t=a%0D%0Ab&u="),
        ("<input name=a value='1\n2' dirname=a.dir><input type=file name=f>", "a=12&a.dir=ltr&f="),
        ("<input type=radio name=r value=1 checked><input type=radio name=r value=2 checked>", "r=2"),
        ("<input type=checkbox name=terms required><input type=checkbox name=news>", "terms=on"),
    ] {
        assert_eq!(posted(&format!("<form method=post>{controls}</form>")).1, expected, "{controls}");
    }
    assert_eq!(posted("<table><form method=post><tr><td><input name=user></td></tr></form></table>").1, "user=me");
    assert_eq!(form("<form method=dialog><button>Accept</button></form>"), None);
}

#[test]
fn the_enctype_is_the_buttons_else_the_forms() {
    let controls = "<input type=hidden name='a\"' value='1\n2'><input type=file name=f>";
    let (content_type, body) = posted(&format!("<form method=post enctype=Multipart/Form-Data>{controls}</form>"));
    assert_eq!(content_type, "multipart/form-data; boundary=B");
    assert_eq!(
        body,
        "--B\r\nContent-Disposition: form-data; name=\"a%22\"\r\n\r\n1\r\n2\r\n\
         --B\r\nContent-Disposition: form-data; name=\"f\"; filename=\"\"\r\n\
         Content-Type: application/octet-stream\r\n\r\n\r\n--B--\r\n"
    );
    let html = format!("<form enctype=multipart/form-data>{controls}<button formenctype=text/plain>OK</button>");
    assert_eq!(posted(&html), ("text/plain".to_owned(), "a\"=1\r\n2\r\nf=\r\n".to_owned()));
}

#[test]
fn a_get_form_replaces_the_query() {
    let html = "<form action='/go?old=1' enctype=text/plain><button name=a value='1 2'>Allow</button></form>";
    assert_eq!(form(html).unwrap().url().as_str(), "https://as.test/go?a=1+2");
}

#[test]
fn a_form_is_sent_in_the_charset_that_is_declared() {
    let values = [("user".to_owned(), "é☃".to_owned())].into();
    let url = "https://as.test/".parse().unwrap();
    let query = |content_type: &str, opening: &str| {
        let bytes = [opening.as_bytes(), b"<input type=hidden name=t value=\xe4><input name=user>"].concat();
        Page::decode(&bytes, content_type, &url, &values).form.unwrap().url().query().unwrap().to_owned()
    };
    let latin = "t=%E4&user=%E9%26%239731%3B";
    assert_eq!(query("text/html; charset=\"ISO-8859-1\"", "<meta charset=utf-8><form>"), latin);
    assert_eq!(query("text/html", "<meta charset=latin1><form>"), latin);
    assert_eq!(query("", "<meta http-equiv=Content-Type content='text/html; charset=latin1'><form>"), latin);
    assert_eq!(query("text/html;charset=latin1", "<form accept-charset='odd utf-8'>"), "t=%C3%A4&user=%C3%A9%E2%98%83");
}

#[test]
fn the_first_refresh_that_can_be_read_counts() {
    let html = "<meta http-equiv=Refresh content=soon><base href=/b/><meta http-equiv=REFRESH content='0;x'>\
                <meta http-equiv=refresh content='0;y'>";
    let page = Page::read(html, &"https://as.test/".parse().unwrap(), &BTreeMap::new());
    assert_eq!(page.refresh.unwrap().to.unwrap().as_str(), "https://as.test/b/x");
}

proptest! {
    #![proptest_config(crate::testing::seeded())]
    #[test]
    fn a_password_goes_only_in_its_own_field(
        html in "(<form>|</form>|<input |<select |<button |name=pw |name=x |type=hidden |type=radio |>|<|é){0,25}",
    ) {
        prop_assert!(form(&html).into_iter().flat_map(|form| form.entries)
            .all(|entry| entry.value != "secret" || entry.name == "pw"));
    }
}

#[test]
fn a_form_that_makes_an_account_is_not_filled() {
    let values = [("user", "me"), ("pw", "x")].map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    let is_filled = |heading: &str, button: &str| {
        let fields = "<input name=user><input name=pw type=password>";
        let html = format!("<h1>{heading}</h1><form method=post>{fields}<button>{button}</button></form>");
        Page::read(&html, &"https://as.test/".parse().unwrap(), &values).form.is_some()
    };
    assert!(!is_filled("Create your account", "Continue"));
    assert!(is_filled("Sign in or sign up", "Continue"));
    assert!(is_filled("Register today", "Log in"));
}
