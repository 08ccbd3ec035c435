//! Whether a request that got no answer is sent again, and after what wait.

use std::time::Duration;

use tokio::time::Instant;

use super::Wire;
use crate::base::lock;
use crate::model::exchange::{Exchange, ExchangeRef, Request, WireError};
use crate::model::record::Steadiness;

/// For a gateway's error, or a connection that broke.
const MAX_REPEATS: u32 = 2;
/// For a rate limit.
const MAX_WAITS: u32 = 3;
/// Whatever the reasons, and however well the other requests get on.
const MAX_TRIES: u32 = 12;
const FIRST_REPEAT_AFTER: Duration = Duration::from_millis(50);
/// The first wait after a 429 that names none.
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
/// A failure that took this long is costly to repeat.
const SLOW: Duration = Duration::from_secs(1);

/// Each is kept as evidence, and this many tell enough.
const MAX_RECOVERED: usize = 200;

impl Steadiness {
    pub(super) fn add(&mut self, failure: &Exchange) {
        if self.recovered.len() < MAX_RECOVERED {
            self.recovered.push(ExchangeRef::new(failure.clone()));
        }
    }
}

/// What a host's throttle knows after an answer.
struct HostLoad {
    /// Whether the host is asked more slowly than when the request was sent.
    slowed: bool,
    /// How many requests it has served.
    served: usize,
}

/// The tries of one request.
#[derive(Default)]
pub struct Tries {
    sent: u32,
    repeats: u32,
    waits: u32,
    /// How many requests the host had served when this one last met its rate limit.
    served_then: Option<usize>,
    failures: Vec<Exchange>,
}

impl Tries {
    /// Takes note of an answer. If the request is to be sent again, waits as long as is due, and returns true.
    pub async fn again(&mut self, wire: &Wire, request: &mut Request, answer: &Exchange) -> bool {
        if request.options.provoking || request.is_stdio() {
            return false;
        }
        self.sent += 1;
        lock(&wire.steadiness).requests += 1;
        if is_a_failure(answer) {
            self.failures.push(answer.clone());
        } else if !answer.is_transient() {
            for failure in self.failures.drain(..) {
                wire.note_recovery(&failure);
            }
        }
        let load = self.tell_throttle(wire, answer);
        if request.options.once || self.sent == MAX_TRIES {
            return false;
        }
        if asks_to_wait(answer) {
            return self.wait_out(wire, answer, load.served);
        }
        if !self.is_worth_repeating(answer, &load) {
            return false;
        }
        // The clients share our pool, so a connection that is no good is not their fault.
        request.options.fresh_connection |= answer.error.is_some();
        wire.rest(FIRST_REPEAT_AFTER * self.repeats).await;
        true
    }

    /// Tells the host's throttle of a refusal or a success.
    fn tell_throttle(&self, wire: &Wire, answer: &Exchange) -> HostLoad {
        let queue = wire.settings.hosts.queue(&answer.request.url);
        let mut throttle = lock(&queue.throttle);
        let was_a_repeat = self.sent > 1;
        // nginx refuses excess requests with 503 unless it is told otherwise.
        let refused = answer.is_rate_limit() || answer.status_in(&[503]);
        let mut slowed = false;
        if refused && (was_a_repeat || answer.retry_after().is_none()) {
            let now = Instant::now();
            let sent = now.checked_sub(answer.elapsed).unwrap_or(now);
            slowed = throttle.note_refusal(sent, was_a_repeat, now);
        } else if !answer.is_transient() {
            throttle.note_served();
        }
        HostLoad { slowed, served: throttle.served }
    }

    /// A rate limit turns a request away unread, so any may be sent again. A 503 promises no such thing.
    fn wait_out(&mut self, wire: &Wire, answer: &Exchange, served: usize) -> bool {
        let queue = wire.settings.hosts.queue(&answer.request.url);
        let mut throttle = lock(&queue.throttle);
        // While others get through, this request may only have lost its turn. If it is refused at the slowest
        // pace too, the limit is meant for it, as one on failed sign-ins is.
        let others_got_through = self.served_then.is_some_and(|then| served > then);
        self.served_then = Some(served);
        let lost_its_turn = others_got_through && throttle.may_help();
        if !lost_its_turn {
            self.waits += 1;
        }
        let backoff = if others_got_through { FIRST_BACKOFF } else { FIRST_BACKOFF * (1 << (self.waits - 1)) };
        let wait = answer.retry_after().unwrap_or(backoff);
        // Once waiting has failed, the run is incomplete already. Tidying is still worth the time.
        let max_waits = if throttle.waited_in_vain && !answer.request.options.tidying { 1 } else { MAX_WAITS };
        if self.waits > max_waits {
            throttle.waited_in_vain = true;
            return false;
        }
        // A 503 may as well be a server that is down, which no client would wait long for.
        let is_too_long = !answer.is_rate_limit() && wait > wire.settings.timeout;
        if is_too_long || !wire.can_wait(wait) {
            return false;
        }
        throttle.pause(Instant::now() + wait);
        answer.is_rate_limit() || answer.request.is_idempotent()
    }

    fn is_worth_repeating(&mut self, answer: &Exchange, load: &HostLoad) -> bool {
        let request = &answer.request;
        let never_left = matches!(answer.error, Some(WireError::Connect(_))) && answer.hops.is_empty();
        let was_slow = answer.elapsed >= SLOW || matches!(answer.error, Some(WireError::Timeout(_)));
        let allowed = if never_left && load.served > 0 {
            // It never left, so it does no harm. A host that has served nothing is simply not there.
            MAX_REPEATS
        } else if !request.is_idempotent() || !is_a_failure(answer) {
            0
        } else if was_slow {
            u32::from(request.options.persistent)
        } else if answer.error.is_some() {
            MAX_REPEATS
        } else if !answer.is_gateway_error() {
            // A crash is nearly always the request's doing.
            1
        } else if load.slowed {
            // The slower pace gives it a better chance, so this try does not count.
            return true;
        } else {
            MAX_REPEATS
        };
        self.repeats += 1;
        self.repeats <= allowed
    }
}

fn asks_to_wait(answer: &Exchange) -> bool {
    answer.is_rate_limit() || (answer.status_in(&[503]) && answer.retry_after().is_some())
}

/// Whether the server, or the way to it, failed: a crash, a gateway's error, silence or a broken connection.
pub fn is_a_failure(answer: &Exchange) -> bool {
    match answer.error {
        Some(WireError::Broken(_) | WireError::Timeout(_) | WireError::Connect(_)) => true,
        Some(_) => false,
        None if answer.status_in(&[500]) => !may_have_lost_its_session(answer),
        None => answer.is_gateway_error() && !asks_to_wait(answer),
    }
}

/// A repeat might reach the replica that knows the session, and so hide that there are others.
fn may_have_lost_its_session(answer: &Exchange) -> bool {
    answer.request.headers.get("mcp-session-id").is_some() && answer.text().to_ascii_lowercase().contains("session")
}
