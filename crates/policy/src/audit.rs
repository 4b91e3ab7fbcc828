//! A line of JSON for each statement.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use chrono::{DateTime, SecondsFormat, Utc};
use lakeway_core::{Error, ErrorKind, Result};
use lakeway_sql::{Ending, Interceptor, Outcome, Request, StatementKind};
use parking_lot::Mutex;
use serde::Serialize;

/// Appends to a file. While a line cannot be written, no further statement runs.
#[derive(Debug)]
pub struct Audit {
    path: PathBuf,
    log: Mutex<Log>,
}

#[derive(Debug)]
struct Log {
    file: File,
    unwritten: Vec<u8>,
}

/// It leaves out the statement's text, which can hold a secret.
#[derive(Serialize)]
struct Line<'a> {
    time: String,
    user: Option<&'a str>,
    kind: &'static str,
    inputs: Vec<String>,
    outputs: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    setting: Option<&'a str>,
    rows: u64,
    elapsed_ms: f64,
    outcome: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl Audit {
    /// Opens the log, or makes it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref().to_owned();
        let file = OpenOptions::new().create(true).append(true).open(&path).map_err(|error| {
            Error::invalid(format!("cannot open the audit log {}: {error}", path.display()))
        })?;
        Ok(Self { path, log: Mutex::new(Log { file, unwritten: Vec::new() }) })
    }

    /// One call of `write` for a line, so that processes which share the file do not mix theirs.
    fn append(&self, line: &[u8]) -> Result<()> {
        let Log { file, unwritten } = &mut *self.log.lock();
        unwritten.extend(line);
        while !unwritten.is_empty() {
            let written = file.write(unwritten).and_then(|count| match count {
                0 => Err(io::ErrorKind::WriteZero.into()),
                count => Ok(count),
            });
            let written = written.map_err(|error| {
                Error::failed(format!(
                    "cannot write the audit log {}: {error}",
                    self.path.display()
                ))
            })?;
            unwritten.drain(..written);
        }
        Ok(())
    }
}

#[async_trait]
impl Interceptor for Audit {
    async fn before(&self, _request: &mut Request) -> Result<()> {
        self.append(&[])
    }

    async fn after(&self, request: &Request, outcome: &Outcome) {
        let (ending, error) = match &outcome.ending {
            Ending::Done => ("ok", None),
            Ending::Cancelled => ("cancelled", None),
            Ending::Failed(error) if error.kind() == ErrorKind::Denied => ("denied", Some(error)),
            Ending::Failed(error) => ("failed", Some(error)),
        };
        let line = Line {
            time: DateTime::<Utc>::from(outcome.started)
                .to_rfc3339_opts(SecondsFormat::Millis, true),
            user: request.user(),
            kind: request.kind().name(),
            inputs: request.inputs().iter().map(ToString::to_string).collect(),
            outputs: request.outputs().iter().map(|(_, name)| name.to_string()).collect(),
            setting: request.setting(),
            rows: outcome.rows,
            elapsed_ms: outcome.elapsed.as_micros() as f64 / 1000.0,
            outcome: ending,
            // The parser quotes what it stopped at, which may be part of a secret.
            error: error
                .filter(|_| request.kind() != StatementKind::Unknown)
                .map(ToString::to_string),
        };
        let text = serde_json::to_vec(&line).map_err(Error::failed);
        if let Err(error) = text.and_then(|text| self.append(&[&text[..], b"\n"].concat())) {
            tracing::error!("{error}");
        }
    }
}
