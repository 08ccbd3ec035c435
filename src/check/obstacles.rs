//! The next step for each way of being stuck at sign-in.

use crate::model::record::Obstacle;

impl Obstacle {
    /// How to have the sign-in tested.
    pub fn next_step(self) -> &'static str {
        match self {
            Self::NoLogin => "give a test account under [login] fields in smoke.toml",
            Self::Consent => "add an empty [login] to smoke.toml, which lets the tester give consent",
            Self::NoBrowser => {
                "install Chrome, Chromium or Edge, or give its path as [login] browser; or sign in with --login-command"
            }
            Self::BrowserOff => "take `browser = false` out of [login], or sign in with --login-command",
            Self::BrowserBroken => {
                "give the path of a browser that works here as [login] browser, or sign in with --login-command"
            }
            Self::Origin => "if that origin may be given the password, add it to [login] origins",
            Self::Field => "add that field to [login] fields",
            Self::SecondFactor => {
                "use a test account without a second factor, or supply the code in a program for --login-command"
            }
            Self::BotCheck => "exempt the test account, or this machine's address, from the check for bots",
            Self::Prompt => "answer the prompt in a program for --login-command, or exempt the sign-in pages from it",
            Self::Doubt => "try the values of [login] fields by hand; the password was sent at most once",
            Self::DeadEnd => {
                "open the page by hand; if it leads on, sign in with --login-command, and if not, see the server's log"
            }
            Self::HeldUp => "mend what stopped the other client, or run this one alone with --profile",
            Self::Command => {
                "run the program by hand: it must print the callback URL without visiting it, within --timeout"
            }
        }
    }

    /// The next step, and where that may be hard, the way round the sign-in.
    pub fn fix(self) -> String {
        match self {
            Self::Consent | Self::Origin | Self::Field | Self::Doubt | Self::HeldUp | Self::Command => {
                self.next_step().to_owned()
            }
            Self::NoLogin
            | Self::NoBrowser
            | Self::BrowserOff
            | Self::BrowserBroken
            | Self::SecondFactor
            | Self::BotCheck
            | Self::Prompt
            | Self::DeadEnd => {
                format!(
                    "{}. To test all but the login, run `mcp-smoke login URL` once, or set READ_BEARER",
                    self.next_step()
                )
            }
        }
    }
}
