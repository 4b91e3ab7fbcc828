//! Calls to one HDFS cluster, with deadlines, on Lakeway's own threads.

use std::io::ErrorKind as IoKind;
use std::sync::Arc;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use futures::future::join_all;
use hdfs_native::{Client, ClientBuilder, HdfsError};
use lakeway_core::{Error, ErrorKind, Result, io};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio::time::timeout;
use tracing::Instrument;

use super::HdfsSettings;
use crate::location::HDFS_PORT;

const DEADLINE: Duration = Duration::from_secs(120);
const PROBE_DEADLINE: Duration = Duration::from_secs(10);
/// For about this long, a name node that took over may not be ready.
const FAILOVER_SECONDS: usize = 30;
/// The changes that do no harm when made twice. Only files under a staging name are created.
const REPEATABLE: [&str; 2] = ["create", "mkdirs"];
const MAX_MESSAGE_LENGTH: usize = 400;

#[derive(Debug)]
pub(super) struct Cluster {
    pub(super) settings: HdfsSettings,
    scheme: String,
    authority: String,
    client: Mutex<Option<Client>>,
}

impl Cluster {
    pub(super) fn new(settings: HdfsSettings, scheme: &str, authority: &str) -> Self {
        Self {
            settings,
            scheme: scheme.into(),
            authority: authority.into(),
            client: Mutex::default(),
        }
    }

    /// Runs `work`, and again while a new active name node is not ready for it, or if it is
    /// [`REPEATABLE`] and lost its reply. The client itself looks for that node, and repeats reads.
    pub(super) async fn call<T, F>(
        self: &Arc<Self>,
        name: &'static str,
        work: impl Fn(Client) -> F + Send + Sync + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send,
    {
        let this = Arc::clone(self);
        let span = tracing::debug_span!("hdfs", cluster = self.authority, call = name);
        let call = async move {
            let client = this.client().await?;
            let has_standby = this.settings.name_nodes(&this.authority).len() > 1;
            let is_passing = |error: &HdfsError| {
                is_starting(error) || (REPEATABLE.contains(&name) && was_cut_off(error))
            };
            let attempts = (|| {
                metrics::counter!("lakeway_remote_calls", "service" => "hdfs").increment(1);
                work(client.clone())
            })
            .retry(ConstantBuilder::new().with_max_times(FAILOVER_SECONDS))
            .when(|error| has_standby && cause(error).is_some_and(is_passing));
            let outcome = within_deadline(attempts).await;
            if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unreachable) {
                // The client would go on waiting on a socket that has fallen silent.
                *this.client.lock().await = None;
            }
            outcome
        };
        io::run(call.instrument(span)).await
    }

    async fn client(&self) -> Result<Client> {
        let mut slot = self.client.lock().await;
        match &*slot {
            Some(client) => Ok(client.clone()),
            None => Ok(slot.insert(self.connect().await?).clone()),
        }
    }

    async fn connect(&self) -> Result<Client> {
        let mut properties = self.settings.properties.clone();
        let method = if self.settings.uses_kerberos() { "kerberos" } else { "simple" };
        properties.set("hadoop.security.authentication", method);
        let mut authority = self.authority.clone();
        let nodes = self.settings.name_nodes(&authority);
        if !nodes.is_empty() {
            properties.set(format!("dfs.ha.namenodes.{authority}"), live_first(nodes).await?);
        } else if self.scheme == "hdfs" {
            let mut hint = "";
            if authority.rsplit_once(':').is_none_or(|(_, port)| port.ends_with(']')) {
                hint = "; if it is a name service, set `hadoop-conf-dir` or HADOOP_CONF_DIR";
                authority = format!("{authority}:{HDFS_PORT}");
            }
            probe(&authority)
                .await
                .map_err(|error| Error::unreachable(format!("{error}{hint}")))?;
        }
        let builder = ClientBuilder::new()
            .with_url(format!("{}://{authority}", self.scheme))
            // Otherwise it reads the environment's files, whichever ones the catalog names.
            .with_config_dir("/dev/null")
            .with_config(properties.iter())
            .with_io_runtime(io::handle()?.clone());
        // Building can ask DNS and Kerberos.
        let build = io::run_blocking(move || builder.build().map_err(Error::invalid));
        timeout(DEADLINE, build).await.map_err(|_| late(DEADLINE))?
    }
}

/// The ids of `nodes`, with the silent ones last: the client has no deadline for connecting.
async fn live_first(nodes: Vec<(&str, &str)>) -> Result<String> {
    let probes = join_all(nodes.iter().map(|(_, address)| probe(address))).await;
    if probes.iter().all(Result::is_err) {
        let errors: Vec<_> =
            probes.iter().filter_map(|p| Some(p.as_ref().err()?.to_string())).collect();
        return Err(Error::unreachable(errors.join("; ")));
    }
    let mut ranked: Vec<_> = nodes.iter().zip(&probes).collect();
    ranked.sort_by_key(|(_, probe)| probe.is_err());
    Ok(ranked.iter().map(|((id, _), _)| *id).collect::<Vec<_>>().join(","))
}

/// The client would take a web server's `HTTP` for the length of a message. A name node answers a
/// web request too, but says what it is.
async fn probe(address: &str) -> Result<()> {
    let ask = async {
        let mut stream = TcpStream::connect(address).await?;
        stream.write_all(b"GET / HTTP/1.0\r\n\r\n").await?;
        let mut reply = Vec::new();
        // It hangs up with the request half read, which can reset the connection.
        stream.take(1024).read_to_end(&mut reply).await.ok();
        Ok::<_, std::io::Error>(String::from_utf8_lossy(&reply).into_owned())
    };
    match timeout(PROBE_DEADLINE, ask).await {
        Ok(Ok(reply)) if reply.is_empty() || reply.contains("Hadoop IPC port") => Ok(()),
        Ok(Ok(reply)) if reply.starts_with("HTTP/") => {
            Err(Error::unreachable("it is a web server; give the name node's RPC port"))
        }
        Ok(Ok(_)) => Err(Error::unreachable("it speaks some other protocol")),
        Ok(Err(error)) => Err(Error::unreachable(error)),
        Err(_) => Err(late(PROBE_DEADLINE)),
    }
    .map_err(|error| error.context(format!("cannot reach the name node at {address}")))
}

pub(super) async fn within_deadline<T>(
    work: impl Future<Output = object_store::Result<T>>,
) -> Result<T> {
    timeout(DEADLINE, work).await.map_err(|_| late(DEADLINE))?.map_err(explain)
}

fn late(deadline: Duration) -> Error {
    Error::unreachable(format!("no answer within {deadline:?}"))
}

/// The client's error, as the object store that wraps the client reports it.
pub(super) fn raw(error: HdfsError) -> object_store::Error {
    object_store::Error::Generic { store: "HDFS", source: error.into() }
}

fn cause(error: &object_store::Error) -> Option<&HdfsError> {
    std::error::Error::source(error)?.downcast_ref()
}

fn is_starting(error: &HdfsError) -> bool {
    matches!(error, HdfsError::RPCError(class, _) | HdfsError::FatalRPCError(class, _)
        if class.ends_with(".RetriableException"))
}

fn was_cut_off(error: &HdfsError) -> bool {
    use IoKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    matches!(error, HdfsError::IOError(error)
        if matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof))
}

fn explain(error: object_store::Error) -> Error {
    let Some(cause) = cause(&error) else {
        let missing = matches!(error, object_store::Error::NotFound { .. });
        return Error::wrap(if missing { ErrorKind::NotFound } else { ErrorKind::Failed }, error);
    };
    match cause {
        HdfsError::RPCError(class, message) | HdfsError::FatalRPCError(class, message) => {
            let kind = match class.rsplit('.').next().unwrap_or_default() {
                "FileNotFoundException" => ErrorKind::NotFound,
                "AccessControlException" | "AuthorizationException" | "SaslException" => {
                    ErrorKind::Denied
                }
                "StandbyException" | "RetriableException" => ErrorKind::Unreachable,
                _ => ErrorKind::Failed,
            };
            reply(kind, if message.is_empty() { class } else { message })
        }
        HdfsError::PermissionDenied(message) => reply(ErrorKind::Denied, message),
        HdfsError::GSSAPIError(.., reason) => {
            Error::denied(format!("Kerberos failed: {reason}; check the ticket with `klist`"))
        }
        HdfsError::SASLError(_) | HdfsError::NoSASLMechanism => Error::denied(cause),
        HdfsError::FileNotFound(_) => reply(ErrorKind::NotFound, &cause.to_string()),
        HdfsError::AlreadyExists(_) => Error::already_exists("the file already exists"),
        HdfsError::IOError(error) => Error::unreachable(format!(
            "the connection to HDFS failed: {error}; if it needs Kerberos, set \
             `hadoop.security.authentication`"
        )),
        HdfsError::ChecksumError | HdfsError::BlocksNotFound(_) => Error::corrupt(cause),
        HdfsError::UnsupportedFeature(_) => Error::unsupported(cause),
        _ => Error::failed(cause),
    }
}

/// Only the first line of `message`: the rest is a Java stack trace.
fn reply(kind: ErrorKind, message: &str) -> Error {
    let line = message.lines().next().unwrap_or_default();
    Error::new(kind, format!("HDFS says: {line:.MAX_MESSAGE_LENGTH$}"))
}
