//! Why a request has no whole answer.

use std::time::Duration;

use super::{MAX_MESSAGE, MAX_REDIRECTS};

/// Why there is no whole answer.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum WireError {
    #[error("the host {0} does not resolve")]
    UnknownHost(String),
    #[error("cannot connect to {0}")]
    Connect(String),
    #[error("the connection broke before the answer was whole ({0})")]
    Broken(String),
    #[error("{0}")]
    Tls(String),
    #[error("{0} does not speak TLS on this port; the URL may need http://")]
    NoTls(String),
    #[error("the forward proxy did not connect ({0})")]
    ForwardProxy(String),
    #[error("timed out after {:.1} s", .0.as_secs_f64())]
    Timeout(Duration),
    #[error("the run's deadline passed")]
    Deadline,
    #[error("the run was interrupted")]
    Interrupted,
    #[error("the answer is larger than the limit of {} MiB", MAX_MESSAGE >> 20)]
    TooLarge,
    #[error("the answer's Content-Encoding {0} cannot be decoded")]
    Encoding(String),
    #[error("more than {MAX_REDIRECTS} redirects")]
    RedirectLoop,
    #[error("a redirect {0}")]
    Redirect(String),
    #[error("refused to contact {0}")]
    Forbidden(String),
    #[error("the request cannot be sent ({0})")]
    Unsendable(String),
    #[error("the command cannot be started: {0}")]
    Start(String),
    #[error("the process {0}")]
    Exited(String),
}
