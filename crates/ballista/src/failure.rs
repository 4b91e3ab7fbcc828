//! An executor's error, on its way to the session.
//!
//! Ballista passes on only an error's `Debug` text, inside its own. So the kind and the message
//! travel in it as one word.

use ballista_core::error::BallistaError;
use datafusion::error::DataFusionError;
use lakeway_core::portable::Portable;
use lakeway_core::{Error, ErrorKind};

const MARK: &str = "lakeway-error:";

/// Leaves alone an error that Ballista acts on, such as a lost shuffle file.
pub(crate) fn pack(error: DataFusionError) -> DataFusionError {
    let first: &dyn std::error::Error = &error;
    let mut chain = std::iter::successors(Some(first), |error| error.source());
    if chain.any(|error| error.is::<BallistaError>()) || error.to_string().contains(MARK) {
        return error;
    }
    let error = Error::from(error);
    let json = serde_json::to_vec(&(error.kind(), error.to_string())).unwrap_or_default();
    let text = format!("{error} {MARK}{} ", json.into_boxed_slice().to_form().unwrap_or_default());
    match error.kind() {
        // Ballista tries a task again only after this kind.
        ErrorKind::Unreachable => std::io::Error::other(text).into(),
        _ => DataFusionError::Execution(text),
    }
}

pub(crate) fn unpack(error: &DataFusionError) -> Option<Error> {
    let text = error.to_string();
    let word = text.rsplit_once(MARK)?.1.split(' ').next()?;
    let json = Box::<[u8]>::from_form(word.to_owned()).ok()?;
    let (kind, message): (ErrorKind, String) = serde_json::from_slice(&json).ok()?;
    Some(Error::new(kind, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kind_and_the_message_survive() {
        for kind in [ErrorKind::Denied, ErrorKind::Unreachable] {
            let packed = pack(pack(Error::new(kind, "a \"北京\"\nb").into()));
            let relayed = DataFusionError::Execution(format!("Job 1 failed: {packed:?}"));
            let error = unpack(&relayed).unwrap();
            assert_eq!((error.kind(), error.to_string().as_str()), (kind, "a \"北京\"\nb"));
        }
    }
}
