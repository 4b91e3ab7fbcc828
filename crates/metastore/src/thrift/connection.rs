//! One socket to one server, speaking Thrift's binary protocol without frames, as a metastore does.

use std::fmt::{self, Display};

use hive_metastore::{ThriftHiveMetastoreSetUgiArgsSend, ThriftHiveMetastoreSetUgiResultRecv};
use lakeway_core::{Error, Result};
use pilota::BytesMut;
use pilota::thrift::binary::{TAsyncBinaryProtocol, TBinaryProtocol};
use pilota::thrift::{
    ApplicationException, Message, TAsyncInputProtocol, TMessageIdentifier, TMessageType,
    TOutputProtocol, TType, ThriftException,
};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use url::{Host, Url};

const DEFAULT_PORT: u16 = 9083;

/// A connection carries one call at a time and is dropped after any failure, so one number serves.
/// This one is a blank line: a web server that waits for the end of a request answers it at once.
const SEQUENCE_NUMBER: i32 = i32::from_be_bytes(*b"\r\n\r\n");

/// The first byte of every message.
const VERSION_BYTE: u8 = 0x80;

/// A server's host and port.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Address {
    host: Host,
    port: u16,
}

impl Address {
    /// Parses `thrift://a:9083,thrift://b:9083`.
    pub(crate) fn parse_list(uris: &str) -> Result<Vec<Self>> {
        let uris = uris.split(',').map(str::trim).filter(|uri| !uri.is_empty());
        let addresses: Vec<Self> = uris.map(Self::parse).collect::<Result<_>>()?;
        if addresses.is_empty() { Err(Error::invalid("it names no server")) } else { Ok(addresses) }
    }

    fn parse(uri: &str) -> Result<Self> {
        if uri.contains('@') {
            return Err(Error::invalid("a metastore's address takes no user or password"));
        }
        let url = Url::parse(uri).ok().filter(|url| {
            url.scheme() == "thrift" && matches!(url.path(), "" | "/") && url.query().is_none()
        });
        let address = url.and_then(|url| {
            Some(Self { host: url.host()?.to_owned(), port: url.port().unwrap_or(DEFAULT_PORT) })
        });
        let without_query = uri.split('?').next().unwrap_or_default();
        address.ok_or_else(|| {
            Error::invalid(format!("`{without_query}` is not of the form thrift://host:port"))
        })
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "thrift://{}:{}", self.host, self.port)
    }
}

/// A call, encoded once however often it is sent.
pub(super) struct Request(BytesMut);

impl Request {
    pub(super) fn new(method: &'static str, arguments: &impl Message) -> Result<Self> {
        let mut bytes = BytesMut::new();
        let mut protocol = TBinaryProtocol::new(&mut bytes, false);
        let header = TMessageIdentifier::new(method.into(), TMessageType::Call, SEQUENCE_NUMBER);
        protocol
            .write_message_begin(&header)
            .and_then(|()| arguments.encode(&mut protocol))
            .map_err(|error| Error::failed(format!("cannot encode `{method}`: {error}")))?;
        Ok(Self(bytes))
    }
}

/// What a server answered: the call's own result, or a failure that its signature does not declare.
pub(super) type Reply<R> = Result<R, ApplicationException>;

/// After an error from any of its methods, a connection must not be used again.
#[derive(Debug)]
pub(super) struct Connection(BufReader<TcpStream>);

impl Connection {
    /// Connects, and tells the server whom to act as.
    pub(super) async fn open(address: &Address, user: &str) -> Result<Self> {
        let stream = match &address.host {
            Host::Domain(name) => TcpStream::connect((name.as_str(), address.port)).await,
            Host::Ipv4(ip) => TcpStream::connect((*ip, address.port)).await,
            Host::Ipv6(ip) => TcpStream::connect((*ip, address.port)).await,
        };
        let stream = stream.map_err(Error::unreachable)?;
        stream.set_nodelay(true).map_err(Error::unreachable)?;
        let mut connection = Self(BufReader::new(stream));
        let arguments = ThriftHiveMetastoreSetUgiArgsSend {
            user_name: user.to_owned().into(),
            group_names: Vec::new(),
        };
        // Like Hive's own client, go on if the server declines: it then acts as itself.
        let request = Request::new("set_ugi", &arguments)?;
        match connection.call::<ThriftHiveMetastoreSetUgiResultRecv>(&request).await {
            Ok(_) => Ok(connection),
            Err(error) => {
                Err(error.context("no greeting from a metastore without Kerberos or TLS"))
            }
        }
    }

    pub(super) async fn call<R: Message>(&mut self, request: &Request) -> Result<Reply<R>> {
        let kind = self.send(request).await?;
        let mut protocol = TAsyncBinaryProtocol::new(&mut self.0);
        match kind {
            TMessageType::Exception => {
                ApplicationException::decode_async(&mut protocol).await.map(Err).map_err(broken)
            }
            _ => R::decode_async(&mut protocol).await.map(Ok).map_err(broken),
        }
    }

    /// Succeeds if the server is still at the other end. Any answer proves that.
    pub(super) async fn ping(&mut self) -> Result<()> {
        let no_arguments = hive_metastore::ThriftHiveMetastoreGetAllDatabasesArgsSend {};
        self.send(&Request::new("getStatus", &no_arguments)?).await?;
        TAsyncBinaryProtocol::new(&mut self.0).skip(TType::Struct).await.map_err(broken)
    }

    /// Sends `request`, and reads the header of the reply.
    async fn send(&mut self, request: &Request) -> Result<TMessageType> {
        self.0.write_all(&request.0).await.map_err(Error::unreachable)?;
        match self.0.fill_buf().await.map_err(Error::unreachable)? {
            [VERSION_BYTE, ..] => {}
            [] => return Err(Error::unreachable("it closed the connection")),
            [b'H' | b'<', ..] => return Err(Error::unreachable("it is a web server")),
            _ => return Err(Error::unreachable("it speaks some other protocol")),
        }
        let header = TAsyncBinaryProtocol::new(&mut self.0).read_message_begin().await;
        Ok(header.map_err(broken)?.message_type)
    }
}

fn broken(error: ThriftException) -> Error {
    Error::unreachable(format!("its reply broke off or is garbled: {}", error.message()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_people_write_them() {
        let list = Address::parse_list(" thrift://a.example:1/ ,THRIFT://b, thrift://[::1]:2,");
        let shown: Vec<String> = list.unwrap().iter().map(Address::to_string).collect();
        assert_eq!(shown, ["thrift://a.example:1", "thrift://b:9083", "thrift://[::1]:2"]);
    }

    #[test]
    fn other_addresses_are_refused_without_showing_a_secret() {
        for uris in
            [",", "a:9083", "http://a", "thrift://", "thrift://a:x", "thrift://u:hunter2@a:1"]
        {
            let error = Address::parse_list(uris).unwrap_err().to_string();
            assert!(!error.contains("hunter2"), "{error}");
        }
    }
}
