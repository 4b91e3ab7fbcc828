//! The SQLite file: its tables, its format version, and transactions on it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use lakeway_core::{Error, ErrorKind, Result, ResultExt, io};
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, Params, TransactionBehavior};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Kept in SQLite's `user_version`. Raise it when older code would misread the file, or would lose
/// something by rewriting a row.
const FORMAT_VERSION: i32 = 1;

/// Each `body` is the model's type as JSON.
const SCHEMA: &str = "
    CREATE TABLE databases (name TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;
    CREATE TABLE tables (
        db TEXT NOT NULL REFERENCES databases,
        name TEXT NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (db, name)
    ) STRICT;
    CREATE TABLE partitions (
        db TEXT NOT NULL,
        tbl TEXT NOT NULL,
        name TEXT NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (db, tbl, name),
        FOREIGN KEY (db, tbl) REFERENCES tables ON DELETE CASCADE
    ) STRICT;";

#[derive(Debug)]
pub(super) struct Store {
    file: PathBuf,
    busy_timeout: Duration,
    /// The row of the database `default` in a new file.
    default_database: String,
    connection: Mutex<Option<Connection>>,
}

impl Store {
    pub(super) fn new(file: PathBuf, busy_timeout: Duration, default_database: String) -> Self {
        Self { file, busy_timeout, default_database, connection: Mutex::default() }
    }

    /// Runs `work` on one snapshot.
    pub(super) async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Transaction<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.transact(TransactionBehavior::Deferred, work).await
    }

    /// Runs `work` as the only writer of any process. If it fails, nothing changes.
    pub(super) async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Transaction<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.transact(TransactionBehavior::Immediate, work).await
    }

    pub(super) fn close_if_idle(&self) {
        if let Some(mut connection) = self.connection.try_lock() {
            *connection = None;
        }
    }

    async fn transact<T: Send + 'static>(
        self: &Arc<Self>,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Transaction<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = Arc::clone(self);
        io::run_blocking(move || {
            let mut slot = store.connection.lock();
            let connection = match &mut *slot {
                Some(connection) => connection,
                None => slot.insert(store.connect().context(|| store.file.display())?),
            };
            let transaction = connection.transaction_with_behavior(behavior).map_err(failure)?;
            let transaction = Transaction(transaction);
            let output = work(&transaction)?;
            transaction.0.commit().map_err(failure)?;
            Ok(output)
        })
        .await
    }

    /// Keeps SQLite's rollback journal: its write-ahead log is unsafe on a network file system.
    fn connect(&self) -> Result<Connection> {
        if let Some(folder) = self.file.parent() {
            std::fs::create_dir_all(folder).map_err(super::file_failure)?;
        }
        let mut connection = Connection::open(&self.file).map_err(failure)?;
        match self.prepare(&mut connection).map_err(failure)? {
            FORMAT_VERSION => Ok(connection),
            version => Err(Error::unsupported(format!(
                "it has format version {version}, and this Lakeway reads {FORMAT_VERSION}; upgrade"
            ))),
        }
    }

    /// Sets up a new file, and returns the file's format version.
    fn prepare(&self, connection: &mut Connection) -> rusqlite::Result<i32> {
        let version = |connection: &Connection| {
            connection.pragma_query_value(None, "user_version", |row| row.get::<_, i32>(0))
        };
        // SQLite takes the time as an `int` of milliseconds.
        connection.busy_timeout(self.busy_timeout.min(Duration::from_secs(86_400)))?;
        connection.pragma_update(None, "foreign_keys", true)?;
        if version(connection)? == 0 {
            let setup = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            // Another process may have done it while this one waited.
            if version(&setup)? == 0 {
                setup.execute_batch(SCHEMA)?;
                setup.execute(
                    "INSERT INTO databases VALUES ('default', ?)",
                    [&self.default_database],
                )?;
                setup.pragma_update(None, "user_version", FORMAT_VERSION)?;
            }
            setup.commit()?;
        }
        version(connection)
    }
}

pub(super) struct Transaction<'a>(rusqlite::Transaction<'a>);

impl Transaction<'_> {
    /// The first column of each row.
    pub(super) fn texts(&self, query: &str, params: impl Params) -> Result<Vec<String>> {
        let mut statement = self.0.prepare(query).map_err(failure)?;
        let rows = statement.query_map(params, |row| row.get(0)).map_err(failure)?;
        rows.collect::<rusqlite::Result<_>>().map_err(failure)
    }

    /// The first column of each row, decoded.
    pub(super) fn bodies<T: DeserializeOwned>(
        &self,
        query: &str,
        params: impl Params,
    ) -> Result<Vec<T>> {
        let decode = |body: &String| {
            serde_json::from_str(body)
                .map_err(|error| Error::corrupt(format!("embedded metastore: {error}")))
        };
        self.texts(query, params)?.iter().map(decode).collect()
    }

    /// Whether `statement` changed a row.
    pub(super) fn change(&self, statement: &str, params: impl Params) -> Result<bool> {
        Ok(self.0.execute(statement, params).map_err(failure)? > 0)
    }
}

pub(super) fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Error::wrap(ErrorKind::Failed, error))
}

fn failure(error: rusqlite::Error) -> Error {
    let kind = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => ErrorKind::Corrupt,
        Some(ErrorCode::PermissionDenied | ErrorCode::ReadOnly) => ErrorKind::Denied,
        _ => ErrorKind::Failed,
    };
    Error::wrap(kind, error).context("embedded metastore")
}
