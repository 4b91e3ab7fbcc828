//! What Lakeway's scheduler answers beside Ballista's own calls, and the way to ask it.
//!
//! A session holds a lease on each of its jobs, which carries the job's secrets. They stay in the
//! scheduler's memory, and the plan has only a random ticket for them.

use std::collections::BTreeMap;
use std::time::Duration;

use lakeway_core::{Error, ErrorKind, Result, ResultExt, io};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::Url;

pub(crate) const STATUS: &str = "/lakeway/status";
pub(crate) const HOLD: &str = "/lakeway/hold";
pub(crate) const RELEASE: &str = "/lakeway/release";
pub(crate) const SECRET: &str = "/lakeway/secret";

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");
/// How the names of leased jobs begin.
pub(crate) const JOB_PREFIX: &str = "lakeway-";
pub(crate) const RENEW_EVERY: Duration = Duration::from_secs(10);
pub(crate) const LEASE_LIFE: Duration = Duration::from_secs(60);

const DEFAULT_PORT: u16 = 50050;
const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Serialize, Deserialize)]
pub(crate) struct Status {
    pub(crate) version: String,
    /// Of all executors together.
    pub(crate) cores: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Lease {
    pub(crate) job: String,
    pub(crate) ticket: String,
    pub(crate) secrets: Vec<Secret>,
}

/// One catalog's settings for its storage or its database.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Secret {
    pub(crate) properties: BTreeMap<String, String>,
    pub(crate) expires: bool,
}

/// Stands in a plan for one of a lease's secrets.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub(crate) ticket: String,
    pub(crate) place: usize,
}

/// A scheduler, as its sessions and executors reach it.
#[derive(Debug, Clone)]
pub(crate) struct Desk {
    pub(crate) host: String,
    pub(crate) port: u16,
    http: reqwest::Client,
}

impl Desk {
    pub(crate) fn at(address: &str) -> Result<Self> {
        let wrong = || Error::invalid("a scheduler's address is `df://HOST:PORT`");
        let url = Url::parse(address.trim()).map_err(|_| wrong())?;
        let is_plain = url.username().is_empty() && matches!(url.path(), "" | "/");
        let host = url.host_str().filter(|_| url.scheme() == "df" && is_plain).ok_or_else(wrong)?;
        // A proxy or a redirect would be handed the secrets.
        let http =
            reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        let http = http.tls_certs_only([]).timeout(TIMEOUT).build();
        let port = url.port().unwrap_or(DEFAULT_PORT);
        Ok(Self { host: host.to_owned(), port, http: http.map_err(Error::failed)? })
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}:{}", self.host, self.port)
    }

    /// Refuses a scheduler of another version, whose executors could misread a plan.
    pub(crate) async fn cores(&self) -> Result<usize> {
        match self.call(STATUS, &()).await? {
            Status { version, cores } if version == VERSION => Ok(cores),
            Status { version, .. } => Err(Error::unsupported(format!(
                "{self} runs Lakeway {version}, and this is {VERSION}"
            ))),
        }
    }

    pub(crate) async fn require_cores(&self) -> Result<usize> {
        let none = || Error::unreachable(format!("{self} has no executor"));
        Some(self.cores().await?).filter(|&cores| cores > 0).ok_or_else(none)
    }

    pub(crate) async fn call<T>(&self, path: &str, body: &(impl Serialize + Sync)) -> Result<T>
    where
        T: DeserializeOwned + Send + 'static,
    {
        let request = self.http.post(self.url() + path).json(body);
        let call = async move {
            let answer = request.send().await.map_err(|error| {
                let chain =
                    std::iter::successors(Some(&error as &dyn std::error::Error), |e| e.source());
                Error::new(ErrorKind::Unreachable, chain.last().unwrap_or(&error))
            })?;
            let foreign = |_| Error::invalid("it does not answer as `lakeway scheduler` does");
            answer.error_for_status().map_err(foreign)?.json().await.map_err(foreign)
        };
        io::run(call).await.context(|| self)
    }
}

impl std::fmt::Display for Desk {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "scheduler df://{}:{}", self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_address_is_taken() {
        assert_eq!(Desk::at(" DF://[::1]/ ").unwrap().url(), "http://[::1]:50050");
        for address in ["localhost:1", "https://localhost", "df://me:pw@localhost", "df://a/b", ""]
        {
            assert!(Desk::at(address).unwrap_err().to_string().contains("df://HOST:PORT"));
        }
    }
}
