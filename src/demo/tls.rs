//! TLS for the demo, with a chain made on the spot: root, intermediate, leaf.

use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use super::faults::Certificate;

const DAY: Duration = Duration::from_secs(86_400);
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(2);

pub struct TlsListener(TcpListener, TlsAcceptor);

/// The listener, and its root certificate as PEM.
pub fn listener(tcp: TcpListener, kind: Certificate) -> Result<(TlsListener, String), Box<dyn Error>> {
    let authority = |name: &str| {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        params
    };
    let root = CertifiedIssuer::self_signed(authority("Demo root"), KeyPair::generate()?)?;
    let intermediate = CertifiedIssuer::signed_by(authority("Demo intermediate"), KeyPair::generate()?, &root)?;
    let mut params =
        CertificateParams::new([if kind == Certificate::Misnamed { "other.test" } else { "127.0.0.1" }.to_owned()])?;
    let now = SystemTime::now();
    params.not_before = (now - DAY * 30).into();
    params.not_after = match kind {
        Certificate::Expired => now - DAY,
        Certificate::NearExpiry => now + DAY * 5,
        _ => now + DAY * 60,
    }
    .into();
    let key = KeyPair::generate()?;
    let chain = [params.signed_by(&key, &intermediate)?.der().clone()]
        .into_iter()
        .chain((kind != Certificate::WithoutChain).then(|| intermediate.der().clone()));
    let builder = rustls::ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()?;
    let config = builder
        .with_no_client_auth()
        .with_single_cert(chain.collect(), PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
    Ok((TlsListener(tcp, Arc::new(config).into()), root.pem()))
}

impl axum::serve::Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, peer) = axum::serve::Listener::accept(&mut self.0).await;
            stream.set_nodelay(true).ok();
            if let Ok(Ok(secured)) = tokio::time::timeout(HANDSHAKE_LIMIT, self.1.accept(stream)).await {
                return (secured, peer);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
