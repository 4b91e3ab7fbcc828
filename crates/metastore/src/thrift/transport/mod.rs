//! What carries Thrift's messages: TCP or TLS, and on it nothing, frames or SASL.

#[cfg(feature = "kerberos")]
mod gssapi;
#[cfg(feature = "kerberos")]
mod sasl;
mod settings;
mod tls;

use std::fmt::Debug;
use std::io::Cursor;

use lakeway_core::{Error, Result};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use self::settings::{Framing, SASL, TLS};
pub(crate) use self::settings::{TransportSettings, User};

const MAX_FRAME_BYTES: u32 = 512 << 20;

/// The first byte of every message.
const VERSION_BYTE: u8 = 0x80;

trait Socket: AsyncRead + AsyncWrite + Debug + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Debug + Send + Sync + Unpin> Socket for T {}

type Stream = BufReader<Box<dyn Socket>>;

#[derive(Debug)]
enum Layer {
    Bare,
    Frames,
    #[cfg(feature = "kerberos")]
    Protected(sasl::Protection),
}

#[derive(Debug)]
pub(super) struct Transport {
    stream: Stream,
    layer: Layer,
}

impl Transport {
    pub(super) async fn open(host: &str, port: u16, settings: &TransportSettings) -> Result<Self> {
        let tcp = TcpStream::connect((host, port)).await.map_err(Error::unreachable)?;
        tcp.set_nodelay(true).map_err(Error::unreachable)?;
        let socket: Box<dyn Socket> = match &settings.tls {
            Some(tls) => Box::new(tls.connect(host, tcp).await?),
            None => Box::new(tcp),
        };
        let stream = BufReader::new(socket);
        match &settings.framing {
            Framing::Buffered => Ok(Self { stream, layer: Layer::Bare }),
            Framing::Framed => Ok(Self { stream, layer: Layer::Frames }),
            #[cfg(feature = "kerberos")]
            Framing::Kerberos(kerberos) => kerberos.authenticate(host, stream).await,
        }
    }

    /// Sends one message, and gives the start of the reply.
    pub(super) async fn exchange(
        &mut self,
        message: &[u8],
    ) -> Result<Box<dyn AsyncRead + Send + Unpin + '_>> {
        let stream = &mut self.stream;
        let reply = match &mut self.layer {
            Layer::Bare => {
                send(stream, message).await?;
                expect_first(stream, |byte| byte == VERSION_BYTE).await?;
                return Ok(Box::new(stream));
            }
            Layer::Frames => exchange_frames(stream, message).await?,
            #[cfg(feature = "kerberos")]
            Layer::Protected(protection) => {
                let reply = exchange_frames(stream, &protection.wrap(message)?).await?;
                protection.unwrap(&reply)?
            }
        };
        match reply.first() {
            Some(&VERSION_BYTE) => Ok(Box::new(Cursor::new(reply))),
            _ => Err(other_protocol()),
        }
    }
}

async fn exchange_frames(stream: &mut Stream, message: &[u8]) -> Result<Vec<u8>> {
    send(stream, &frame(message)?).await?;
    expect_first(stream, |byte| u32::from(byte) <= MAX_FRAME_BYTES >> 24).await?;
    read_frame(stream, MAX_FRAME_BYTES).await
}

fn frame(payload: &[u8]) -> Result<Vec<u8>> {
    let length =
        i32::try_from(payload.len()).map_err(|_| Error::invalid("the call is too large"))?;
    Ok([&length.to_be_bytes(), payload].concat())
}

async fn send(stream: &mut Stream, bytes: &[u8]) -> Result<()> {
    stream.write_all(bytes).await.map_err(Error::unreachable)?;
    stream.flush().await.map_err(Error::unreachable)
}

/// Memory grows with what arrives, not with the length that the other end claims.
async fn read_frame(stream: &mut Stream, limit: u32) -> Result<Vec<u8>> {
    let length = stream.read_u32().await.map_err(Error::unreachable)?;
    if length > limit {
        return Err(Error::unreachable(format!(
            "its reply of {length} bytes is over the limit of {limit}"
        )));
    }
    let mut payload = Vec::new();
    stream.take(length.into()).read_to_end(&mut payload).await.map_err(Error::unreachable)?;
    if payload.len() < length as usize {
        return Err(Error::unreachable("its reply broke off"));
    }
    Ok(payload)
}

/// Looks at the next byte, and says what the server is if that is not as `expected`.
async fn expect_first(stream: &mut Stream, expected: impl Fn(u8) -> bool) -> Result<()> {
    Err(match stream.fill_buf().await.map_err(Error::unreachable)? {
        [] => Error::unreachable("it closed the connection"),
        // A TLS alert.
        [0x15, 0x03, ..] => Error::unreachable(format!("it needs TLS; set `{TLS}`")),
        [first, ..] if expected(*first) => return Ok(()),
        [b'H' | b'<', ..] => Error::unreachable("it is a web server"),
        // SASL's two statuses of failure.
        [0x03 | 0x04, ..] => Error::denied(format!("it needs Kerberos; set `{SASL}`")),
        _ => other_protocol(),
    })
}

fn other_protocol() -> Error {
    Error::unreachable("it speaks some other protocol")
}
