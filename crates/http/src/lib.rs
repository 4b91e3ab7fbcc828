//! HTTP to Gravitino, to Iceberg's REST catalogs and to their token servers: addresses, TLS,
//! deadlines and limits.
//!
//! ```
//! let address = lakeway_http::parse_address("catalog's", "https://host/iceberg")?;
//! assert_eq!(address.path(), "/iceberg");
//! # Ok::<(), lakeway_core::Error>(())
//! ```

// The types of nested futures go deeper than the default allows for.
#![recursion_limit = "512"]

mod oauth2;

use std::path::PathBuf;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use lakeway_core::{Error, Result, ResultExt, io};
use reqwest::redirect::Policy;
use reqwest::{Certificate, RequestBuilder, StatusCode};
use tracing::Instrument;
use url::{Host, Url};

pub use crate::oauth2::{TOKEN, TokenServer};

/// Far above any real listing or table metadata, so that a wrong address cannot fill memory.
const MAX_REPLY_BYTES: usize = 256 << 20;

/// Below the 30 seconds after which Gravitino closes an idle connection itself.
const IDLE_TIME: Duration = Duration::from_secs(20);

/// For a server that is busy: about half a minute in all.
const WHEN_THROTTLED: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_times(8)
    .with_jitter();

/// How to connect. It holds nothing of a user's, so users with equal ones can share connections.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Transport {
    /// The server.
    pub address: Url,
    /// More authorities to trust, in PEM.
    pub ca_file: Option<PathBuf>,
    /// The deadline of connecting.
    pub connect_timeout: Duration,
    /// The deadline of a whole call.
    pub call_timeout: Duration,
}

impl Transport {
    /// A client, which connects on first use.
    pub fn open(&self) -> Result<reqwest::Client> {
        let mut builder = reqwest::Client::builder()
            .connect_timeout(self.connect_timeout)
            .timeout(self.call_timeout)
            .pool_idle_timeout(IDLE_TIME)
            .redirect(Policy::none());
        if self.address.scheme() != "https" {
            // Loading the system's certificates takes longer than many calls.
            builder = builder.tls_certs_only([]);
        }
        if let Some(path) = &self.ca_file {
            let pem = std::fs::read(path).map_err(Error::invalid);
            let authorities = pem.and_then(|pem| {
                let found = Certificate::from_pem_bundle(&pem).ok().filter(|all| !all.is_empty());
                found.ok_or_else(|| Error::invalid("it holds no PEM certificate"))
            });
            let authorities = authorities.context(|| format!("CA file {}", path.display()))?;
            builder = builder.tls_certs_merge(authorities);
        }
        if is_loopback(&self.address) {
            builder = builder.no_proxy();
        }
        builder.build().map_err(|error| Error::invalid(root_cause(&error)))
    }
}

/// Sends `request`, and again after a pause while the server is too busy for it. One that changes
/// nothing is `repeatable`, even when it may have been carried out.
pub async fn send(
    service: &'static str,
    mut request: RequestBuilder,
    repeatable: bool,
) -> Result<(StatusCode, Vec<u8>)> {
    let mut pauses = WHEN_THROTTLED.build();
    loop {
        let spare = request.try_clone();
        let (status, body) = exchange(service, request, repeatable).await?;
        let is_throttled = status == StatusCode::TOO_MANY_REQUESTS
            || (status == StatusCode::SERVICE_UNAVAILABLE && repeatable);
        let Some((spare, pause)) = spare.zip(pauses.next()).filter(|_| is_throttled) else {
            return Ok((status, body));
        };
        metrics::counter!("lakeway_throttled_calls", "service" => service).increment(1);
        io::run(async move {
            tokio::time::sleep(pause).await;
            Ok(())
        })
        .await?;
        request = spare;
    }
}

async fn exchange(
    service: &'static str,
    request: RequestBuilder,
    repeatable: bool,
) -> Result<(StatusCode, Vec<u8>)> {
    metrics::counter!("lakeway_remote_calls", "service" => service).increment(1);
    let exchange = async move {
        // The server may have just closed the idle connection that it is sent on.
        let spare = request.try_clone().filter(|_| repeatable);
        let answer = match (request.send().await, spare) {
            (Err(error), Some(spare)) if !error.is_connect() && !error.is_timeout() => {
                spare.send().await
            }
            (answer, _) => answer,
        };
        let mut response = answer.map_err(no_answer)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(no_answer)? {
            if body.len() + chunk.len() > MAX_REPLY_BYTES {
                let limit = MAX_REPLY_BYTES >> 20;
                return Err(Error::corrupt(format!("its reply is over {limit} MiB")));
            }
            body.extend_from_slice(&chunk);
        }
        tracing::debug!(status = response.status().as_u16(), "answered");
        Ok((response.status(), body))
    };
    io::run(exchange.in_current_span()).await
}

fn no_answer(error: reqwest::Error) -> Error {
    let cause = root_cause(&error);
    Error::unreachable(match (error.is_connect(), error.is_timeout()) {
        (true, _) => format!("cannot connect: {cause}"),
        (_, true) => "no answer in time".to_owned(),
        _ => format!("no HTTP answer ({cause}); check the port, and `http` or `https`"),
    })
}

/// `reqwest`'s own message says only that a request failed.
fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// The address of the server that errors call `whose`.
pub fn parse_address(whose: &str, text: &str) -> Result<Url> {
    let malformed = |what: &str| {
        Error::invalid(format!("the {whose} address {what}; write it as `http://host:8090`"))
    };
    // These are where a password or a token would be, so the text is not repeated.
    if text.contains(['@', '?', '#']) {
        return Err(malformed("takes no user, password or query"));
    }
    Url::parse(text.trim())
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| malformed(&format!("`{text}` is not an HTTP URL")))
}

fn is_loopback(address: &Url) -> bool {
    match address.host() {
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        Some(Host::Domain(name)) => name == "localhost",
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_malformed_address_is_refused_and_no_password_repeated() {
        for text in ["", "127.0.0.1:8090", "localhost:8090", "thrift://a:1", "http://me:hunter2@a"]
        {
            let message = parse_address("Gravitino", text).unwrap_err().to_string();
            assert!(message.contains("write it as") && !message.contains("hunter2"), "{message}");
        }
    }

    #[test]
    fn loopback_is_known_in_each_spelling() {
        let loopback = |text| is_loopback(&parse_address("Gravitino", text).unwrap());
        assert!(
            ["http://LOCALHOST", "http://127.0.0.2:1", "http://[::1]:1"].map(loopback) == [true; 3]
        );
        assert!(!loopback("http://localhost.example"));
    }
}
