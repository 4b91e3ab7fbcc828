//! Statements whose arguments and results are all text, on any of the three databases.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use futures::TryStreamExt;
use lakeway_core::{Error, ErrorKind, Properties, Result, ResultExt, io};
use lakeway_database::{Database, Driver, Pool};
use rusqlite::{ErrorCode, params_from_iter};
use sqlx::mysql::MySqlQueryResult;
use sqlx::postgres::PgQueryResult;
use sqlx::{
    AssertSqlSafe, Column, ColumnIndex, Decode, Either, Encode, Executor, IntoArguments, Row, Type,
};

use crate::config::URI;

const SQLITE_BUSY_TIMEOUT: Duration = Duration::from_secs(30);

/// A row's values that are not NULL, by their columns' names in lower case.
pub(super) type Values = HashMap<String, String>;

#[derive(Debug, Default)]
pub(super) struct Answer {
    pub(super) rows: Vec<Values>,
    pub(super) changed: u64,
}

#[derive(Debug)]
pub(super) enum Sql {
    Server(Database),
    Sqlite(PathBuf),
}

impl Sql {
    pub(super) fn open(properties: &Properties) -> Result<Self> {
        let Some(rest) = properties.get(URI).and_then(|uri| uri.strip_prefix("jdbc:sqlite:"))
        else {
            return Database::open(properties, URI).map(Self::Server);
        };
        let path = rest.strip_prefix("file:").unwrap_or(rest);
        if path.is_empty() || path.starts_with(':') || path.contains('?') {
            return Err(Error::invalid(format!(
                "`{URI}` must name a file, with no options: `jdbc:sqlite:/path/catalog.db`"
            )));
        }
        Ok(Self::Sqlite(std::path::absolute(path).map_err(Error::invalid)?))
    }

    /// Runs `statement`, which has a `?` for each of `arguments`, in a transaction of its own. A
    /// table that is missing is `NotFound`, and a key that is taken `AlreadyExists`.
    pub(super) async fn run(&self, statement: &str, arguments: &[&str]) -> Result<Answer> {
        match self {
            Self::Server(Database::MySql(pool)) => {
                on_server(pool, statement.into(), arguments, MySqlQueryResult::rows_affected).await
            }
            Self::Server(Database::Postgres(pool)) => {
                let piece =
                    |(at, text)| if at == 0 { String::from(text) } else { format!("${at}{text}") };
                let numbered = statement.split('?').enumerate().map(piece).collect();
                on_server(pool, numbered, arguments, PgQueryResult::rows_affected).await
            }
            Self::Sqlite(path) => {
                let (file, statement) = (path.clone(), statement.to_owned());
                let arguments: Vec<_> = arguments.iter().map(|text| (*text).to_owned()).collect();
                let run = move || on_sqlite(file, &statement, arguments).map_err(sqlite_error);
                io::run_blocking(run).await.context(|| path.display())
            }
        }
    }

    pub(super) async fn close(&self) {
        if let Self::Server(database) = self {
            database.close().await;
        }
    }
}

async fn on_server<DB: Driver + sqlx::database::HasStatementCache>(
    pool: &Pool<DB>,
    statement: String,
    arguments: &[&str],
    changed: fn(&DB::QueryResult) -> u64,
) -> Result<Answer>
where
    for<'c> &'c mut DB::Connection: Executor<'c, Database = DB>,
    for<'q> String: Encode<'q, DB> + Decode<'q, DB> + Type<DB>,
    DB::Arguments: IntoArguments<DB>,
    usize: ColumnIndex<DB::Row>,
{
    // A prepared statement that is kept would fail once another engine adds a column.
    let query = sqlx::query(AssertSqlSafe(statement)).persistent(false);
    let query = arguments.iter().fold(query, |query, text| query.bind((*text).to_owned()));
    let mut lease = pool.acquire().await?;
    let call = async {
        let (mut parts, mut answer) = ((&mut *lease).fetch_many(query), Answer::default());
        while let Some(part) = parts.try_next().await? {
            match part {
                Either::Left(done) => answer.changed += changed(&done),
                Either::Right(row) => {
                    let mut values = Values::new();
                    for column in row.columns() {
                        // Unchecked, since MySQL calls text with a binary collation a blob.
                        let value: Option<String> = row.try_get_unchecked(column.ordinal())?;
                        values.extend(value.map(|value| (column.name().to_lowercase(), value)));
                    }
                    answer.rows.push(values);
                }
            }
        }
        Ok(answer)
    };
    let answer = pool.answer(call).await?;
    lease.release();
    Ok(answer)
}

fn on_sqlite(file: PathBuf, statement: &str, arguments: Vec<String>) -> rusqlite::Result<Answer> {
    let connection = rusqlite::Connection::open(file)?;
    connection.busy_timeout(SQLITE_BUSY_TIMEOUT)?;
    let mut statement = connection.prepare(statement)?;
    let names: Vec<_> = statement.column_names().map(str::to_lowercase).collect();
    let rows = statement.query_map(params_from_iter(arguments), |row| {
        let value = |(at, name): (usize, &String)| {
            row.get::<_, Option<String>>(at).map(|value| Some((name.clone(), value?))).transpose()
        };
        names.iter().enumerate().filter_map(value).collect()
    })?;
    Ok(Answer { rows: rows.collect::<rusqlite::Result<_>>()?, changed: connection.changes() })
}

fn sqlite_error(error: rusqlite::Error) -> Error {
    let kind = match error.sqlite_error_code() {
        Some(ErrorCode::ConstraintViolation) => ErrorKind::AlreadyExists,
        Some(ErrorCode::DatabaseBusy) => ErrorKind::Conflict,
        Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => ErrorKind::Denied,
        Some(ErrorCode::CannotOpen) => ErrorKind::Unreachable,
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => ErrorKind::Corrupt,
        _ if error.to_string().starts_with("no such table") => ErrorKind::NotFound,
        _ if error.to_string().starts_with("no such column") => ErrorKind::Invalid,
        _ => ErrorKind::Failed,
    };
    Error::wrap(kind, error)
}
