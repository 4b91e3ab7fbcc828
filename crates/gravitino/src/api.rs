//! The calls of Gravitino's REST API that Lakeway makes, and their replies.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use lakeway_core::{Error, ErrorKind, Properties, Result, ResultExt};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

use crate::Gravitino;
use crate::client::Client;

pub(crate) const IN_USE: &str = "in-use";

const CONCURRENT_LOADS: usize = 8;

/// A catalog, as the server describes it.
#[derive(Deserialize)]
pub(crate) struct CatalogInfo {
    name: String,
    #[serde(rename = "type")]
    kind: String,
    provider: Option<String>,
    #[serde(default, deserialize_with = "properties")]
    pub(crate) properties: Properties,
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

/// Keys that the server vends for a catalog, under the names of catalog properties.
#[derive(Deserialize)]
pub(crate) struct Credential {
    #[serde(rename = "credentialType")]
    pub(crate) kind: String,
    #[serde(rename = "credentialInfo", deserialize_with = "properties")]
    pub(crate) properties: Properties,
}

/// A metalake that was seen to exist and be in use.
#[derive(Clone)]
pub(crate) struct Metalake {
    client: Client,
    name: String,
}

impl Metalake {
    pub(crate) async fn connect(config: &Gravitino) -> Result<Self> {
        let this = Self { client: Client::new(config)?, name: config.metalake.trim().to_owned() };
        this.check_server().await.context(|| this.client.name())?;
        this.check_metalake().await.context(|| this.client.name())?;
        Ok(this)
    }

    /// Comes first, so that another server's "not found" is not taken for a missing metalake.
    async fn check_server(&self) -> Result<()> {
        #[derive(Deserialize)]
        struct Reply {
            #[serde(rename = "code")]
            _code: u32,
            #[serde(rename = "version")]
            _version: BTreeMap<String, IgnoredAny>,
        }

        match self.client.get::<Reply>(&["version"], &[]).await {
            Ok(_) => Ok(()),
            Err(error) if matches!(error.kind(), ErrorKind::Denied | ErrorKind::Unreachable) => {
                Err(error)
            }
            Err(error) => Err(Error::invalid(format!("this is not a Gravitino server: {error}"))),
        }
    }

    async fn check_metalake(&self) -> Result<()> {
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
        match self.client.get::<Reply>(&path, &[("details", "true")]).await {
            Ok(reply) => {
                Ok(reply.catalogs.into_iter().map(|info| (info.name.clone(), Ok(info))).collect())
            }
            // One catalog that the server cannot load fails the whole detailed listing.
            Err(error) => {
                tracing::debug!(%error, "loading the catalogs one by one");
                let listing =
                    || format!("{}: listing metalake `{}`", self.client.name(), self.name);
                self.catalogs_one_by_one().await.context(listing)
            }
        }
    }

    async fn catalogs_one_by_one(&self) -> Result<BTreeMap<String, Result<CatalogInfo>>> {
        #[derive(Deserialize)]
        struct Names {
            identifiers: Vec<Identifier>,
        }
        #[derive(Deserialize)]
        struct Identifier {
            name: String,
        }
        #[derive(Deserialize)]
        struct Reply {
            catalog: CatalogInfo,
        }

        let names: Names = self.client.get(&["metalakes", &self.name, "catalogs"], &[]).await?;
        let loads = stream::iter(names.identifiers).map(|Identifier { name }| async move {
            let path = ["metalakes", &self.name, "catalogs", &name];
            let info = self.client.get::<Reply>(&path, &[]).await.map(|reply| reply.catalog);
            (name, info)
        });
        Ok(loads.buffer_unordered(CONCURRENT_LOADS).collect().await)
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
                // A catalog's callers take `NotFound` for a missing table, and go on.
                ErrorKind::NotFound => Err(error.with_kind(ErrorKind::Failed)),
                _ => Err(error),
            },
        };
        reply.context(|| format!("asking {} for its credentials", self.client.name()))
    }
}

/// The map, and any of its values, may be `null`.
fn properties<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Properties, D::Error> {
    let map = Option::<BTreeMap<String, Option<String>>>::deserialize(deserializer)?;
    Ok(map.into_iter().flatten().filter_map(|(key, value)| Some((key, value?))).collect())
}
