//! A store's failures as Lakeway's errors.

use std::io;

use lakeway_core::{Error, ErrorKind};
use object_store::client::HttpError;

use crate::Location;

/// What the client's message has before the status of a reply. It has no public type for that.
const BEFORE_STATUS: &str = "non-2xx status code: ";

/// A store's failure on `location`. A missing file is `Corrupt`, never `NotFound`: that kind would
/// be taken to mean that its table does not exist.
pub fn storage_error(location: &Location, error: object_store::Error) -> Error {
    use object_store::Error::{NotFound, PermissionDenied, Unauthenticated};
    let first: &dyn std::error::Error = &error;
    let causes = || std::iter::successors(Some(first), |e| e.source());
    let own = causes().find_map(|cause| cause.downcast_ref::<Error>());
    if let Some(own) = own.filter(|own| own.kind() != ErrorKind::NotFound) {
        return Error::new(own.kind(), own).context(location);
    }
    let local = causes().find_map(|cause| cause.downcast_ref::<io::Error>()).map(io::Error::kind);
    let message = error.to_string();
    let reply = message.split_once(BEFORE_STATUS).map(|(_, reply)| reply);
    let status = reply.and_then(|reply| reply.get(..3)?.parse::<u16>().ok());
    let denied = "access was denied; check the catalog's storage credentials";
    match (&error, status, local) {
        (NotFound { .. }, ..) | (_, Some(404), _) => Error::corrupt("no such file or bucket"),
        (PermissionDenied { .. } | Unauthenticated { .. }, ..) | (_, Some(401 | 403), _) => {
            Error::denied(denied)
        }
        (_, Some(429 | 503), _) => {
            Error::unreachable("the store is still too busy; try again later")
        }
        (_, Some(507), _)
        | (.., Some(io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)) => {
            Error::failed("no space is left there; free some, and run the statement again")
        }
        (_, Some(status), _) => Error::failed(refusal(status, reply.unwrap_or_default())),
        _ if causes().any(|cause| cause.is::<HttpError>()) => {
            let cause = causes().last().map(ToString::to_string).unwrap_or_default();
            Error::unreachable(format!("the store gave no answer: {cause}"))
        }
        (.., Some(io::ErrorKind::PermissionDenied)) => Error::wrap(ErrorKind::Denied, error),
        _ => Error::wrap(ErrorKind::Failed, error),
    }
    .context(location)
}

/// Only the code and the message: the rest of a reply can repeat the key's id or a token.
fn refusal(status: u16, reply: &str) -> String {
    let element = |name| {
        let (_, rest) = reply.split_once(&format!("<{name}>"))?;
        rest.split(['<', '\n']).next()
    };
    let said = ["Code", "Message"].into_iter().filter_map(element);
    said.fold(format!("the store answered HTTP {status}"), |all, part| {
        format!("{all}: {part:.300}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_disk_is_named() {
        let source = io::Error::from(io::ErrorKind::StorageFull).into();
        let error = object_store::Error::Generic { store: "local file", source };
        let error = storage_error(&Location::parse("/a/f").unwrap(), error);
        assert!(error.to_string().starts_with("file:/a/f: no space is left"), "{error}");
    }
}
