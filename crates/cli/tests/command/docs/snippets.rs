//! The Rust blocks of the README and the manual, line for line.

use lakeway::datafusion::prelude::SessionContext;
use lakeway::{Gravitino, LakeSql};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let ctx = SessionContext::new();
    let plugin = Gravitino::new("http://127.0.0.1:8090", "test").register(&ctx).await?;

    // Plain DataFusion reaches every catalog.
    let join = "SELECT count(*) FROM hive.web.clicks JOIN lake.shop.orders USING (user_id)";
    ctx.sql(join).await?.show().await?;

    // `lake_sql` adds Spark's statements, and runs the platform's rules.
    ctx.lake_sql("DELETE FROM lake.shop.orders WHERE cents = 0").await?.show().await?;

    plugin.shutdown().await;
    Ok(())
}

async fn register(ctx: SessionContext) -> lakeway::Result<()> {
    use lakeway::Gravitino;

    let plugin = Gravitino::new("http://127.0.0.1:8090", "test").register(&ctx).await?;
    ctx.sql("SELECT count(*) FROM hive.web.clicks JOIN lake.shop.orders USING (user_id)").await?;
    plugin.shutdown().await;
    Ok(())
}

async fn register_as(gravitino: Gravitino) -> lakeway::Result<()> {
    let ctx = SessionContext::new();
    gravitino.clone().with_user("ann").register(&ctx).await?;
    Ok(())
}

#[cfg(feature = "ballista")]
async fn join_cluster(ctx: SessionContext) -> lakeway::Result<()> {
    lakeway::ballista::Cluster::connect("df://10.0.0.1:50050").await?.install(&ctx);
    Ok(())
}
