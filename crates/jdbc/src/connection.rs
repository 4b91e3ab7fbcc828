//! One interface to both drivers. Values travel as text, which both servers print exactly.

use futures::stream::{BoxStream, ReadyChunks};
use futures::{StreamExt, TryStreamExt};
use lakeway_core::{Error, Result};
use lakeway_database::{Database, Lease};
use sqlx::mysql::MySqlRow;
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, MySql, Postgres, Row as _};

/// The most rows that are taken from the driver under one deadline.
const CHUNK_ROWS: usize = 256;

/// Dropping it closes the socket, which ends a query and rolls a transaction back.
pub(crate) struct Connection {
    database: Database,
    lease: Leased,
}

enum Leased {
    MySql(Lease<MySql>),
    Postgres(Lease<Postgres>),
}

pub(crate) struct Rows<'a> {
    database: &'a Database,
    chunks: ReadyChunks<BoxStream<'a, sqlx::Result<Row>>>,
}

pub(crate) enum Row {
    MySql(MySqlRow),
    Postgres(PgRow),
}

impl Connection {
    pub(crate) async fn to(database: &Database) -> Result<Self> {
        let lease = match database {
            Database::MySql(pool) => Leased::MySql(pool.acquire().await?),
            Database::Postgres(pool) => Leased::Postgres(pool.acquire().await?),
        };
        Ok(Self { database: database.clone(), lease })
    }

    /// Every name and value in `sql` has been through [`Vendor`](crate::vendor::Vendor)'s quoting.
    pub(crate) fn query(&mut self, sql: &str) -> Rows<'_> {
        let query = sqlx::raw_sql(AssertSqlSafe(sql.to_owned()));
        let rows = match &mut self.lease {
            Leased::MySql(lease) => query.fetch(&mut **lease).map_ok(Row::MySql).boxed(),
            Leased::Postgres(lease) => query.fetch(&mut **lease).map_ok(Row::Postgres).boxed(),
        };
        Rows { database: &self.database, chunks: rows.ready_chunks(CHUNK_ROWS) }
    }

    pub(crate) async fn run(&mut self, sql: &str) -> Result<Vec<Row>> {
        let (mut rows, mut all) = (self.query(sql), Vec::new());
        while let Some(chunk) = rows.next_chunk().await? {
            all.extend(chunk);
        }
        Ok(all)
    }

    /// Keeps it for the next user, once every result is read and no transaction is open.
    pub(crate) fn release(self) {
        match self.lease {
            Leased::MySql(lease) => lease.release(),
            Leased::Postgres(lease) => lease.release(),
        }
    }
}

/// The rows of a small query, with NULL as empty text.
pub(crate) async fn lookup<const N: usize>(
    database: &Database,
    sql: &str,
) -> Result<Vec<[String; N]>> {
    let mut connection = Connection::to(database).await?;
    let rows = connection.run(sql).await?;
    connection.release();
    let cells = |row: &Row| {
        let mut cells = [const { String::new() }; N];
        for (at, cell) in cells.iter_mut().enumerate() {
            cell.push_str(row.text(at)?.unwrap_or_default());
        }
        Ok(cells)
    };
    rows.iter().map(cells).collect()
}

impl Rows<'_> {
    pub(crate) async fn next_chunk(&mut self) -> Result<Option<Vec<Row>>> {
        let chunks = &mut self.chunks;
        let next = async move {
            chunks
                .next()
                .await
                .map(|rows| rows.into_iter().collect::<sqlx::Result<Vec<Row>>>())
                .transpose()
        };
        match self.database {
            Database::MySql(pool) => pool.answer(next).await,
            Database::Postgres(pool) => pool.answer(next).await,
        }
    }
}

impl Row {
    pub(crate) fn text(&self, at: usize) -> Result<Option<&str>> {
        let text = match self {
            Self::MySql(row) => row.try_get_unchecked(at),
            Self::Postgres(row) => row.try_get_unchecked(at),
        };
        text.map_err(Error::corrupt)
    }
}
