//! The drivers' errors as Lakeway's.

use std::io::ErrorKind::{InvalidData, NotFound, PermissionDenied};

use lakeway_core::{Error, ErrorKind};
use sqlx::error::DatabaseError;
use sqlx::mysql::MySqlDatabaseError;

/// An error of a statement.
pub(crate) fn convert(error: sqlx::Error) -> Error {
    match error {
        sqlx::Error::Database(refusal) => {
            let kind = match refusal.try_downcast_ref::<MySqlDatabaseError>() {
                Some(mysql) => mysql_kind(mysql),
                None => state_kind(&refusal.code().unwrap_or_default()),
            };
            Error::new(kind, refusal.message())
        }
        sqlx::Error::Io(cause) => Error::unreachable(format!("the connection was lost: {cause}")),
        sqlx::Error::Protocol(_) => Error::wrap(ErrorKind::Unreachable, error),
        sqlx::Error::ColumnDecode { .. } | sqlx::Error::Decode(_) => {
            Error::wrap(ErrorKind::Corrupt, error)
        }
        _ => Error::wrap(ErrorKind::Failed, error),
    }
}

/// An error of connecting. It is never `NotFound`, which callers would take for a missing table.
pub(crate) fn convert_at_connect(error: sqlx::Error) -> Error {
    match error {
        sqlx::Error::Tls(cause) => Error::invalid(format!("TLS failed: {cause}")),
        // A certificate that is refused, or a file of one that cannot be read.
        sqlx::Error::Io(cause)
            if matches!(cause.kind(), InvalidData | NotFound | PermissionDenied) =>
        {
            Error::invalid(format!("TLS failed: {cause}"))
        }
        sqlx::Error::Io(cause) => Error::unreachable(format!("cannot connect: {cause}")),
        sqlx::Error::Protocol(_) => {
            Error::unreachable("its answer is not in this database's protocol; check the port")
        }
        other => match convert(other) {
            error if error.kind() == ErrorKind::NotFound => error.with_kind(ErrorKind::Invalid),
            error => error,
        },
    }
}

/// MySQL gives one SQLSTATE to refusals and to syntax errors alike, so its own numbers come first.
fn mysql_kind(error: &MySqlDatabaseError) -> ErrorKind {
    match error.number() {
        1008 | 1049 | 1051 | 1146 => ErrorKind::NotFound,
        1007 | 1050 | 1062 => ErrorKind::AlreadyExists,
        1044 | 1045 | 1130 | 1142 | 1143 | 1227 | 1290 | 1370 | 3118 | 3159 => ErrorKind::Denied,
        1205 | 1213 => ErrorKind::Conflict,
        1040 | 1053 | 1203 | 1317 | 4031 => ErrorKind::Unreachable,
        _ => state_kind(&DatabaseError::code(error).unwrap_or_default()),
    }
}

fn state_kind(sqlstate: &str) -> ErrorKind {
    match (sqlstate, sqlstate.get(..2).unwrap_or_default()) {
        ("42P01" | "3D000" | "3F000", _) => ErrorKind::NotFound,
        ("42P04" | "42P06" | "42P07" | "42710" | "23505", _) => ErrorKind::AlreadyExists,
        ("42501" | "25006", _) | (_, "28") => ErrorKind::Denied,
        ("40001" | "40P01", _) => ErrorKind::Conflict,
        ("53300" | "57P01" | "57P02" | "57P03" | "57P05", _) | (_, "08") => ErrorKind::Unreachable,
        (_, "0A") => ErrorKind::Unsupported,
        (_, "22" | "23" | "2B" | "42") => ErrorKind::Invalid,
        _ => ErrorKind::Failed,
    }
}
