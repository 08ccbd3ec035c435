//! Every quirk, each with all that is known of it but for the clients' reactions, which are in their profiles.

use super::{Eras, Facts, Standing, Subject};
use crate::model::stage::Party;

macro_rules! quirks {
    ($($variant:ident $name:literal $check:literal $standing:ident $party:ident $subject:ident $eras:ident
        $fix:literal;)*) => {
        /// Where one finding tells of several, they come in this order.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Quirk { $($variant),* }

        impl Quirk {
            pub const ALL: &[Quirk] = &[$(Self::$variant),*];

            pub(super) fn facts(self) -> &'static Facts {
                match self {
                    $(Self::$variant => &Facts {
                        name: $name,
                        check: $check,
                        standing: Standing::$standing,
                        party: Party::$party,
                        subject: Subject::$subject,
                        eras: Eras::$eras,
                        fix: $fix,
                    }),*
                }
            }
        }
    };
}

// The variant, its name, its check, its standing, the party, its subject and its eras; and below them the fix.
quirks! {
    PrivateAddress "private-address" "connect.public" Legal Network Once Both
        "publish a public address for the name; from inside your own network, pass --allow-private";
    NoIpv4 "no-ipv4" "connect.public" Legal Network Once Both
        "add an A record for the name";
    PlainHttp "plain-http" "connect.public" Legal Tls Once Both
        "serve the endpoint over HTTPS";
    OtherPort "other-port" "connect.public" Legal Network Once Both
        "serve the endpoint on port 443";

    SlashRequired "slash-required" "http.trailing-slash" Legal ServerOrProxy Once Both
        "serve the endpoint without the trailing slash too, with no redirect";
    EncodingUnasked "encoding-unasked" "http.encoding" Wrong ServerOrProxy Once Both
        "compress only with an encoding that the request's Accept-Encoding lists";

    ChallengeMissing "challenge-missing" "discovery.challenge" Wrong Server Once Both
        "send `WWW-Authenticate: Bearer resource_metadata=\"…\"` with every 401";
    ChallengeRenamed "challenge-renamed" "discovery.challenge" Wrong Proxy Once Both
        "have the gateway pass WWW-Authenticate on under its own name";
    ChallengeMalformed "challenge-malformed" "discovery.challenge" Wrong Server Once Both
        "quote each parameter's value, and separate parameters with commas";
    ChallengeShape "challenge-shape" "discovery.challenge" Shape Server Once Both
        "answer a request without a token with 401 and `WWW-Authenticate: Bearer resource_metadata=\"https://…\"`";
    CallChallengeHttp "call-challenge-http" "discovery.challenge" Legal Server Once Both
        "for ChatGPT, also give each tool securitySchemes, and refuse a call with isError and \
         _meta[\"mcp/www_authenticate\"]";
    SchemesMissing "security-schemes-missing" "discovery.challenge" Legal Tool Once Both
        "give each tool that needs a sign-in securitySchemes, with an entry of the type oauth2";
    FixedKey "fixed-key" "discovery.challenge" Legal Server Once Both
        "offer OAuth beside the key, for the clients that cannot send a fixed header";

    PointerDead "pointer-dead" "discovery.well-known" Wrong Server Once Both
        "make resource_metadata name a URL that serves the metadata";
    MetadataIsHtml "metadata-is-html" "discovery.well-known" Wrong ServerOrProxy Once Both
        "keep /.well-known/ out of the web app's catch-all route";
    MetadataBlocked "metadata-blocked" "discovery.well-known" Wrong Proxy Once Both
        "exempt /.well-known/ from the rule that refuses this User-Agent";
    NoResourceMetadata "no-resource-metadata" "discovery.well-known" Wrong Server Once Both
        "serve RFC 9728 metadata at /.well-known/oauth-protected-resource, followed by the endpoint's path";
    NoIssuerMetadata "no-issuer-metadata" "discovery.well-known" Wrong AuthServer Once Both
        "serve RFC 8414 metadata at /.well-known/oauth-authorization-server";

    ResourceIsRoot "resource-is-root" "discovery.resource" Legal Server Once Both
        "serve metadata for the endpoint's own path, with `resource` set to its full URL";
    ResourceIsParent "resource-is-parent" "discovery.resource" Legal Server Once Both
        "set `resource` to the endpoint's URL exactly as users type it";
    ResourceOtherPath "resource-other-path" "discovery.resource" Wrong Server Once Both
        "set `resource` to the endpoint's URL exactly as users type it, trailing slash included";
    ResourceOtherOrigin "resource-other-origin" "discovery.resource" Wrong Server Once Both
        "set `resource` to the endpoint's public URL; behind a proxy, configure the server's external address";

    IssuerSlash "issuer-slash" "discovery.issuer" Wrong AuthServer Once Both
        "spell the issuer the same way in both documents";
    IssuerMismatch "issuer-mismatch" "discovery.issuer" Wrong AuthServer Once Both
        "make `issuer` identical to the entry in `authorization_servers`";
    AuthorizeElsewhere "authorize-elsewhere" "discovery.issuer" Legal AuthServer Once Both
        "send `iss` with each redirect and advertise that (RFC 9207), or serve the sign-in from the issuer's origin";

    PkceUnlisted "pkce-unlisted" "discovery.pkce" Wrong AuthServer Once Both
        "add \"code_challenge_methods_supported\": [\"S256\"] to the metadata";
    PkceWithoutS256 "pkce-without-s256" "discovery.pkce" Wrong AuthServer Once Both
        "support S256, and list it in code_challenge_methods_supported";

    MetadataNull "metadata-null" "discovery.fields" Wrong AuthServer Once Both
        "leave unset fields out instead of sending null";
    ResourceMetadataNull "resource-metadata-null" "discovery.fields" Wrong Server Once Both
        "leave unset fields out instead of sending null";
    ResponseTypesUnlisted "response-types-unlisted" "discovery.fields" Wrong AuthServer Once Both
        "add \"response_types_supported\": [\"code\"] to the metadata";
    MetadataShape "metadata-shape" "discovery.fields" Shape AuthServer Once Both
        "serve the metadata as application/json, with each field in the form that RFC 8414 gives it";
    ResourceMetadataShape "resource-metadata-shape" "discovery.fields" Shape Server Once Both
        "serve the metadata as application/json, with each field in the form that RFC 9728 gives it";

    RegistrationStatus "registration-status" "register.answer" Wrong AuthServer Once Both
        "answer a registration with 201";
    RegistrationNull "registration-null" "register.answer" Wrong AuthServer Once Both
        "leave unset fields out instead of sending null";
    RegistrationEmpty "registration-empty" "register.answer" Wrong AuthServer Once Both
        "leave unset fields out instead of sending empty strings";
    RegistrationBare "registration-bare" "register.answer" Wrong AuthServer Once Both
        "return all registered metadata, redirect_uris included";
    RegistrationShape "registration-shape" "register.answer" Shape AuthServer Once Both
        "answer with JSON, and give each field the form that RFC 7591 gives it";

    TokenTypeMissing "token-type-missing" "token.answer" Wrong AuthServer Once Both
        "add \"token_type\": \"Bearer\"";
    TokenExpiryText "token-expiry-text" "token.answer" Wrong AuthServer Once Both
        "send expires_in as a whole number";
    TokenTypeOther "token-type-other" "token.answer" Wrong AuthServer Once Both
        "issue bearer tokens, with \"token_type\": \"Bearer\"";
    TokenNull "token-null" "token.answer" Wrong AuthServer Once Both
        "leave unset fields out instead of sending null";
    TokenScopeList "token-scope-list" "token.answer" Wrong AuthServer Once Both
        "send `scope` as one string, separated by spaces";
    TokenShape "token-shape" "token.answer" Shape AuthServer Once Both
        "answer with 200 and JSON, and give each field the form that RFC 6749 gives it";

    TokenFirstUseRefused "token-first-use-refused" "token.first-use" Wrong Server Once Both
        "accept a token from the moment it is issued: check clock skew, and replication between nodes";

    DiscoverCrashes "discover-crashes" "initialize.fallback" Wrong Server Once Both
        "answer an unknown method with a JSON-RPC error, not a 5xx status";

    DiscoverDisowns "discover-disowns" "initialize.fallback" Legal Server Once Both
        "serve 2026-07-28, or answer server/discover with the JSON-RPC error -32601";
    DiscoverEndsProcess "discover-ends-process" "stdio.discover" Wrong Server Once Both
        "answer a request that comes before initialize with a JSON-RPC error, and keep running";
    DiscoverIgnored "discover-ignored" "stdio.discover" Wrong Server Once Both
        "answer an unknown method with a JSON-RPC error: clients wait seconds for it at every start";

    StdoutNoise "stdout-noise" "stdio.stdout" Wrong Server Once Both
        "write logs to stderr: stdout is for JSON-RPC messages alone";

    OldVersion "old-version" "initialize.fallback" Legal Server Once Legacy
        "upgrade the server's SDK to speak 2025-03-26 or later";
    LegacyTransport "legacy-transport" "initialize.fallback" Wrong Server Once Legacy
        "serve Streamable HTTP; the HTTP+SSE transport is deprecated";

    IdAsString "id-as-string" "protocol.results" Wrong Server Once Both
        "return each request's id unchanged, a number as a number";
    ModernFieldsMissing "modern-fields-missing" "protocol.results" Wrong Server Once Modern
        "send resultType on every 2026-07-28 result, and ttlMs and cacheScope on lists; or stop offering that version";
    ErrorBesideResult "error-beside-result" "protocol.results" Wrong Server Once Both
        "send either `result` or `error`, and leave the other out";
    LoneSurrogate "lone-surrogate" "protocol.results" Wrong Server Once Both
        "cut text between characters, never inside a surrogate pair";
    ServerInfoIncomplete "server-info-incomplete" "protocol.results" Wrong Server Once Legacy
        "give serverInfo a name and a version, both strings";
    CapabilityNotObject "capability-not-object" "protocol.results" Wrong Server Once Legacy
        "declare each capability as an object, if only {}, and leave out those that you lack";
    HandshakeNull "handshake-null" "protocol.results" Wrong Server Once Legacy
        "leave unset fields out instead of sending null";
    CallResultNull "call-result-null" "protocol.results" Wrong Server Once Both
        "leave unset fields out instead of sending null";
    ResultShape "result-shape" "protocol.results" Shape Server Once Both
        "give each named field the form that belongs there; leave it out if it is optional or unknown";
    OutputFormat "output-format" "protocol.results" Legal Tool Once Both
        "return values that fit the `format` in the outputSchema, or take that keyword out";

    CapabilityUnserved "capability-unserved" "protocol.capabilities" Shape Server Once Both
        "answer the request, if only with an empty result, or do not declare the capability";

    Notification200 "notification-200" "initialize.notification" Wrong Server Once Legacy
        "answer a notification with 202 and no body";
    Notification204 "notification-204" "initialize.notification" Wrong Server Once Legacy
        "answer a notification with 202 and no body";
    NotificationShape "notification-shape" "initialize.notification" Shape Server Once Legacy
        "answer a notification with 202 and no body";

    Stream404 "stream-404" "protocol.stream" Wrong Server Once Legacy
        "answer GET with an event stream, or with 405";
    StreamRefused "stream-refused" "protocol.stream" Wrong Server Once Legacy
        "answer GET with an event stream, or with 405";
    StreamRefusesToken "stream-refuses-token" "protocol.stream" Wrong ServerOrProxy Once Legacy
        "read the token on GET as on POST, and answer with an event stream or 405: a 401 ends the client's sign-in";
    StreamNotEvents "stream-not-events" "protocol.stream" Wrong Server Once Legacy
        "answer GET with an event stream, or with 405";
    StreamHeld "stream-held" "protocol.stream" Wrong ServerOrProxy Once Legacy
        "flush a stream's headers at once, and turn off the proxy's buffering and compression for text/event-stream";

    ToolsUndeclared "tools-undeclared" "tools.declared" Wrong Server Once Both
        "declare \"tools\": {} in the server's capabilities";

    CursorNull "cursor-null" "tools.paging" Wrong Server Once Both
        "leave nextCursor out on the last page";
    CursorEmpty "cursor-empty" "tools.paging" Wrong Server Once Both
        "leave nextCursor out on the last page";
    CursorRepeats "cursor-repeats" "tools.paging" Wrong Server Once Both
        "honour `cursor`, and leave nextCursor out on the last page";
    LaterPagesUnread "later-pages-unread" "tools.paging" Lossy Server Once Both
        "return every tool on the first page";

    ToolNameless "tool-nameless" "tools.definition" Wrong Tool EachTool Both
        "give every tool a name";
    ToolNull "tool-null" "tools.definition" Wrong Tool EachTool Both
        "leave unset fields out instead of sending null";
    InputSchemaMissing "input-schema-missing" "tools.definition" Wrong Tool EachTool Both
        "give the tool an inputSchema, if only {\"type\": \"object\"}";
    InputSchemaUntyped "input-schema-untyped" "tools.definition" Wrong Tool EachTool Both
        "set \"type\": \"object\" at the root of inputSchema";
    OutputSchemaNotObject "output-schema-not-object" "tools.definition" Wrong Tool EachTool Legacy
        "wrap the result in an object: before 2026-07-28 an outputSchema must have \"type\": \"object\"";
    HeaderAnnotation "header-annotation" "tools.definition" Wrong Tool EachTool Modern
        "put x-mcp-header only on string, integer or boolean properties, each with a distinct, valid header name";
    ToolShape "tool-shape" "tools.definition" Shape Tool EachTool Both
        "give each field of the tool the form that belongs there, or leave it out if it is optional";

    NameDuplicate "name-duplicate" "tools.names" Wrong Tool EachTool Both
        "give each tool a name of its own";
    NameCollides "name-collides" "tools.names" Legal Tool EachTool Both
        "give the tools names that differ in more than their punctuation";
    NameCharacters "name-characters" "tools.names" Legal Tool EachTool Both
        "use only letters, digits, _ and - in tool names";
    NameLong "name-long" "tools.names" Legal Tool EachTool Both
        "keep tool names to 64 characters";
    PropertyName "property-name" "tools.names" Legal Tool EachTool Both
        "name arguments with at most 64 letters, digits, _, . and -";

    TupleInput "tuple-input" "tools.schema-subset" Legal Tool EachTool Both
        "use an object, or an array of one type, in place of the tuple";
    TupleOutput "tuple-output" "tools.schema-subset" Legal Tool EachTool Modern
        "write the tuple with prefixItems, and leave $schema out";
    RootCombinator "root-combinator" "tools.schema-subset" Legal Tool EachTool Both
        "move the alternatives into a property, or split the tool";
    ArrayWithoutItems "array-without-items" "tools.schema-subset" Legal Tool EachTool Both
        "give every array an `items` schema";
    UnicodePattern "unicode-pattern" "tools.schema-subset" Legal Tool EachTool Both
        "write the pattern without \\p{…}, or leave it out and check the value in the tool";
    EnumValue "enum-value" "tools.schema-subset" Legal Tool EachTool Both
        "use only non-empty strings in enums";
    TypeList "type-list" "tools.schema-subset" Legal Tool EachTool Both
        "give each property a single type";
    RefWithSiblings "ref-with-siblings" "tools.schema-subset" Legal Tool EachTool Both
        "inline the referenced schema";
    ExclusiveBound "exclusive-bound" "tools.schema-subset" Legal Tool EachTool Both
        "use minimum and maximum in place of exclusive bounds";
    OutputSchemaDraft07 "output-schema-draft-07" "tools.schema-subset" Legal Tool EachTool Both
        "leave $schema out of outputSchema, or declare 2020-12";
    RemoteRef "remote-ref" "tools.schema-subset" Wrong Tool EachTool Both
        "inline the schema, or move it under $defs: clients do not fetch a $ref";
}
