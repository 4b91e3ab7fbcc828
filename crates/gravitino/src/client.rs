//! HTTP to a Gravitino server: the address, the user, deadlines, and what a reply means.

use std::time::Duration;

use lakeway_core::{Error, ErrorKind, Result, io};
use reqwest::header::ACCEPT;
use reqwest::redirect::Policy;
use reqwest::{RequestBuilder, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::{Host, Url};

use crate::Gravitino;

const MEDIA_TYPE: &str = "application/vnd.gravitino.v1+json";

/// Far above any real listing, so that a wrong address cannot fill memory.
const MAX_REPLY_BYTES: usize = 64 << 20;

#[derive(Clone)]
pub(crate) struct Client {
    http: reqwest::Client,
    address: Url,
    user: String,
    call_timeout: Duration,
}

impl Client {
    pub(crate) fn new(config: &Gravitino) -> Result<Self> {
        let address = parse_address(&config.uri)?;
        let mut builder = reqwest::Client::builder()
            .connect_timeout(config.connect_timeout)
            .redirect(Policy::none())
            // Calls are few and far apart, and this leaves nothing open after a shutdown.
            .pool_max_idle_per_host(0)
            // Loading the system's certificates takes longer than all the calls.
            .tls_built_in_root_certs(address.scheme() == "https");
        if is_loopback(&address) {
            builder = builder.no_proxy();
        }
        let http = builder.build().map_err(|error| Error::failed(root_cause(&error)))?;
        Ok(Self { http, address, user: user_name(config)?, call_timeout: config.call_timeout })
    }

    /// The server, as error messages name it.
    pub(crate) fn name(&self) -> String {
        format!("Gravitino at {}", self.address.as_str().trim_end_matches('/'))
    }

    /// Gets `/api/<path>`. Each item of `path` stays one segment, whatever it holds.
    pub(crate) async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<T> {
        let request = self.http.get(endpoint(&self.address, path)?).query(query);
        // Simple authentication takes the name and checks no password.
        let request = request.header(ACCEPT, MEDIA_TYPE).basic_auth(&self.user, Some("dummy"));
        let (status, body) = io::run(send(request.timeout(self.call_timeout))).await?;
        if !status.is_success() {
            return Err(self.refusal(status, &body));
        }
        // The decoder's message would quote the reply, which can hold secrets.
        serde_json::from_slice(&body)
            .map_err(|_| Error::corrupt("its reply is not Gravitino's JSON"))
    }

    fn refusal(&self, status: StatusCode, body: &[u8]) -> Error {
        #[derive(Deserialize)]
        struct Refusal {
            code: u32,
            message: String,
        }

        let refusal = serde_json::from_slice::<Refusal>(body).ok();
        let kind = match (status.as_u16(), refusal.as_ref().map(|refusal| refusal.code)) {
            (401 | 403, _) | (_, Some(1008 | 1011)) => ErrorKind::Denied,
            (502..=504, _) | (_, Some(1007)) => ErrorKind::Unreachable,
            (_, Some(1003)) => ErrorKind::NotFound,
            (_, Some(1001 | 1009)) => ErrorKind::Invalid,
            (404 | 405, None) | (_, Some(1006)) => ErrorKind::Unsupported,
            _ => ErrorKind::Failed,
        };
        let first_line = refusal.as_ref().and_then(|refusal| refusal.message.lines().next());
        let message =
            first_line.map_or_else(|| format!("it answered HTTP {status}"), str::to_owned);
        let error = Error::new(kind, message);
        match kind {
            ErrorKind::Denied => error.context(format!("user `{}` is denied", self.user)),
            _ => error,
        }
    }
}

async fn send(request: RequestBuilder) -> Result<(StatusCode, Vec<u8>)> {
    let mut response = request.send().await.map_err(no_answer)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(no_answer)? {
        if body.len() + chunk.len() > MAX_REPLY_BYTES {
            return Err(Error::corrupt(format!("its reply is over {} MiB", MAX_REPLY_BYTES >> 20)));
        }
        body.extend_from_slice(&chunk);
    }
    Ok((response.status(), body))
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

fn parse_address(text: &str) -> Result<Url> {
    let malformed = |what: &str| {
        Error::invalid(format!("the Gravitino address {what}; write it as `http://host:8090`"))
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

fn endpoint(address: &Url, path: &[&str]) -> Result<Url> {
    // A URL cannot carry these as data, so they would name some other object.
    let lost = |name: &str| matches!(name, "" | "." | "..") || name.contains(char::is_control);
    if let Some(name) = path.iter().find(|name| lost(name)) {
        return Err(Error::invalid(format!("{name:?} is not a valid name")));
    }
    let mut url = address.clone();
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().push("api").extend(path);
    }
    Ok(url)
}

fn user_name(config: &Gravitino) -> Result<String> {
    let system = || whoami::fallible::username().unwrap_or_else(|_| "anonymous".to_owned());
    let user = config.user.clone().unwrap_or_else(system);
    // The server would cut the name at the colon, and so take it for someone else's.
    if user.trim().is_empty() || user.contains(':') {
        return Err(Error::invalid("a Gravitino user name cannot be blank or hold a colon"));
    }
    Ok(user)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_malformed_address_is_refused_and_no_password_repeated() {
        for text in ["", "127.0.0.1:8090", "localhost:8090", "thrift://a:1", "http://me:hunter2@a"]
        {
            let message = parse_address(text).unwrap_err().to_string();
            assert!(message.contains("write it as") && !message.contains("hunter2"), "{message}");
        }
    }

    #[test]
    fn names_stay_one_segment_under_any_prefix() {
        let address = parse_address(" http://127.0.0.1:8090/gateway/ ").unwrap();
        let url = endpoint(&address, &["metalakes", "a b/../%2e?#湖"]).unwrap();
        assert_eq!(url.path(), "/gateway/api/metalakes/a%20b%2F..%2F%252e%3F%23%E6%B9%96");
        for name in ["", ".", "..", ".\t."] {
            assert!(endpoint(&address, &["metalakes", name]).is_err());
        }
    }

    #[test]
    fn loopback_is_known_in_each_spelling() {
        let loopback = |text| is_loopback(&parse_address(text).unwrap());
        assert!(
            ["http://LOCALHOST", "http://127.0.0.2:1", "http://[::1]:1"].map(loopback) == [true; 3]
        );
        assert!(!loopback("http://localhost.example"));
    }

    #[test]
    fn a_user_name_cannot_pass_for_another() {
        let config = Gravitino::new("http://127.0.0.1", "test");
        assert!(user_name(&config.clone().with_user("admin:x")).is_err());
        assert!(user_name(&config.with_user("")).is_err());
    }
}
