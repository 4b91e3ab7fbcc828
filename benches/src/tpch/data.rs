//! The TPC-H tables, generated as they are read.

use std::sync::Arc;

use anyhow::Result;
use futures::{TryStreamExt, stream};
use lakeway::datafusion::arrow::array::RecordBatchReader;
use lakeway::datafusion::arrow::datatypes::SchemaRef;
use lakeway::datafusion::catalog::streaming::StreamingTable;
use lakeway::datafusion::execution::{SendableRecordBatchStream, TaskContext};
use lakeway::datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use lakeway::datafusion::physical_plan::streaming::PartitionStream;
use lakeway::datafusion::prelude::SessionContext;
use tpchgen::generators as rows;
use tpchgen_arrow as batches;

/// Gives part number `part`, from 1, of `parts`.
type Generator = fn(scale: f64, part: i32, parts: i32) -> Box<dyn RecordBatchReader + Send>;

macro_rules! generator {
    ($batches:ident, $rows:ident) => {
        |scale, part, parts| Box::new(batches::$batches::new(rows::$rows::new(scale, part, parts)))
    };
}

const TABLES: [(&str, Generator); 8] = [
    ("region", generator!(RegionArrow, RegionGenerator)),
    ("nation", generator!(NationArrow, NationGenerator)),
    ("supplier", generator!(SupplierArrow, SupplierGenerator)),
    ("customer", generator!(CustomerArrow, CustomerGenerator)),
    ("part", generator!(PartArrow, PartGenerator)),
    ("partsupp", generator!(PartSuppArrow, PartSuppGenerator)),
    ("orders", generator!(OrderArrow, OrderGenerator)),
    ("lineitem", generator!(LineItemArrow, LineItemGenerator)),
];

/// Makes the rows at this scale the tables `datafusion.public.*`.
pub fn register(ctx: &SessionContext, scale: f64) -> Result<()> {
    for (table, generator) in TABLES {
        let name = format!("datafusion.public.{table}");
        ctx.deregister_table(&name)?;
        ctx.register_table(name, Arc::new(generated(table, generator, scale)?))?;
    }
    Ok(())
}

fn generated(table: &str, generator: Generator, scale: f64) -> Result<StreamingTable> {
    // These two generators give the whole table for every part.
    let whole = matches!(table, "region" | "nation");
    let parts = if whole { 1 } else { i32::try_from(lakeway::io::cores())? };
    let schema = generator(scale, 1, parts).schema();
    let streams = (1..=parts).map(|part| {
        Arc::new(Part { schema: Arc::clone(&schema), generator, scale, part, parts }) as _
    });
    Ok(StreamingTable::try_new(Arc::clone(&schema), streams.collect())?)
}

#[derive(Debug)]
struct Part {
    schema: SchemaRef,
    generator: Generator,
    scale: f64,
    part: i32,
    parts: i32,
}

impl PartitionStream for Part {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = stream::iter((self.generator)(self.scale, self.part, self.parts));
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches.err_into()))
    }
}
