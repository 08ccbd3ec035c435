//! TLS for the demo, with a chain made on the spot: root, intermediate, leaf.

use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::serve::Listener;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use super::faults::{Certificate, PUBLIC_HOST};

const DAY: Duration = Duration::from_secs(86_400);
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(2);

pub struct TlsListener {
    tcp: TcpListener,
    acceptor: TlsAcceptor,
}

/// The listener, and its root certificate as PEM.
pub fn listener(tcp: TcpListener, kind: Certificate) -> Result<(TlsListener, String), Box<dyn Error>> {
    let root = CertifiedIssuer::self_signed(authority("Demo root"), KeyPair::generate()?)?;
    let intermediate = CertifiedIssuer::signed_by(authority("Demo intermediate"), KeyPair::generate()?, &root)?;
    let key = KeyPair::generate()?;
    let mut chain = vec![leaf(kind)?.signed_by(&key, &intermediate)?.der().clone()];
    if kind != Certificate::WithoutChain {
        chain.push(intermediate.der().clone());
    }
    let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
    Ok((TlsListener { tcp, acceptor: Arc::new(config).into() }, root.pem()))
}

fn authority(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params.use_authority_key_identifier_extension = true;
    params
}

/// Apple's systems take a server's certificate only if it says that it is one, lists its names as alternative names,
/// is signed with SHA-2, and holds for at most 825 days.
fn leaf(kind: Certificate) -> Result<CertificateParams, rcgen::Error> {
    let names = match kind {
        Certificate::Misnamed => vec!["other.test".to_owned()],
        Certificate::Public => vec!["127.0.0.1".to_owned(), PUBLIC_HOST.to_owned()],
        _ => vec!["127.0.0.1".to_owned()],
    };
    let now = SystemTime::now();
    let expiry = match kind {
        Certificate::Expired => now - DAY,
        Certificate::NearExpiry => now + DAY * 5,
        _ => now + DAY * 60,
    };
    let mut params = CertificateParams::new(names)?;
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    // Every demo's authorities have the same names, and a system may remember those of an earlier one.
    params.use_authority_key_identifier_extension = true;
    params.not_before = (now - DAY * 30).into();
    params.not_after = expiry.into();
    Ok(params)
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, peer) = Listener::accept(&mut self.tcp).await;
            stream.set_nodelay(true).ok();
            if let Ok(Ok(secured)) = tokio::time::timeout(HANDSHAKE_LIMIT, self.acceptor.accept(stream)).await {
                return (secured, peer);
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.tcp.local_addr()
    }
}

#[cfg(test)]
mod tests {
    use x509_parser::oid_registry::{OID_SIG_ECDSA_WITH_SHA256, OID_SIG_ECDSA_WITH_SHA384};

    use super::*;

    #[test]
    fn every_certificate_meets_apples_requirements() {
        use Certificate::{Expired, Good, Misnamed, NearExpiry, Public, WithoutChain};
        let issuer = CertifiedIssuer::self_signed(authority("Root"), KeyPair::generate().unwrap()).unwrap();
        for kind in [Good, Public, Expired, NearExpiry, Misnamed, WithoutChain] {
            let signed = leaf(kind).unwrap().signed_by(&KeyPair::generate().unwrap(), &issuer).unwrap();
            let (_, parsed) = x509_parser::parse_x509_certificate(signed.der()).unwrap();
            assert!(parsed.extended_key_usage().unwrap().unwrap().value.server_auth);
            assert!(parsed.subject_alternative_name().unwrap().is_some());
            let sha_2 = [OID_SIG_ECDSA_WITH_SHA256, OID_SIG_ECDSA_WITH_SHA384];
            assert!(sha_2.contains(&parsed.signature_algorithm.algorithm));
            let validity = parsed.validity();
            assert!(validity.not_after.timestamp() - validity.not_before.timestamp() <= 825 * 86_400);
        }
    }
}
