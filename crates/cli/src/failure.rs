//! Why a run ended early, and how that is told.

use std::io::{self, Write};
use std::process::ExitCode;

use lakeway::Error;
use lakeway::datafusion::arrow::error::ArrowError;
use lakeway::datafusion::error::DataFusionError;

/// The statuses that a shell gives for SIGINT and SIGPIPE.
pub(crate) const INTERRUPTED: u8 = 130;
const PIPE_CLOSED: u8 = 141;

pub(crate) enum Failure {
    Error(Error),
    Interrupted,
    /// Nobody reads the results any more.
    PipeClosed,
}

impl Failure {
    pub(crate) fn at(self, place: &str) -> Self {
        match self {
            Self::Error(error) => Self::Error(error.context(place)),
            other => other,
        }
    }

    pub(crate) fn report(&self) -> ExitCode {
        match self {
            Self::Error(error) => {
                tell(&format!("error: {error}"));
                ExitCode::FAILURE
            }
            Self::Interrupted => {
                tell("cancelled");
                INTERRUPTED.into()
            }
            Self::PipeClosed => PIPE_CLOSED.into(),
        }
    }
}

/// Writes a line to standard error. Unlike `eprintln!`, it does not panic if that is closed.
pub(crate) fn tell(line: &str) {
    _ = writeln!(io::stderr(), "{line}");
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<DataFusionError> for Failure {
    fn from(error: DataFusionError) -> Self {
        Self::Error(error.into())
    }
}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        Self::Error(Error::from(error).context("cannot print the result"))
    }
}

/// For writes to standard output.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::PipeClosed,
            _ => Self::Error(Error::failed(format!("cannot write the result: {error}"))),
        }
    }
}
