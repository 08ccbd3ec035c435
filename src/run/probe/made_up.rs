//! Credentials and ids that no server has issued.

use crate::base::secrets::names_a_secret;
use crate::base::text::random_id;
use crate::inspect::token;
use crate::model::exchange::{Access, Headers};

/// A made-up credential of the same kind.
pub fn noise_like(real: &Access) -> Access {
    match real {
        Access::Key(headers) => Access::Key(key_like(headers)),
        Access::None | Access::Token(_) => Access::Token(noise()),
    }
}

/// Plain noise; and beside a JWT, its claims under a wrong signature.
pub fn garbage_like(real: &Access) -> Vec<Access> {
    let mut garbage = vec![noise_like(real)];
    if let Access::Token(real) = real
        && token::audiences(real).is_some()
        && let Some((claims, signature)) = real.rsplit_once('.')
        && signature.len() > 8
    {
        garbage.push(Access::Token(format!("{claims}.{}", scrambled(signature))));
    }
    garbage
}

fn noise() -> String {
    format!("mcp-smoke-garbage-{}", random_id())
}

/// The same headers with noise for their secrets. One that only names a tenant or an account stays as it is.
pub fn key_like(real: &Headers) -> Headers {
    let is_secret = |name: &str| name == "authorization" || names_a_secret(name);
    let has_named_secret = real.iter().any(|(name, _)| is_secret(name));
    let mut made_up = real.clone();
    for (name, value) in real.iter().filter(|(name, _)| is_secret(name) || !has_named_secret) {
        match value.split_once(' ') {
            Some((scheme, key)) if name == "authorization" => {
                made_up.set(name, &format!("{scheme} {}", shaped_like(key)))
            }
            _ => made_up.set(name, &shaped_like(value)),
        }
    }
    made_up
}

/// Noise of a key's length, after a prefix such as `sk_live_`. A server may look no further than those two.
fn shaped_like(key: &str) -> String {
    const MAX_PREFIX: usize = 8;
    let start = key.get(..MAX_PREFIX.min(key.len() / 2)).unwrap_or_default();
    let prefix = start.rfind(['_', '-']).map_or("", |end| &start[..=end]);
    let length = (key.len() - prefix.len()).max(MAX_PREFIX);
    prefix.chars().chain(random_id().chars().cycle().take(length)).collect()
}

/// Another value of the same shape, so that it is refused as unknown and not as malformed.
pub fn scrambled(value: &str) -> String {
    let noise = random_id();
    let mut scrambled = String::new();
    for (own, random) in value.chars().zip(noise.chars().cycle()) {
        // A 4 may be the version of a UUID.
        scrambled.push(if own.is_ascii_hexdigit() && own != '4' { random } else { own });
    }
    if value.chars().filter(char::is_ascii_hexdigit).count() < 8 {
        scrambled.push_str(&noise);
    }
    scrambled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_made_up_key_keeps_its_scheme_and_its_tenant() {
        let mut real = Headers::default();
        real.set("Authorization", "Token s3cret");
        real.set("X-Tenant", "acme");
        let made_up = key_like(&real);
        let header = made_up.get("authorization").unwrap();
        assert!(header.starts_with("Token ") && !header.contains("s3cret"));
        assert_eq!(made_up.get("x-tenant"), Some("acme"));

        let other = shaped_like("sk_live_0123456789zzzzzz");
        assert!(other.starts_with("sk_live_") && other.len() == 24 && !other.contains('z'));

        real.remove("authorization");
        assert_ne!(key_like(&real), real);
    }
}
