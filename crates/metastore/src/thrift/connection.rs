//! One socket to one server, speaking Thrift's binary protocol.

use std::fmt::{self, Display};

use hive_metastore::{ThriftHiveMetastoreSetUgiArgsSend, ThriftHiveMetastoreSetUgiResultRecv};
use lakeway_core::{Error, Result, ResultExt};
use pilota::BytesMut;
use pilota::thrift::binary::{TAsyncBinaryProtocol, TBinaryProtocol};
use pilota::thrift::{
    ApplicationException, Message, TAsyncInputProtocol, TMessageIdentifier, TMessageType,
    TOutputProtocol, TType, ThriftException,
};
use url::{Host, Url};

use super::transport::Transport;
use crate::config::Settings;

const DEFAULT_PORT: u16 = 9083;

/// A connection carries one call at a time and is dropped after any failure, so one number serves.
/// This one is a blank line: a web server that waits for the end of a request answers it at once.
const SEQUENCE_NUMBER: i32 = i32::from_be_bytes(*b"\r\n\r\n");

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
pub(super) struct Connection(Transport);

impl Connection {
    /// Connects, and tells the server whom to act as.
    pub(super) async fn open(address: &Address, settings: &Settings) -> Result<Self> {
        let host = address.host.to_string();
        let host = host.trim_matches(['[', ']']);
        let mut connection = Self(Transport::open(host, address.port, &settings.transport).await?);
        if settings.transport.authenticates() {
            return Ok(connection);
        }
        let arguments = ThriftHiveMetastoreSetUgiArgsSend {
            user_name: settings.user.clone().into(),
            group_names: Vec::new(),
        };
        // Like Hive's own client, go on if the server declines: it then acts as itself.
        let request = Request::new("set_ugi", &arguments)?;
        let greeting = connection.call::<ThriftHiveMetastoreSetUgiResultRecv>(&request).await;
        greeting.map(|_| connection).context(|| "no greeting")
    }

    pub(super) async fn call<R: Message>(&mut self, request: &Request) -> Result<Reply<R>> {
        let mut protocol = TAsyncBinaryProtocol::new(self.0.exchange(&request.0).await?);
        match protocol.read_message_begin().await.map_err(broken)?.message_type {
            TMessageType::Exception => {
                ApplicationException::decode_async(&mut protocol).await.map(Err).map_err(broken)
            }
            _ => R::decode_async(&mut protocol).await.map(Ok).map_err(broken),
        }
    }

    /// Succeeds if the server is still at the other end. Any answer proves that.
    pub(super) async fn ping(&mut self) -> Result<()> {
        let no_arguments = hive_metastore::ThriftHiveMetastoreGetAllDatabasesArgsSend {};
        let request = Request::new("getStatus", &no_arguments)?;
        let mut protocol = TAsyncBinaryProtocol::new(self.0.exchange(&request.0).await?);
        protocol.read_message_begin().await.map_err(broken)?;
        protocol.skip(TType::Struct).await.map_err(broken)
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
