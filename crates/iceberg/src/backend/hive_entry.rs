//! What the metastore shows of an Iceberg table or view, as Java's `HiveCatalog` writes it.

use iceberg::spec::{NestedFieldRef, PrimitiveType, Type};
use lakeway_metastore::{FieldSchema, Table, TableType};

use super::Kind;
use crate::state::TableState;
use crate::view::ViewState;

pub(super) const METADATA_LOCATION: &str = "metadata_location";
const PREVIOUS_LOCATION: &str = "previous_metadata_location";

/// Hive's statistics, and the totals of a snapshot's summary that give them.
const STATISTICS: [(&str, &str); 3] = [
    ("numFiles", "total-data-files"),
    ("numRows", "total-records"),
    ("totalSize", "total-files-size"),
];

/// Copies of the metadata that Java adds for people to read. They would go stale here.
const JAVA_COPIES: [&str; 4] =
    ["current-schema", "current-snapshot-summary", "default-partition-spec", "default-sort-order"];

/// Older metastore schemas hold no longer a value. The metadata file has it whole.
const MAX_PARAMETER_BYTES: usize = 4000;

const VIEW_TYPE: &str = "ICEBERG-VIEW";

/// What `entry` is, unless it is not Iceberg's.
pub(super) fn kind_of(entry: &Table) -> Option<Kind> {
    let is_view = entry.parameter("table_type")?.eq_ignore_ascii_case(VIEW_TYPE);
    if is_view { Some(Kind::View) } else { entry.is_iceberg().then_some(Kind::Table) }
}

/// Changes `entry`, which describes `base`, to describe `next`.
pub(super) fn point_to(entry: &mut Table, base: &TableState, next: &TableState) {
    let (before, after) = (&base.metadata, &next.metadata);
    if base.metadata_file.is_none() {
        set_formats(entry);
        entry.owner = next.text("owner").map(str::to_owned);
    }
    if base.metadata_file.is_none() || before.current_schema_id() != after.current_schema_id() {
        let fields = after.current_schema().as_struct().fields();
        entry.storage.columns = fields.iter().map(hive_column).collect();
    }
    entry.storage.location = Some(after.location().to_owned());

    let parameters = &mut entry.parameters;
    parameters.retain(|key, _| {
        !JAVA_COPIES.contains(&key.as_str())
            && !before.properties().keys().any(|old| hive_key(old) == key)
    });
    let properties = after.properties().iter().filter(|(_, v)| v.len() <= MAX_PARAMETER_BYTES);
    parameters.extend(properties.map(|(key, value)| (hive_key(key).to_owned(), value.clone())));

    let snapshot = after.current_snapshot();
    let total = |key: &str| snapshot?.summary().additional_properties.get(key).cloned();
    let own = [
        ("table_type", Some("ICEBERG".to_owned())),
        (METADATA_LOCATION, next.metadata_file.clone()),
        (PREVIOUS_LOCATION, base.metadata_file.clone()),
        ("uuid", Some(after.uuid().to_string())),
        ("snapshot-count", Some(after.snapshots().len().to_string())),
        ("current-snapshot-id", snapshot.map(|s| s.snapshot_id().to_string())),
        ("current-snapshot-timestamp-ms", snapshot.map(|s| s.timestamp_ms().to_string())),
    ];
    for (key, value) in own.into_iter().chain(STATISTICS.map(|(key, from)| (key, total(from)))) {
        match value {
            Some(value) => parameters.insert(key.to_owned(), value),
            None => parameters.remove(key),
        };
    }
    entry.set_external();
}

/// Like [`point_to`], for a view. It has no `base` if it is new.
pub(super) fn point_to_view(entry: &mut Table, base: Option<&ViewState>, next: &ViewState) {
    set_formats(entry);
    entry.table_type = TableType::View;
    let fields = next.metadata.current_schema().as_struct().fields();
    entry.storage.columns = fields.iter().map(hive_column).collect();
    entry.storage.location = Some(next.metadata.location().to_owned());
    entry.view_original_text = next.query().map(|query| query.sql.clone());
    entry.view_expanded_text.clone_from(&entry.view_original_text);

    let parameters = &mut entry.parameters;
    parameters.retain(|key, _| {
        !JAVA_COPIES.contains(&key.as_str())
            && base.is_none_or(|base| !base.metadata.properties().contains_key(key))
    });
    let properties = next.metadata.properties().clone().into_iter();
    parameters.extend(properties.filter(|(_, value)| value.len() <= MAX_PARAMETER_BYTES));
    parameters.extend(base.map(|base| (PREVIOUS_LOCATION.into(), base.metadata_file.clone())));
    parameters.extend([
        ("table_type".into(), VIEW_TYPE.into()),
        (METADATA_LOCATION.into(), next.metadata_file.clone()),
        ("uuid".into(), next.metadata.uuid().to_string()),
    ]);
}

fn set_formats(entry: &mut Table) {
    entry.storage.input_format = Some("org.apache.hadoop.mapred.FileInputFormat".into());
    entry.storage.output_format = Some("org.apache.hadoop.mapred.FileOutputFormat".into());
    entry.storage.serde.library = Some("org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe".into());
}

fn hive_key(property: &str) -> &str {
    if property == "gc.enabled" { "external.table.purge" } else { property }
}

fn hive_column(field: &NestedFieldRef) -> FieldSchema {
    // The metastore's column for comments holds 256 characters.
    let comment = field.doc.as_ref().map(|doc| doc.chars().take(255).collect());
    FieldSchema { comment, ..FieldSchema::new(&field.name, hive_type(&field.field_type)) }
}

fn hive_type(field_type: &Type) -> String {
    use PrimitiveType::*;
    match field_type {
        Type::Primitive(Long) => "bigint".into(),
        Type::Primitive(Decimal { precision, scale }) => format!("decimal({precision},{scale})"),
        Type::Primitive(Timestamp | Timestamptz | TimestampNs | TimestamptzNs) => {
            "timestamp".into()
        }
        Type::Primitive(Time | Uuid) => "string".into(),
        Type::Primitive(Fixed(_)) | Type::Variant(_) => "binary".into(),
        Type::Primitive(same_name) => same_name.to_string(),
        Type::List(list) => format!("array<{}>", hive_type(&list.element_field.field_type)),
        Type::Map(map) => {
            let (key, value) = (&map.key_field.field_type, &map.value_field.field_type);
            format!("map<{},{}>", hive_type(key), hive_type(value))
        }
        Type::Struct(inner) => {
            // Hive's type strings cannot quote a name.
            let plain = |name: &str| name.replace(|c: char| !c.is_alphanumeric(), "_");
            let field =
                |f: &NestedFieldRef| format!("{}:{}", plain(&f.name), hive_type(&f.field_type));
            format!("struct<{}>", inner.fields().iter().map(field).collect::<Vec<_>>().join(","))
        }
    }
}
