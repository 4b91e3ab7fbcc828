//! A session with a catalog and a schema of its own.

use lakeway::ballista::Cluster;
use lakeway::datafusion::prelude::SessionContext;
use lakeway::hybrid::HybridCatalog;
use lakeway::{Error, LakeSql, Properties, Result};
use tempfile::TempDir;

use crate::{cells, lines, server, spark, unique};

/// The storage properties of the test S3 server.
pub fn s3_properties() -> Properties {
    Properties::from([
        ("s3-endpoint", server("S3_ENDPOINT")),
        ("s3-region", "us-east-1".into()),
        ("s3-access-key-id", server("S3_ACCESS_KEY")),
        ("s3-secret-access-key", server("S3_SECRET_KEY")),
    ])
}

/// A session whose current catalog is a hybrid `spark_catalog`, in a schema that no other test uses.
pub struct Lake {
    /// The session.
    pub ctx: SessionContext,
    /// The current schema.
    pub schema: String,
    /// What the catalog was opened with.
    pub properties: Properties,
    /// A folder for the test's own files. The schema's is in it, unless that is on S3.
    pub folder: TempDir,
}

impl Lake {
    /// On the embedded metastore, with no server.
    pub async fn embedded() -> Self {
        Self::open(Properties::new()).await
    }

    /// On the metastore that Spark uses too.
    pub async fn shared() -> Self {
        Self::open(s3_properties().with("metastore.uris", server("METASTORE"))).await
    }

    /// Like [`shared`](Self::shared), with the schema's files on S3.
    pub async fn on_s3() -> Self {
        let properties = s3_properties().with("metastore.uris", server("METASTORE"));
        Self::open(properties.with("warehouse", "s3a://lake/warehouse")).await
    }

    /// With these properties, and a `warehouse` in [`folder`](Self::folder) if they name none.
    pub async fn open(mut properties: Properties) -> Self {
        let folder = TempDir::new().unwrap();
        if properties.get("warehouse").is_none() {
            properties.set("warehouse", folder.path().join("warehouse").to_str().unwrap());
        }
        let ctx = SessionContext::new();
        let catalog = HybridCatalog::open(&properties).unwrap();
        ctx.register_catalog("spark_catalog", catalog.into_provider("spark_catalog"));
        if let Ok(scheduler) = std::env::var("LAKEWAY_TEST_SCHEDULER") {
            Cluster::connect(&scheduler).await.unwrap().install(&ctx);
        }
        let lake = Self { ctx, schema: unique("s"), properties, folder };
        let schema = format!("spark_catalog.{}", lake.schema);
        lake.run(&[&format!("CREATE SCHEMA {schema}"), &format!("USE {schema}")]).await;
        lake
    }

    /// The rows of `sql`, as [`lines`].
    pub async fn try_rows(&self, sql: &str) -> Result<Vec<String>> {
        Ok(lines(cells(&self.ctx.lake_sql(sql).await?.collect().await?)))
    }

    /// The rows of a statement that must succeed.
    pub async fn rows(&self, sql: &str) -> Vec<String> {
        self.try_rows(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    /// Runs statements that must succeed.
    pub async fn run(&self, statements: &[&str]) {
        for sql in statements {
            self.rows(sql).await;
        }
    }

    /// Asserts that `sql` fails with a message that has `words`.
    pub async fn refuses(&self, sql: &str, words: &str) -> Error {
        match self.try_rows(sql).await {
            Err(error) if error.to_string().contains(words) => error,
            other => panic!("{sql}: expected an error with `{words}`, got {other:?}"),
        }
    }

    /// Runs `statements` in Spark, in this schema, and returns the last one's rows.
    pub async fn spark(&self, statements: &[&str]) -> Vec<String> {
        spark::run(&[&[format!("USE {}", self.schema).as_str()], statements].concat()).await
    }

    /// Asserts that Spark gives the same rows for `sql`, and returns them.
    pub async fn agree(&self, sql: &str) -> Vec<String> {
        let rows = self.rows(sql).await;
        assert_eq!(rows, self.spark(&[sql]).await, "Lakeway, then Spark: {sql}");
        rows
    }
}
