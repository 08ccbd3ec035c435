//! TLS for the demo, with a chain made on the spot: root, intermediate, leaf.

use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::serve::Listener;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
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
    params
}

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
