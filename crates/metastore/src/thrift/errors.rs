//! The server's exceptions as Lakeway's errors.

use hive_metastore as hms;
use lakeway_core::{Error, ErrorKind};
use pilota::FastStr;

/// Some messages carry a whole Java stack trace.
const MAX_MESSAGE_LENGTH: usize = 600;

/// Hive has no exception for these, so only the words tell.
const KINDS_BY_MESSAGE: [(&str, ErrorKind); 4] = [
    ("The table has been modified", ErrorKind::Conflict),
    ("AccessControlException", ErrorKind::Denied),
    ("Permission denied", ErrorKind::Denied),
    ("AuthorizationException", ErrorKind::Denied),
];

pub(super) fn reported(kind: ErrorKind, message: Option<&FastStr>) -> Error {
    let message = message.map_or("no reason given", FastStr::as_str);
    let told = KINDS_BY_MESSAGE.iter().find(|(words, _)| message.contains(words));
    let kind = match (kind, told) {
        (ErrorKind::Failed | ErrorKind::Invalid, Some((_, told))) => *told,
        _ => kind,
    };
    let first_line = message.lines().next().unwrap_or_default();
    let shown: String = first_line.chars().take(MAX_MESSAGE_LENGTH).collect();
    Error::new(kind, format!("the metastore says: {shown}"))
}

/// An exception that a call declares.
pub(super) trait Exception {
    fn into_error(self) -> Error;
}

macro_rules! exceptions {
    ($($exception:ident => $kind:ident),* $(,)?) => {$(
        impl Exception for hms::$exception {
            fn into_error(self) -> Error {
                reported(ErrorKind::$kind, self.message.as_ref())
            }
        }
    )*};
}

exceptions! {
    AlreadyExistsException => AlreadyExists,
    InvalidObjectException => Invalid,
    InvalidOperationException => Invalid,
    MetaException => Failed,
    NoSuchLockException => NotFound,
    NoSuchObjectException => NotFound,
    NoSuchTxnException => Failed,
    TxnAbortedException => Failed,
    TxnOpenException => Failed,
    UnknownDbException => NotFound,
}
