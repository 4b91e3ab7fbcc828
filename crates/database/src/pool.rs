//! Connections, opened on first use and kept for the next.
//!
//! `sqlx`'s own pool hides a refused connection behind its timeout, and reads an abandoned result
//! to its end, with no deadline. Here a connection goes back only when its user says that it is done.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::{Duration, Instant};

use lakeway_core::{Error, ErrorKind, Properties, Result, ResultExt, io};
use parking_lot::Mutex;
use sqlx::{ConnectOptions, Connection};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_rustls::rustls::crypto::aws_lc_rs;

use crate::driver::Driver;
use crate::errors::{convert, convert_at_connect};
use crate::settings::{PASSWORD, Settings, USER, verbatim};

/// Firewalls forget a quiet connection without telling either end.
const MAX_IDLE: Duration = Duration::from_secs(240);

/// The connections to one database. Clones share them.
///
/// Their sockets and deadlines belong to the private runtime of [`io`], so any task can use them.
pub struct Pool<DB: Driver>(Arc<Shared<DB>>);

struct Shared<DB: Driver> {
    settings: Settings,
    slots: Arc<Semaphore>,
    idle: Mutex<Vec<(DB::Connection, Instant)>>,
}

/// A connection in use. Dropping it closes the socket, which rolls back and ends what it was doing.
pub struct Lease<DB: Driver> {
    connection: DB::Connection,
    pool: Pool<DB>,
    _slot: OwnedSemaphorePermit,
}

impl<DB: Driver> Pool<DB> {
    pub(crate) fn new(settings: Settings) -> Self {
        // `sqlx` checks certificates with the process's provider, and rustls panics on choosing
        // one when the application links two. This fails only if it has chosen already.
        drop(aws_lc_rs::default_provider().install_default());
        let slots = Arc::new(Semaphore::new(settings.pool_size));
        Self(Arc::new(Shared { settings, slots, idle: Mutex::default() }))
    }

    /// The database that the URL or `jdbc-database` names.
    pub fn database(&self) -> Option<&str> {
        self.0.settings.database.as_deref()
    }

    /// How many connections can be in use at once.
    pub fn size(&self) -> usize {
        self.0.settings.pool_size
    }

    /// The URL's options that change what a column's values mean, such as `tinyInt1isBit`,
    /// `zeroDateTimeBehavior` and `serverTimezone`. A reader of users' tables honours or refuses them.
    pub fn value_options(&self) -> Properties {
        self.0.settings.value_options()
    }

    /// A connection that has just answered. After a failure, no statement has been sent.
    pub async fn acquire(&self) -> Result<Lease<DB>> {
        let pool = self.clone();
        let acquire = async move {
            let Shared { settings, slots, .. } = &*pool.0;
            let slot = within(settings.call_timeout, Arc::clone(slots).acquire_owned()).await;
            let slot = slot.context(|| "every connection is busy; raise `jdbc.pool.max-size`")?;
            let connection = match pool.reuse().await {
                Some(connection) => connection,
                None => pool.connect().await?,
            };
            Ok(Lease { connection, _slot: slot.map_err(Error::failed)?, pool })
        };
        io::run(acquire).await.context(|| &self.0.settings)
    }

    /// Waits for one call on a [`Lease`], or for the next row of one, until the URL's
    /// `socketTimeout`. After `Unreachable`, drop the lease: a change may or may not have been made.
    pub async fn answer<T>(&self, call: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
        let answer = within(self.0.settings.call_timeout, call).await;
        answer.and_then(|answer| answer.map_err(convert)).context(|| &self.0.settings)
    }

    /// Closes the idle connections. The pool can still be used.
    pub async fn close(&self) {
        let idle = std::mem::take(&mut *self.0.idle.lock());
        for (connection, _) in idle {
            // The socket is closed whatever the server says.
            _ = within(self.0.settings.connect_timeout, connection.close()).await;
        }
    }

    async fn reuse(&self) -> Option<DB::Connection> {
        let mut connection = {
            let mut idle = self.0.idle.lock();
            idle.retain(|(_, since)| since.elapsed() < MAX_IDLE);
            idle.pop()?.0
        };
        if let Ok(Ok(())) = within(self.0.settings.connect_timeout, connection.ping()).await {
            return Some(connection);
        }
        // The others are older, and have met the same restart or outage.
        self.0.idle.lock().clear();
        None
    }

    async fn connect(&self) -> Result<DB::Connection> {
        let settings = &self.0.settings;
        let login = settings.login.current().await?;
        let user = login.get(USER).ok_or_else(|| Error::invalid(format!("set `{USER}`")))?;
        let password = verbatim(&login, PASSWORD).unwrap_or_default();
        // Statements hold users' values.
        let options = DB::options(settings, user, password).disable_statement_logging();
        let connect = async {
            let mut connection = options.connect().await?;
            DB::prepare(&mut connection).await.map(|()| connection)
        };
        let connection = within(settings.connect_timeout, connect).await?;
        let connection = connection.map_err(convert_at_connect);
        if let (Err(error), Some(renewal)) = (&connection, settings.login.renewal())
            && error.kind() == ErrorKind::Denied
        {
            renewal.forget().await;
        }
        connection
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T> {
    let timed = {
        let _timer = io::handle()?.enter();
        tokio::time::timeout(limit, work)
    };
    timed.await.map_err(|_| Error::unreachable(format!("no answer within {limit:?}")))
}

impl<DB: Driver> Lease<DB> {
    /// Keeps the connection for the next user. Every result must have been read to its end, and no
    /// transaction be open.
    pub fn release(self) {
        self.pool.0.idle.lock().push((self.connection, Instant::now()));
    }
}

impl<DB: Driver> Deref for Lease<DB> {
    type Target = DB::Connection;

    fn deref(&self) -> &DB::Connection {
        &self.connection
    }
}

impl<DB: Driver> DerefMut for Lease<DB> {
    fn deref_mut(&mut self) -> &mut DB::Connection {
        &mut self.connection
    }
}

impl<DB: Driver> Clone for Pool<DB> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<DB: Driver> fmt::Debug for Pool<DB> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pool({})", self.0.settings)
    }
}
