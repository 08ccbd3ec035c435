//! The sources of a Content-Security-Policy; and `form-action`, which Chromium applies to a form's redirects too.

use url::Url;

/// The first `form-action` directive that forbids going from `page` to `target`.
pub fn forbidding<'a>(policies: &'a [String], page: &Url, target: &Url, redirected: bool) -> Option<&'a str> {
    let directive = |policy: &'a str| {
        policy.split(';').map(str::trim).find(|directive| {
            directive.split_whitespace().next().is_some_and(|name| name.eq_ignore_ascii_case("form-action"))
        })
    };
    policies
        .iter()
        .flat_map(|header| header.split(','))
        .filter_map(directive)
        .find(|directive| !directive.split_whitespace().skip(1).any(|source| allows(source, page, target, redirected)))
}

/// Whether one source of a directive covers `target`.
pub fn allows(source: &str, page: &Url, target: &Url, redirected: bool) -> bool {
    let scheme_fits = |scheme: &str| {
        scheme.eq_ignore_ascii_case(target.scheme())
            || (scheme.eq_ignore_ascii_case("http") && target.scheme() == "https")
    };
    if source.eq_ignore_ascii_case("'self'") {
        return page.origin() == target.origin();
    }
    if source == "*" {
        return scheme_fits("http");
    }
    if let Some(scheme) = source.strip_suffix(':') {
        return scheme_fits(scheme);
    }
    let (scheme, rest) = source.split_once("://").unwrap_or((page.scheme(), source));
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (host, port_fits) = match authority.rsplit_once(':') {
        Some((host, port)) => (host, port == "*" || port.parse().ok() == target.port_or_known_default()),
        None => (authority, target.port().is_none()),
    };
    let host = host.to_ascii_lowercase();
    let target_host = target.host_str().unwrap_or_default();
    let host_fits = match host.strip_prefix('*') {
        Some(suffix) => target_host.ends_with(suffix),
        None => host == target_host,
    };
    // After a redirect, paths are not compared.
    let path_fits = redirected
        || path.is_empty()
        || path == target.path()
        || (path.ends_with('/') && target.path().starts_with(path));
    scheme_fits(scheme) && host_fits && port_fits && path_fits
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blocked(policy: &str, target: &str) -> bool {
        forbidding(&[policy.to_owned()], &"https://as.test/consent".parse().unwrap(), &target.parse().unwrap(), true)
            .is_some()
    }

    #[test]
    fn sources_are_matched_as_a_browser_does() {
        for policy in [
            "default-src 'none'",
            "form-action *",
            "form-action 'self' https:",
            "form-action *.app.test",
            "FORM-ACTION https://a.app.test/other",
        ] {
            assert!(!blocked(policy, "https://a.app.test/cb"), "{policy}");
        }
        for policy in [
            "form-action 'self'",
            "form-action 'none'",
            "form-action",
            "form-action app.test",
            "form-action *, form-action 'self'",
            "form-action a.app.test:8443",
        ] {
            assert!(blocked(policy, "https://a.app.test/cb"), "{policy}");
        }
        assert!(blocked("form-action http://localhost", "http://localhost:5000/cb"));
        assert!(!blocked("form-action http://localhost:*", "http://localhost:5000/cb"));
    }
}
