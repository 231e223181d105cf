//! A scripted HTTP response.

use std::io::{self, Write};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use serde_json::Value;
use wiremock::ResponseTemplate;

#[derive(Clone, Default)]
pub struct Response {
    steps: Vec<Step>,
}

#[derive(Clone)]
enum Step {
    Head {
        status: u16,
        headers: Vec<(String, String)>,
    },
    Body(Vec<u8>),
    /// A whole response in its wire format.
    Serialized(Arc<[u8]>),
    Wait(Arc<dyn Fn() + Send + Sync>),
    /// Sends these bytes indefinitely, at this interval.
    Repeat(Vec<u8>, Duration),
    Disconnect,
}

impl Response {
    pub fn new(status: u16, content_type: &str) -> Self {
        let head = Step::Head { status, headers: Vec::new() };
        Self { steps: vec![head] }.header("content-type", content_type)
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(status, "application/json").body(body.to_string())
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        if let Some(Step::Head { headers, .. }) = self.steps.first_mut() {
            headers.push((name.into(), value.into()));
        }
        self
    }

    pub fn body(self, bytes: impl Into<Vec<u8>>) -> Self {
        self.add_step(Step::Body(bytes.into()))
    }

    /// Sends nothing more until `wait` returns.
    pub fn wait_for(self, wait: impl Fn() + Send + Sync + 'static) -> Self {
        self.add_step(Step::Wait(Arc::new(wait)))
    }

    pub fn pause(self, millis: u64) -> Self {
        self.wait_for(move || thread::sleep(Duration::from_millis(millis)))
    }

    /// Pauses before the head.
    pub fn delay_head(self, millis: u64) -> Self {
        let mut delayed = Self::default().pause(millis);
        delayed.steps.extend(self.steps);
        delayed
    }

    pub fn stall(self) -> Self {
        self.pause(3_600_000)
    }

    pub fn repeat(self, bytes: impl Into<Vec<u8>>, millis: u64) -> Self {
        self.add_step(Step::Repeat(bytes.into(), Duration::from_millis(millis)))
    }

    pub fn disconnect(self) -> Self {
        self.add_step(Step::Disconnect)
    }

    /// Serializes the response in advance, so that sending it takes one write.
    pub fn preserialize(self) -> Self {
        let mut bytes = Vec::new();
        self.write_to(&mut bytes).unwrap();
        Self { steps: vec![Step::Serialized(bytes.into())] }
    }

    /// Returns true if it is only a head and a body, which wiremock can send.
    pub(super) fn is_plain(&self) -> bool {
        matches!(&self.steps[..], [Step::Head { .. }, body @ ..]
            if body.iter().all(|step| matches!(step, Step::Body(_))))
    }

    pub(super) fn into_template(self) -> ResponseTemplate {
        let (mut template, mut body) = (None, Vec::new());
        for step in self.steps {
            match step {
                Step::Head { status, headers } => {
                    template = Some(ResponseTemplate::new(status).append_headers(headers))
                }
                Step::Body(bytes) => body.extend(bytes),
                _ => panic!("a response that stalls or is truncated needs Server::raw"),
            }
        }
        template.expect("a plain response has a head").set_body_bytes(body)
    }

    /// Consecutive steps without a wait between them are sent in one write.
    pub(super) fn write_to(self, stream: &mut impl Write) -> io::Result<()> {
        let encode_chunk =
            |bytes: &[u8]| [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat();
        let mut send = |bytes: Vec<u8>| stream.write_all(&bytes).and_then(|()| stream.flush());
        let mut pending = Vec::new();
        for step in self.steps {
            if !matches!(step, Step::Head { .. } | Step::Body(_)) {
                send(std::mem::take(&mut pending))?;
            }
            match step {
                Step::Head { status, headers } => {
                    write!(pending, "HTTP/1.1 {status} \r\ntransfer-encoding: chunked\r\n")?;
                    headers
                        .iter()
                        .try_for_each(|(name, value)| write!(pending, "{name}: {value}\r\n"))?;
                    pending.extend(b"\r\n");
                }
                Step::Body(bytes) if bytes.is_empty() => {}
                Step::Body(bytes) => pending.extend(encode_chunk(&bytes)),
                Step::Serialized(bytes) => return stream.write_all(&bytes),
                Step::Wait(wait) => wait(),
                Step::Repeat(bytes, interval) => loop {
                    send(encode_chunk(&bytes))?;
                    thread::sleep(interval);
                },
                Step::Disconnect => return Err(io::ErrorKind::ConnectionAborted.into()),
            }
        }
        pending.extend(encode_chunk(b""));
        send(pending)
    }

    fn add_step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }
}
