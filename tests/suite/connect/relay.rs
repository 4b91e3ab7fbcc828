//! A loopback relay in front of a test server, which can play a server that is away or busy.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

const BUSY: &[u8] =
    b"HTTP/1.1 429 Too Many Requests\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";

/// Dropping it cuts every connection.
pub(crate) struct Relay {
    pub(crate) address: String,
    state: Arc<State>,
    listener: JoinHandle<()>,
}

#[derive(Default)]
struct State {
    is_away: AtomicBool,
    refusals_left: AtomicUsize,
    connections: Mutex<JoinSet<std::io::Result<()>>>,
}

impl Relay {
    pub(crate) async fn to(uri: &str) -> Self {
        let (scheme, target) = uri.split_once("://").unwrap();
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = format!("{scheme}://{}", socket.local_addr().unwrap());
        let (state, target) = (Arc::new(State::default()), target.to_owned());
        let shared = Arc::clone(&state);
        let listener = tokio::spawn(async move {
            while let Ok((near, _)) = socket.accept().await {
                let refuse = |left: usize| left.checked_sub(1);
                let mut connections = shared.open();
                if shared.refusals_left.try_update(Relaxed, Relaxed, refuse).is_ok() {
                    connections.spawn(answer_busy(near));
                } else if !shared.is_away.load(Relaxed) {
                    connections.spawn(pass_on(near, target.clone()));
                }
            }
        });
        Self { address, state, listener }
    }

    pub(crate) fn connections(&self) -> usize {
        self.state.open().len()
    }

    /// Cuts every connection, now and until it is back. The port stays taken.
    pub(crate) fn go_away(&self) {
        self.state.is_away.store(true, Relaxed);
        self.state.open().abort_all();
    }

    pub(crate) fn come_back(&self) {
        self.state.is_away.store(false, Relaxed);
    }

    /// Answers the next HTTP requests with "too many requests".
    pub(crate) async fn throttle(&self, requests: usize) {
        self.state.open().abort_all();
        eventually("the connections close", || self.connections() == 0).await;
        self.state.refusals_left.store(requests, Relaxed);
    }

    pub(crate) fn refusals_left(&self) -> usize {
        self.state.refusals_left.load(Relaxed)
    }
}

impl State {
    fn open(&self) -> std::sync::MutexGuard<'_, JoinSet<std::io::Result<()>>> {
        let mut connections = self.connections.lock().unwrap();
        while connections.try_join_next().is_some() {}
        connections
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.listener.abort();
        self.go_away();
    }
}

async fn pass_on(mut near: TcpStream, target: String) -> std::io::Result<()> {
    let mut far = TcpStream::connect(target).await?;
    near.set_nodelay(true)?;
    far.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut near, &mut far).await.map(drop)
}

async fn answer_busy(mut near: TcpStream) -> std::io::Result<()> {
    near.read_u8().await?;
    near.write_all(BUSY).await?;
    near.read_to_end(&mut Vec::new()).await.map(drop)
}

pub(crate) async fn eventually(what: &str, holds: impl Fn() -> bool) {
    // Less than the time after which an idle connection closes by itself.
    within(Duration::from_secs(15), what, holds).await;
}

pub(crate) async fn within(deadline: Duration, what: &str, holds: impl Fn() -> bool) {
    let wait = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(deadline, wait).await.expect(what);
}
