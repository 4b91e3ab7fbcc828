//! A loopback proxy that breaks one chosen call, in any protocol whose two sides take turns.
//!
//! A call is whatever a client sends between two of the server's answers. The calls to all the
//! servers behind one proxy are counted together.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout;

/// An HTTP answer that clients do not try again after.
pub const FORBIDDEN: &str =
    "HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";

/// A request has ended when its client is quiet for this long.
const QUIET: Duration = Duration::from_millis(50);

/// What becomes of a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// The connection closes before the server sees the call.
    LoseRequest,
    /// The client gets this answer, and the server never sees the call.
    Refuse(&'static str),
    /// The connection closes once the server has carried the call out.
    LoseReply,
    /// Like `LoseReply`, and every later call loses its request.
    Outage,
    /// The server carries the call out, but its answer never comes.
    Hang,
    /// The connection closes, and the call reaches the server only at [`Proxy::heal`].
    Late,
}

#[derive(Default)]
struct State {
    calls: usize,
    counts: Option<fn(&[u8]) -> bool>,
    planned: Option<(Fault, usize)>,
    is_down: bool,
    held: Option<(TcpStream, Vec<u8>)>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    struck: watch::Sender<bool>,
}

/// Dropping it closes its ports and connections.
#[derive(Default)]
pub struct Proxy {
    shared: Arc<Shared>,
    listeners: JoinSet<()>,
}

impl Proxy {
    /// `url`, of a server on loopback, with the port at which this proxy now leads to it.
    pub async fn route(&mut self, url: &str) -> String {
        let rest = &url[url.find("127.0.0.1:").unwrap()..];
        let server = rest.split(['/', '?']).next().unwrap().to_owned();
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let routed = url.replacen(&server, &socket.local_addr().unwrap().to_string(), 1);
        let shared = Arc::clone(&self.shared);
        self.listeners.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = socket.accept().await {
                while connections.try_join_next().is_some() {}
                connections.spawn(relay(client, server.clone(), Arc::clone(&shared)));
            }
        });
        routed
    }

    /// Counts and breaks only the calls whose first bytes pass `test`.
    pub fn only(&self, test: fn(&[u8]) -> bool) {
        self.shared.state.lock().unwrap().counts = Some(test);
    }

    /// How many calls have come.
    pub fn calls(&self) -> usize {
        self.shared.state.lock().unwrap().calls
    }

    /// Lets `passing` more calls through, and breaks the next.
    pub fn inject(&self, fault: Fault, passing: usize) {
        let mut state = self.shared.state.lock().unwrap();
        state.planned = Some((fault, state.calls + passing));
    }

    /// Waits until the fault has struck.
    pub async fn struck(&self) {
        self.shared.struck.subscribe().wait_for(|struck| *struck).await.unwrap();
    }

    /// Ends the fault, and tells whether it struck.
    pub async fn heal(&self) -> bool {
        let held = {
            let mut state = self.shared.state.lock().unwrap();
            (state.planned, state.is_down) = (None, false);
            state.held.take()
        };
        if let Some((mut server, request)) = held
            && server.write_all(&request).await.is_ok()
        {
            // Some calls have no answer.
            _ = timeout(Duration::from_secs(10), server.read(&mut [0])).await;
        }
        self.shared.struck.send_replace(false)
    }
}

impl State {
    /// Notes the call that `start` begins, and returns its fault.
    fn observe(&mut self, start: &[u8]) -> Option<Fault> {
        if self.is_down {
            return Some(Fault::LoseRequest);
        } else if self.counts.is_some_and(|counts| !counts(start)) {
            return None;
        }
        self.calls += 1;
        let (fault, _) = self.planned.take_if(|(_, before)| *before < self.calls)?;
        self.is_down = fault == Fault::Outage;
        Some(fault)
    }
}

async fn relay(mut client: TcpStream, server: String, shared: Arc<Shared>) -> std::io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut request, mut reply) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    let (mut is_answered, mut fault) = (true, None);
    loop {
        tokio::select! {
            length = client.read(&mut request) => {
                let bytes = &request[..length?];
                if bytes.is_empty() {
                    return Ok(());
                } else if std::mem::take(&mut is_answered) {
                    fault = shared.state.lock().unwrap().observe(bytes);
                }
                if let Some(fault @ (Fault::LoseRequest | Fault::Refuse(_) | Fault::Late)) = fault {
                    return withhold(fault, client, server, bytes.to_vec(), &shared).await;
                }
                server.write_all(bytes).await?;
            }
            length = server.read(&mut reply) => {
                let bytes = &reply[..length?];
                if fault.is_some() {
                    shared.struck.send_replace(true);
                }
                if fault == Some(Fault::Hang) {
                    return client.read_to_end(&mut Vec::new()).await.map(drop);
                } else if bytes.is_empty() || fault.is_some() {
                    return Ok(());
                }
                is_answered = true;
                client.write_all(bytes).await?;
            }
        }
    }
}

async fn withhold(
    fault: Fault,
    mut client: TcpStream,
    server: TcpStream,
    mut request: Vec<u8>,
    shared: &Shared,
) -> std::io::Result<()> {
    if fault != Fault::LoseRequest {
        while let Ok(Ok(1..)) = timeout(QUIET, client.read_buf(&mut request)).await {}
    }
    if fault == Fault::Late {
        shared.state.lock().unwrap().held = Some((server, request));
    }
    shared.struck.send_replace(true);
    if let Fault::Refuse(answer) = fault {
        client.write_all(answer.as_bytes()).await?;
    }
    Ok(())
}
