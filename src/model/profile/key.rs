//! The keys of a profile that the code names, to grade a fact or to change it. Their values are in `Behaviour`.

macro_rules! keys {
    ($($variant:ident $name:literal,)*) => {
        /// In the order of their names.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Key { $($variant),* }

        impl Key {
            #[cfg(test)]
            const ALL: &[Key] = &[$(Self::$variant),*];

            /// As `section.key`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }
        }
    };
}

keys! {
    AppsDomain "apps.domain",
    AppsMimeTypes "apps.mime_types",
    AppsNeedsHandshake "apps.needs_handshake",
    DiscoveryChallengeFrom "discovery.challenge_from",
    DiscoveryDropsInvalidResourceMetadata "discovery.drops_invalid_resource_metadata",
    DiscoveryEveryIssuer "discovery.every_issuer",
    DiscoveryFirstAnswerFinal "discovery.first_answer_final",
    DiscoveryForeignPointer "discovery.foreign_pointer",
    DiscoveryGuessesEndpoints "discovery.guesses_endpoints",
    DiscoveryIssuerUrls "discovery.issuer_urls",
    DiscoveryOriginUrls "discovery.origin_urls",
    DiscoveryResourceUrls "discovery.resource_urls",
    DiscoveryVersionHeader "discovery.version_header",
    FeaturesKeepsDefinitions "features.keeps_definitions",
    FeaturesPrompts "features.prompts",
    FeaturesResources "features.resources",
    HttpAccept "http.accept",
    HttpAcceptEncoding "http.accept_encoding",
    HttpDiscoveryUserAgent "http.discovery_user_agent",
    HttpHeaders "http.headers",
    HttpOAuthUserAgent "http.oauth_user_agent",
    HttpStreamAccept "http.stream_accept",
    HttpUserAgent "http.user_agent",
    LimitsCallSeconds "limits.call_seconds",
    LimitsOAuthSeconds "limits.oauth_seconds",
    McpCapabilities "mcp.capabilities",
    McpChecksMusts "mcp.checks_musts",
    McpClientInfo "mcp.client_info",
    McpEra "mcp.era",
    McpFollowsCursor "mcp.follows_cursor",
    McpListParams "mcp.list_params",
    McpOpensStream "mcp.opens_stream",
    McpSseFallback "mcp.sse_fallback",
    McpVersion "mcp.version",
    McpVersionHeader "mcp.version_header",
    OAuthAddsScopes "oauth.adds_scopes",
    OAuthPromptsConsent "oauth.prompts_consent",
    OAuthResource "oauth.resource",
    OAuthResourceWithoutMetadata "oauth.resource_without_metadata",
    OAuthScopeFrom "oauth.scope_from",
    OAuthSecretIn "oauth.secret_in",
    RegistrationAuthMethod "registration.auth_method",
    RegistrationClientName "registration.client_name",
    RegistrationFields "registration.fields",
    RegistrationGrantTypes "registration.grant_types",
    RegistrationListedGrantTypes "registration.listed_grant_types",
    RegistrationOtherRedirectUris "registration.other_redirect_uris",
    RegistrationPrefersDocument "registration.prefers_document",
    RegistrationRedirectUri "registration.redirect_uri",
    RegistrationRedirectUriWithoutIss "registration.redirect_uri_without_iss",
    RegistrationSendsScope "registration.sends_scope",
    ShapesSession "shapes.session",
    ShapesSignIn "shapes.sign_in",
    StdioProbes "stdio.probes",
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::profile::Library;

    /// A key that was renamed in the profiles alone would silently disable a control.
    #[test]
    fn every_profile_has_every_key() {
        assert!(Key::ALL.is_sorted_by_key(|key| key.name()));
        for profile in Library::load().unwrap().all() {
            for key in Key::ALL {
                assert!(profile.facts.contains_key(key.name()), "{} lacks {}", profile.name, key.name());
            }
        }
    }
}
