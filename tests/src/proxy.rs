//! A loopback proxy that breaks chosen calls, in any protocol whose two sides take turns.
//!
//! A call is whatever a client sends between two of the server's answers.

use std::collections::HashMap;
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

/// How a call begins in Thrift's binary protocol. The length of its name and the name follow.
const THRIFT_CALL: [u8; 4] = [0x80, 1, 0, 1];

/// A request has ended when its client is quiet for this long.
const QUIET: Duration = Duration::from_millis(50);

/// What becomes of a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// The connection closes before the server sees the call.
    LoseRequest,
    /// The client gets this answer, and the server never sees the call.
    Refuse(&'static str),
    /// Like `Refuse`, and so is every later call.
    Lockout(&'static str),
    /// The connection closes once the server has carried the call out.
    LoseReply,
    /// Like `LoseReply`, and every later call loses its request.
    Outage,
    /// The server carries the call out, but its answer never comes.
    Hang,
    /// The connection closes, and the call reaches the server only at [`Proxy::heal`].
    Late,
    /// A Thrift server is asked for a method that it does not have.
    UnknownMethod,
}

/// Whether an HTTP request that begins with `start` changes something.
pub fn is_change(start: &[u8]) -> bool {
    ["PUT /", "POST /", "DELETE /"].iter().any(|method| start.starts_with(method.as_bytes()))
}

#[derive(Default)]
struct Method {
    calls: usize,
    /// A fault, and how many more calls get it.
    planned: Option<(Fault, usize)>,
}

#[derive(Default)]
struct State {
    calls: usize,
    counts: Option<fn(&[u8]) -> bool>,
    planned: Option<(Fault, usize)>,
    methods: HashMap<String, Method>,
    /// What becomes of every call until the proxy is healed.
    lasting: Option<Fault>,
    held: Option<(TcpStream, Vec<u8>)>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    struck: watch::Sender<bool>,
}

/// Dropping it closes its port and connections.
pub struct Proxy {
    /// The server's URL, with the proxy's port.
    pub url: String,
    shared: Arc<Shared>,
    connections: Arc<Mutex<JoinSet<std::io::Result<()>>>>,
    _listener: JoinSet<()>,
}

impl Proxy {
    /// In front of the server on loopback that `url` names.
    pub async fn to(url: &str) -> Self {
        let rest = &url[url.find("127.0.0.1:").unwrap()..];
        let server = rest.split(['/', '?']).next().unwrap().to_owned();
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = url.replacen(&server, &socket.local_addr().unwrap().to_string(), 1);
        let (shared, connections) = (Arc::<Shared>::default(), Arc::<Mutex<JoinSet<_>>>::default());
        let (state, open) = (Arc::clone(&shared), Arc::clone(&connections));
        let mut listener = JoinSet::new();
        listener.spawn(async move {
            while let Ok((client, _)) = socket.accept().await {
                let mut open = open.lock().unwrap();
                while open.try_join_next().is_some() {}
                open.spawn(relay(client, server.clone(), Arc::clone(&state)));
            }
        });
        Self { url, shared, connections, _listener: listener }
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

    /// How many calls of a Thrift method have come.
    pub fn calls_of(&self, method: &str) -> usize {
        self.shared.state.lock().unwrap().methods.get(method).map_or(0, |method| method.calls)
    }

    /// Breaks the next `times` calls of a Thrift method.
    pub fn inject_into(&self, method: &str, fault: Fault, times: usize) {
        let mut state = self.shared.state.lock().unwrap();
        state.methods.entry(method.into()).or_default().planned = Some((fault, times));
    }

    /// Closes every connection, as a server that restarts does.
    pub async fn restart(&self) {
        let mut connections = std::mem::take(&mut *self.connections.lock().unwrap());
        connections.shutdown().await;
    }

    /// Also loses every later call. The port stays taken, so that no other test gets them.
    pub async fn stop(&self) {
        self.shared.state.lock().unwrap().lasting = Some(Fault::LoseRequest);
        self.restart().await;
    }

    /// Waits until the fault has struck.
    pub async fn struck(&self) {
        self.shared.struck.subscribe().wait_for(|struck| *struck).await.unwrap();
    }

    /// Ends the fault, and tells whether it struck.
    pub async fn heal(&self) -> bool {
        let held = {
            let mut state = self.shared.state.lock().unwrap();
            (state.planned, state.lasting) = (None, None);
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
        if self.lasting.is_some() || self.counts.is_some_and(|counts| !counts(start)) {
            return self.lasting;
        }
        self.calls += 1;
        let due = self.planned.take_if(|(_, before)| *before < self.calls);
        let fault = self.observe_method(start).or(due.map(|(fault, _)| fault))?;
        self.lasting = match fault {
            Fault::Outage => Some(Fault::LoseRequest),
            Fault::Lockout(answer) => Some(Fault::Refuse(answer)),
            _ => None,
        };
        Some(fault)
    }

    fn observe_method(&mut self, start: &[u8]) -> Option<Fault> {
        let (length, rest) = start.strip_prefix(&THRIFT_CALL)?.split_first_chunk()?;
        let name = String::from_utf8_lossy(rest.get(..u32::from_be_bytes(*length) as usize)?);
        let method = self.methods.entry(name.into()).or_default();
        method.calls += 1;
        let (fault, times) = method.planned.as_mut()?;
        *times = times.checked_sub(1)?;
        Some(*fault)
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
                let bytes = &mut request[..length?];
                if bytes.is_empty() {
                    return Ok(());
                } else if std::mem::take(&mut is_answered) {
                    fault = shared.state.lock().unwrap().observe(bytes);
                }
                match fault {
                    None | Some(Fault::LoseReply | Fault::Outage | Fault::Hang) => {}
                    Some(Fault::UnknownMethod) => (bytes[8], fault) = (b'X', None),
                    Some(fault) => return withhold(fault, client, server, bytes.to_vec(), &shared).await,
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
    if let Fault::Refuse(answer) | Fault::Lockout(answer) = fault {
        client.write_all(answer.as_bytes()).await?;
    }
    Ok(())
}
