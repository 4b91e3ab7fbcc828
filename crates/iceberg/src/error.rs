//! Errors of the `iceberg` crate as Lakeway's.

use lakeway_core::{Error, ErrorKind};

/// For an operation on what the user asked for.
pub(crate) fn invalid(error: iceberg::Error) -> Error {
    convert(ErrorKind::Invalid, error)
}

/// For an operation on what a table has stored.
pub(crate) fn corrupt(error: iceberg::Error) -> Error {
    convert(ErrorKind::Corrupt, error)
}

fn convert(kind: ErrorKind, error: iceberg::Error) -> Error {
    let is_unsupported = error.kind() == iceberg::ErrorKind::FeatureUnsupported;
    let kind = if is_unsupported { ErrorKind::Unsupported } else { kind };
    match std::error::Error::source(&error) {
        Some(cause) => Error::new(kind, format!("{}: {cause}", error.message())),
        None => Error::new(kind, error.message()),
    }
}
