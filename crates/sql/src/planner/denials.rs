//! Lets planning go on past a denied table, so that one error can name them all.

use datafusion::error::Result;
use lakeway_core::{Error, ErrorKind};

/// Whether a table is absent, or the user may not learn if it is.
pub(crate) fn is_out_of_sight(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Denied)
}

#[derive(Default)]
pub(super) struct Denials(Vec<String>);

impl From<Error> for Denials {
    fn from(denial: Error) -> Self {
        Self(vec![denial.to_string()])
    }
}

impl Denials {
    /// Keeps a denial for later. Any other failure ends planning, and yields to earlier denials.
    pub(super) fn hold<T>(&mut self, outcome: Result<T>) -> Result<()> {
        match outcome.map_err(Error::from) {
            Err(error) if error.kind() != ErrorKind::Denied => self.check().and(Err(error.into())),
            Err(denial) if !self.0.contains(&denial.to_string()) => {
                self.0.push(denial.to_string());
                Ok(())
            }
            _ => Ok(()),
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { Err(self.error().into()) }
    }

    pub(super) fn error(&self) -> Error {
        Error::denied(self.0.join("; "))
    }
}
