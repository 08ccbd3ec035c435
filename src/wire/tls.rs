//! TLS settings that remember what each host presented, and words for a failed handshake.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::{Arc, Mutex, OnceLock};

use jiff::Timestamp;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use x509_parser::extensions::GeneralName;

use crate::base::{lock, text};
use crate::model::record::Certificate;

/// How the texts for Apple's `errSecNotTrusted` and Windows's `CERT_E_CHAINING` end.
const NO_TRUSTED_ROOT: [&str; 2] = [": -67843", "(os error -2146762486)"];

/// The system's verifier, once it has been loaded.
type Platform = OnceLock<Result<rustls_platform_verifier::Verifier, Error>>;

/// Verifies as the system does, with the roots of `--ca-cert` added, and keeps a summary of each host's certificate.
#[derive(Debug)]
pub struct Verifier {
    provider: Arc<CryptoProvider>,
    extra_roots: Vec<CertificateDer<'static>>,
    /// Loading the system's roots is slow and can fail, so it waits for the first handshake.
    platform: Arc<Platform>,
    seen: Mutex<BTreeMap<String, Certificate>>,
}

impl Verifier {
    pub fn new(extra_roots: Vec<CertificateDer<'static>>) -> Arc<Self> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let platform = shared_platform(&extra_roots);
        Arc::new(Self { provider, extra_roots, platform, seen: Mutex::default() })
    }

    pub fn client_config(self: &Arc<Self>) -> Result<ClientConfig, Error> {
        let builder =
            ClientConfig::builder_with_provider(self.provider.clone()).with_safe_default_protocol_versions()?;
        let mut config = builder.dangerous().with_custom_certificate_verifier(self.clone()).with_no_client_auth();
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(config)
    }

    pub fn certificates(&self) -> BTreeMap<String, Certificate> {
        lock(&self.seen).clone()
    }

    /// Says why the handshake with `host` failed.
    pub fn describe(&self, host: &str, error: &Error) -> String {
        use CertificateError as Bad;
        let seen = lock(&self.seen).get(host.trim_matches(['[', ']'])).cloned();
        let (Error::InvalidCertificate(problem), Some(leaf)) = (error, seen) else {
            return format!("the TLS handshake with {host} failed: {error}");
        };
        let problem = match problem {
            Bad::Expired | Bad::ExpiredContext { .. } => format!("expired on {}", leaf.expires.strftime("%F")),
            Bad::NotValidYet | Bad::NotValidYetContext { .. } => "is not valid yet".to_owned(),
            Bad::NotValidForName | Bad::NotValidForNameContext { .. } => {
                format!("is for another name: {}", text::list(&leaf.names))
            }
            _ if leaf.self_signed => "is self-signed, so no client trusts it".to_owned(),
            Bad::UnknownIssuer if leaf.intermediates == 0 => format!(
                "comes without its chain: no intermediate was sent, and its issuer ({}) is not a trusted root",
                leaf.issuer
            ),
            Bad::UnknownIssuer => format!("has a chain that leads to no trusted root (issuer {})", leaf.issuer),
            other => format!("is invalid: {other}"),
        };
        format!("the certificate of {host} {problem}")
    }

    /// `openssl req -x509` marks a certificate as a CA, which path building refuses as a leaf.
    /// Given with `--ca-cert`, that very certificate is trusted while its name and dates hold.
    ///
    /// `refusal` is the system's verdict, which stands for any other certificate.
    fn verify_pinned(
        &self,
        leaf: &CertificateDer<'_>,
        name: &ServerName<'_>,
        now: UnixTime,
        refusal: Error,
    ) -> Result<ServerCertVerified, Error> {
        let is_pinned = self.extra_roots.iter().any(|root| root.as_ref() == leaf.as_ref());
        if !is_pinned {
            return Err(refusal);
        }
        let Ok((_, parsed)) = x509_parser::parse_x509_certificate(leaf) else { return Err(refusal) };
        let now = i64::try_from(now.as_secs()).unwrap_or(i64::MAX);
        if now >= parsed.validity().not_after.timestamp() {
            return Err(refusal);
        }
        if now < parsed.validity().not_before.timestamp() {
            return Err(CertificateError::NotValidYet.into());
        }
        rustls::client::verify_server_name(&leaf.try_into()?, name)?;
        Ok(ServerCertVerified::assertion())
    }
}

/// macOS and Windows give some refusals only as a text with a code, and Windows calls any wrong date expired.
fn in_common_terms(refusal: Error, leaf: &[u8], now: UnixTime) -> Error {
    let words = match &refusal {
        Error::InvalidCertificate(CertificateError::Other(other)) => other.to_string(),
        Error::InvalidCertificate(CertificateError::Expired) => String::new(),
        _ => return refusal,
    };
    if let Ok((_, parsed)) = x509_parser::parse_x509_certificate(leaf) {
        let now = i64::try_from(now.as_secs()).unwrap_or(i64::MAX);
        if now > parsed.validity().not_after.timestamp() {
            return CertificateError::Expired.into();
        }
        if now < parsed.validity().not_before.timestamp() {
            return CertificateError::NotValidYet.into();
        }
    }
    if NO_TRUSTED_ROOT.iter().any(|code| words.ends_with(code)) {
        return CertificateError::UnknownIssuer.into();
    }
    refusal
}

/// The runs of a fleet have the same roots, and load them once.
fn shared_platform(extra_roots: &[CertificateDer<'static>]) -> Arc<Platform> {
    static LATEST: Mutex<Option<(Vec<CertificateDer<'static>>, Arc<Platform>)>> = Mutex::new(None);
    let mut latest = lock(&LATEST);
    if let Some((roots, platform)) = &*latest
        && roots == extra_roots
    {
        return platform.clone();
    }
    let platform: Arc<Platform> = Arc::default();
    *latest = Some((extra_roots.to_vec(), platform.clone()));
    platform
}

fn name_as_text(name: &GeneralName<'_>) -> String {
    match name {
        GeneralName::DNSName(name) => (*name).to_owned(),
        GeneralName::IPAddress([a, b, c, d]) => Ipv4Addr::new(*a, *b, *c, *d).to_string(),
        GeneralName::IPAddress(bytes) => match <[u8; 16]>::try_from(*bytes) {
            Ok(octets) => Ipv6Addr::from(octets).to_string(),
            Err(_) => name.to_string(),
        },
        other => other.to_string(),
    }
}

fn summarize(der: &[u8], intermediates: usize, trusted: bool) -> Option<Certificate> {
    let (_, leaf) = x509_parser::parse_x509_certificate(der).ok()?;
    let alternatives = leaf.subject_alternative_name().ok().flatten();
    let names = alternatives.iter().flat_map(|extension| &extension.value.general_names);
    Some(Certificate {
        issuer: leaf.issuer().to_string(),
        names: names.map(name_as_text).collect(),
        expires: Timestamp::from_second(leaf.validity().not_after.timestamp()).unwrap_or(Timestamp::MAX),
        self_signed: leaf.issuer() == leaf.subject(),
        intermediates,
        trusted,
    })
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let platform = self.platform.get_or_init(|| {
            rustls_platform_verifier::Verifier::new_with_extra_roots(self.extra_roots.clone(), self.provider.clone())
        });
        let platform = platform.as_ref().map_err(Clone::clone)?;
        let verdict = match platform.verify_server_cert(leaf, intermediates, name, ocsp, now) {
            Ok(verified) => Ok(verified),
            Err(refusal) => self.verify_pinned(leaf, name, now, in_common_terms(refusal, leaf, now)),
        };
        if let Some(summary) = summarize(leaf, intermediates.len(), verdict.is_ok()) {
            lock(&self.seen).insert(name.to_str().into_owned(), summary);
        }
        verdict
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, leaf, signed, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, leaf, signed, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, date_time_ymd};

    use super::*;

    /// Verifies on a date, for `host`, a pinned certificate for `a.test` that holds in 2030 and is marked as a CA.
    fn verify_pinned_on(date: &str, host: &'static str) -> Result<(), String> {
        let mut params = CertificateParams::new(["a.test".to_owned()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.not_before = date_time_ymd(2030, 1, 1);
        params.not_after = date_time_ymd(2031, 1, 1);
        let leaf = params.self_signed(&KeyPair::generate().unwrap()).unwrap().der().clone();
        let now: Timestamp = format!("{date}T00:00:00Z").parse().unwrap();
        let now = UnixTime::since_unix_epoch(Duration::from_secs(now.as_second().unsigned_abs()));

        let verifier = Verifier::new(vec![leaf.clone()]);
        let verdict = verifier.verify_server_cert(&leaf, &[], &host.try_into().unwrap(), &[], now);
        assert_eq!(verifier.certificates()[host].trusted, verdict.is_ok());
        match verdict {
            Ok(_) => Ok(()),
            Err(error) => Err(verifier.describe(host, &error)),
        }
    }

    #[test]
    fn a_pinned_certificate_that_is_not_valid_yet_is_refused() {
        assert_eq!(verify_pinned_on("2029-12-31", "a.test").unwrap_err(), "the certificate of a.test is not valid yet");
    }

    #[test]
    fn a_pinned_certificate_is_trusted_while_its_name_and_dates_hold() {
        assert_eq!(verify_pinned_on("2030-01-01", "a.test"), Ok(()));
        assert!(verify_pinned_on("2030-06-01", "b.test").unwrap_err().contains("is for another name: a.test"));
        assert!(verify_pinned_on("2031-01-02", "a.test").unwrap_err().contains("expired on 2031-01-01"));
    }

    #[test]
    fn the_refusals_of_macos_and_windows_get_their_cause() {
        use CertificateError as Bad;
        let mut params = CertificateParams::new(["a.test".to_owned()]).unwrap();
        params.not_before = date_time_ymd(2030, 1, 1);
        params.not_after = date_time_ymd(2031, 1, 1);
        let leaf = params.self_signed(&KeyPair::generate().unwrap()).unwrap();
        let text = |words: &str| Bad::Other(rustls::OtherError(Arc::new(std::io::Error::other(words))));
        let cause = |refusal: Bad, year: u64| {
            let midyear = Duration::from_secs(((year - 1970) * 365 + 180) * 86_400);
            in_common_terms(refusal.into(), leaf.der(), UnixTime::since_unix_epoch(midyear))
        };
        assert_eq!(cause(text("expired: -67818"), 2031), Bad::Expired.into());
        assert_eq!(cause(Bad::Expired, 2029), Bad::NotValidYet.into());
        assert_eq!(cause(text("not trusted: -67843"), 2030), Bad::UnknownIssuer.into());
        assert_eq!(cause(text("no chain (os error -2146762486)"), 2030), Bad::UnknownIssuer.into());
        assert!(matches!(cause(text("weak key: -1"), 2030), Error::InvalidCertificate(Bad::Other(_))));
        assert_eq!(cause(Bad::NotValidForName, 2031), Bad::NotValidForName.into());
    }

    #[test]
    fn an_address_in_a_certificate_is_written_as_people_write_it() {
        assert_eq!(name_as_text(&GeneralName::IPAddress(&[127, 0, 0, 1])), "127.0.0.1");
        assert_eq!(name_as_text(&GeneralName::IPAddress(&Ipv6Addr::LOCALHOST.octets())), "::1");
    }
}
