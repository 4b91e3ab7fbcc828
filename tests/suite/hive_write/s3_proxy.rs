//! A loopback proxy in front of the test S3 server that stops a writer at a chosen step.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

/// A status that the client does not try again.
const REFUSAL: &[u8] = b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    /// One change is refused.
    Fail,
    /// No request arrives from then on, as if the writer had been killed.
    Kill,
}

#[derive(Default)]
struct State {
    /// The fault, and how many changes come before it.
    pending: Option<(Fault, usize)>,
    struck: Option<Fault>,
}

pub(super) struct S3Proxy {
    pub(super) endpoint: String,
    state: Arc<Mutex<State>>,
    _listener: JoinSet<()>,
}

impl S3Proxy {
    pub(super) async fn start() -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("http://{}", socket.local_addr().unwrap());
        let state = Arc::new(Mutex::default());
        let (shared, mut listener) = (Arc::clone(&state), JoinSet::new());
        listener.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = socket.accept().await {
                connections.spawn(relay(client, Arc::clone(&shared)));
            }
        });
        Self { endpoint, state, _listener: listener }
    }

    pub(super) fn inject(&self, fault: Fault, after_changes: usize) {
        self.state.lock().unwrap().pending = Some((fault, after_changes));
    }

    /// Ends the fault, and tells whether it struck.
    pub(super) fn heal(&self) -> bool {
        std::mem::take(&mut *self.state.lock().unwrap()).struck.is_some()
    }
}

impl State {
    fn refuses(&mut self, bytes: &[u8]) -> bool {
        let is_change =
            ["PUT /", "POST /", "DELETE /"].iter().any(|m| bytes.starts_with(m.as_bytes()));
        let is_read = bytes.starts_with(b"GET /") || bytes.starts_with(b"HEAD /");
        match &mut self.pending {
            Some((_, 0)) if is_change => {
                self.struck = self.pending.take().map(|(fault, _)| fault);
                return true;
            }
            Some((_, left)) if is_change => *left -= 1,
            _ => {}
        }
        (is_change || is_read) && self.struck == Some(Fault::Kill)
    }
}

async fn relay(mut client: TcpStream, state: Arc<Mutex<State>>) -> std::io::Result<()> {
    let endpoint = lakeway_tests::server("S3_ENDPOINT");
    let mut server = TcpStream::connect(endpoint.trim_start_matches("http://")).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut request, mut reply) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    loop {
        tokio::select! {
            length = client.read(&mut request) => {
                let bytes = &request[..length?];
                if bytes.is_empty() {
                    return Ok(());
                } else if state.lock().unwrap().refuses(bytes) {
                    client.write_all(REFUSAL).await?;
                    return client.read_to_end(&mut Vec::new()).await.map(drop);
                }
                server.write_all(bytes).await?;
            }
            length = server.read(&mut reply) => match length? {
                0 => return Ok(()),
                length => client.write_all(&reply[..length]).await?,
            }
        }
    }
}
