//! Metalakes on the test Gravitino server.

use reqwest::Method;
use serde_json::{Value, json};

use crate::{server, unique};

/// A metalake that no other test uses.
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
        let name = unique("lake");
        let this = Self { uri: server("GRAVITINO"), name };
        this.send(Method::POST, "", json!({ "name": this.name })).await;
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
        self.send(Method::POST, &format!("/{}/catalogs", self.name), body).await;
    }

    /// Disables one catalog.
    pub async fn disable_catalog(&self, name: &str) {
        let path = format!("/{}/catalogs/{name}", self.name);
        self.send(Method::PATCH, &path, json!({ "inUse": false })).await;
    }

    /// Disables the metalake.
    pub async fn disable(&self) {
        self.send(Method::PATCH, &format!("/{}", self.name), json!({ "inUse": false })).await;
    }

    async fn send(&self, method: Method, path: &str, body: Value) {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let request = client.request(method, format!("{}/api/metalakes{path}", self.uri));
        let request = request.header("Accept", "application/vnd.gravitino.v1+json");
        let response = request.json(&body).send().await.unwrap();
        assert!(response.status().is_success(), "{}", response.text().await.unwrap());
    }
}
