//! A table's definition, to and from the [`TableSpec`] that every provider shares.

use std::collections::HashMap;
use std::sync::Arc;

use iceberg::spec::{
    FormatVersion, PartitionSpec, Schema, SortOrder, TableMetadata, TableMetadataBuilder,
    Transform as IcebergTransform,
};
use lakeway_core::{Column, Error, PartitionField, Result, ResultExt, TableSpec, Transform};
use lakeway_storage::{Location, Storage};

use crate::error::invalid;
use crate::schema::{iceberg_field, spark_type_name};
use crate::state::TableState;
use crate::transform::BoundTransform;

const COMMENT: &str = "comment";
const FORMAT_VERSION: &str = "format-version";

/// A table to create, in Iceberg's terms.
#[derive(Debug)]
pub(crate) struct Definition {
    pub(crate) schema: Schema,
    pub(crate) spec: PartitionSpec,
    pub(crate) version: FormatVersion,
    pub(crate) location: Option<Location>,
    pub(crate) properties: HashMap<String, String>,
}

impl Definition {
    pub(crate) fn new(table: TableSpec) -> Result<Self> {
        let schema = schema(&table)?;
        let mut spec = PartitionSpec::builder(schema.clone());
        for field in &table.partitioning {
            let (source, name, transform) = partition_field(&schema, field)?;
            spec = spec.add_partition_field(source, name, transform).map_err(invalid)?;
        }
        let mut properties: HashMap<_, _> = table.properties.into_iter().collect();
        properties.extend(table.comment.map(|comment| (COMMENT.to_owned(), comment)));
        properties.entry("write.parquet.compression-codec".into()).or_insert_with(|| "zstd".into());
        match (table.provider.as_deref(), table.stored_as) {
            (None | Some("iceberg"), None) => {}
            (Some(format @ ("parquet" | "orc" | "avro")), None) => {
                properties.insert("write.format.default".into(), format.into());
            }
            _ => {
                return Err(Error::unsupported(
                    "an Iceberg catalog holds only tables `USING iceberg`; for Hive tables beside \
                     them, use a `hybrid` catalog",
                ));
            }
        }
        let version = match properties.remove(FORMAT_VERSION).as_deref().map(str::trim) {
            Some("1") => FormatVersion::V1,
            Some("2") | None => FormatVersion::V2,
            Some("3") => FormatVersion::V3,
            Some(other) => {
                return Err(Error::invalid(format!(
                    "`{FORMAT_VERSION}` is `{other}`; use 1, 2 or 3"
                )));
            }
        };
        let location = table.location.as_deref().map(Location::parse).transpose()?;
        Ok(Self { schema, spec: spec.build().map_err(invalid)?, version, location, properties })
    }

    /// The table before its first commit, in its own location or else in `usual_location`.
    pub(crate) fn stage(self, usual_location: &str, storage: &Arc<Storage>) -> Result<TableState> {
        let location =
            self.location.map_or_else(|| Location::parse(usual_location), Ok)?.to_string();
        let order = SortOrder::unsorted_order();
        let built = TableMetadataBuilder::new(
            self.schema,
            self.spec,
            order,
            location,
            self.version,
            self.properties,
        )
        .and_then(TableMetadataBuilder::build)
        .map_err(invalid)?;
        Ok(TableState::staged(built.metadata, storage))
    }
}

fn schema(table: &TableSpec) -> Result<Schema> {
    let mut last_id = 0;
    let mut fields = Vec::new();
    for (field, column) in table.arrow_schema()?.fields().iter().zip(&table.columns) {
        let mut field =
            iceberg_field(field, &mut last_id).context(|| format!("column `{}`", column.name))?;
        field.doc.clone_from(&column.comment);
        fields.push(Arc::new(field));
    }
    Schema::builder().with_fields(fields).build().map_err(invalid)
}

/// The source column's exact name, the name that Spark would give the field, and its transform.
fn partition_field(
    schema: &Schema,
    field: &PartitionField,
) -> Result<(String, String, IcebergTransform)> {
    let source = schema.field_by_name_case_insensitive(&field.column);
    let source = source.ok_or_else(|| Error::invalid(format!("no column `{}`", field.column)))?;
    let (transform, suffix) = match field.transform {
        Transform::Identity => (IcebergTransform::Identity, ""),
        Transform::Year => (IcebergTransform::Year, "_year"),
        Transform::Month => (IcebergTransform::Month, "_month"),
        Transform::Day => (IcebergTransform::Day, "_day"),
        Transform::Hour => (IcebergTransform::Hour, "_hour"),
        Transform::Bucket(count) => (IcebergTransform::Bucket(count), "_bucket"),
        Transform::Truncate(width) => (IcebergTransform::Truncate(width), "_trunc"),
    };
    BoundTransform::new(transform, &source.field_type)
        .context(|| format!("partition `{field}`"))?;
    let name = schema.name_by_field_id(source.id).unwrap_or(&source.name);
    Ok((name.to_owned(), format!("{name}{suffix}"), transform))
}

pub(crate) fn describe(metadata: &TableMetadata) -> TableSpec {
    let schema = metadata.current_schema();
    let columns = schema.as_struct().fields().iter().map(|field| Column {
        nullable: !field.required,
        comment: field.doc.clone(),
        ..Column::new(&field.name, spark_type_name(field))
    });
    let partitioning = metadata.default_partition_spec().fields().iter().filter_map(|field| {
        let transform = match field.transform {
            IcebergTransform::Identity => Transform::Identity,
            IcebergTransform::Year => Transform::Year,
            IcebergTransform::Month => Transform::Month,
            IcebergTransform::Day => Transform::Day,
            IcebergTransform::Hour => Transform::Hour,
            IcebergTransform::Bucket(count) => Transform::Bucket(count),
            IcebergTransform::Truncate(width) => Transform::Truncate(width),
            IcebergTransform::Void | IcebergTransform::Unknown => return None,
        };
        Some(PartitionField { column: schema.name_by_field_id(field.source_id)?.into(), transform })
    });
    let mut spec = TableSpec {
        partitioning: partitioning.collect(),
        provider: Some("iceberg".into()),
        location: Some(metadata.location().into()),
        properties: metadata.properties().clone().into_iter().collect(),
        ..TableSpec::new(columns.collect())
    };
    spec.comment = spec.properties.remove(COMMENT);
    spec.properties.insert(FORMAT_VERSION.into(), (metadata.format_version() as u8).to_string());
    spec
}
