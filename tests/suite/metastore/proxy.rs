//! A loopback proxy in front of the test metastore that breaks chosen calls.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

/// How a call begins in Thrift's binary protocol. The length of its name and the name follow.
const CALL: [u8; 4] = [0x80, 1, 0, 1];

#[derive(Debug, Clone, Copy)]
pub(crate) enum Fault {
    /// The connection closes before the server sees the call.
    LoseRequest,
    /// The connection closes once the server has carried the call out.
    LoseReply,
    /// The call is swallowed, and the connection stays open.
    Hang,
    /// The server is asked for a method that it does not have.
    Unknown,
}

#[derive(Default)]
struct State {
    faults: Mutex<HashMap<String, (Fault, usize)>>,
    calls: watch::Sender<Vec<String>>,
    connections: Mutex<JoinSet<std::io::Result<()>>>,
}

pub(crate) struct Proxy {
    pub(crate) uri: String,
    state: Arc<State>,
    listener: JoinSet<()>,
}

impl Proxy {
    pub(crate) async fn start() -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let uri = format!("thrift://{}", socket.local_addr().unwrap());
        let state = Arc::new(State::default());
        let shared = Arc::clone(&state);
        let mut listener = JoinSet::new();
        listener.spawn(async move {
            while let Ok((client, _)) = socket.accept().await {
                shared.connections.lock().unwrap().spawn(relay(client, Arc::clone(&shared)));
            }
        });
        Self { uri, state, listener }
    }

    /// Breaks the next `times` calls of `method`.
    pub(crate) fn inject(&self, method: &str, fault: Fault, times: usize) {
        self.state.faults.lock().unwrap().insert(method.to_owned(), (fault, times));
    }

    pub(crate) fn count(&self, method: &str) -> usize {
        self.state.calls.borrow().iter().filter(|call| *call == method).count()
    }

    pub(crate) async fn wait_for(&self, method: &str, count: usize) {
        let mut calls = self.state.calls.subscribe();
        let seen = calls.wait_for(|calls| calls.iter().filter(|c| *c == method).count() >= count);
        tokio::time::timeout(std::time::Duration::from_secs(120), seen).await.unwrap().unwrap();
    }

    /// Closes every connection, as a server that restarts does.
    pub(crate) async fn restart(&self) {
        let mut connections = std::mem::take(&mut *self.state.connections.lock().unwrap());
        connections.shutdown().await;
    }

    /// Also refuses new connections. The port stays taken, so that no other test gets these calls.
    pub(crate) async fn stop(&self) {
        self.inject("set_ugi", Fault::LoseRequest, usize::MAX);
        self.restart().await;
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.listener.abort_all();
        self.state.connections.lock().unwrap().abort_all();
    }
}

impl State {
    /// Notes the call that `bytes` begin, if they do, and returns its fault.
    fn observe(&self, bytes: &[u8]) -> Option<Fault> {
        let (length, rest) = bytes.strip_prefix(&CALL)?.split_first_chunk()?;
        let method = String::from_utf8_lossy(&rest[..u32::from_be_bytes(*length) as usize]);
        self.calls.send_modify(|calls| calls.push(method.to_string()));
        let mut faults = self.faults.lock().unwrap();
        let (fault, times) = faults.get_mut(method.as_ref())?;
        *times = times.checked_sub(1)?;
        Some(*fault)
    }
}

async fn relay(mut client: TcpStream, state: Arc<State>) -> std::io::Result<()> {
    let mut server =
        TcpStream::connect(super::server_uri().trim_start_matches("thrift://")).await?;
    let (mut request, mut reply) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    let mut loses_reply = false;
    loop {
        tokio::select! {
            length = client.read(&mut request) => {
                let bytes = &mut request[..length?];
                match state.observe(bytes) {
                    _ if bytes.is_empty() => return Ok(()),
                    Some(Fault::LoseRequest) => return Ok(()),
                    Some(Fault::Hang) => continue,
                    Some(Fault::LoseReply) => loses_reply = true,
                    Some(Fault::Unknown) => bytes[8] = b'X',
                    None => {}
                }
                server.write_all(bytes).await?;
            }
            length = server.read(&mut reply) => match length? {
                length if length == 0 || loses_reply => return Ok(()),
                length => client.write_all(&reply[..length]).await?,
            }
        }
    }
}
