//! Opens the socket of the HTTP transport.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use super::access::AccessPolicy;
use super::endpoint::PATH;
use crate::redactor::Secret;

pub struct HttpOptions {
    pub address: SocketAddr,
    pub token: Secret,
    /// The PEM files of the certificate chain and of its private key.
    pub tls_paths: Option<(PathBuf, PathBuf)>,
    /// The public host name of a reverse proxy that terminates TLS.
    pub proxy_host: Option<String>,
}

pub struct HttpListener {
    /// The URL of the endpoint, with the port that was bound.
    pub url: String,
    pub(super) socket: TcpListener,
    pub(super) tls: Option<TlsAcceptor>,
    pub(super) access: AccessPolicy,
}

#[derive(Debug, thiserror::Error)]
pub enum ListenError {
    #[error("{0} is not a loopback address, so the token would cross the network without TLS.")]
    Unencrypted(SocketAddr),
    #[error("Cannot listen on {0}: {1}.")]
    Bind(SocketAddr, io::Error),
    #[error("Cannot read the PEM file {0}: {1}.")]
    Pem(PathBuf, pem::Error),
    #[error("Cannot use the certificate {0} with the key {1}: {2}.")]
    Certificate(PathBuf, PathBuf, rustls::Error),
}

impl HttpListener {
    pub async fn bind(options: HttpOptions) -> Result<Self, ListenError> {
        let HttpOptions { address, token, tls_paths, proxy_host } = options;
        if !address.ip().is_loopback() && tls_paths.is_none() && proxy_host.is_none() {
            return Err(ListenError::Unencrypted(address));
        }
        let identity = tls_paths.map(|(chain, key)| load_identity(&chain, &key)).transpose()?;
        let (tls, certificate) = identity.unzip();
        let to_error = |error| ListenError::Bind(address, error);
        let socket = TcpListener::bind(address).await.map_err(to_error)?;
        let address = socket.local_addr().map_err(to_error)?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        let access = AccessPolicy { token, address: address.ip(), certificate, proxy_host };
        Ok(Self { url: format!("{scheme}://{address}{PATH}"), socket, tls, access })
    }
}

/// Also returns the end-entity certificate.
fn load_identity(
    chain_path: &Path,
    key_path: &Path,
) -> Result<(TlsAcceptor, CertificateDer<'static>), ListenError> {
    let to_chain_error = |error| ListenError::Pem(chain_path.into(), error);
    let chain = CertificateDer::pem_file_iter(chain_path).and_then(Iterator::collect);
    let chain: Vec<_> = chain.map_err(to_chain_error)?;
    let certificate =
        chain.first().ok_or(pem::Error::NoItemsFound).map_err(to_chain_error)?.clone();
    let key = PrivateKeyDer::from_pem_file(key_path)
        .map_err(|error| ListenError::Pem(key_path.into(), error))?;
    #[allow(deprecated, reason = "ring is the provider that the host is built with")]
    let config = ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key);
    let config = config
        .map_err(|error| ListenError::Certificate(chain_path.into(), key_path.into(), error))?;
    Ok((Arc::new(config).into(), certificate))
}
