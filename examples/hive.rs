//! A Hive catalog on its own. With no argument it keeps a metastore in a temporary folder:
//!
//! ```text
//! cargo run --example hive [-- thrift://127.0.0.1:9083]
//! ```

use std::io::{self, Write};

use lakeway::Properties;
use lakeway::datafusion::catalog::CatalogProvider;
use lakeway::hive::HiveCatalog;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    run(std::env::args().nth(1), &mut io::stdout())
}

pub(crate) fn run(metastore: Option<String>, out: &mut impl Write) -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let properties = match metastore {
        Some(uri) => Properties::from([("metastore.uris", uri)]),
        None => Properties::from([("warehouse", folder.path().to_string_lossy())]),
    };
    // A plain `CatalogProvider`, which `SessionContext::register_catalog` takes.
    let catalog = HiveCatalog::open(&properties)?.into_provider("hive");
    for name in catalog.schema_names() {
        let tables = catalog.schema(&name).map(|schema| schema.table_names());
        writeln!(out, "{name}: {:?}", tables.unwrap_or_default())?;
    }
    Ok(())
}
