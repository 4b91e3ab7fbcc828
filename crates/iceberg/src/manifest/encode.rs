//! Writing manifests. `iceberg`'s own writer does not compress, cannot carry a file's row id or a
//! UUID partition over, and goes through generic Avro values.

use datafusion::common::ScalarValue;
use iceberg::spec::{
    FieldSummary, FormatVersion, ManifestContentType, ManifestFile, ManifestStatus, PrimitiveType,
    Transform, UNASSIGNED_SEQUENCE_NUMBER,
};
use lakeway_core::{Error, Result, io};
use lakeway_storage::Uncommitted;
use serde_json::{Value, json};
use uuid::Uuid;

use super::avro::{Container, Encoder, legal_name};
use super::{Entry, partition_types};
use crate::state::TableState;
use crate::values::encode;

const ENTRIES_PER_BLOCK: usize = 256;

/// Writes the manifests of one snapshot.
#[derive(Clone, Copy)]
pub(crate) struct ManifestWriter<'a> {
    pub(crate) state: &'a TableState,
    pub(crate) snapshot_id: i64,
    pub(crate) written: &'a Uncommitted,
}

impl ManifestWriter<'_> {
    /// `entries` are of one spec, and all data or all deletes.
    pub(crate) async fn write(self, entries: Vec<Entry>) -> Result<ManifestFile> {
        let (state, snapshot_id) = (self.state.clone(), self.snapshot_id);
        let encode = move || Ok((describe(&entries, snapshot_id)?, content(&state, &entries)?));
        let (mut listed, content) = io::run_blocking(encode).await?;
        listed.manifest_length = content.len() as i64;
        let name = format!("{}-m0.avro", Uuid::new_v4());
        listed.manifest_path =
            self.state.write_metadata(&name, content.into(), self.written).await?;
        Ok(listed)
    }
}

fn describe(entries: &[Entry], snapshot_id: i64) -> Result<ManifestFile> {
    let first = &entries.first().ok_or_else(|| Error::failed("a manifest has no entries"))?.file;
    let with = |status| entries.iter().filter(move |entry| entry.status == status);
    let files = |status| Some(with(status).count() as u32);
    let rows = |status| Some(with(status).map(|entry| entry.file.rows.unsigned_abs()).sum());
    let live = entries.iter().filter(|entry| entry.status != ManifestStatus::Deleted);
    let summaries = (0..first.partition.values.len())
        .map(|at| summarize(entries.iter().map(|entry| &entry.file.partition.values[at])));
    Ok(ManifestFile {
        manifest_path: String::new(),
        manifest_length: 0,
        partition_spec_id: first.partition.spec_id,
        content: if first.is_data() {
            ManifestContentType::Data
        } else {
            ManifestContentType::Deletes
        },
        sequence_number: UNASSIGNED_SEQUENCE_NUMBER,
        min_sequence_number: live
            .filter_map(|e| e.sequence)
            .min()
            .unwrap_or(UNASSIGNED_SEQUENCE_NUMBER),
        added_snapshot_id: snapshot_id,
        added_files_count: files(ManifestStatus::Added),
        existing_files_count: files(ManifestStatus::Existing),
        deleted_files_count: files(ManifestStatus::Deleted),
        added_rows_count: rows(ManifestStatus::Added),
        existing_rows_count: rows(ManifestStatus::Existing),
        deleted_rows_count: rows(ManifestStatus::Deleted),
        partitions: Some(summaries.collect()),
        key_metadata: None,
        first_row_id: None,
    })
}

fn summarize<'a>(values: impl Iterator<Item = &'a ScalarValue> + Clone) -> FieldSummary {
    let is_nan = |value: &ScalarValue| match value {
        ScalarValue::Float32(Some(number)) => number.is_nan(),
        ScalarValue::Float64(Some(number)) => number.is_nan(),
        _ => false,
    };
    let ordered = values.clone().filter(|value| !value.is_null() && !is_nan(value));
    let bound = |value: Option<&ScalarValue>| value.and_then(encode).map(Into::into);
    FieldSummary {
        contains_null: values.clone().any(ScalarValue::is_null),
        contains_nan: Some(values.clone().any(is_nan)),
        lower_bound: bound(ordered.clone().reduce(|a, b| if b < a { b } else { a })),
        upper_bound: bound(ordered.reduce(|a, b| if b > a { b } else { a })),
    }
}

fn content(state: &TableState, entries: &[Entry]) -> Result<Vec<u8>> {
    let (metadata, first) = (&state.metadata, &entries[0].file);
    let (version, spec) = (metadata.format_version(), state.spec(first.partition.spec_id)?);
    let types = partition_types(state, spec.spec_id())?;
    if let Some((field, _)) = types.iter().find(|(field, _)| field.transform == Transform::Unknown)
    {
        return Err(Error::unsupported(format!(
            "partition `{}` has an unknown transform",
            field.name
        )));
    }
    let partition = types.iter().map(|(field, primitive)| {
        optional(field.field_id, &legal_name(&field.name), avro_type(primitive, field.field_id))
    });
    // Readers bind the spec to this schema, so it must have the spec's columns.
    let has_sources = |schema: &&iceberg::spec::SchemaRef| {
        spec.fields().iter().all(|field| schema.field_by_id(field.source_id).is_some())
    };
    let current = metadata.current_schema();
    let older = || metadata.schemas_iter().filter(has_sources).max_by_key(|s| s.schema_id());
    let schema = Some(current).filter(has_sources).or_else(older).unwrap_or(current);
    let mut file = Container::new(vec![
        ("avro.schema", entry_schema(version, partition.collect()).to_string()),
        ("schema", serde_json::to_string(schema).map_err(Error::failed)?),
        ("schema-id", schema.schema_id().to_string()),
        ("partition-spec", serde_json::to_string(spec.fields()).map_err(Error::failed)?),
        ("partition-spec-id", spec.spec_id().to_string()),
        ("format-version", (version as u8).to_string()),
        ("content", if first.is_data() { "data" } else { "deletes" }.into()),
    ]);
    for block in entries.chunks(ENTRIES_PER_BLOCK) {
        let mut records = Encoder::default();
        block.iter().for_each(|entry| write_entry(&mut records, entry, version));
        file.add_block(block.len(), &records)?;
    }
    Ok(file.finish())
}

fn required(id: i32, name: &str, avro_type: impl Into<Value>) -> Value {
    json!({ "name": name, "type": avro_type.into(), "field-id": id })
}

fn optional(id: i32, name: &str, avro_type: impl Into<Value>) -> Value {
    json!({ "name": name, "type": ["null", avro_type.into()], "default": null, "field-id": id })
}

fn record(name: &str, fields: Vec<Value>) -> Value {
    json!({ "type": "record", "name": name, "fields": fields })
}

/// In the order of [`write_entry`].
fn entry_schema(version: FormatVersion, partition: Vec<Value>) -> Value {
    let map = |id, name, key: i32, value_type: &str| {
        let pair = vec![required(key, "key", "int"), required(key + 1, "value", value_type)];
        let items = record(&format!("k{key}_v{}", key + 1), pair);
        optional(id, name, json!({ "type": "array", "logicalType": "map", "items": items }))
    };
    let list = |id: i32, name, items: &str| {
        optional(id, name, json!({ "type": "array", "items": items, "element-id": id + 1 }))
    };
    let (v1, v3) = (version == FormatVersion::V1, version == FormatVersion::V3);
    let file = [
        (!v1, required(134, "content", "int")),
        (true, required(100, "file_path", "string")),
        (true, required(101, "file_format", "string")),
        (true, required(102, "partition", record("r102", partition))),
        (true, required(103, "record_count", "long")),
        (true, required(104, "file_size_in_bytes", "long")),
        (v1, required(105, "block_size_in_bytes", "long")),
        (true, map(108, "column_sizes", 117, "long")),
        (true, map(109, "value_counts", 119, "long")),
        (true, map(110, "null_value_counts", 121, "long")),
        (true, map(137, "nan_value_counts", 138, "long")),
        (true, map(125, "lower_bounds", 126, "bytes")),
        (true, map(128, "upper_bounds", 129, "bytes")),
        (true, optional(131, "key_metadata", "bytes")),
        (true, list(132, "split_offsets", "long")),
        (!v1, list(135, "equality_ids", "int")),
        (true, optional(140, "sort_order_id", "int")),
        (v3, optional(142, "first_row_id", "long")),
        (!v1, optional(143, "referenced_data_file", "string")),
        (v3, optional(144, "content_offset", "long")),
        (v3, optional(145, "content_size_in_bytes", "long")),
    ];
    let file = file.into_iter().filter_map(|(is_present, field)| is_present.then_some(field));
    let mut entry = vec![required(0, "status", "int")];
    if v1 {
        entry.push(required(1, "snapshot_id", "long"));
    } else {
        entry.push(optional(1, "snapshot_id", "long"));
        entry.push(optional(3, "sequence_number", "long"));
        entry.push(optional(4, "file_sequence_number", "long"));
    }
    entry.push(required(2, "data_file", record("r2", file.collect())));
    record("manifest_entry", entry)
}

fn write_entry(out: &mut Encoder, entry: &Entry, version: FormatVersion) {
    let (v1, v3) = (version == FormatVersion::V1, version == FormatVersion::V3);
    let (file, metrics) = (&entry.file, &entry.file.metrics);
    out.long(entry.status as i64);
    if v1 {
        out.long(entry.snapshot_id);
    } else {
        for number in [Some(entry.snapshot_id), entry.sequence, entry.file_sequence] {
            out.optional(number, Encoder::long);
        }
        out.long(file.content as i64);
    }
    out.bytes(&file.path);
    out.bytes(file.format.to_string().to_uppercase());
    for value in &file.partition.values {
        out.optional(Some(value).filter(|value| !value.is_null()), write_value);
    }
    out.long(file.rows);
    out.long(file.size);
    if v1 {
        // The specification asks for a value, and forbids readers to use it.
        out.long(64 << 20);
    }
    for counts in [
        &metrics.column_sizes,
        &metrics.value_counts,
        &metrics.null_value_counts,
        &metrics.nan_value_counts,
    ] {
        out.items(counts, |out, &(id, count)| {
            [id.into(), count].into_iter().for_each(|n| out.long(n))
        });
    }
    for bounds in [&metrics.lower_bounds, &metrics.upper_bounds] {
        out.items(bounds, |out, (id, bound)| {
            out.long((*id).into());
            out.bytes(bound);
        });
    }
    out.optional(None::<&[u8]>, Encoder::bytes);
    out.items(&file.split_offsets, |out, &offset| out.long(offset));
    if !v1 {
        out.items(&file.equality_ids, |out, &id| out.long(id));
    }
    out.optional(file.sort_order_id, Encoder::long);
    if v3 {
        out.optional(file.first_row_id, Encoder::long);
    }
    if !v1 {
        out.optional(file.referenced_data_file.as_ref(), Encoder::bytes);
    }
    if v3 {
        out.optional(file.content_offset, Encoder::long);
        out.optional(file.content_size, Encoder::long);
    }
}

fn avro_type(primitive: &PrimitiveType, field_id: i32) -> Value {
    let fixed =
        |size: u64| json!({ "type": "fixed", "name": format!("f{field_id}"), "size": size });
    let logical = |mut physical: Value, name: &str| {
        physical["logicalType"] = name.into();
        physical
    };
    let timestamp =
        |name, is_utc: bool| logical(json!({ "type": "long", "adjust-to-utc": is_utc }), name);
    match *primitive {
        PrimitiveType::Binary => "bytes".into(),
        PrimitiveType::Date => logical(json!({ "type": "int" }), "date"),
        PrimitiveType::Time => logical(json!({ "type": "long" }), "time-micros"),
        PrimitiveType::Timestamp => timestamp("timestamp-micros", false),
        PrimitiveType::Timestamptz => timestamp("timestamp-micros", true),
        PrimitiveType::TimestampNs => timestamp("timestamp-nanos", false),
        PrimitiveType::TimestamptzNs => timestamp("timestamp-nanos", true),
        PrimitiveType::Uuid => logical(fixed(16), "uuid"),
        PrimitiveType::Fixed(size) => fixed(size),
        PrimitiveType::Decimal { precision, scale } => {
            let mut decimal = logical(fixed(decimal_bytes(precision) as u64), "decimal");
            (decimal["precision"], decimal["scale"]) = (precision.into(), scale.into());
            decimal
        }
        _ => primitive.to_string().into(),
    }
}

fn decimal_bytes(precision: u32) -> usize {
    let bits = 10_u128.pow(precision.min(38)).ilog2() + 2;
    bits.div_ceil(8) as usize
}

fn write_value(out: &mut Encoder, value: &ScalarValue) {
    use ScalarValue::*;
    match value {
        Int32(Some(number)) | Date32(Some(number)) => out.long((*number).into()),
        Int64(Some(number))
        | Time64Microsecond(Some(number))
        | TimestampMicrosecond(Some(number), _)
        | TimestampNanosecond(Some(number), _) => out.long(*number),
        Decimal128(Some(unscaled), precision, _) => {
            out.0.extend(&unscaled.to_be_bytes()[16 - decimal_bytes((*precision).into())..]);
        }
        Utf8(_) | Binary(_) => out.bytes(encode(value).unwrap_or_default()),
        // Booleans, floats and fixed bytes are the same in Avro as in a bound.
        _ => out.0.extend(encode(value).unwrap_or_default()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_takes_the_bytes_that_its_precision_needs() {
        assert_eq!([1, 2, 3, 9, 10, 18, 19, 38].map(decimal_bytes), [1, 1, 2, 4, 5, 8, 9, 16]);
    }
}
