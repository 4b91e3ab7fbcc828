//! Gravitino's calls on the schemas and tables of one catalog.

use std::fmt;

use lakeway_core::{Error, ErrorKind, Result, ResultExt, TableName};
use reqwest::Method;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use crate::api::{Metalake, Names};
use crate::client::Query;

#[derive(Clone)]
pub(crate) struct Remote {
    pub(crate) metalake: Metalake,
    pub(crate) catalog: String,
}

/// Has to be Gravitino's own: a gateway's sign-in page also comes with status 200.
#[derive(Deserialize)]
struct TableReply {
    #[serde(rename = "table")]
    _table: IgnoredAny,
}

#[derive(Deserialize)]
struct SchemaReply {
    #[serde(rename = "schema")]
    _schema: IgnoredAny,
}

#[derive(Deserialize)]
struct DropReply {
    dropped: bool,
}

impl Remote {
    /// The tables of `schema` that the user may see, or without one, the schemas.
    pub(crate) async fn list(&self, schema: Option<&str>) -> Result<Vec<String>> {
        let path = schema.map_or_else(Vec::new, |schema| vec![schema, "tables"]);
        self.call::<Names>(Method::GET, &path, &[], None).await.map(Vec::from)
    }

    pub(crate) async fn may_use_schema(&self, schema: &str) -> Result<()> {
        self.on_schema(Method::GET, schema, None).await
    }

    pub(crate) async fn may_select(&self, name: &TableName) -> Result<()> {
        self.on_table(Method::GET, name, &[("privileges", "SELECT_TABLE")], None).await
    }

    pub(crate) async fn may_modify(&self, name: &TableName) -> Result<()> {
        self.on_table(Method::GET, name, &[("privileges", "MODIFY_TABLE")], None).await?;
        if self.metalake.checks_privileges {
            return Ok(());
        }
        let blank = json!({ "@type": "removeProperty", "property": "" });
        passed_access_check(self.alter_table(name, vec![blank]).await, "property")
    }

    pub(crate) async fn may_create(&self, name: &TableName) -> Result<()> {
        let blank = json!({ "name": "", "columns": [] });
        passed_access_check(self.create_table(name, blank).await, "name")
    }

    pub(crate) async fn create_schema(&self, schema: &str, request: Value) -> Result<()> {
        let created = self.call::<SchemaReply>(Method::POST, &[], &[], Some(&request)).await;
        created.map(drop).context(|| format!("schema `{schema}`"))
    }

    pub(crate) async fn alter_schema(&self, schema: &str, updates: Vec<Value>) -> Result<()> {
        self.on_schema(Method::PUT, schema, Some(&json!({ "updates": updates }))).await
    }

    pub(crate) async fn drop_schema(&self, schema: &str) -> Result<()> {
        self.delete(&[schema], &[("cascade", "false")], format!("schema `{schema}`")).await
    }

    pub(crate) async fn create_table(&self, name: &TableName, request: Value) -> Result<()> {
        let path = [&name.schema, "tables"];
        let created = self.call::<TableReply>(Method::POST, &path, &[], Some(&request)).await;
        created.map(drop).context(|| format!("table `{name}`"))
    }

    pub(crate) async fn alter_table(&self, name: &TableName, updates: Vec<Value>) -> Result<()> {
        self.on_table(Method::PUT, name, &[], Some(&json!({ "updates": updates }))).await
    }

    pub(crate) async fn drop_table(&self, name: &TableName, purge: bool) -> Result<()> {
        let query = [("purge", if purge { "true" } else { "false" })];
        self.delete(&[&name.schema, "tables", &name.table], &query, format!("table `{name}`")).await
    }

    /// Tells the server of a table that was made on the backend, and makes the user its owner.
    pub(crate) async fn claim(&self, name: &TableName) -> Result<()> {
        // Loading a table is what enters it in the server's own store.
        self.may_select(name).await?;
        let Metalake { client, name: metalake, .. } = &self.metalake;
        let user = match client.user() {
            Some(user) => json!(user),
            None => client.get::<Value>(&["authn", "me"], &[]).await?["principal"].take(),
        };
        let path = ["metalakes", metalake, "owners", "table", &format!("{}.{name}", self.catalog)];
        let owner = json!({ "name": user, "type": "USER" });
        match client.call::<IgnoredAny>(Method::PUT, &path, &[], Some(&owner)).await {
            // Without access control there are no owners.
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok(()),
            outcome => outcome.map(drop),
        }
    }

    async fn on_schema(&self, method: Method, schema: &str, body: Option<&Value>) -> Result<()> {
        let reply = self.call::<SchemaReply>(method, &[schema], &[], body).await;
        reply.map(drop).context(|| format!("schema `{schema}`"))
    }

    async fn on_table(
        &self,
        method: Method,
        name: &TableName,
        query: Query<'_>,
        body: Option<&Value>,
    ) -> Result<()> {
        let path = [&name.schema, "tables", &name.table];
        let reply = self.call::<TableReply>(method, &path, query, body).await;
        reply.map(drop).context(|| format!("table `{name}`"))
    }

    async fn delete(&self, path: &[&str], query: Query<'_>, what: String) -> Result<()> {
        match self.call(Method::DELETE, path, query, None).await.context(|| &what)? {
            DropReply { dropped: true } => Ok(()),
            DropReply { dropped: false } => Err(Error::not_found(format!("{what} does not exist"))),
        }
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        below_schemas: &[&str],
        query: Query<'_>,
        body: Option<&Value>,
    ) -> Result<T> {
        let Metalake { client, name, .. } = &self.metalake;
        let path = [&["metalakes", name, "catalogs", &self.catalog, "schemas"], below_schemas];
        client.call(method, &path.concat(), query, body).await.context(|| "Gravitino")
    }
}

/// Gravitino has no call that only asks for a right. It checks access before it reads a request,
/// though, so one with a blank `field` changes nothing, and is either denied or found incomplete.
fn passed_access_check(outcome: Result<()>, field: &str) -> Result<()> {
    match outcome {
        Err(error) if error.to_string().contains(&format!("\"{field}\" field is required")) => {
            Ok(())
        }
        Err(error) => Err(error),
        Ok(()) => Err(Error::denied("Gravitino gave no clear answer to an access check")),
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Gravitino({}.{})", self.metalake.name, self.catalog)
    }
}
