//! An HTTP/1.1 server for what wiremock cannot do: stalls, paced and truncated responses, and TLS.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;

use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::Request;
use super::server::Handler;

/// Returns the server's origin.
pub fn start_http(handler: Handler) -> String {
    format!("http://{}", start_listener(handler, None))
}

/// Returns the server's origin, and its certificate as PEM.
pub fn start_https(handler: Handler) -> (String, String) {
    let names = ["127.0.0.1", "api.test"].map(String::from);
    let identity = rcgen::generate_simple_self_signed(names).unwrap();
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    #[allow(deprecated, reason = "ring is the provider that the host is built with")]
    let config = ServerConfig::builder().with_no_client_auth();
    let config = config.with_single_cert(vec![identity.cert.der().clone()], key).unwrap();
    (format!("https://{}", start_listener(handler, Some(config.into()))), identity.cert.pem())
}

/// Returns the listener's address.
fn start_listener(handler: Handler, tls: Option<Arc<ServerConfig>>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for (index, socket) in listener.incoming().flatten().enumerate() {
            socket.set_nodelay(true).unwrap();
            let (handler, tls) = (handler.clone(), tls.clone());
            thread::spawn(move || match tls.map(|tls| ServerConnection::new(tls).unwrap()) {
                Some(tls) => serve_connection(StreamOwned::new(tls, socket), index, &handler),
                None => serve_connection(socket, index, &handler),
            });
        }
    });
    address
}

fn serve_connection(stream: impl Read + Write, index: usize, handler: &Handler) -> Option<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let request = read_request(&mut stream, index)?;
        handler(&request).write_to(stream.get_mut()).ok()?;
    }
}

fn read_request(stream: &mut impl BufRead, connection: usize) -> Option<Request> {
    let mut lines = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let request_line = lines.next()?;
    let mut words = request_line.split(' ').map(String::from);
    let (method, target) = (words.next()?, words.next()?);
    let parse_header = |line: String| {
        line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().into()))
    };
    let headers: HashMap<_, String> = lines.filter_map(parse_header).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |it| it.parse().unwrap())];
    stream.read_exact(&mut body).ok()?;
    Some(Request { method, target, headers, body, connection: Some(connection) })
}
