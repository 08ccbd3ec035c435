//! What the words on a sign-in page say to a person: the labels of its buttons, and the text of an error page.
//!
//! Words choose which button is pressed, and can raise a doubt that leaves the sign-in to a person. They never show
//! that a login was taken, nor whose fault a refusal is.

const APPROVING: &str = "allow|approve|accept|authorize|authorise|yes|continue|confirm|grant|agree|consent|connect|\
    login|log in|sign in|next|submit|ok|proceed|erlauben|zulassen|autorisieren|akzeptieren|weiter|anmelden|ja|\
    autoriser|accepter|continuer|oui|permitir|autorizar|aceptar|continuar|consenti|autorizza|toestaan|\
    許可|許可する|允许|授权";
const REFUSING: &str = "deny|cancel|reject|decline|disallow|refuse|abort|no|not|don|back|forgot|reset|register|\
    sign up|signup|create|switch|subscribe|search|resend|\
    abbrechen|ablehnen|nein|nicht|annuler|refuser|non|cancelar|denegar|annulla|annuleren";
/// What may stand beside any other words on a button that leads on through a sign-in.
const LEADING_ON: &str = "allow|authorize|authorise|grant|consent|continue|login|log in|sign in|erlauben|zulassen|\
    autorisieren|weiter|anmelden|autoriser|continuer|permitir|autorizar|continuar|consenti|autorizza|toestaan";
/// What may stand beside the other approving words. "Confirm order" is no step of a sign-in.
const PLAIN_COMPANY: &str = "access|account|all|and|app|application|authorization|client|connection|cookies|email|i|\
    it|me|password|permissions|request|selected|terms|the|this|to";
const GRANTING: &str = "allow|approve|accept|authorize|authorise|grant|agree|consent";
const SIGNING_IN: &str =
    "login|log in|sign in|signin|anmelden|connexion|se connecter|iniciar sesión|accedi|inloggen|ログイン|登录";
const SIGNING_UP: &str = "sign up|signup|register|registration|registrieren|new here|create account|\
    create an account|create your account|create a new account";
const POSTPONING: &str = "not now|skip|later|no thanks";
const DESTROYING: &str = "logout|log out|signout|sign out|delete|revoke";
const CREDENTIALS: &str = "password|passwort|username|credential|credentials|email|login";
const WRONG: &str = "wrong|invalid|incorrect|failed|bad|locked|falsch|falsches";
const OAUTH_PARAMETERS: &str = "redirect|client|scope|resource|origin|csrf";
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
pub fn says(text: &str, phrases: &str) -> bool {
    let text = text.to_lowercase();
    let words: Vec<&str> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let spaced = format!(" {} ", words.join(" "));
    phrases.split('|').any(|phrase| spaced.contains(&format!(" {phrase} ")))
}

pub fn approves(label: &str) -> bool {
    says(label, APPROVING) || says(label, SIGNING_IN)
}

pub fn signs_in(label: &str) -> bool {
    says(label, SIGNING_IN) && !refuses(label)
}

/// Whether a form under this heading, with this button, makes an account.
pub fn signs_up(heading: &str, button: &str) -> bool {
    says(heading, SIGNING_UP) && !says(heading, SIGNING_IN) && !signs_in(button)
}

/// "Use password instead"
pub fn offers_the_password(label: &str) -> bool {
    says(label, "password") && !refuses(label) && !says(label, "show|hide|change|new|lost|forgotten|without|set")
}

/// "Not now", as to an offer of a passkey
pub fn postpones(label: &str) -> bool {
    says(label, POSTPONING) && !says(label, "content|navigation|main")
}

pub fn refuses(label: &str) -> bool {
    (says(label, REFUSING) && !also_signs_in(label)) || destroys(label)
}

/// Whether a label offers two things, of which one is plainly to sign in: "Sign in or create account".
fn also_signs_in(label: &str) -> bool {
    let choices = label.to_lowercase().replace(" or ", "/").replace(" oder ", "/");
    choices.split(['/', '|']).any(|choice| says(choice, SIGNING_IN) && !says(choice, REFUSING))
}

/// Whether a button may be pressed on a page with nothing to fill in, which could be any page of the site.
pub fn leads_on(label: &str) -> bool {
    let mut words = label.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let is_plain = words.all(|word| says(word, APPROVING) || says(word, PLAIN_COMPANY));
    !refuses(label) && (says(label, LEADING_ON) || (approves(label) && is_plain))
}

/// Whether a label gives consent, and does more than go on.
pub fn grants(label: &str) -> bool {
    says(label, GRANTING) && !says(label, "cookies|cookie|all")
}

/// "Continue with Acme", "Sign in with a passkey"
pub fn offers_another_way(label: &str) -> bool {
    says(label, "with|via|using|mit|avec|con|passkey|sso") && !says(label, "email|mail|password|username|account")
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_with_two_offers_refuses_only_if_neither_signs_in() {
        for label in ["Sign in or create account", "Sign up / Log in", "Register | Login"] {
            assert!(!refuses(label), "{label}");
        }
        for label in ["Back to sign in", "Cancel or go back", "Sign in or delete account", "Do not log in"] {
            assert!(refuses(label), "{label}");
        }
    }

    #[test]
    fn a_button_of_the_site_itself_does_not_lead_on() {
        for label in ["Allow Acme", "Approve", "Yes, approve access", "Continue as Sam", "I agree"] {
            assert!(leads_on(label), "{label}");
        }
        for label in ["Approve invoice", "Confirm order", "Accept invitation", "Don't allow", "Save", ""] {
            assert!(!leads_on(label), "{label}");
        }
    }
}
