//! A table's definition, to and from the [`TableSpec`] that every provider shares.

use std::collections::HashMap;
use std::sync::Arc;

use iceberg::spec::{
    FormatVersion, NullOrder, PartitionSpec, Schema, SortDirection, SortOrder, TableMetadata,
    TableMetadataBuilder, Transform as IcebergTransform, UnboundPartitionField,
};
use lakeway_core::{
    Column, Error, PartitionField, Result, ResultExt, RowFormat, SortField, TableSpec, Transform,
};
use lakeway_storage::{Location, Storage};

use crate::error::invalid;
use crate::schema::{iceberg_field, locate, spark_type_name};
use crate::state::TableState;
use crate::transform::BoundTransform;

const COMMENT: &str = "comment";
pub(crate) const FORMAT_VERSION: &str = "format-version";

/// A table to create, in Iceberg's terms.
#[derive(Debug)]
pub(crate) struct Definition {
    pub(crate) schema: Schema,
    pub(crate) spec: PartitionSpec,
    pub(crate) order: SortOrder,
    pub(crate) version: FormatVersion,
    pub(crate) location: Option<Location>,
    pub(crate) properties: HashMap<String, String>,
}

impl Definition {
    pub(crate) fn new(table: TableSpec) -> Result<Self> {
        let schema = schema(&table)?;
        let mut spec = PartitionSpec::builder(schema.clone());
        for field in &table.partitioning {
            spec =
                spec.add_unbound_field(partition_field(&schema, field, None)?).map_err(invalid)?;
        }
        let order = sort_order(&schema, &table.write_order)?;
        if table.row_format != RowFormat::default() {
            return Err(Error::unsupported(
                "ROW FORMAT and OPTIONS are for Hive tables; use TBLPROPERTIES",
            ));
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
        let version = properties
            .remove(FORMAT_VERSION)
            .as_deref()
            .map_or(Ok(FormatVersion::V2), format_version)?;
        let location = table.location.as_deref().map(Location::parse).transpose()?;
        Ok(Self {
            schema,
            spec: spec.build().map_err(invalid)?,
            order,
            version,
            location,
            properties,
        })
    }

    /// The table before its first commit, in its own location or else in `usual_location`.
    pub(crate) fn stage(self, usual_location: &str, storage: &Arc<Storage>) -> Result<TableState> {
        let location =
            self.location.map_or_else(|| Location::parse(usual_location), Ok)?.to_string();
        let built = TableMetadataBuilder::new(
            self.schema,
            self.spec,
            self.order,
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

pub(crate) fn format_version(text: &str) -> Result<FormatVersion> {
    match text.trim() {
        "1" => Ok(FormatVersion::V1),
        "2" => Ok(FormatVersion::V2),
        "3" => Ok(FormatVersion::V3),
        other => Err(Error::invalid(format!("`{FORMAT_VERSION}` is `{other}`; use 1, 2 or 3"))),
    }
}

/// `field` in Iceberg's terms, under `name` or the one that Spark would give it.
pub(crate) fn partition_field(
    schema: &Schema,
    field: &PartitionField,
    name: Option<&str>,
) -> Result<UnboundPartitionField> {
    let source = schema
        .field_by_name(&field.column)
        .or(schema.field_by_name_case_insensitive(&field.column));
    let source = source.filter(|source| locate(schema.as_struct().fields(), source.id).is_some());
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
    BoundTransform::new(transform, &source.field_type).context(|| format!("`{field}`"))?;
    let usual =
        || format!("{}{suffix}", schema.name_by_field_id(source.id).unwrap_or(&source.name));
    let name = name.map_or_else(usual, str::to_owned);
    Ok(UnboundPartitionField { source_id: source.id, field_id: None, name, transform })
}

pub(crate) fn sort_order(schema: &Schema, order: &[SortField]) -> Result<SortOrder> {
    let field = |field: &SortField| {
        let UnboundPartitionField { source_id, transform, .. } =
            partition_field(schema, &field.term, None)?;
        let direction =
            if field.descending { SortDirection::Descending } else { SortDirection::Ascending };
        let null_order = if field.nulls_first { NullOrder::First } else { NullOrder::Last };
        Ok(iceberg::spec::SortField { source_id, transform, direction, null_order })
    };
    // 0 is the id of no order. A table gives any other its own.
    Ok(SortOrder {
        order_id: (!order.is_empty()).into(),
        fields: order.iter().map(field).collect::<Result<_>>()?,
    })
}

pub(crate) fn describe(metadata: &TableMetadata) -> TableSpec {
    let schema = metadata.current_schema();
    let columns = schema.as_struct().fields().iter().map(|field| Column {
        nullable: !field.required,
        comment: field.doc.clone(),
        ..Column::new(&field.name, spark_type_name(field))
    });
    let term = |source_id: i32, transform| {
        let transform = match transform {
            IcebergTransform::Identity => Transform::Identity,
            IcebergTransform::Year => Transform::Year,
            IcebergTransform::Month => Transform::Month,
            IcebergTransform::Day => Transform::Day,
            IcebergTransform::Hour => Transform::Hour,
            IcebergTransform::Bucket(count) => Transform::Bucket(count),
            IcebergTransform::Truncate(width) => Transform::Truncate(width),
            IcebergTransform::Void | IcebergTransform::Unknown => return None,
        };
        Some(PartitionField { column: schema.name_by_field_id(source_id)?.into(), transform })
    };
    let spec = metadata.default_partition_spec();
    let partitioning =
        spec.fields().iter().filter_map(|field| term(field.source_id, field.transform));
    let write_order = metadata.default_sort_order().fields.iter().filter_map(|field| {
        Some(SortField {
            term: term(field.source_id, field.transform)?,
            descending: field.direction == SortDirection::Descending,
            nulls_first: field.null_order == NullOrder::First,
        })
    });
    let mut spec = TableSpec {
        partitioning: partitioning.collect(),
        write_order: write_order.collect(),
        provider: Some("iceberg".into()),
        location: Some(metadata.location().into()),
        properties: metadata.properties().clone().into_iter().collect(),
        ..TableSpec::new(columns.collect())
    };
    spec.comment = spec.properties.remove(COMMENT);
    spec.properties.insert(FORMAT_VERSION.into(), (metadata.format_version() as u8).to_string());
    spec
}
