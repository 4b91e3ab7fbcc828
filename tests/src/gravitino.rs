//! Metalakes on the test Gravitino server, which has access control on.

use std::process::Command;

use reqwest::Method;
use serde_json::{Value, json};

use crate::{server, unique};

/// The user who owns every metalake.
pub const ADMIN: &str = "admin";

/// A metalake that no other test uses. The operating system's user may use all that is in it.
#[derive(Debug)]
pub struct Metalake {
    /// The server's address.
    pub uri: String,
    /// The metalake's name.
    pub name: String,
}

impl Metalake {
    /// A new metalake with no catalog.
    pub async fn empty() -> Self {
        Self::at(server("GRAVITINO")).await
    }

    /// A new metalake with no catalog, on the server at `uri`.
    pub async fn at(uri: String) -> Self {
        let this = Self { uri, name: unique("lake") };
        this.request(Method::POST, "", json!({ "name": this.name })).await;
        let own_name = Command::new("id").arg("-un").output().unwrap().stdout;
        let own_name = std::str::from_utf8(&own_name).unwrap().trim();
        if own_name != ADMIN {
            this.add_user(own_name).await;
            let all = "USE_CATALOG USE_SCHEMA CREATE_SCHEMA CREATE_TABLE MODIFY_TABLE";
            this.grant(own_name, all, "").await;
        }
        this
    }

    /// A new metalake with two catalogs on the test metastore: `hive`, and the Iceberg one `lake`.
    pub async fn with_hive_and_iceberg() -> Self {
        let this = Self::empty().await;
        this.add_hive("hive", &[]).await;
        this.add_iceberg("lake", &[]).await;
        this
    }

    /// Adds a `hive` catalog, on the test metastore unless `more` says otherwise.
    pub async fn add_hive(&self, name: &str, more: &[(&str, &str)]) {
        let metastore = server("METASTORE");
        let base = [("metastore.uris", metastore.as_str())];
        self.add(name, "relational", "hive", &[&base, more].concat()).await;
    }

    /// Adds a `lakehouse-iceberg` catalog, on the test metastore unless `more` says otherwise.
    pub async fn add_iceberg(&self, name: &str, more: &[(&str, &str)]) {
        let metastore = server("METASTORE");
        let warehouse = server("WAREHOUSE");
        let base = [("catalog-backend", "hive"), ("uri", &metastore), ("warehouse", &warehouse)];
        self.add(name, "relational", "lakehouse-iceberg", &[&base, more].concat()).await;
    }

    /// Adds any catalog.
    pub async fn add(&self, name: &str, kind: &str, provider: &str, properties: &[(&str, &str)]) {
        let properties: Value = properties.iter().copied().collect();
        let body =
            json!({ "name": name, "type": kind, "provider": provider, "properties": properties });
        self.send(Method::POST, "/catalogs", body).await;
    }

    /// Sets one property of a catalog.
    pub async fn set_property(&self, catalog: &str, key: &str, value: &str) {
        let update = json!({ "@type": "setProperty", "property": key, "value": value });
        self.send(Method::PUT, &format!("/catalogs/{catalog}"), json!({ "updates": [update] }))
            .await;
    }

    /// Disables one catalog.
    pub async fn disable_catalog(&self, name: &str) {
        self.send(Method::PATCH, &format!("/catalogs/{name}"), json!({ "inUse": false })).await;
    }

    /// Drops one catalog.
    pub async fn drop_catalog(&self, name: &str) {
        self.send(Method::DELETE, &format!("/catalogs/{name}?force=true"), Value::Null).await;
    }

    /// Adds a user, with a role of the same name that has no grant.
    pub async fn add_user(&self, user: &str) {
        self.send(Method::POST, "/users", json!({ "name": user })).await;
        self.send(Method::POST, "/roles", json!({ "name": user, "securableObjects": [] })).await;
        let path = format!("/permissions/users/{user}/grant");
        self.send(Method::PUT, &path, json!({ "roleNames": [user] })).await;
    }

    /// Gives `privileges`, with spaces between them, on a dotted name; or on the metalake, if that
    /// is empty. One that starts with `!` is a denial.
    pub async fn grant(&self, user: &str, privileges: &str, on: &str) {
        self.change_grants("grant", user, privileges, on).await;
    }

    /// Undoes a [`grant`](Self::grant).
    pub async fn revoke(&self, user: &str, privileges: &str, on: &str) {
        self.change_grants("revoke", user, privileges, on).await;
    }

    /// Who owns the object of this dotted name.
    pub async fn owner(&self, name: &str) -> Option<String> {
        let reply =
            self.send(Method::GET, &format!("/owners/{}", self.object(name)), Value::Null).await;
        reply["owner"]["name"].as_str().map(str::to_owned)
    }

    async fn change_grants(&self, verb: &str, user: &str, privileges: &str, on: &str) {
        let privilege = |name: &str| match name.strip_prefix('!') {
            Some(name) => json!({ "name": name, "condition": "DENY" }),
            None => json!({ "name": name, "condition": "ALLOW" }),
        };
        let privileges: Vec<Value> = privileges.split(' ').map(privilege).collect();
        let path = format!("/permissions/roles/{user}/{}/{verb}", self.object(on));
        self.send(Method::PUT, &path, json!({ "privileges": privileges })).await;
    }

    fn object(&self, name: &str) -> String {
        match name {
            "" => format!("metalake/{}", self.name),
            _ => format!("{}/{name}", ["catalog", "schema", "table"][name.matches('.').count()]),
        }
    }

    async fn send(&self, method: Method, path: &str, body: Value) -> Value {
        self.request(method, &format!("/{}{path}", self.name), body).await
    }

    async fn request(&self, method: Method, path: &str, body: Value) -> Value {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let url = format!("{}/api/metalakes{path}", self.uri);
        let request = client.build().unwrap().request(method, url).basic_auth(ADMIN, Some("-"));
        let request = request.header("Accept", "application/vnd.gravitino.v1+json");
        let request = if body.is_null() { request } else { request.json(&body) };
        let response = request.send().await.unwrap();
        assert!(response.status().is_success(), "{}", response.text().await.unwrap());
        response.json().await.unwrap()
    }
}
