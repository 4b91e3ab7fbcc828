//! Adds a provider, which Gravitino's catalogs and `SET` can then name. This one gives each team a
//! hybrid catalog in a folder of its own; a new kind of backend implements `Catalog` instead.
//!
//! ```text
//! cargo run --example provider
//! ```

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use lakeway::datafusion::prelude::SessionContext;
use lakeway::hybrid::HybridCatalog;
use lakeway::{Catalog, CatalogFactory, Error, LakeSql, Properties, ProviderRegistry, Result};

#[derive(Debug)]
struct TeamLakes {
    root: PathBuf,
}

impl CatalogFactory for TeamLakes {
    fn property_keys(&self) -> Option<Vec<&'static str>> {
        Some(vec!["team"])
    }

    fn open(&self, properties: &Properties) -> Result<Arc<dyn Catalog>> {
        let team = properties.get("team").filter(|team| team.chars().all(char::is_alphanumeric));
        let team = team.ok_or_else(|| Error::invalid("set `team`, in letters and digits"))?;
        let warehouse = self.root.join(team);
        let own = Properties::from([("warehouse", warehouse.to_string_lossy())]);
        Ok(Arc::new(HybridCatalog::open(&own)?))
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    run(&mut io::stdout()).await
}

pub(crate) async fn run(out: &mut impl Write) -> anyhow::Result<()> {
    let root = tempfile::tempdir()?;
    let ctx = SessionContext::new();
    ProviderRegistry::of(&ctx).add("team-lake", Arc::new(TeamLakes { root: root.path().into() }));

    for statement in [
        "SET spark.sql.catalog.web=team-lake",
        "SET spark.sql.catalog.web.team=web",
        "CREATE TABLE web.default.pages AS SELECT '/home' AS path",
    ] {
        ctx.lake_sql(statement).await?.collect().await?;
    }
    writeln!(out, "{}", ctx.table("web.default.pages").await?.to_string().await?)?;
    Ok(())
}
