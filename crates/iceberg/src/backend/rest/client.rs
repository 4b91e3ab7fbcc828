//! Calls to a REST catalog: its settings, paths, pages and errors.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::num::NonZero;
use std::time::Duration;

use itertools::Itertools;
use lakeway_core::{Error, ErrorKind, Properties, Result, ResultExt};
use lakeway_http::{Transport, parse_address};
use parking_lot::Mutex;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;
use url::{Url, form_urlencoded};

use super::auth::Auth;
use crate::config::{URI, WAREHOUSE};

pub(super) const PREFIX: &str = "prefix";
pub(super) const HEADER: &str = "header.";
pub(super) const DATA_ACCESS: &str = "data-access";
pub(super) const PAGE_SIZE: &str = "rest-page-size";
pub(super) const VIEW_ENDPOINTS: &str = "view-endpoints-supported";
pub(super) const CA_FILE: &str = "rest.client.tls.ca-file";
pub(super) const CONNECT_TIMEOUT: &str = "rest.client.connection-timeout-ms";
pub(super) const CALL_TIMEOUT: &str = "rest.client.socket-timeout-ms";

/// The path of a call below the catalog's prefix. Each part stays one segment, whatever it holds.
#[derive(Clone, Copy)]
pub(super) enum Part<'a> {
    Name(&'a str),
    /// A schema, whose dots divide the levels of a namespace.
    Namespace(&'a str),
}

pub(super) struct Client {
    /// The catalog's own.
    pub(super) properties: Properties,
    transport: Transport,
    headers: HeaderMap,
    auth: Auth,
    http: Mutex<Option<reqwest::Client>>,
    server: OnceCell<Server>,
}

/// What the server says of itself.
pub(super) struct Server {
    /// The server's defaults, then the catalog's own, then the server's overrides.
    pub(super) properties: Properties,
    root: String,
    /// Between the levels of a namespace, encoded for a URL.
    separator: String,
    endpoints: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Config {
    defaults: Option<BTreeMap<String, Option<String>>>,
    overrides: Option<BTreeMap<String, Option<String>>>,
    endpoints: Option<Vec<String>>,
}

impl Server {
    /// Whether it lists `GET` for a path that ends so. An old server lists nothing.
    pub(super) fn offers(&self, ending: &str) -> bool {
        let mut endpoints = self.endpoints.iter().flatten();
        endpoints.any(|endpoint| endpoint.starts_with("GET ") && endpoint.ends_with(ending))
    }

    pub(super) fn has_views(&self) -> Result<bool> {
        Ok(self.offers("/views/{view}") || self.properties.parse(VIEW_ENDPOINTS)? == Some(true))
    }

    fn encode(&self, part: Part) -> Result<String> {
        match part {
            Part::Name(name) => segment(name),
            Part::Namespace(schema) => {
                let levels: Vec<_> = schema.split('.').map(segment).try_collect()?;
                Ok(levels.join(&self.separator))
            }
        }
    }

    fn url(&self, path: &[Part]) -> Result<Url> {
        let parts: Vec<_> = path.iter().map(|part| self.encode(*part)).try_collect()?;
        Url::parse(&format!("{}/{}", self.root, parts.join("/"))).map_err(Error::invalid)
    }
}

/// Some servers read a `+` in a path as a space, and some do not, so neither is left bare.
fn segment(name: &str) -> Result<String> {
    if matches!(name, "" | "." | "..") || name.contains(char::is_control) {
        return Err(Error::invalid(format!("{name:?} is not a valid name")));
    }
    Ok(form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>().replace('+', "%20"))
}

impl Client {
    pub(super) fn new(properties: &Properties) -> Result<Self> {
        let unset = || Error::invalid(format!("a `rest` catalog needs `{URI}`"));
        let timeout = |key, default| -> Result<_> {
            let millis = properties.parse::<NonZero<u32>>(key)?;
            Ok(Duration::from_millis(millis.map_or(default, NonZero::get).into()))
        };
        let transport = Transport {
            address: parse_address("REST catalog's", properties.get(URI).ok_or_else(unset)?)?,
            ca_file: properties.get(CA_FILE).map(Into::into),
            connect_timeout: timeout(CONNECT_TIMEOUT, 10_000)?,
            call_timeout: timeout(CALL_TIMEOUT, 120_000)?,
        };
        properties.parse::<NonZero<u32>>(PAGE_SIZE)?;
        Ok(Self {
            properties: properties.clone(),
            headers: headers(properties)?,
            auth: Auth::new(properties, &transport)?,
            transport,
            http: Mutex::default(),
            server: OnceCell::new(),
        })
    }

    /// Asks for the server's configuration on first use.
    pub(super) async fn server(&self) -> Result<&Server> {
        self.server.get_or_try_init(|| self.configure()).await
    }

    async fn configure(&self) -> Result<Server> {
        let version = |address: &Url| format!("{}/v1", address.as_str().trim_end_matches('/'));
        let url = format!("{}/config", version(&self.transport.address));
        let mut url = Url::parse(&url).map_err(Error::invalid)?;
        if let Some(warehouse) = self.properties.get(WAREHOUSE) {
            url.query_pairs_mut().append_pair(WAREHOUSE, warehouse);
        }
        let config: Config = match self.exchange(Method::GET, url, None).await {
            // It is the warehouse that is missing, not a table.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(error.with_kind(ErrorKind::Invalid))
            }
            reply => self.decode(&reply?),
        }?;
        let pairs = |map: Option<BTreeMap<String, Option<String>>>| {
            map.into_iter().flatten().map(|(key, value)| (key, value.unwrap_or_default()))
        };
        let mut properties = self.properties.clone();
        properties.extend(pairs(config.defaults).filter(|(key, _)| {
            self.properties.get(lakeway_core::spark::property_name(key)).is_none()
        }));
        properties.extend(pairs(config.overrides));
        let address = parse_address("REST catalog's own", properties.get(URI).unwrap_or_default())?;
        // A server behind a gateway may know nothing of the TLS in front of it.
        let is_weaker = self.transport.address.scheme() == "https" && address.scheme() != "https";
        let mut root = version(if is_weaker { &self.transport.address } else { &address });
        if let Some(prefix) = properties.get(PREFIX) {
            root = format!("{root}/{}", prefix.trim_matches('/'));
        }
        let separator = properties.get("namespace-separator").unwrap_or("%1F").to_owned();
        Ok(Server { properties, root, separator, endpoints: config.endpoints })
    }

    /// A status of 409 is `Conflict`, whatever the call.
    pub(super) async fn call(
        &self,
        method: Method,
        path: &[Part<'_>],
        body: Option<&Value>,
    ) -> Result<Vec<u8>> {
        self.exchange(method, self.server().await?.url(path)?, body).await
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, path: &[Part<'_>]) -> Result<T> {
        self.decode(&self.call(Method::GET, path, None).await?)
    }

    pub(super) async fn post<T: DeserializeOwned>(
        &self,
        path: &[Part<'_>],
        body: &Value,
    ) -> Result<T> {
        self.decode(&self.call(Method::POST, path, Some(body)).await?)
    }

    /// The items under `field` on every page of a listing, of those in the schema `parent` if given.
    pub(super) async fn list<T: DeserializeOwned>(
        &self,
        path: &[Part<'_>],
        parent: Option<&str>,
        field: &str,
    ) -> Result<Vec<T>> {
        let server = self.server().await?;
        let mut first = server.url(path)?;
        if let Some(parent) = parent {
            first.set_query(Some(&format!("parent={}", server.encode(Part::Namespace(parent))?)));
        }
        if let Some(size) = server.properties.get(PAGE_SIZE) {
            first.query_pairs_mut().append_pair("pageSize", size);
        }
        let (mut items, mut token, mut seen) = (Vec::new(), String::new(), HashSet::new());
        while seen.insert(token.clone()) {
            let mut url = first.clone();
            url.query_pairs_mut().append_pair("pageToken", &token);
            let mut page: BTreeMap<String, Value> =
                self.decode(&self.exchange(Method::GET, url, None).await?)?;
            let more =
                serde_json::from_value::<Option<Vec<T>>>(page.remove(field).unwrap_or_default());
            items.extend(more.map_err(|error| self.unreadable(&error))?.unwrap_or_default());
            match page.remove("next-page-token") {
                Some(Value::String(next)) if !next.is_empty() => token = next,
                _ => return Ok(items),
            }
        }
        Err(Error::corrupt(format!("{self}: its pages go round in a circle")))
    }

    async fn exchange(&self, method: Method, url: Url, body: Option<&Value>) -> Result<Vec<u8>> {
        let mut may_sign_anew = true;
        let is_read = method == Method::GET;
        loop {
            let mut request =
                self.http()?.request(method.clone(), url.clone()).headers(self.headers.clone());
            if let Some(body) = body {
                request = request.json(body);
            }
            let request = self.auth.sign(request).await?;
            let (status, reply) =
                lakeway_http::send("iceberg-rest", request, is_read).await.context(|| self)?;
            match status.as_u16() {
                200..=299 => return Ok(reply),
                401 | 419 if std::mem::take(&mut may_sign_anew) && self.auth.reset().await => {}
                _ => return Err(refusal(status, &reply).context(self)),
            }
        }
    }

    fn http(&self) -> Result<reqwest::Client> {
        let mut held = self.http.lock();
        let client = held.clone().map_or_else(|| self.transport.open(), Ok)?;
        Ok(held.insert(client).clone())
    }

    pub(super) fn decode<T: DeserializeOwned>(&self, reply: &[u8]) -> Result<T> {
        serde_json::from_slice(reply).map_err(|error| self.unreadable(&error))
    }

    /// Leaves out the parser's words, which can quote a secret.
    fn unreadable(&self, error: &serde_json::Error) -> Error {
        let at = error.column();
        Error::corrupt(format!("{self}: its reply is not an Iceberg catalog's (at character {at})"))
    }

    pub(super) fn close(&self) {
        self.http.lock().take();
    }
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the REST catalog at {}", self.transport.address)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn headers(properties: &Properties) -> Result<HeaderMap> {
    let access = match properties.get(DATA_ACCESS) {
        Some(other) if other != "vended-credentials" => {
            return Err(Error::unsupported(format!(
                "`{DATA_ACCESS}` can only be `vended-credentials`"
            )));
        }
        access => access.map(|access| ("X-Iceberg-Access-Delegation", access)),
    };
    let own = properties.iter().filter_map(|(key, value)| Some((key.strip_prefix(HEADER)?, value)));
    let header = |(name, value): (&str, &str)| {
        let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.trim()).ok());
        let (name, mut value) = parsed
            .ok_or_else(|| Error::invalid(format!("`{HEADER}{name}` is not an HTTP header")))?;
        value.set_sensitive(true);
        Ok((name, value))
    };
    access.into_iter().chain(own).map(header).collect()
}

fn refusal(status: StatusCode, reply: &[u8]) -> Error {
    let reply: Value = serde_json::from_slice(reply).unwrap_or_default();
    let message = reply["error"]["message"].as_str();
    let kind = match status.as_u16() {
        // Its words may repeat the token.
        401 | 419 => return Error::denied("it does not accept the catalog's credentials"),
        403 => ErrorKind::Denied,
        404 if message.is_some() => ErrorKind::NotFound,
        300..=399 | 404 => {
            return Error::invalid(format!("it answered HTTP {status}; check `{URI}`"));
        }
        405 | 406 | 501 => ErrorKind::Unsupported,
        409 => ErrorKind::Conflict,
        408 | 429 | 502..=504 => ErrorKind::Unreachable,
        400..=499 => ErrorKind::Invalid,
        _ => ErrorKind::Failed,
    };
    Error::new(kind, message.map_or_else(|| format!("it answered HTTP {status}"), str::to_owned))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_one_segment() {
        let server = Server {
            properties: Properties::new(),
            root: "http://127.0.0.1/v1/a%7Cb".into(),
            separator: "%1F".into(),
            endpoints: None,
        };
        let url = server.url(&[Part::Namespace("a.b c"), Part::Name("../x+y;?#%湖")]).unwrap();
        assert_eq!(url.path(), "/v1/a%7Cb/a%1Fb%20c/..%2Fx%2By%3B%3F%23%25%E6%B9%96");
        for part in [Part::Name(".."), Part::Namespace("a..b"), Part::Namespace("a\u{1f}b")] {
            assert!(server.url(&[part]).is_err());
        }
    }
}
