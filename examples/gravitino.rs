//! Given only a Gravitino address and a metalake, joins a Hive table with an Iceberg table and
//! stores the result in Iceberg:
//!
//! ```text
//! cargo run --example gravitino -- http://127.0.0.1:8090 test
//! ```
//!
//! The metalake needs a `hive` and a `lakehouse-iceberg` catalog, under any names. The example
//! works in the schema `lakeway_example`, or in the one given as a third argument. It reads
//! `clicks (user_id, page)` and `orders (user_id, cents)` there, making small ones if no other
//! engine has, and adds its result to `revenue`.

use std::io::{self, Write};

use anyhow::{Context, bail};
use lakeway::datafusion::arrow::util::pretty::pretty_format_batches;
use lakeway::datafusion::prelude::SessionContext;
use lakeway::gravitino::Plugin;
use lakeway::{Gravitino, LakeSql};

#[tokio::main]
async fn main() -> std::process::ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match run(&arguments, &mut io::stdout()).await {
        Ok(()) => std::process::ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            std::process::ExitCode::FAILURE
        }
    }
}

pub(crate) async fn run(arguments: &[String], out: &mut impl Write) -> anyhow::Result<()> {
    let (uri, metalake, schema) = match arguments {
        [uri, metalake] => (uri, metalake, "lakeway_example"),
        [uri, metalake, schema] => (uri, metalake, schema.as_str()),
        _ => bail!("the arguments are ADDRESS METALAKE [SCHEMA]"),
    };

    let ctx = SessionContext::new();
    let plugin = Gravitino::new(uri, metalake).register(&ctx).await?;
    for skipped in plugin.skipped() {
        writeln!(out, "{skipped}")?;
    }
    let hive = schema_in(&plugin, &["hive", "hybrid"], schema)?;
    let lake = schema_in(&plugin, &["lakehouse-iceberg"], schema)?;

    // `lake_sql` has the statements that DataFusion lacks.
    for statement in [
        format!("CREATE SCHEMA IF NOT EXISTS {hive}"),
        format!("CREATE SCHEMA IF NOT EXISTS {lake}"),
        format!(
            "CREATE TABLE IF NOT EXISTS {hive}.clicks STORED AS PARQUET AS
             SELECT * FROM (VALUES (1, '/home'), (2, '/home'), (2, '/cart')) AS v (user_id, page)"
        ),
        format!(
            "CREATE TABLE IF NOT EXISTS {lake}.orders USING iceberg AS
             SELECT * FROM (VALUES (1, 500), (2, 1250)) AS v (user_id, cents)"
        ),
        format!(
            "CREATE TABLE IF NOT EXISTS {lake}.revenue (page STRING, cents BIGINT) USING iceberg"
        ),
    ] {
        ctx.lake_sql(&statement).await?;
    }

    // Plain DataFusion reaches every catalog, to read and to insert.
    let insert = format!(
        "INSERT INTO {lake}.revenue
         SELECT page, sum(cents) FROM {hive}.clicks JOIN {lake}.orders USING (user_id) GROUP BY page"
    );
    ctx.sql(&insert).await?.collect().await?;
    let revenue = ctx.sql(&format!("SELECT * FROM {lake}.revenue ORDER BY page")).await?;
    writeln!(out, "{}", pretty_format_batches(&revenue.collect().await?)?)?;

    plugin.shutdown().await;
    Ok(())
}

/// The quoted name of `schema` in the first catalog that has one of `providers`.
fn schema_in(plugin: &Plugin, providers: &[&str], schema: &str) -> anyhow::Result<String> {
    let catalog =
        plugin.catalogs().into_iter().find(|catalog| providers.contains(&catalog.provider()));
    let catalog =
        catalog.with_context(|| format!("the metalake has no {} catalog", providers[0]))?;
    let quote = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
    Ok(format!("{}.{}", quote(catalog.name()), quote(schema)))
}
