//! Errors that say what failed, on which object, and of what kind.

use std::fmt::{self, Display};

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use serde::{Deserialize, Serialize};

/// A result whose error is Lakeway's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

type Source = Box<dyn std::error::Error + Send + Sync>;

/// What a caller can do about an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The object does not exist.
    NotFound,
    /// An object of that name exists.
    AlreadyExists,
    /// The service refused the caller.
    Denied,
    /// The service gave no answer. A change that was sent may or may not have happened.
    Unreachable,
    /// Lakeway cannot do this correctly, so it does not try.
    Unsupported,
    /// A statement, name or setting is wrong.
    Invalid,
    /// Another writer got there first. Nothing changed.
    Conflict,
    /// A commit may or may not have landed. Look at the table before writing again.
    CommitUnknown,
    /// Stored data or metadata cannot be decoded.
    Corrupt,
    /// A service or library reported some other failure.
    Failed,
}

/// A failure, with a message that is complete without its source.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    source: Option<Source>,
}

macro_rules! constructors {
    ($($name:ident => $kind:ident),* $(,)?) => {$(
        #[doc = concat!("An error of kind [`ErrorKind::", stringify!($kind), "`].")]
        pub fn $name(message: impl Display) -> Self {
            Self::new(ErrorKind::$kind, message)
        }
    )*};
}

impl Error {
    /// An error of the given kind.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), source: None }
    }

    constructors! {
        not_found => NotFound,
        already_exists => AlreadyExists,
        denied => Denied,
        unreachable => Unreachable,
        unsupported => Unsupported,
        invalid => Invalid,
        conflict => Conflict,
        commit_unknown => CommitUnknown,
        corrupt => Corrupt,
        failed => Failed,
    }

    /// Wraps another library's error, taking its message.
    pub fn wrap(kind: ErrorKind, source: impl Into<Source>) -> Self {
        let source = source.into();
        Self { kind, message: source.to_string(), source: Some(source) }
    }

    /// Puts the object or the action in front of the message.
    #[must_use]
    pub fn context(mut self, context: impl Display) -> Self {
        let context = context.to_string();
        // Two layers may each name the object, the outer one with its catalog.
        let is_repeat = |(head, _): &(&str, &str)| {
            let Some((noun, name)) = head.split_once('`').filter(|_| head.ends_with('`')) else {
                return false;
            };
            context.ends_with(head)
                || (context.starts_with(noun) && context.ends_with(&format!(".{name}")))
        };
        let rest = self.message.split_once(": ").filter(is_repeat).map(|(_, rest)| rest);
        self.message = format!("{context}: {}", rest.unwrap_or(&self.message));
        self
    }

    /// Changes the kind, where a failure means something else to the caller.
    #[must_use]
    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.kind = kind;
        self
    }

    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}

/// Recovers a Lakeway error that travelled through DataFusion, and wraps any other.
impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        // The outermost has the most context. `find_root` would pass it if it wraps DataFusion's.
        let first: &dyn std::error::Error = &error;
        let mut chain = std::iter::successors(Some(first), |error| error.source());
        if let Some(own) = chain.find_map(|error| error.downcast_ref::<Self>()) {
            return Self::new(own.kind, &own.message);
        }
        let root = error.find_root();
        let kind = match root {
            DataFusionError::NotImplemented(_) => ErrorKind::Unsupported,
            DataFusionError::SQL(..)
            | DataFusionError::Plan(_)
            | DataFusionError::SchemaError(..)
            | DataFusionError::Configuration(_) => ErrorKind::Invalid,
            _ => ErrorKind::Failed,
        };
        let message = match root {
            DataFusionError::SQL(cause, _) => cause.to_string(),
            DataFusionError::NotImplemented(_) => root.strip_backtrace(),
            _ => root.message().split(DataFusionError::BACK_TRACE_SEP).take(1).collect(),
        };
        Self { kind, message, source: Some(error.into()) }
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::wrap(ErrorKind::Failed, error)
    }
}

/// Shorthands on results.
pub trait ResultExt<T> {
    /// Adds [`Error::context`] to a failure.
    fn context<C: Display>(self, context: impl FnOnce() -> C) -> Result<T>;

    /// Turns [`ErrorKind::NotFound`] into `None`.
    fn if_found(self) -> Result<Option<T>>;
}

impl<T, E: Into<Error>> ResultExt<T> for Result<T, E> {
    fn context<C: Display>(self, context: impl FnOnce() -> C) -> Result<T> {
        self.map_err(|error| error.into().context(context()))
    }

    fn if_found(self) -> Result<Option<T>> {
        match self.map_err(Into::into) {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_survives_a_trip_through_datafusion() {
        let sent = DataFusionError::from(Error::denied("no grant").context("table `t`"));
        let back = Error::from(sent.context("while planning"));
        assert_eq!(back.kind(), ErrorKind::Denied);
        assert_eq!(back.to_string(), "table `t`: no grant");
    }

    #[test]
    fn an_object_is_named_once() {
        let error = Error::denied("no").context("table `t`").context("writing to table `t`");
        assert_eq!(error.to_string(), "writing to table `t`: no");
    }

    #[test]
    fn a_table_is_named_once() {
        let named = |outer| Error::invalid("no").context("table `s.t`").context(outer).to_string();
        assert_eq!(named("table `c.s.t`"), "table `c.s.t`: no");
        assert_eq!(named("view `c.s.t`"), "view `c.s.t`: table `s.t`: no");
        assert_eq!(named("table `c.logs.t`"), "table `c.logs.t`: table `s.t`: no");
    }

    #[test]
    fn context_around_an_error_of_datafusions_survives_too() {
        let inner = Error::from(DataFusionError::Execution("too long".into()));
        let back = Error::from(DataFusionError::from(inner.context("table `t`")));
        assert_eq!(back.to_string(), "table `t`: too long");
    }
}
