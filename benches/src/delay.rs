//! A loopback proxy that makes a local S3 server as slow to answer as a distant one.

use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use anyhow::Result;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};

static REQUESTS: AtomicU64 = AtomicU64::new(0);

#[derive(clap::Args, Clone, Copy)]
pub(crate) struct Options {
    port: u16,
    server_port: u16,
    milliseconds: u64,
}

/// Prints the number of requests so far for each line of standard input, and ends with it.
pub(crate) async fn run(options: Options) -> Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port)).await?;
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(client, options));
        }
    });
    for line in std::io::stdin().lines() {
        line?;
        println!("{}", REQUESTS.load(SeqCst));
    }
    Ok(())
}

/// HTTP/1.1 takes turns, so the client's first bytes after the server's begin a request.
async fn relay(mut client: TcpStream, options: Options) -> Result<()> {
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, options.server_port)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    let answered = AtomicBool::new(true);
    let requests = copy(from_client, to_server, || {
        answered.swap(false, SeqCst).then(|| {
            REQUESTS.fetch_add(1, SeqCst);
            Duration::from_millis(options.milliseconds)
        })
    });
    let answers = copy(from_server, to_client, || {
        answered.store(true, SeqCst);
        None
    });
    tokio::select! {
        outcome = requests => outcome,
        outcome = answers => outcome,
    }
}

async fn copy(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    pause: impl Fn() -> Option<Duration>,
) -> Result<()> {
    let mut buffer = vec![0; 256 << 10];
    while let length @ 1.. = from.read(&mut buffer).await? {
        if let Some(pause) = pause() {
            tokio::time::sleep(pause).await;
        }
        to.write_all(&buffer[..length]).await?;
    }
    Ok(())
}
