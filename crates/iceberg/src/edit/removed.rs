//! The rows that a statement removes, noted as its query runs.

use std::collections::BTreeMap;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::{cast, partition};
use arrow::datatypes::{DataType, Int64Type, UInt32Type};
use lakeway_core::{Error, Result};
use roaring::RoaringTreemap;

#[derive(Debug, Default)]
pub(super) struct Removed {
    /// By the file's index.
    pub(super) positions: BTreeMap<usize, RoaringTreemap>,
    /// How many rows were removed, changed or added.
    pub(super) changes: u64,
}

impl Removed {
    /// Notes a batch of changes. Where they only remove, a row that is removed twice counts once.
    pub(super) fn note(&mut self, batch: &RecordBatch, only_removes: bool) -> Result<()> {
        let (files, positions) =
            (cast(batch.column(0), &DataType::UInt32)?, cast(batch.column(1), &DataType::Int64)?);
        let mut repeats = 0;
        for run in partition(std::slice::from_ref(&files))?.ranges() {
            if files.is_valid(run.start) {
                let file = files.as_primitive::<UInt32Type>().value(run.start);
                let noted = self.positions.entry(file as usize).or_default();
                let run = &positions.as_primitive::<Int64Type>().values()[run];
                repeats +=
                    run.iter().filter(|position| !noted.insert(position.cast_unsigned())).count();
            }
        }
        if repeats > 0 && !only_removes {
            return Err(Error::invalid(
                "a row of the target matches more than one row of the source; make the source's rows unique",
            ));
        }
        self.changes += (batch.num_rows() - repeats) as u64;
        Ok(())
    }
}
