//! TPC-H's rows and queries, from the `tpchgen` crate.

mod data;
mod queries;

use anyhow::Result;
use serde_json::json;

pub(crate) use self::data::register;

pub(crate) fn print_queries(scale: f64) -> Result<()> {
    for query in 1..=22 {
        let sql = queries::text(query, scale)?;
        println!("{}", json!({ "sql": sql }));
    }
    Ok(())
}
