//! Scripts: from `-c`, `-f` or standard input.

use std::io;
use std::path::Path;

use lakeway::sql::{split_script, split_script_in};
use lakeway::{Error, Result};

use crate::args::Source;
use crate::failure::Failure;
use crate::session::Session;

pub(crate) struct Script {
    /// What errors call it; `-c` has no name.
    name: Option<String>,
    text: String,
}

impl Script {
    pub(crate) fn read(source: &Source) -> Result<Self> {
        Ok(match source {
            Source::Sql(sql) => Self { name: None, text: sql.clone() },
            Source::File(path) => {
                Self { name: Some(path.display().to_string()), text: read_text(path)? }
            }
        })
    }

    pub(crate) fn from_stdin() -> Result<Self> {
        let text = tidy("standard input", io::read_to_string(io::stdin()))?;
        Ok(Self { name: Some("stdin".into()), text })
    }
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    tidy(&path.display().to_string(), std::fs::read_to_string(path))
}

/// A file means the same whichever line ends its editor wrote.
fn tidy(name: &str, text: io::Result<String>) -> Result<String> {
    let text = text.map_err(|error| Error::invalid(format!("cannot read {name}: {error}")))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// Runs statements until one fails.
pub(crate) async fn run_all(session: &mut Session, scripts: &[Script]) -> Result<(), Failure> {
    for (at, Script { name, text }) in scripts.iter().enumerate() {
        // Split only now, since an earlier script may have changed the dialect.
        let mut statements = split_script_in(session.context(), text).into_iter().peekable();
        let is_last = || scripts[at + 1..].iter().all(|later| split_script(&later.text).is_empty());
        while let Some(statement) = statements.next() {
            match (session.run(statement.text).await, name) {
                // As with `| head`: the reader has all it wants, and nothing is left undone.
                (Err(Failure::PipeClosed), _) if statements.peek().is_none() && is_last() => {}
                (Err(failure), Some(name)) => {
                    Err(failure.at(&format!("{name}:{}", statement.line)))?
                }
                (outcome, _) => outcome?,
            }
        }
    }
    Ok(session.apply_settings().await?)
}
