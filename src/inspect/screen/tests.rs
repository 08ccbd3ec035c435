//! What is done on which page.

use proptest::prelude::*;

use super::*;

/// Each control as `kind`, then `attribute=value` pairs, parted by commas.
fn screen(controls: &[&str]) -> Screen {
    let control = |text: &&str| {
        let mut parts = text.split(',');
        let mut control = serde_json::json!({"kind": parts.next(), "is_empty": true, "form": 1});
        for (name, value) in parts.map(|pair| pair.split_once('=').unwrap()) {
            control[name] = serde_json::from_str(value).unwrap_or(value.into());
        }
        serde_json::from_value(control).unwrap()
    };
    Screen { controls: controls.iter().map(control).collect(), ..Screen::default() }
}

fn values(keys: &[&str]) -> BTreeMap<String, String> {
    keys.iter().map(|key| ((*key).to_owned(), "x".to_owned())).collect()
}

fn first_step(controls: &[&str]) -> Step {
    screen(controls).next_step(&values(&["email", "password"]), &Progress::default())
}

fn fill(fields: &[(usize, &str)]) -> Step {
    Step::Fill { fields: fields.iter().map(|(index, key)| (*index, (*key).to_owned())).collect(), boxes: Vec::new() }
}

#[test]
fn a_field_is_found_by_name_type_label_or_autocomplete() {
    for user in ["text,name=email", "email", "text,label=E-mail:", "text,autocomplete=username", "text,id=login"] {
        assert_eq!(
            first_step(&[user, "password", "submit,label=Go"]),
            fill(&[(0, "email"), (1, "password")]),
            "{user}"
        );
    }
    let page = screen(&["text,label=Your work space", "text,label=Tenant id", "text,name=user", "password"]);
    let step = page.next_step(&values(&["work_space", "Tenant ID", "username", "pw"]), &Progress::default());
    assert_eq!(step, fill(&[(0, "work_space"), (1, "Tenant ID"), (2, "username"), (3, "pw")]));
}

#[test]
fn a_password_goes_into_no_other_field_and_no_other_form() {
    assert_eq!(first_step(&["text,label=Password hint", "submit,label=Next"]), Step::Lacking(vec![0]));
    assert_eq!(first_step(&["password", "password,label=Again", "submit,label=Submit"]), Step::Lacking(vec![0, 1]));
    assert_eq!(first_step(&["email", "password", "submit,label=Create account"]), Step::Lacking(vec![0, 1]));
    let side_by_side = ["email", "password", "submit,label=Register", "email,form=2", "password,form=2"];
    assert_eq!(first_step(&side_by_side), fill(&[(3, "email"), (4, "password")]));
}

#[test]
fn filled_fields_are_sent_once_by_the_button_below_them() {
    let page = screen(&[
        "button,label=Sign in",
        "email,is_empty=false",
        "password,is_empty=false",
        "submit,label=Show password",
        "submit,label=Continue with Acme",
        "link,label=Trouble? Sign in by phone,value=/help",
        "submit,label=Sign in",
    ]);
    let values = values(&["email", "password"]);
    let mut progress = Progress { typed: values.keys().cloned().collect(), ..Progress::default() };
    assert!(matches!(page.next_step(&values, &progress), Step::Submit { button: Some(6), .. }));
    progress.gave_password = true;
    assert_eq!(page.next_step(&values, &progress), Step::AskedAgain);
}

#[test]
fn a_code_is_neither_guessed_nor_sent_empty() {
    let page = screen(&["text,label=The code that we sent to your email", "submit,label=Continue"]);
    assert_eq!(page.next_step(&values(&["email", "password"]), &Progress::default()), Step::Lacking(vec![0]));
    assert!(page.controls[0].is_second_factor());
}

#[test]
fn consent_is_given_once_and_by_the_right_button() {
    let page = screen(&[
        "email,form=2",
        "submit,label=Submit,form=2",
        "button,label=Accept all cookies,form=0",
        "textarea",
        "submit,label=Deny",
        "submit,label=Allow Acme",
    ]);
    assert_eq!(page.next_step(&values(&["email"]), &Progress::default()), Step::Press(5));
    let only = screen(&["submit,label=Allow"]);
    let progress = Progress { pressed: vec![only.identity(0)], ..Progress::default() };
    assert_eq!(only.next_step(&values(&[]), &progress), Step::Nothing);
}

#[test]
fn boxes_are_ticked_only_where_consent_needs_them() {
    let page =
        ["checkbox,name=news", "checkbox,name=scope", "checkbox,label=I agree", "submit,label=Allow,disabled=true"];
    assert_eq!(first_step(&page), Step::Fill { fields: Vec::new(), boxes: vec![1, 2] });
}

#[test]
fn nothing_is_pressed_on_a_guess() {
    assert_eq!(first_step(&["button,label=Approve invoice", "button,label=Save", "link,label=Log out"]), Step::Nothing);
    assert_eq!(first_step(&["button,label=Continue with Acme", "button,label=Continue with Zenith"]), Step::Nothing);
    assert_eq!(first_step(&["button,label=Continue with Acme", "button,label=Continue with email"]), Step::Press(1));
}

#[test]
fn a_sign_up_form_is_left_for_the_login() {
    let sign_up =
        ["email,heading=Create your account", "password", "submit,label=Continue", "link,label=Log in,form=0"];
    assert_eq!(first_step(&sign_up), Step::Press(3));
    let both =
        ["email", "password", "submit,label=Start", "email,form=2", "password,form=2", "submit,label=Login,form=2"];
    assert_eq!(first_step(&both), fill(&[(3, "email"), (4, "password")]));
}

#[test]
fn the_one_field_before_the_password_takes_the_users_name() {
    assert_eq!(first_step(&["text,placeholder=Staff number", "password"]), fill(&[(0, "email"), (1, "password")]));
    assert_eq!(first_step(&["text,label=Tenant", "text,label=Staff", "password"]), fill(&[(2, "password")]));
}

#[test]
fn a_choice_of_accounts_or_methods_and_an_offer_are_passed() {
    let values = BTreeMap::from([("email".to_owned(), "me@a.test".to_owned()), ("pw".to_owned(), "x".to_owned())]);
    let step = |controls: &[&str], gave_password| {
        let progress = Progress { sent: ["email".to_owned()].into(), gave_password, ..Progress::default() };
        screen(controls).next_step(&values, &progress)
    };
    assert_eq!(step(&["button,label=Al al@a.test", "button,label=Me me@a.test"], false), Step::Press(1));
    let by_mail = ["text,name=code", "link,label=Forgot password?", "button,label=Use password instead"];
    assert_eq!(step(&by_mail, false), Step::Press(2));
    assert_eq!(step(&by_mail, true), Step::Lacking(vec![0]));
    assert_eq!(step(&["button,label=Create a passkey", "button,label=Not now"], true), Step::Press(1));
}

proptest! {
    #![proptest_config(crate::testing::seeded())]
    #[test]
    fn no_page_gets_the_password_twice(
        controls in prop::collection::vec(
            "(text|email|password|checkbox|submit|link)(,name=(password|email|pw))?(,label=(Next|Allow))?,form=[0-2]",
            0..8,
        )
    ) {
        let page = screen(&controls.iter().map(String::as_str).collect::<Vec<_>>());
        let progress = Progress { gave_password: true, ..Progress::default() };
        let step = page.next_step(&values(&["email", "pw"]), &progress);
        if let Step::Fill { fields, .. } | Step::Submit { fields, .. } = step {
            prop_assert!(fields.iter().all(|(index, _)| !page.controls[*index].is_password()));
        }
    }
}
