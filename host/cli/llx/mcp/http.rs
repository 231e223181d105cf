//! The flags of `llx mcp --http`.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use clap::Args;
use url::Host;

use crate::cli::llx::Error;
use crate::cli::terminal::StderrWriter;
use crate::config::Config;
use crate::mcp::TOKEN_VARIABLE;
use crate::mcp::server::{HttpListener, HttpOptions, ListenError};
use crate::redactor::Secret;

#[derive(Args)]
#[command(next_help_heading = "HTTP")]
pub struct HttpFlags {
    /// Serve streamable HTTP at /mcp on this PORT or IP:PORT; the bearer token is LLX_MCP_TOKEN, or is generated
    #[arg(long, value_name = "ADDRESS", value_parser = parse_address)]
    http: Option<SocketAddr>,

    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires_all = ["http", "tls_key"])]
    tls_cert: Option<PathBuf>,

    /// The PEM private key of --tls-cert
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// Allow any address without TLS, behind a reverse proxy that serves HTTPS under this host name
    #[arg(long, value_name = "HOST", requires = "http", value_parser = Host::parse)]
    behind_proxy: Option<Host>,
}

impl HttpFlags {
    /// Returns `None` without `--http`. Otherwise prints the URL, and the token if it is generated.
    pub async fn bind_listener(&self, config: &Config) -> Result<Option<HttpListener>, Error> {
        let Some(address) = self.http else { return Ok(None) };
        let configured_token = config.environment.get(TOKEN_VARIABLE);
        let token = match &configured_token {
            Some(token) if token.bytes().all(|byte| byte.is_ascii_graphic()) => Secret::new(token),
            Some(_) => {
                let message = format!("{TOKEN_VARIABLE} must be printable ASCII without spaces.");
                return Err(Error::Usage(message));
            }
            None => Secret::new(hex::encode(rand::random::<[u8; 32]>())),
        };
        let options = HttpOptions {
            address,
            token: token.clone(),
            tls_paths: self.tls_cert.clone().zip(self.tls_key.clone()),
            proxy_host: self.behind_proxy.as_ref().map(Host::to_string),
        };
        let listener = HttpListener::bind(options).await.map_err(|error| match error {
            ListenError::Unencrypted(_) => {
                Error::Usage(format!("{error} Pass --tls-cert and --tls-key, or --behind-proxy."))
            }
            _ => Error::Usage(error.to_string()),
        })?;
        let mut stderr = StderrWriter::new(config);
        stderr.write_line(&format!("Serving MCP at {}", listener.url));
        if configured_token.is_none() {
            stderr.write_line(&format!("Bearer token: {}", token.expose()));
        }
        config.redactor.add_secrets([token]);
        Ok(Some(listener))
    }
}

fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>();
    let address = port.map(|port| (Ipv4Addr::LOCALHOST, port).into()).or_else(|_| text.parse());
    address.map_err(|_| "expected PORT or IP:PORT, such as 127.0.0.1:8080")
}
