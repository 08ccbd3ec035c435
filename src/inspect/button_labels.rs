//! What the words on a sign-in page say to a person: the labels of its buttons, and the text of an error page.
//!
//! Words choose which button is pressed, and can raise a doubt that leaves the sign-in to a person. They never show
//! that a login was taken, nor whose fault a refusal is.

const APPROVING: &str = "allow|approve|accept|authorize|authorise|yes|continue|confirm|grant|agree|consent|connect|\
    login|log in|sign in|next|submit|ok|proceed|erlauben|zulassen|autorisieren|akzeptieren|weiter|anmelden|ja|\
    autoriser|accepter|continuer|oui|permitir|autorizar|aceptar|continuar|consenti|autorizza|toestaan";
const REFUSING: &str = "deny|cancel|reject|decline|disallow|refuse|abort|no|not|don|back|forgot|reset|register|\
    sign up|create|switch|abbrechen|ablehnen|nein|nicht|annuler|refuser|non|cancelar|denegar|annulla|annuleren";
const DESTROYING: &str = "logout|log out|signout|sign out|delete|revoke";
const CREDENTIALS: &str = "password|passwort|username|credential|credentials|email|login";
const WRONG: &str = "wrong|invalid|incorrect|failed|bad|locked|falsch|falsches";
const OAUTH_PARAMETERS: &str = "redirect|client|scope|resource";
const OAUTH_ERRORS: [&str; 7] = [
    "invalid_request",
    "invalid_client",
    "invalid_scope",
    "invalid_target",
    "unauthorized_client",
    "unsupported_response_type",
    "redirect_uri_mismatch",
];

/// Whether the text holds one of the `|`-separated phrases, as whole words.
fn says(text: &str, phrases: &str) -> bool {
    let text = text.to_lowercase();
    let words: Vec<&str> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let spaced = format!(" {} ", words.join(" "));
    phrases.split('|').any(|phrase| spaced.contains(&format!(" {phrase} ")))
}

pub fn approves(label: &str) -> bool {
    says(label, APPROVING)
}

pub fn refuses(label: &str) -> bool {
    says(label, REFUSING) || destroys(label)
}

/// Whether a label, or the path of a form, speaks of signing out or deleting.
pub fn destroys(label: &str) -> bool {
    says(label, DESTROYING)
}

/// Whether an error page blames the user name or the password.
pub fn faults_the_credentials(text: &str) -> bool {
    says(text, CREDENTIALS) && says(text, WRONG)
}

/// Whether an error page speaks of a parameter of the authorization request instead.
pub fn faults_the_request(text: &str) -> bool {
    says(text, OAUTH_PARAMETERS) && !faults_the_credentials(text)
}

pub fn wants_a_captcha(text: &str) -> bool {
    says(text, "captcha|recaptcha|hcaptcha|turnstile")
}

pub fn names_an_oauth_error(text: &str) -> bool {
    OAUTH_ERRORS.iter().any(|code| text.contains(code))
}
