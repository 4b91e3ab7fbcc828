//! Calls to a Gravitino server as one user, and what a refusal means.

use std::sync::Arc;

use lakeway_core::{Error, ErrorKind, Result};
use lakeway_http::{Transport, parse_address};
use parking_lot::RwLock;
use reqwest::header::ACCEPT;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tracing::Instrument;
use url::Url;

use crate::Gravitino;
use crate::auth::Identity;

const MEDIA_TYPE: &str = "application/vnd.gravitino.v1+json";

pub(crate) type Query<'a> = &'a [(&'a str, &'a str)];

pub(crate) struct Client {
    /// `None` once closed.
    connections: RwLock<Option<Arc<reqwest::Client>>>,
    address: Url,
    identity: Identity,
}

impl Client {
    pub(crate) fn new(config: &Gravitino) -> Result<Self> {
        let address = parse_address("Gravitino", &config.uri)?;
        let transport = Transport {
            address: address.clone(),
            ca_file: config.ca_file.clone(),
            connect_timeout: config.connect_timeout,
            call_timeout: config.call_timeout,
        };
        let identity = Identity::new(&config.auth, config.user.as_deref(), &transport)?;
        let connections = config.shared.connections.get(transport, Transport::open)?;
        Ok(Self { connections: Some(connections).into(), address, identity })
    }

    /// The server, as error messages name it.
    pub(crate) fn name(&self) -> String {
        format!("Gravitino at {}", self.address.as_str().trim_end_matches('/'))
    }

    pub(crate) fn user(&self) -> Option<&str> {
        self.identity.user()
    }

    /// Lets go of the connections, and makes every later call fail.
    pub(crate) fn close(&self) {
        self.connections.write().take();
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.connections.read().is_none()
    }

    pub(crate) async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: Query<'_>,
    ) -> Result<T> {
        self.call(Method::GET, path, query, None).await
    }

    /// Calls `/api/<path>`.
    pub(crate) async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        query: Query<'_>,
        body: Option<&Value>,
    ) -> Result<T> {
        let url = endpoint(&self.address, &[&["api"], path].concat())?;
        let span = tracing::debug_span!("gravitino", %method, path = url.path());
        let send = || async {
            let connections = self.connections.read().clone();
            let connections = connections.ok_or_else(|| Error::invalid("it has been shut down"))?;
            let mut request = connections.request(method.clone(), url.clone()).query(query);
            if let Some(body) = body {
                request = request.json(body);
            }
            let request = self.identity.sign(request.header(ACCEPT, MEDIA_TYPE)).await?;
            lakeway_http::send("gravitino", request, method == Method::GET)
                .instrument(span.clone())
                .await
        };
        let mut answer = send().await?;
        // A token can be withdrawn before its time. The server did nothing, so any call may repeat.
        if answer.0 == StatusCode::UNAUTHORIZED && self.identity.reset().await {
            answer = send().await?;
        }
        let (status, reply) = answer;
        if !status.is_success() {
            return Err(self.refusal(status, &reply));
        }
        // The decoder's message would quote the reply, which can hold secrets.
        serde_json::from_slice(&reply)
            .map_err(|_| Error::corrupt("its reply is not Gravitino's JSON"))
    }

    fn refusal(&self, status: StatusCode, body: &[u8]) -> Error {
        #[derive(Deserialize)]
        struct Refusal {
            code: u32,
            message: String,
        }

        let refusal = serde_json::from_slice::<Refusal>(body).ok();
        // Below a catalog, the server reports a backend that is down as an internal error.
        let backend_is_down =
            || String::from_utf8_lossy(body).contains("ConnectionFailedException");
        let kind = match (status.as_u16(), refusal.as_ref().map(|refusal| refusal.code)) {
            (401 | 403, _) | (_, Some(1008 | 1011)) => ErrorKind::Denied,
            (429 | 502..=504, _) | (_, Some(1007)) => ErrorKind::Unreachable,
            (_, Some(1002)) if backend_is_down() => ErrorKind::Unreachable,
            (_, Some(1003)) => ErrorKind::NotFound,
            (_, Some(1004)) => ErrorKind::AlreadyExists,
            (_, Some(1001 | 1005 | 1009)) => ErrorKind::Invalid,
            (404 | 405, None) | (_, Some(1006)) => ErrorKind::Unsupported,
            _ => ErrorKind::Failed,
        };
        let first_line = refusal.as_ref().and_then(|refusal| refusal.message.lines().next());
        let message =
            first_line.map_or_else(|| format!("it answered HTTP {status}"), str::to_owned);
        let error = Error::new(kind, message);
        match (kind, self.user()) {
            (ErrorKind::Denied, Some(user)) => error.context(format!("user `{user}` is denied")),
            (ErrorKind::Denied, None) => error.context("the OAuth2 client is denied"),
            _ => error,
        }
    }
}

/// `address` and then `path`, each item of which stays one segment, whatever it holds.
fn endpoint(address: &Url, path: &[&str]) -> Result<Url> {
    // A URL cannot carry these as data, so they would name some other object. The server cuts a
    // segment at a semicolon, and may trim it.
    let lost = |name: &str| {
        matches!(name, "" | "." | "..")
            || name.trim() != name
            || name.contains(|c: char| c == ';' || c.is_control())
    };
    if let Some(name) = path.iter().find(|name| lost(name)) {
        return Err(Error::invalid(format!("{name:?} is not a valid name")));
    }
    let mut url = address.clone();
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(path);
    }
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_one_segment_under_any_prefix() {
        let address = parse_address("Gravitino", " http://127.0.0.1:8090/gateway/ ").unwrap();
        let url = endpoint(&address, &["api", "a b/../%2e?#湖"]).unwrap();
        assert_eq!(url.path(), "/gateway/api/a%20b%2F..%2F%252e%3F%23%E6%B9%96");
        for name in ["", ".", "..", ".\t.", "t;x", "t "] {
            assert!(endpoint(&address, &["metalakes", name]).is_err());
        }
    }
}
