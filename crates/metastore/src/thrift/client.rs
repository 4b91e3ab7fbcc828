//! Calls over a pool of connections, with deadlines, retries and failover.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use lakeway_core::{Error, ErrorKind, Result, io};
use parking_lot::Mutex;
use pilota::thrift::{ApplicationException, ApplicationExceptionKind, Message};
use tokio::sync::Semaphore;
use tracing::Instrument;

use super::connection::{Address, Connection, Request};
use super::errors;
use super::transport::TransportSettings;
use crate::config::Settings;

/// Each connection holds one of the server's threads.
const MAX_CONNECTIONS: usize = 16;

/// The first call on a connection takes the server some ten times as long as a later one. So a
/// client's first calls, which may be all that it makes, wait this long to share one.
const SHARING_PATIENCE: Duration = Duration::from_millis(50);
const CALLS_THAT_SHARE: usize = 32;

/// The deadline for a greeting or a ping, which cost the server nothing.
const GREETING_TIMEOUT: Duration = Duration::from_secs(10);

/// A firewall may have silently dropped a connection that has been idle for longer.
const TRUSTED_IDLE_TIME: Duration = Duration::from_secs(30);

/// How often a call that can be repeated is sent again, beyond once to each server.
const EXTRA_ATTEMPTS: usize = 2;

/// Whether a call may be sent again when its reply is lost.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Delivery {
    Repeatable,
    AtMostOnce,
}

#[derive(Debug)]
pub(super) struct Client {
    pub(super) settings: Settings,
    pub(super) servers: Vec<Address>,
    /// The index of the server to try first.
    preferred: AtomicUsize,
    idle: Mutex<Vec<Pooled>>,
    permits: Semaphore,
    calls_made: AtomicUsize,
    turn: Semaphore,
}

#[derive(Debug)]
struct Pooled {
    connection: Connection,
    server: usize,
    last_used: Instant,
}

impl Client {
    pub(super) fn new(servers: Vec<Address>, settings: Settings) -> Self {
        Self {
            settings,
            servers,
            preferred: AtomicUsize::new(0),
            idle: Mutex::default(),
            permits: Semaphore::new(MAX_CONNECTIONS),
            calls_made: AtomicUsize::new(0),
            turn: Semaphore::new(1),
        }
    }

    pub(super) async fn call<R: Message + 'static>(
        self: &Arc<Self>,
        method: &'static str,
        delivery: Delivery,
        arguments: impl Message,
    ) -> Result<R> {
        let request = Request::new(method, &arguments)?;
        let client = Arc::clone(self);
        let call = async move { client.deliver(method, delivery, &request).await };
        io::run(call.instrument(tracing::debug_span!("metastore", method))).await
    }

    pub(super) fn close_idle(&self) {
        self.idle.lock().clear();
    }

    async fn deliver<R: Message>(
        &self,
        method: &str,
        delivery: Delivery,
        request: &Request,
    ) -> Result<R> {
        let _turn = match self.calls_made.fetch_add(1, Ordering::Relaxed) {
            ..CALLS_THAT_SHARE => {
                tokio::time::timeout(SHARING_PATIENCE, self.turn.acquire()).await.ok()
            }
            _ => None,
        };
        let _permit = self.permits.acquire().await.map_err(Error::failed)?;
        let timeout = self.settings.timeout;
        let started = Instant::now();
        let mut attempts = 0;
        loop {
            let mut pooled = self.checkout(delivery).await?;
            let server = pooled.server;
            metrics::counter!("lakeway_remote_calls", "service" => "metastore").increment(1);
            let error = match within(timeout, pooled.connection.call(request)).await {
                Ok(reply) => {
                    self.idle.lock().push(Pooled { last_used: Instant::now(), ..pooled });
                    return reply.map_err(|exception| undeclared(method, &exception));
                }
                Err(error) => error,
            };
            self.distrust(server);
            attempts += 1;
            let may_retry = attempts < self.servers.len()
                || (attempts < self.servers.len() + EXTRA_ATTEMPTS && started.elapsed() < timeout);
            let address = &self.servers[server];
            if delivery == Delivery::AtMostOnce {
                return Err(error.context(format!(
                    "the metastore at {address} may or may not have carried out `{method}`"
                )));
            } else if !may_retry {
                return Err(error.context(format!("the metastore at {address} failed `{method}`")));
            }
            tracing::debug!(%address, method, %error, "calling the metastore again");
        }
    }

    /// A call that cannot be repeated must not be the one to find out that the server has restarted.
    async fn checkout(&self, delivery: Delivery) -> Result<Pooled> {
        let idle = self.idle.lock().pop();
        if let Some(mut pooled) = idle {
            let trusted =
                delivery == Delivery::Repeatable && pooled.last_used.elapsed() < TRUSTED_IDLE_TIME;
            if trusted || within(self.greeting_timeout(), pooled.connection.ping()).await.is_ok() {
                return Ok(pooled);
            }
            self.distrust(pooled.server);
        }
        self.connect().await
    }

    async fn connect(&self) -> Result<Pooled> {
        let first = self.preferred.load(Ordering::Relaxed);
        let mut failures = Vec::new();
        for server in (first..self.servers.len()).chain(0..first) {
            let address = &self.servers[server];
            let opening = Connection::open(address, &self.settings);
            match within(self.greeting_timeout(), opening).await {
                Ok(connection) => {
                    self.preferred.store(server, Ordering::Relaxed);
                    return Ok(Pooled { connection, server, last_used: Instant::now() });
                }
                Err(error) => failures.push(error.context(address)),
            }
        }
        // A refusal says more than silence from another server does.
        let refusal = failures.iter().map(Error::kind).find(|kind| *kind != ErrorKind::Unreachable);
        let mut reasons: Vec<_> = failures.iter().map(Error::to_string).collect();
        let is_mute =
            |reason: &String| reason.contains("no answer") || reason.contains("it closed");
        reasons.extend(reasons.iter().any(is_mute).then(TransportSettings::hint));
        let message = format!("cannot reach the metastore at {}", reasons.join("; "));
        Err(Error::new(refusal.unwrap_or(ErrorKind::Unreachable), message))
    }

    /// When one connection to a server breaks, the others most likely have too.
    fn distrust(&self, server: usize) {
        self.idle.lock().retain(|pooled| pooled.server != server);
        self.preferred.store((server + 1) % self.servers.len(), Ordering::Relaxed);
    }

    fn greeting_timeout(&self) -> Duration {
        GREETING_TIMEOUT.min(self.settings.timeout)
    }
}

async fn within<T>(timeout: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Error::unreachable(format!("no answer within {timeout:?}"));
    tokio::time::timeout(timeout, work).await.map_err(late)?
}

fn undeclared(method: &str, exception: &ApplicationException) -> Error {
    if exception.kind() == ApplicationExceptionKind::UNKNOWN_METHOD {
        return Error::unsupported(format!("the metastore does not know the call `{method}`"));
    }
    errors::reported(ErrorKind::Failed, Some(exception.message()))
}
