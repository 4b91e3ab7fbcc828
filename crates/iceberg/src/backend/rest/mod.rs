//! Iceberg tables behind a server that speaks Iceberg's REST protocol.

mod auth;
mod client;
mod commit;
mod vended;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use iceberg::TableUpdate;
use iceberg::spec::ViewMetadata;
use lakeway_core::{
    Error, ErrorKind, Properties, Result, ResultExt, SchemaChange, SchemaSpec, TableName, io,
};
use lakeway_storage::Storage;
use reqwest::Method;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use self::client::Part::{Name, Namespace};
use self::client::{Client, Part};
use self::vended::{Access, Storages};
use super::outcome::confirm;
use super::{
    Backend, Directory, Kind, full_schema, missing, missing_schema, namespace_properties, no_views,
    schema_spec, taken, taken_schema,
};
use crate::config::TableRules;
use crate::definition::{Definition, FORMAT_VERSION};
use crate::state::TableState;
use crate::view::{NextView, ViewState};

/// Those of Java's `RESTCatalog`, and Gravitino's `data-access`.
pub(crate) const PROPERTY_KEYS: &[&str] = &[
    auth::AUTH_TYPE,
    auth::CREDENTIAL,
    auth::PASSWORD,
    auth::SCOPE,
    auth::TOKEN_SERVER,
    auth::USER,
    client::CA_FILE,
    client::CALL_TIMEOUT,
    client::CONNECT_TIMEOUT,
    client::DATA_ACCESS,
    client::HEADER,
    client::PAGE_SIZE,
    client::PREFIX,
    client::VIEW_ENDPOINTS,
    lakeway_http::TOKEN,
];

const NAMESPACES: Part = Name("namespaces");
const CONCURRENT_LISTINGS: usize = 8;

#[derive(Debug)]
pub(crate) struct RestBackend {
    client: Arc<Client>,
    storages: Storages,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Loaded<M> {
    metadata_location: Option<String>,
    metadata: M,
}

#[derive(Deserialize)]
struct Identifier {
    name: String,
}

#[derive(Deserialize)]
struct Described {
    properties: Option<BTreeMap<String, String>>,
}

fn collection(kind: Kind) -> Part<'static> {
    Name(if kind == Kind::Table { "tables" } else { "views" })
}

fn path(kind: Kind, name: &TableName) -> [Part<'_>; 4] {
    [NAMESPACES, Namespace(&name.schema), collection(kind), Name(&name.table)]
}

fn levels(schema: &str) -> Vec<&str> {
    schema.split('.').collect()
}

fn identifier(name: &TableName) -> Value {
    json!({ "namespace": levels(&name.schema), "name": name.table })
}

/// Puts `own` in place of an error of `kind`, so that it reads the same on every backend.
fn reword<T>(answer: Result<T>, kind: ErrorKind, own: impl FnOnce() -> Error) -> Result<T> {
    answer.map_err(|error| if error.kind() == kind { own() } else { error })
}

/// The answer to a call that gives something the name `name`.
fn claimed<T>(answer: Result<T>, name: &TableName) -> Result<T> {
    let answer = reword(answer, ErrorKind::NotFound, || missing_schema(&name.schema));
    reword(answer, ErrorKind::Conflict, || taken(name))
}

impl RestBackend {
    pub(crate) fn new(properties: &Properties, storage: Arc<Storage>) -> Result<Self> {
        Ok(Self { client: Arc::new(Client::new(properties)?), storages: Storages::new(storage) })
    }

    /// The table in `reply`, with the catalog's own storage.
    async fn parse(&self, reply: Vec<u8>) -> Result<(TableState, Access)> {
        let (client, storage) = (Arc::clone(&self.client), self.storages.own());
        io::run_blocking(move || {
            let Loaded::<Box<RawValue>> { metadata_location, metadata } = client.decode(&reply)?;
            let state =
                TableState::from_json(metadata.get().as_bytes(), metadata_location, storage)?;
            Ok((state, client.decode(&reply)?))
        })
        .await
    }

    async fn table(&self, name: &TableName, reply: Vec<u8>) -> Result<TableState> {
        let open = async {
            let (state, access) = self.parse(reply).await?;
            let location = state.metadata.location();
            let storage = self.storages.of_table(&self.client, name, location, access).await?;
            Ok::<_, Error>(TableState { storage, ..state })
        };
        open.await.context(|| format!("table `{name}`"))
    }

    /// The schemas directly in `parent`.
    async fn children(&self, parent: Option<String>) -> Result<Vec<String>> {
        use ErrorKind::{Denied, Invalid, NotFound, Unsupported};
        let listing =
            self.client.list::<Vec<String>>(&[NAMESPACES], parent.as_deref(), "namespaces");
        let names = listing.await.map(|all| all.into_iter().map(|levels| levels.join(".")));
        let Some(parent) = parent else { return Ok(names?.collect()) };
        match names {
            // A server with one level may answer with that level again, or refuse.
            Ok(names) => Ok(names.filter(|name| name.starts_with(&format!("{parent}."))).collect()),
            Err(error) if matches!(error.kind(), Denied | Invalid | NotFound | Unsupported) => {
                Ok(Vec::new())
            }
            Err(error) => Err(error),
        }
    }

    async fn names(&self, kind: Kind, schema: &str) -> Result<Vec<(String, Kind)>> {
        if kind == Kind::View && !self.has_views().await? {
            return Ok(Vec::new());
        }
        let path = [NAMESPACES, Namespace(schema), collection(kind)];
        let names = self.client.list::<Identifier>(&path, None, "identifiers").await;
        let names = reword(names, ErrorKind::NotFound, || missing_schema(schema))?;
        Ok(names.into_iter().map(|one| (one.name, kind)).collect())
    }

    async fn has_views(&self) -> Result<bool> {
        self.client.server().await?.has_views()
    }
}

#[async_trait]
impl Directory for RestBackend {
    async fn list_schemas(&self, levels: usize) -> Result<Vec<String>> {
        let (mut all, mut level) = (Vec::new(), self.children(None).await?);
        for _ in 1..levels {
            if level.is_empty() {
                break;
            }
            all.extend(level.clone());
            let listings = stream::iter(level).map(|parent| self.children(Some(parent)));
            level = listings.buffered(CONCURRENT_LISTINGS).try_concat().await?;
        }
        all.extend(level);
        all.sort();
        all.dedup();
        Ok(all)
    }

    async fn describe_schema(&self, schema: &str) -> Result<SchemaSpec> {
        let answer = self.client.get::<Described>(&[NAMESPACES, Namespace(schema)]).await;
        let described = reword(answer, ErrorKind::NotFound, || missing_schema(schema))?;
        Ok(schema_spec(described.properties.unwrap_or_default()))
    }

    async fn create_schema(&self, schema: &str, spec: SchemaSpec) -> Result<()> {
        let body =
            json!({ "namespace": levels(schema), "properties": namespace_properties(spec)? });
        let answer = self.client.call(Method::POST, &[NAMESPACES], Some(&body)).await;
        reword(answer, ErrorKind::Conflict, || taken_schema(schema)).map(drop)
    }

    async fn alter_schema(&self, schema: &str, change: SchemaChange) -> Result<()> {
        let body = match change {
            SchemaChange::SetProperties(set) => json!({ "updates": set, "removals": [] }),
            SchemaChange::RemoveProperties(keys) => json!({ "updates": {}, "removals": keys }),
        };
        let path = [NAMESPACES, Namespace(schema), Name("properties")];
        let answer = self.client.call(Method::POST, &path, Some(&body)).await;
        reword(answer, ErrorKind::NotFound, || missing_schema(schema)).map(drop)
    }

    async fn drop_schema(&self, schema: &str) -> Result<()> {
        let answer = self.client.call(Method::DELETE, &[NAMESPACES, Namespace(schema)], None).await;
        let answer = reword(answer, ErrorKind::NotFound, || missing_schema(schema));
        reword(answer, ErrorKind::Conflict, || full_schema(schema)).map(drop)
    }

    async fn list(&self, schema: &str) -> Result<Vec<(String, Kind)>> {
        let mut all = self.names(Kind::Table, schema).await?;
        match self.names(Kind::View, schema).await {
            Err(error) if error.kind() == ErrorKind::Denied => {}
            views => all.extend(views?),
        }
        Ok(all)
    }

    async fn kind(&self, name: &TableName) -> Result<Option<Kind>> {
        for kind in [Kind::Table, Kind::View] {
            if kind == Kind::Table || self.has_views().await? {
                let answer = self.client.call(Method::GET, &path(kind, name), None).await;
                if answer.if_found()?.is_some() {
                    return Ok(Some(kind));
                }
            }
        }
        Ok(None)
    }

    async fn rename(&self, kind: Kind, from: &TableName, to: &TableName) -> Result<()> {
        let body = json!({ "source": identifier(from), "destination": identifier(to) });
        let answer =
            self.client.call(Method::POST, &[collection(kind), Name("rename")], Some(&body)).await;
        reword(answer, ErrorKind::Conflict, || taken(to)).map(drop)
    }

    async fn forget(&self, kind: Kind, name: &TableName) -> Result<()> {
        let answer = self.client.call(Method::DELETE, &path(kind, name), None).await;
        reword(answer, ErrorKind::NotFound, || missing(kind, name)).map(drop)
    }

    async fn close(&self) {
        self.client.close();
        self.storages.close();
    }
}

#[async_trait]
impl Backend for RestBackend {
    async fn load(&self, name: &TableName) -> Result<TableState> {
        let answer = self.client.call(Method::GET, &path(Kind::Table, name), None).await;
        let reply = reword(answer, ErrorKind::NotFound, || missing(Kind::Table, name))?;
        let state = self.table(name, reply).await?;
        let unnamed =
            || Error::corrupt(format!("{} names no metadata file of `{name}`", self.client));
        Some(state).filter(|state| state.metadata_file.is_some()).ok_or_else(unnamed)
    }

    async fn stage(&self, name: &TableName, definition: Definition) -> Result<TableState> {
        let mut properties: BTreeMap<_, _> = definition.properties.into_iter().collect();
        properties.insert(FORMAT_VERSION.into(), (definition.version as u8).to_string());
        TableRules::new(&self.client.server().await?.properties).apply(&mut properties);
        let mut body = json!({
            "name": name.table,
            "schema": definition.schema,
            "partition-spec": definition.spec,
            "write-order": definition.order,
            "properties": properties,
            "stage-create": true,
        });
        if let Some(location) = definition.location {
            body["location"] = location.to_string().into();
        }
        let answer =
            self.client.call(Method::POST, &path(Kind::Table, name)[..3], Some(&body)).await;
        let state = self.table(name, claimed(answer, name)?).await?;
        Ok(TableState { metadata_file: None, ..state })
    }

    async fn commit(
        &self,
        name: &TableName,
        base: &TableState,
        updates: Vec<TableUpdate>,
    ) -> Result<TableState> {
        let next = base.updated(updates.clone())?;
        let mut body = commit::request(base, &next, updates);
        body["identifier"] = identifier(name);
        let mut answer =
            self.client.call(Method::POST, &path(Kind::Table, name), Some(&body)).await;
        if base.metadata_file.is_none() {
            answer = claimed(answer, name);
        }
        let seen = parking_lot::Mutex::new(None);
        let has_landed = || async {
            let current = self.load(name).await.if_found()?;
            let current = current.filter(|current| commit::is_shown(current, base, &next));
            let is_shown = current.is_some();
            *seen.lock() = current;
            Ok(is_shown)
        };
        // A gateway's page with the status 200 is no acknowledgement.
        let answer = async { self.parse(answer?).await }.await;
        let answer = answer.map(|(state, _)| *seen.lock() = Some(state));
        confirm(answer, has_landed).await?;
        Ok(TableState { storage: Arc::clone(&base.storage), ..seen.into_inner().unwrap_or(next) })
    }

    async fn register(&self, name: &TableName, metadata_file: &str) -> Result<TableState> {
        let body = json!({ "name": name.table, "metadata-location": metadata_file });
        let path = [NAMESPACES, Namespace(&name.schema), Name("register")];
        let answer = self.client.call(Method::POST, &path, Some(&body)).await;
        self.table(name, reword(answer, ErrorKind::Conflict, || taken(name))?).await
    }

    async fn load_view(&self, name: &TableName) -> Result<ViewState> {
        if !self.has_views().await? {
            return Err(missing(Kind::View, name));
        }
        let loaded: Loaded<ViewMetadata> = self.client.get(&path(Kind::View, name)).await?;
        let metadata_file = loaded.metadata_location.unwrap_or_default();
        Ok(ViewState { metadata: loaded.metadata, metadata_file })
    }

    async fn stage_view(&self, name: &TableName) -> Result<String> {
        if self.has_views().await? { Ok(String::new()) } else { Err(no_views(name)) }
    }

    async fn commit_view(
        &self,
        name: &TableName,
        base: Option<&ViewState>,
        next: NextView,
    ) -> Result<()> {
        let (path, view) = (path(Kind::View, name), &next.metadata);
        let answer = if let Some(base) = base {
            let body = json!({
                "identifier": identifier(name),
                "requirements": [{"type": "assert-view-uuid", "uuid": base.metadata.uuid()}],
                "updates": next.changes,
            });
            self.client.post::<Loaded<Value>>(&path, &body).await
        } else {
            let body = json!({
                "name": name.table,
                "schema": view.current_schema(),
                "view-version": view.current_version(),
                "properties": view.properties(),
            });
            claimed(self.client.post(&path[..3], &body).await, name)
        };
        let has_landed = || async {
            let current = self.load_view(name).await.if_found()?.map(|current| current.metadata);
            Ok(current.is_some_and(|current| {
                current.current_version().timestamp_ms() == view.current_version().timestamp_ms()
                    && current.properties() == view.properties()
            }))
        };
        confirm(answer.map(drop), has_landed).await
    }
}
