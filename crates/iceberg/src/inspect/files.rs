//! The metadata tables that are read from a snapshot's manifests.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, StructArray, new_empty_array};
use arrow::datatypes::Field;
use datafusion::common::ScalarValue;
use iceberg::spec::{DataContentType, Datum, Literal, ManifestContentType, Transform, Type};
use itertools::Itertools;
use lakeway_core::Result;
use serde_json::{Value, json};

use super::instant;
use crate::manifest::{Detail, LiveFile, Partition, all_files, manifest_list, partition_types};
use crate::scan::TableScan;
use crate::schema::arrow_primitive;
use crate::state::TableState;

/// The rows, and their `partition` column if the table has one.
type Rows = (Vec<Value>, Option<ArrayRef>);

pub(super) const MANIFESTS: &str = "content:int,path:string,length:bigint,partition_spec_id:int,\
    added_snapshot_id:bigint,added_data_files_count:int,existing_data_files_count:int,\
    deleted_data_files_count:int,added_delete_files_count:int,existing_delete_files_count:int,\
    deleted_delete_files_count:int,partition_summaries:array<struct<contains_null:boolean,\
    contains_nan:boolean,lower_bound:string,upper_bound:string>>";

pub(super) async fn manifests(table: &TableScan) -> Result<Vec<Value>> {
    let mut rows = Vec::new();
    for m in manifest_list(&table.state, table.snapshot()).await?.iter() {
        let types = partition_types(&table.state, m.partition_spec_id)?;
        let summaries =
            m.partitions.iter().flatten().zip(types).map(|(summary, (field, primitive))| {
                let [lower, upper] = [&summary.lower_bound, &summary.upper_bound].map(|bound| {
                    let value = Literal::from(
                        Datum::try_from_bytes(bound.as_ref()?, primitive.clone()).ok()?,
                    );
                    Some(
                        field
                            .transform
                            .to_human_string(&Type::Primitive(primitive.clone()), Some(&value)),
                    )
                });
                json!([summary.contains_null, summary.contains_nan, lower, upper])
            });
        let counts = [m.added_files_count, m.existing_files_count, m.deleted_files_count];
        let (data, deletes) = if m.content == ManifestContentType::Data {
            (counts, [Some(0); 3])
        } else {
            ([Some(0); 3], counts)
        };
        rows.push(json!([
            m.content as i32,
            m.manifest_path,
            m.manifest_length,
            m.partition_spec_id,
            m.added_snapshot_id,
            data[0],
            data[1],
            data[2],
            deletes[0],
            deletes[1],
            deletes[2],
            summaries.collect_vec(),
        ]));
    }
    Ok(rows)
}

pub(super) const FILES: &str = "content:int,file_path:string,file_format:string,spec_id:int,\
    partition:int,record_count:bigint,file_size_in_bytes:bigint,column_sizes:map<int,bigint>,\
    value_counts:map<int,bigint>,null_value_counts:map<int,bigint>,nan_value_counts:map<int,bigint>,\
    lower_bounds:map<int,binary>,upper_bounds:map<int,binary>,key_metadata:binary,\
    split_offsets:array<bigint>,equality_ids:array<int>,sort_order_id:int,first_row_id:bigint,\
    referenced_data_file:string,content_offset:bigint,content_size_in_bytes:bigint";

pub(super) async fn files(table: &TableScan, data: bool, deletes: bool) -> Result<Rows> {
    let list = manifest_list(&table.state, table.snapshot()).await?;
    let wanted =
        list.iter().filter(|m| if m.content == ManifestContentType::Data { data } else { deletes });
    let counts = |pairs: &[(i32, i64)]| json!(pairs.iter().copied().collect::<BTreeMap<_, _>>());
    // Arrow's JSON reader takes bytes in hexadecimal.
    let hex = |(id, bytes): &(i32, Vec<u8>)| {
        (*id, bytes.iter().map(|byte| format!("{byte:02x}")).join(""))
    };
    let bounds =
        |pairs: &[(i32, Vec<u8>)]| json!(pairs.iter().map(hex).collect::<BTreeMap<_, _>>());
    let list_of = |items: &[i64]| if items.is_empty() { Value::Null } else { json!(items) };
    let (mut rows, mut partitions) = (Vec::new(), Vec::new());
    for live in all_files(&table.state, wanted.collect(), Detail::Full).await? {
        let f = live.entry()?.file;
        let m = &f.metrics;
        rows.push(json!([
            f.content as i32,
            f.path,
            f.format.to_string().to_uppercase(),
            f.partition.spec_id,
            null,
            f.rows,
            f.size,
            counts(&m.column_sizes),
            counts(&m.value_counts),
            counts(&m.null_value_counts),
            counts(&m.nan_value_counts),
            bounds(&m.lower_bounds),
            bounds(&m.upper_bounds),
            null,
            list_of(&f.split_offsets),
            list_of(&f.equality_ids),
            f.sort_order_id,
            f.first_row_id,
            f.referenced_data_file,
            f.content_offset,
            f.content_size,
        ]));
        partitions.push(f.partition);
    }
    let fields = partition_fields(&table.state)?;
    let keys = partitions.iter().map(|partition| unify(&table.state, &fields, partition));
    Ok((rows, partition_column(&fields, &keys.collect::<Result<Vec<_>>>()?)?))
}

pub(super) const PARTITIONS: &str = "partition:int,spec_id:int,record_count:bigint,file_count:int,\
    total_data_file_size_in_bytes:bigint,position_delete_record_count:bigint,\
    position_delete_file_count:int,equality_delete_record_count:bigint,equality_delete_file_count:int,\
    last_updated_at:timestamp,last_updated_snapshot_id:bigint";

pub(super) async fn partitions(table: &TableScan) -> Result<Rows> {
    let (state, fields) = (&table.state, partition_fields(&table.state)?);
    let list = manifest_list(state, table.snapshot()).await?;
    let files = all_files(state, list.iter().collect(), Detail::Scan).await?;
    let keyed =
        files.into_iter().map(|file| Ok((unify(state, &fields, &file.partition()?)?, file)));
    let (keys, groups): (Vec<_>, Vec<_>) =
        keyed.collect::<Result<Vec<_>>>()?.into_iter().into_group_map().into_iter().unzip();
    let row = |files: &Vec<LiveFile>| {
        let with = |content| files.iter().filter(move |file| file.content() == content);
        let [data, positions, keys] = [
            DataContentType::Data,
            DataContentType::PositionDeletes,
            DataContentType::EqualityDeletes,
        ]
        .map(|content| (with(content).map(LiveFile::rows).sum::<i64>(), with(content).count()));
        let size: u64 = with(DataContentType::Data).map(LiveFile::size).sum();
        let last = files
            .iter()
            .filter_map(|file| state.snapshot(file.snapshot_id()))
            .max_by_key(|s| s.timestamp_ms());
        let spec_id = files.iter().map(|file| file.manifest.listed.partition_spec_id).max();
        json!([
            null,
            spec_id,
            data.0,
            data.1,
            size,
            positions.0,
            positions.1,
            keys.0,
            keys.1,
            last.map(|s| instant(s.timestamp_ms())),
            last.map(|s| s.snapshot_id()),
        ])
    };
    Ok((groups.iter().map(row).collect(), partition_column(&fields, &keys)?))
}

/// The fields of all specs, by id, under their latest names.
pub(super) fn partition_fields(state: &TableState) -> Result<Vec<(i32, Field)>> {
    let mut fields = BTreeMap::new();
    for spec in state.metadata.partition_specs_iter().sorted_by_key(|spec| spec.spec_id()) {
        for (field, primitive) in partition_types(state, spec.spec_id())? {
            let is_dropped = state.metadata.current_schema().field_by_id(field.source_id).is_none();
            if field.transform != Transform::Void && !is_dropped {
                fields.insert(
                    field.field_id,
                    Field::new(&field.name, arrow_primitive(&primitive)?, true),
                );
            }
        }
    }
    Ok(fields.into_iter().collect())
}

/// A partition's value of each of `fields`.
fn unify(
    state: &TableState,
    fields: &[(i32, Field)],
    partition: &Partition,
) -> Result<Vec<ScalarValue>> {
    let own = state.spec(partition.spec_id)?.fields();
    let value = |(id, field): &(i32, Field)| match own
        .iter()
        .position(|f| f.field_id == *id && f.transform != Transform::Void)
    {
        Some(at) => Ok(partition.values[at].clone()),
        None => Ok(ScalarValue::try_new_null(field.data_type())?),
    };
    fields.iter().map(value).collect()
}

fn partition_column(
    fields: &[(i32, Field)],
    keys: &[Vec<ScalarValue>],
) -> Result<Option<ArrayRef>> {
    if fields.is_empty() {
        return Ok(None);
    }
    let column = |(at, (_, field)): (usize, &(i32, Field))| match keys {
        [] => Ok(new_empty_array(field.data_type())),
        _ => ScalarValue::iter_to_array(keys.iter().map(|key| key[at].clone())),
    };
    let columns = fields.iter().enumerate().map(column).collect::<Result<_, _>>()?;
    Ok(Some(Arc::new(StructArray::try_new(
        fields.iter().map(|(_, field)| field.clone()).collect(),
        columns,
        None,
    )?)))
}
