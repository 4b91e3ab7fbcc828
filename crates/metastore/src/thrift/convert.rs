//! The model to and from Thrift's types. Collections are sent even when empty, since the server and
//! other engines fail on unset ones.

use hive_metastore as hms;
use lakeway_core::TableName;
use pilota::{AHashMap, FastStr};

use crate::{
    Database, FieldSchema, Parameters, Partition, SerDe, Skew, SortColumn, StorageDescriptor,
    Table, TableType,
};

const MANAGED: &str = "MANAGED_TABLE";
const EXTERNAL: &str = "EXTERNAL_TABLE";
pub(super) const VIEW: &str = "VIRTUAL_VIEW";

/// Converts each item of a list.
pub(super) fn each<A: Into<B>, B>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(Into::into).collect()
}

fn list<A: Into<B>, B>(items: Option<Vec<A>>) -> Vec<B> {
    each(items.unwrap_or_default())
}

fn text(value: Option<FastStr>) -> Option<String> {
    value.map(String::from)
}

fn location(value: Option<FastStr>) -> Option<String> {
    text(value).filter(|location| !location.is_empty())
}

fn parameters(map: Option<AHashMap<FastStr, FastStr>>) -> Parameters {
    map.into_iter().flatten().map(|(key, value)| (key.into(), value.into())).collect()
}

pub(super) fn wire_parameters(map: Parameters) -> Option<AHashMap<FastStr, FastStr>> {
    Some(map.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
}

pub(super) fn database(wire: hms::Database) -> Database {
    Database {
        name: text(wire.name).unwrap_or_default(),
        description: text(wire.description),
        location: location(wire.location_uri),
        parameters: parameters(wire.parameters),
        owner: text(wire.owner_name),
    }
}

pub(super) fn wire_database(database: Database) -> hms::Database {
    hms::Database {
        name: Some(database.name.into()),
        description: database.description.map(Into::into),
        location_uri: database.location.map(Into::into),
        parameters: wire_parameters(database.parameters),
        owner_name: database.owner.map(Into::into),
        owner_type: Some(hms::PrincipalType::USER),
        ..Default::default()
    }
}

pub(super) fn table(wire: hms::Table) -> Table {
    Table {
        database: text(wire.db_name).unwrap_or_default(),
        name: text(wire.table_name).unwrap_or_default(),
        table_type: match wire.table_type.as_deref() {
            None | Some(MANAGED) => TableType::Managed,
            Some(EXTERNAL) => TableType::External,
            Some(VIEW) => TableType::View,
            Some(other) => TableType::Other(other.to_owned()),
        },
        owner: text(wire.owner),
        create_time: wire.create_time.unwrap_or_default(),
        last_access_time: wire.last_access_time.unwrap_or_default(),
        retention: wire.retention.unwrap_or_default(),
        storage: storage(wire.sd.unwrap_or_default()),
        partition_keys: columns(wire.partition_keys),
        parameters: parameters(wire.parameters),
        view_original_text: text(wire.view_original_text),
        view_expanded_text: text(wire.view_expanded_text),
        rewrite_enabled: wire.rewrite_enabled.unwrap_or_default(),
    }
}

pub(super) fn wire_table(table: Table) -> hms::Table {
    hms::Table {
        db_name: Some(table.database.into()),
        table_name: Some(table.name.into()),
        table_type: Some(match table.table_type {
            TableType::Managed => MANAGED.into(),
            TableType::External => EXTERNAL.into(),
            TableType::View => VIEW.into(),
            TableType::Other(other) => other.into(),
        }),
        owner: table.owner.map(Into::into),
        create_time: Some(table.create_time),
        last_access_time: Some(table.last_access_time),
        retention: Some(table.retention),
        sd: Some(wire_storage(table.storage)),
        partition_keys: wire_columns(table.partition_keys),
        parameters: wire_parameters(table.parameters),
        view_original_text: table.view_original_text.map(Into::into),
        view_expanded_text: table.view_expanded_text.map(Into::into),
        rewrite_enabled: Some(table.rewrite_enabled),
        ..Default::default()
    }
}

pub(super) fn partition(wire: hms::Partition) -> Partition {
    Partition {
        values: list(wire.values),
        storage: storage(wire.sd.unwrap_or_default()),
        parameters: parameters(wire.parameters),
        create_time: wire.create_time.unwrap_or_default(),
        last_access_time: wire.last_access_time.unwrap_or_default(),
    }
}

pub(super) fn wire_partition(table: &TableName, partition: Partition) -> hms::Partition {
    hms::Partition {
        db_name: Some(table.schema.to_lowercase().into()),
        table_name: Some(table.table.to_lowercase().into()),
        values: Some(each(partition.values)),
        sd: Some(wire_storage(partition.storage)),
        parameters: wire_parameters(partition.parameters),
        create_time: Some(partition.create_time),
        last_access_time: Some(partition.last_access_time),
        ..Default::default()
    }
}

fn storage(wire: hms::StorageDescriptor) -> StorageDescriptor {
    let serde = wire.serde_info.unwrap_or_default();
    let skew = wire.skewed_info.unwrap_or_default();
    let skew_locations = skew.skewed_col_value_location_maps.into_iter().flatten();
    let sort_column = |order: hms::Order| SortColumn {
        name: text(order.col).unwrap_or_default(),
        ascending: order.order != Some(0),
    };
    StorageDescriptor {
        columns: columns(wire.cols),
        location: location(wire.location),
        input_format: text(wire.input_format),
        output_format: text(wire.output_format),
        serde: SerDe {
            name: text(serde.name),
            library: text(serde.serialization_lib),
            parameters: parameters(serde.parameters),
        },
        compressed: wire.compressed.unwrap_or_default(),
        bucket_count: wire.num_buckets.unwrap_or(-1),
        bucket_columns: list(wire.bucket_cols),
        sort_columns: wire.sort_cols.into_iter().flatten().map(sort_column).collect(),
        skew: Skew {
            columns: list(skew.skewed_col_names),
            values: skew.skewed_col_values.into_iter().flatten().map(each).collect(),
            locations: skew_locations.map(|(key, folder)| (each(key), folder.into())).collect(),
        },
        stored_as_subdirectories: wire.stored_as_sub_directories.unwrap_or_default(),
        parameters: parameters(wire.parameters),
    }
}

fn wire_storage(storage: StorageDescriptor) -> hms::StorageDescriptor {
    let skew_locations = storage.skew.locations.into_iter();
    let order = |column: SortColumn| hms::Order {
        col: Some(column.name.into()),
        order: Some(column.ascending.into()),
    };
    hms::StorageDescriptor {
        cols: wire_columns(storage.columns),
        location: storage.location.map(Into::into),
        input_format: storage.input_format.map(Into::into),
        output_format: storage.output_format.map(Into::into),
        serde_info: Some(hms::SerDeInfo {
            name: storage.serde.name.map(Into::into),
            serialization_lib: storage.serde.library.map(Into::into),
            parameters: wire_parameters(storage.serde.parameters),
        }),
        compressed: Some(storage.compressed),
        num_buckets: Some(storage.bucket_count),
        bucket_cols: Some(each(storage.bucket_columns)),
        sort_cols: Some(storage.sort_columns.into_iter().map(order).collect()),
        skewed_info: Some(hms::SkewedInfo {
            skewed_col_names: Some(each(storage.skew.columns)),
            skewed_col_values: Some(storage.skew.values.into_iter().map(each).collect()),
            skewed_col_value_location_maps: Some(
                skew_locations.map(|(key, folder)| (each(key), folder.into())).collect(),
            ),
        }),
        stored_as_sub_directories: Some(storage.stored_as_subdirectories),
        parameters: wire_parameters(storage.parameters),
    }
}

fn columns(wire: Option<Vec<hms::FieldSchema>>) -> Vec<FieldSchema> {
    let column = |field: hms::FieldSchema| FieldSchema {
        name: text(field.name).unwrap_or_default(),
        type_name: text(field.r#type).unwrap_or_default(),
        comment: text(field.comment),
    };
    wire.into_iter().flatten().map(column).collect()
}

fn wire_columns(columns: Vec<FieldSchema>) -> Option<Vec<hms::FieldSchema>> {
    let field = |column: FieldSchema| hms::FieldSchema {
        name: Some(column.name.into()),
        r#type: Some(column.type_name.into()),
        comment: column.comment.map(Into::into),
    };
    Some(columns.into_iter().map(field).collect())
}
