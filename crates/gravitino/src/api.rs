//! Gravitino's calls on a metalake and its catalogs, and their replies.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{StreamExt, stream};
use lakeway_core::{Error, ErrorKind, Properties, Result, ResultExt};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::Gravitino;
use crate::client::Client;

pub(crate) const IN_USE: &str = "in-use";

pub(crate) const CONCURRENT_CALLS: usize = 8;

/// A catalog, as the server describes it.
#[derive(PartialEq, Deserialize)]
pub(crate) struct CatalogInfo {
    name: String,
    #[serde(rename = "type")]
    kind: String,
    provider: Option<String>,
    #[serde(default, deserialize_with = "properties")]
    pub(crate) properties: Properties,
    /// The only sign that a hidden property has changed.
    #[serde(default)]
    audit: Value,
}

impl CatalogInfo {
    pub(crate) fn is_relational(&self) -> bool {
        self.kind.eq_ignore_ascii_case("relational")
    }

    pub(crate) fn provider(&self) -> String {
        self.provider.as_deref().unwrap_or_default().trim().to_lowercase()
    }
}

/// Whether a catalog or a metalake with these properties is enabled.
pub(crate) fn in_use(properties: &Properties) -> bool {
    !properties.get(IN_USE).is_some_and(|value| value.eq_ignore_ascii_case("false"))
}

/// Keys that the server vends for a catalog.
#[derive(Deserialize)]
pub(crate) struct Credential {
    #[serde(rename = "credentialType")]
    pub(crate) kind: String,
    #[serde(rename = "credentialInfo", deserialize_with = "properties")]
    pub(crate) properties: Properties,
    /// Milliseconds since 1970; 0 for never.
    #[serde(rename = "expireTimeInMs", default)]
    pub(crate) expires: i64,
}

/// The reply of a listing.
#[derive(Deserialize)]
pub(crate) struct Names {
    identifiers: Vec<Named>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

impl From<Names> for Vec<String> {
    fn from(names: Names) -> Self {
        names.identifiers.into_iter().map(|named| named.name).collect()
    }
}

/// A metalake that was seen to exist and be in use.
#[derive(Clone)]
pub(crate) struct Metalake {
    pub(crate) client: Arc<Client>,
    pub(crate) name: String,
    /// Whether loading a table can check for `MODIFY_TABLE`. Before 1.2 the server ignores that.
    pub(crate) checks_privileges: bool,
}

impl Metalake {
    pub(crate) async fn connect(config: &Gravitino) -> Result<Self> {
        let client = Arc::new(Client::new(config)?);
        let version = version(&client).await.context(|| client.name())?;
        let name = config.metalake.trim().to_owned();
        let this = Self { client, name, checks_privileges: version >= vec![1, 2] };
        this.check().await.context(|| this.client.name())?;
        Ok(this)
    }

    async fn check(&self) -> Result<()> {
        #[derive(Deserialize)]
        struct Reply {
            metalake: Info,
        }
        #[derive(Deserialize)]
        struct Info {
            #[serde(default, deserialize_with = "properties")]
            properties: Properties,
        }

        let metalake = format!("metalake `{}`", self.name);
        let reply = self.client.get::<Reply>(&["metalakes", &self.name], &[]).await;
        match reply.context(|| &metalake).if_found()? {
            Some(reply) if in_use(&reply.metalake.properties) => Ok(()),
            Some(_) => Err(Error::invalid(format!("{metalake} is disabled"))),
            None => Err(Error::not_found(format!("{metalake} does not exist"))),
        }
    }

    /// Every catalog by name: its description, or why the server could not give one.
    pub(crate) async fn catalogs(&self) -> Result<BTreeMap<String, Result<CatalogInfo>>> {
        #[derive(Deserialize)]
        struct Reply {
            catalogs: Vec<CatalogInfo>,
        }

        let path = ["metalakes", &self.name, "catalogs"];
        let listing = || format!("{}: listing metalake `{}`", self.client.name(), self.name);
        match self.client.get::<Reply>(&path, &[("details", "true")]).await {
            Ok(reply) => {
                Ok(reply.catalogs.into_iter().map(|info| (info.name.clone(), Ok(info))).collect())
            }
            // One catalog that the server cannot load fails the whole detailed listing.
            Err(error) => {
                tracing::debug!(%error, "loading the catalogs one by one");
                let names: Names = self.client.get(&path, &[]).await.context(listing)?;
                let loads = stream::iter(Vec::from(names)).map(|name| async move {
                    let info = self.catalog(&name).await;
                    (name, info)
                });
                Ok(loads.buffer_unordered(CONCURRENT_CALLS).collect().await)
            }
        }
    }

    pub(crate) async fn catalog(&self, name: &str) -> Result<CatalogInfo> {
        #[derive(Deserialize)]
        struct Reply {
            catalog: CatalogInfo,
        }

        let reply =
            self.client.get::<Reply>(&["metalakes", &self.name, "catalogs", name], &[]).await;
        reply.map(|reply| reply.catalog).map_err(|error| match error.kind() {
            // A catalog's callers take `NotFound` for a missing table, and go on.
            ErrorKind::NotFound => Error::invalid("it has been dropped from Gravitino"),
            _ => error.context(self.client.name()),
        })
    }

    /// A catalog's secrets; none from a server that lacks the call.
    pub(crate) async fn credentials(&self, catalog: &str) -> Result<Vec<Credential>> {
        #[derive(Deserialize)]
        struct Reply {
            credentials: Vec<Credential>,
        }

        let path = ["metalakes", &self.name, "objects", "catalog", catalog, "credentials"];
        let reply = match self.client.get::<Reply>(&path, &[]).await {
            Ok(reply) => Ok(reply.credentials),
            Err(error) => match error.kind() {
                ErrorKind::Unsupported => Ok(Vec::new()),
                ErrorKind::NotFound => Err(error.with_kind(ErrorKind::Failed)),
                _ => Err(error),
            },
        };
        reply.context(|| format!("asking {} for its credentials", self.client.name()))
    }
}

/// The leading numbers of the server's version. Asked for first, so that another server's "not
/// found" is not taken for a missing metalake.
async fn version(client: &Client) -> Result<Vec<u32>> {
    #[derive(Deserialize)]
    struct Reply {
        #[serde(rename = "code")]
        _code: u32,
        version: Version,
    }
    #[derive(Deserialize)]
    struct Version {
        version: String,
    }

    match client.get::<Reply>(&["version"], &[]).await {
        Ok(Reply { version, .. }) => {
            Ok(version.version.split(['.', '-']).map_while(|part| part.parse().ok()).collect())
        }
        Err(error) if matches!(error.kind(), ErrorKind::Denied | ErrorKind::Unreachable) => {
            Err(error)
        }
        Err(error) => Err(Error::invalid(format!("this is not a Gravitino server: {error}"))),
    }
}

/// The map, and any of its values, may be `null`.
fn properties<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Properties, D::Error> {
    let map = Option::<BTreeMap<String, Option<String>>>::deserialize(deserializer)?;
    Ok(map.into_iter().flatten().filter_map(|(key, value)| Some((key, value?))).collect())
}
