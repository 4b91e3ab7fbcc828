//! The TPC-H tables: generated, stored by Lakeway's `CREATE TABLE ... AS`, and opened two ways.

use std::fmt::{self, Display};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::{TryStreamExt, stream};
use lakeway::datafusion::arrow::array::RecordBatchReader;
use lakeway::datafusion::arrow::datatypes::SchemaRef;
use lakeway::datafusion::catalog::streaming::StreamingTable;
use lakeway::datafusion::execution::{SendableRecordBatchStream, TaskContext};
use lakeway::datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use lakeway::datafusion::physical_plan::streaming::PartitionStream;
use lakeway::datafusion::prelude::{ParquetReadOptions, SessionConfig, SessionContext};
use lakeway::hive::HiveCatalog;
use lakeway::iceberg::IcebergCatalog;
use lakeway::{Catalog, LakeCatalog, LakeSql, Properties, TableName};
use tpchgen::generators as rows;
use tpchgen_arrow as batches;

const CATALOG: &str = "lake";
const SCHEMA: &str = "default";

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

#[derive(Clone, Copy)]
pub(super) enum Format {
    Iceberg,
    Hive,
}

impl Format {
    pub(super) const ALL: [Self; 2] = [Self::Iceberg, Self::Hive];
}

impl Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Iceberg => "Iceberg",
            Self::Hive => "Hive",
        })
    }
}

/// The eight tables in each format, each format in a catalog on an embedded metastore.
pub(super) struct Lake {
    iceberg: Arc<LakeCatalog>,
    hive: Arc<LakeCatalog>,
}

impl Lake {
    /// Makes the tables that `folder` lacks.
    pub(super) async fn load(folder: &Path, scale: f64) -> Result<Self> {
        let folder = std::path::absolute(folder)?;
        let warehouse =
            |name| Properties::from([("warehouse", folder.join(name).to_string_lossy())]);
        let iceberg = warehouse("iceberg").with("catalog-backend", "hive");
        let lake = Self {
            iceberg: IcebergCatalog::open(&iceberg)?.into_provider(CATALOG),
            hive: HiveCatalog::open(&warehouse("hive"))?.into_provider(CATALOG),
        };
        for format in Format::ALL {
            for (table, generator) in TABLES {
                if lake.catalog(format).list_tables(SCHEMA).await?.iter().all(|name| name != table)
                {
                    eprintln!("Writing {table} as {format}");
                    lake.create(format, table, generated(table, generator, scale)?).await?;
                }
            }
        }
        Ok(lake)
    }

    async fn create(&self, format: Format, table: &str, rows: StreamingTable) -> Result<()> {
        let ctx = SessionContext::new();
        ctx.register_catalog(CATALOG, self.catalog(format));
        ctx.register_table("source", Arc::new(rows))?;
        let stored = match format {
            Format::Iceberg => "USING iceberg",
            Format::Hive => "STORED AS PARQUET",
        };
        let sql =
            format!("CREATE TABLE {CATALOG}.{SCHEMA}.{table} {stored} AS SELECT * FROM source");
        ctx.lake_sql(&sql).await?.collect().await?;
        Ok(())
    }

    fn catalog(&self, format: Format) -> Arc<LakeCatalog> {
        Arc::clone(match format {
            Format::Iceberg => &self.iceberg,
            Format::Hive => &self.hive,
        })
    }

    /// A session whose tables are Lakeway's.
    pub(super) fn session(&self, format: Format) -> SessionContext {
        let config = config().with_default_catalog_and_schema(CATALOG, SCHEMA);
        let ctx = SessionContext::new_with_config(config);
        ctx.register_catalog(CATALOG, self.catalog(format));
        ctx
    }

    /// A session whose tables are DataFusion's own, on the same files.
    pub(super) async fn bare_session(&self, format: Format) -> Result<SessionContext> {
        let ctx = SessionContext::new_with_config(config());
        for (table, _) in TABLES {
            let spec = self.catalog(format).describe_table(&TableName::new(SCHEMA, table)).await?;
            let location = spec.location.with_context(|| format!("`{table}` has no location"))?;
            let folder = match format {
                Format::Iceberg => format!("{location}/data/"),
                Format::Hive => format!("{location}/"),
            };
            ctx.register_parquet(table, folder, ParquetReadOptions::default()).await?;
        }
        Ok(ctx)
    }
}

/// As a float, query 6's `0.06 + 0.01` falls short of 0.07, and its answer is wrong.
fn config() -> SessionConfig {
    SessionConfig::new().set_bool("datafusion.sql_parser.parse_float_as_decimal", true)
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
