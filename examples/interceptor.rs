//! Adds a rule of the application's own to the built-in ones. It needs no server:
//!
//! ```text
//! cargo run --example interceptor
//! ```

use std::io::{self, Write};
use std::sync::Arc;

use async_trait::async_trait;
use lakeway::datafusion::prelude::SessionContext;
use lakeway::hybrid::HybridCatalog;
use lakeway::policy::Policy;
use lakeway::sql::{Interceptor, Request, add_interceptor};
use lakeway::{Error, LakeSql, Properties};

/// Every new table says what it holds.
#[derive(Debug)]
struct RequireComment;

#[async_trait]
impl Interceptor for RequireComment {
    async fn before(&self, request: &mut Request) -> lakeway::Result<()> {
        match &request.definition {
            Some(table) if table.comment.is_none() => Err(Error::denied("add a COMMENT")),
            _ => Ok(()),
        }
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    run(&mut io::stdout()).await
}

pub(crate) async fn run(out: &mut impl Write) -> anyhow::Result<()> {
    let warehouse = tempfile::tempdir()?;
    let properties = Properties::from([("warehouse", warehouse.path().to_string_lossy())]);
    let ctx = SessionContext::new();
    ctx.register_catalog("lake", HybridCatalog::open(&properties)?.into_provider("lake"));

    Policy { require_lifecycle: true, ..Policy::default() }.install(&ctx, "analyst")?;
    add_interceptor(&ctx, Arc::new(RequireComment));

    for clauses in ["", "LIFECYCLE 30", "LIFECYCLE 30 COMMENT 'page views'"] {
        match ctx.lake_sql(&format!("CREATE TABLE lake.default.visits (id int) {clauses}")).await {
            Ok(_) => writeln!(out, "created")?,
            Err(error) => writeln!(out, "refused: {}", Error::from(error))?,
        }
    }
    Ok(())
}
