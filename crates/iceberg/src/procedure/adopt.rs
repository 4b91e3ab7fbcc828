//! `snapshot` and `add_files`: another table's files become an Iceberg table's, with none copied.

use std::collections::{BTreeMap, HashSet};

use arrow::array::RecordBatch;
use arrow::datatypes::Schema as ArrowSchema;
use datafusion::common::ScalarValue;
use datafusion::parquet::file::metadata::ParquetMetaData;
use futures::TryStreamExt;
use iceberg::TableUpdate;
use iceberg::spec::{
    DataFileFormat, MAIN_BRANCH, MappedField, NameMapping, NestedField, Transform,
};
use lakeway_core::{Column, Error, Result, ResultExt, Source, SourceFile, TableSpec, io};
use lakeway_formats::{FileFormat, ScanFile, parquet_footer};
use lakeway_storage::{FileInfo, Location};

use super::numbers;
use crate::commit::{Committer, NewSnapshot, Target};
use crate::definition::Definition;
use crate::manifest::{
    ContentFile, Detail, Partition, all_files, concurrently, manifest_list, partition_types,
};
use crate::scan::read_files;
use crate::schema::{NAME_MAPPING, arrow_primitive, inner_fields};
use crate::state::TableState;
use crate::write::MetricsModes;

pub(super) async fn snapshot(
    committer: Committer,
    source: Source,
    location: Option<String>,
    mut properties: BTreeMap<String, String>,
) -> Result<RecordBatch> {
    properties.extend([("gc.enabled".into(), "false".into()), ("snapshot".into(), "true".into())]);
    let definition = definition(&source.spec, location, properties)?;
    let target = committer.main(committer.backend.stage(&committer.name, definition).await?);
    let own = Location::parse(target.state.metadata.location())?;
    if let Some(theirs) = source.spec.location.as_deref().map(Location::parse).transpose()?
        && (own.relative_to(&theirs).is_some() || theirs.relative_to(&own).is_some())
    {
        return Err(Error::invalid(format!(
            "its folder, {own}, overlaps that of the source table"
        )));
    }
    let snapshot = adoption(&target.state, &source.table.data_files().await?).await?;
    let count = snapshot.added.len() as i64;
    commit(target, snapshot).await?;
    numbers([("imported_files_count", Some(count))])
}

pub(super) async fn add_files(
    committer: Committer,
    source: Source,
    filter: &BTreeMap<String, String>,
    check_duplicates: bool,
) -> Result<RecordBatch> {
    let target = committer.main(committer.backend.load(&committer.name).await?);
    let state = &target.state;
    let mut files = source.table.data_files().await?;
    for (column, text) in filter {
        if !source.spec.partitioning.iter().any(|field| field.column.eq_ignore_ascii_case(column)) {
            return Err(Error::invalid(format!(
                "`{column}` is not a partition column of the source table"
            )));
        }
        let is_wanted = |value: &ScalarValue| {
            ScalarValue::from(text.as_str())
                .cast_to(&value.data_type())
                .is_ok_and(|wanted| wanted == *value)
        };
        files.retain(|file| value_of(file, column).is_some_and(is_wanted));
    }
    if files.is_empty() && !filter.is_empty() {
        return Err(Error::invalid("no partition of the source table matches `partition_filter`"));
    }
    if check_duplicates {
        let list = manifest_list(state, state.head(MAIN_BRANCH)).await?;
        let present = all_files(state, list.iter().collect(), Detail::Scan).await?;
        let present = present
            .iter()
            .map(|file| Location::parse(file.path()))
            .collect::<Result<HashSet<_>>>()?;
        if let Some(twin) = files
            .iter()
            .find(|file| Location::parse(&file.location).is_ok_and(|at| present.contains(&at)))
        {
            return Err(Error::invalid(format!("it already has {}", twin.location)));
        }
    }
    let snapshot = adoption(state, &files).await?;
    let partitions: HashSet<_> = snapshot.added.iter().map(|file| &file.partition).collect();
    let counts =
        [("added_files_count", files.len()), ("changed_partition_count", partitions.len())];
    commit(target, snapshot).await?;
    numbers(counts.map(|(name, count)| (name, Some(count as i64))))
}

async fn commit(target: Target, snapshot: NewSnapshot) -> Result<()> {
    io::run_to_end(async move { target.commit(snapshot).await }).await
}

/// An Iceberg table with the columns and partitions of `source`.
pub(super) fn definition(
    source: &TableSpec,
    location: Option<String>,
    properties: BTreeMap<String, String>,
) -> Result<Definition> {
    let is_column = |field: &&lakeway_core::PartitionField| {
        field.transform == lakeway_core::Transform::Identity
    };
    let is_orc = source
        .stored_as
        .iter()
        .chain(&source.provider)
        .any(|name| name.eq_ignore_ascii_case("orc"));
    let nullable = |column: &Column| {
        let type_name =
            if is_orc { without_zones(&column.type_name) } else { column.type_name.clone() };
        Column { nullable: true, type_name, ..column.clone() }
    };
    Definition::new(TableSpec {
        partitioning: source.partitioning.iter().filter(is_column).cloned().collect(),
        comment: source.comment.clone(),
        location,
        properties: source.properties.clone().into_iter().chain(properties).collect(),
        ..TableSpec::new(source.columns.iter().map(nullable).collect())
    })
}

/// The snapshot that adds `files`, with a name mapping by which their columns are found.
pub(super) async fn adoption(state: &TableState, files: &[SourceFile]) -> Result<NewSnapshot> {
    let mapping = name_mapping(state, files.iter().any(|file| file.format == "orc"))?;
    let updates =
        [(NAME_MAPPING.to_owned(), serde_json::to_string(&mapping).map_err(Error::failed)?)];
    let modes = MetricsModes::new(state)?;
    let added =
        concurrently(files.iter().map(|file| describe(state, &modes, file)).collect()).await?;
    let prelude = vec![TableUpdate::SetProperties { updates: updates.into() }];
    Ok(NewSnapshot { added, prelude, ..NewSnapshot::default() })
}

/// The table's mapping so far, with each field's name as it is now. Hive writes names in lower case,
/// and old versions call the columns of an ORC file `_col0` and so on.
fn name_mapping(state: &TableState, by_position: bool) -> Result<NameMapping> {
    fn merge(
        fields: Vec<&NestedField>,
        earlier: Vec<&MappedField>,
        by_position: bool,
    ) -> Result<Vec<MappedField>> {
        let map = |(at, field): (usize, &NestedField)| {
            let own = earlier.iter().find(|mapped| mapped.field_id() == Some(field.id));
            let mut names = own.map(|own| own.names().to_vec()).unwrap_or_default();
            let aliases = [
                Some(field.name.clone()),
                Some(field.name.to_lowercase()),
                by_position.then(|| format!("_col{at}")),
            ];
            for name in aliases.into_iter().flatten() {
                if earlier.iter().any(|other| {
                    other.field_id() != Some(field.id) && other.names().contains(&name)
                }) {
                    return Err(Error::unsupported(format!(
                        "in files that were added earlier, `{name}` is another column"
                    )));
                } else if !names.contains(&name) {
                    names.push(name);
                }
            }
            let inner = inner_fields(&field.field_type).into_iter().map(AsRef::as_ref).collect();
            let earlier = own.iter().flat_map(|own| own.fields()).map(AsRef::as_ref).collect();
            Ok(MappedField::new(Some(field.id), names, merge(inner, earlier, false)?))
        };
        fields.into_iter().enumerate().map(map).collect()
    }
    let earlier: Option<NameMapping> =
        state.text(NAME_MAPPING).map(str::parse).transpose().map_err(crate::error::corrupt)?;
    let fields =
        state.metadata.current_schema().as_struct().fields().iter().map(AsRef::as_ref).collect();
    merge(fields, earlier.iter().flat_map(NameMapping::fields).collect(), by_position)
        .map(NameMapping::new)
}

fn value_of<'a>(file: &'a SourceFile, column: &str) -> Option<&'a ScalarValue> {
    file.partition
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(column))
        .map(|(_, value)| value)
}

fn partition(state: &TableState, file: &SourceFile) -> Result<Partition> {
    let spec_id = state.metadata.default_partition_spec_id();
    let differs =
        || Error::invalid("it must be partitioned by just the source table's partition columns");
    let mut values = Vec::new();
    for (field, primitive) in partition_types(state, spec_id)? {
        let column = state.metadata.current_schema().name_by_field_id(field.source_id);
        let value = column
            .and_then(|column| value_of(file, column))
            .filter(|_| field.transform == Transform::Identity);
        values.push(value.ok_or_else(differs)?.cast_to(&arrow_primitive(&primitive)?)?);
    }
    if values.len() == file.partition.len() {
        Ok(Partition { spec_id, values })
    } else {
        Err(differs())
    }
}

async fn describe(
    state: &TableState,
    modes: &MetricsModes,
    source: &SourceFile,
) -> Result<ContentFile> {
    let mut file =
        ContentFile::new(source.location.clone(), partition(state, source)?, 0, source.size);
    // Hive can rewrite a file in place, so nothing that is cached of it will do.
    let version = Some(uuid::Uuid::new_v4().to_string());
    let info =
        FileInfo { location: Location::parse(&source.location)?, size: source.size, version };
    let format;
    (file.format, format) = match source.format {
        "orc" => (DataFileFormat::Orc, FileFormat::Orc),
        "avro" => (DataFileFormat::Avro, FileFormat::Avro),
        _ => {
            let footer =
                parquet_footer(&state.storage, &info).await.context(|| &source.location)?;
            let ids = field_ids(state, &footer).context(|| &source.location)?;
            file.rows = footer.file_metadata().num_rows();
            modes.measure(state, &footer, ids.into_iter(), &[], &mut file);
            return Ok(file);
        }
    };
    let batches = read_files(
        &state.storage,
        ArrowSchema::empty(),
        Vec::new(),
        vec![ScanFile::new(info, format)],
    )?;
    file.rows = batches
        .try_fold(0, |rows, batch| std::future::ready(Ok(rows + batch.num_rows() as i64)))
        .await?;
    Ok(file)
}

/// The table's field for each column of a Parquet file, by name.
fn field_ids(state: &TableState, footer: &ParquetMetaData) -> Result<Vec<Option<i32>>> {
    let (schema, stored) = (state.metadata.current_schema(), footer.file_metadata().schema_descr());
    let id_of = |name: &str| schema.field_by_name_case_insensitive(name).map(|field| field.id);
    for column in stored.root_schema().get_fields().iter().map(|column| column.get_basic_info()) {
        if column.has_id() && id_of(column.name()).is_some_and(|id| id != column.id()) {
            return Err(Error::unsupported(format!(
                "column `{}` has another table's field id",
                column.name()
            )));
        }
    }
    Ok(stored.columns().iter().map(|column| id_of(&column.path().parts().join("."))).collect())
}

/// Hive's ORC files hold wall-clock times, which Java's Iceberg refuses to read as instants.
fn without_zones(type_name: &str) -> String {
    let parts = type_name.split_inclusive(['<', '>', ',', ':']).map(|part| {
        // A field's name ends in a colon.
        match part.trim_end_matches(['>', ',']) {
            "timestamp" => part.replace("timestamp", "timestamp_ntz"),
            _ => part.to_owned(),
        }
    });
    parts.collect()
}
