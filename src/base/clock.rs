//! The time of day, as reports write it.

/// The present moment in UTC, to the second.
pub fn now() -> String {
    jiff::Timestamp::now().strftime("%FT%TZ").to_string()
}
