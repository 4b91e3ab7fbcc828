//! Which partition of the table's current spec each row belongs to.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::{is_null, nullif};
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use iceberg::spec::{
    NestedFieldRef, PartitionSpecRef, PrimitiveType, SchemaRef, Struct, Transform, Type,
};
use lakeway_core::{Error, Result, ResultExt};
use lakeway_formats::Partitioner;
use lakeway_storage::Location;

use crate::state::TableState;
use crate::transform::BoundTransform;
use crate::values::literal;

/// File systems allow 255 bytes in a name. Iceberg never reads a value from the path.
const MAX_FOLDER_NAME: usize = 200;

#[derive(Debug)]
pub(super) struct SpecPartitioner {
    spec: PartitionSpecRef,
    schema: SchemaRef,
    /// For each field, its source's position in the schema and then in each struct on the way.
    fields: Vec<(Vec<usize>, BoundTransform)>,
    data_folder: Location,
}

impl SpecPartitioner {
    pub(super) fn new(state: &TableState) -> Result<Self> {
        let (spec, schema) =
            (state.metadata.default_partition_spec(), state.metadata.current_schema());
        let mut fields = Vec::new();
        for field in spec.fields() {
            let bind = || {
                let (path, source) = locate(schema.as_struct().fields(), field.source_id)
                    .ok_or_else(|| Error::unsupported("its column is not in the table"))?;
                let transform = BoundTransform::new(field.transform, source)?;
                if field.transform == Transform::Unknown {
                    return Err(Error::unsupported("its transform is unknown"));
                }
                // `iceberg` would give the value the wrong type in the manifest.
                if transform.result == PrimitiveType::Uuid {
                    return Err(Error::unsupported("partitions by a UUID cannot be written"));
                }
                Ok((path, transform))
            };
            fields.push(bind().context(|| format!("partition field `{}`", field.name))?);
        }
        let data_folder = state.data_folder()?;
        Ok(Self { spec: Arc::clone(spec), schema: Arc::clone(schema), fields, data_folder })
    }
}

fn locate(fields: &[NestedFieldRef], id: i32) -> Option<(Vec<usize>, &Type)> {
    fields.iter().enumerate().find_map(|(position, field)| {
        let (mut path, source) = match &*field.field_type {
            source if field.id == id => (Vec::new(), source),
            Type::Struct(inner) => locate(inner.fields(), id)?,
            _ => return None,
        };
        path.insert(0, position);
        Some((path, source))
    })
}

pub(super) fn partition_struct(values: &[ScalarValue]) -> Result<Struct> {
    values.iter().map(literal).collect()
}

impl Partitioner for SpecPartitioner {
    fn key_types(&self) -> Vec<DataType> {
        self.fields.iter().map(|(_, transform)| transform.result_type.clone()).collect()
    }

    fn keys(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let key = |(path, transform): &(Vec<usize>, BoundTransform)| {
            let mut values = Arc::clone(batch.column(path[0]));
            for &position in &path[1..] {
                // The fields of a NULL struct hold anything.
                values = nullif(values.as_struct().column(position), &is_null(&values)?)?;
            }
            transform.apply(&values)
        };
        self.fields.iter().map(key).collect()
    }

    fn folder(&self, key: &[ScalarValue]) -> Result<Location> {
        let path = self.spec.partition_to_path(&partition_struct(key)?, Arc::clone(&self.schema));
        let mut names = path.split('/').filter(|name| !name.is_empty());
        names.try_fold(self.data_folder.clone(), |folder, name| {
            folder.join(&name[..name.floor_char_boundary(MAX_FOLDER_NAME)])
        })
    }
}
