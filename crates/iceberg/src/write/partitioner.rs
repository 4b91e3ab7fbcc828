//! Which partition of the table's current spec each row belongs to, and what it is sorted by.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use iceberg::spec::{
    Datum, Literal, NullOrder, PartitionSpecRef, Schema, SchemaRef, SortDirection, SortOrder,
    Transform,
};
use lakeway_core::{Error, Result, ResultExt};
use lakeway_formats::Partitioner;
use lakeway_storage::Location;

use crate::schema::{field_at, locate};
use crate::state::TableState;
use crate::transform::BoundTransform;
use crate::values::encode;

/// File systems allow 255 bytes in a name. Iceberg never reads a value from the path.
const MAX_FOLDER_NAME: usize = 200;

/// A transform of a column, or of a field in one.
#[derive(Debug)]
struct Term {
    path: Vec<usize>,
    transform: BoundTransform,
}

impl Term {
    fn new(schema: &Schema, source_id: i32, transform: Transform) -> Result<Self> {
        let (path, source) = locate(schema.as_struct().fields(), source_id)
            .ok_or_else(|| Error::unsupported("its column is not in the table"))?;
        if transform == Transform::Unknown {
            return Err(Error::unsupported("its transform is unknown"));
        }
        Ok(Self { path, transform: BoundTransform::new(transform, source)? })
    }

    fn values(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        self.transform.apply(&field_at(batch.column(self.path[0]), &self.path[1..])?)
    }
}

#[derive(Debug)]
pub(super) struct SpecPartitioner {
    spec: PartitionSpecRef,
    schema: SchemaRef,
    fields: Vec<Term>,
    order: Vec<(Term, SortOptions)>,
    data_folder: Location,
}

impl SpecPartitioner {
    pub(super) fn new(state: &TableState, order: &SortOrder) -> Result<Self> {
        let (spec, schema) =
            (state.metadata.default_partition_spec(), state.metadata.current_schema());
        let fields = spec.fields().iter().map(|field| {
            Term::new(schema, field.source_id, field.transform)
                .context(|| format!("partition field `{}`", field.name))
        });
        let order = order.fields.iter().map(|field| {
            let descending = field.direction == SortDirection::Descending;
            let options =
                SortOptions { descending, nulls_first: field.null_order == NullOrder::First };
            Ok((
                Term::new(schema, field.source_id, field.transform)
                    .context(|| "the write order")?,
                options,
            ))
        });
        Ok(Self {
            spec: Arc::clone(spec),
            schema: Arc::clone(schema),
            fields: fields.collect::<Result<_>>()?,
            order: order.collect::<Result<_>>()?,
            data_folder: state.data_folder()?,
        })
    }
}

impl Partitioner for SpecPartitioner {
    fn key_types(&self) -> Vec<DataType> {
        self.fields.iter().map(|term| term.transform.result_type.clone()).collect()
    }

    fn sort_keys(&self) -> Vec<(DataType, SortOptions)> {
        self.order
            .iter()
            .map(|(term, options)| (term.transform.result_type.clone(), *options))
            .collect()
    }

    fn keys(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let terms = self.fields.iter().chain(self.order.iter().map(|(term, _)| term));
        terms.map(|term| term.values(batch)).collect()
    }

    fn folder(&self, key: &[ScalarValue]) -> Result<Location> {
        let literal = |(value, term): (&ScalarValue, &Term)| {
            Datum::try_from_bytes(&encode(value)?, term.transform.result.clone())
                .ok()
                .map(Literal::from)
        };
        let values = key.iter().zip(&self.fields).map(literal).collect();
        let path = self.spec.partition_to_path(&values, Arc::clone(&self.schema));
        let mut names = path.split('/').filter(|name| !name.is_empty());
        names.try_fold(self.data_folder.clone(), |folder, name| {
            folder.join(&name[..name.floor_char_boundary(MAX_FOLDER_NAME)])
        })
    }
}
