//! Rows that wait for the second pass of a write, dealt into buckets by their partition.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, UInt32Array};
use datafusion::arrow::compute::{BatchCoalescer, take_record_batch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::SpillManager;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, SpillMetrics};
use datafusion::physical_plan::spill::get_record_batch_memory_size;
use datafusion::physical_plan::spill::spill_pool::{SpillPoolSink, spsc_channel};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, stream};
use lakeway_core::{Error, Result};
use parking_lot::Mutex;

use super::fanout::{Group, Key};

/// Each may have a temporary file open.
const BUCKETS: usize = 64;

/// What one task holds before it spills.
const MAX_HELD_BYTES: usize = 64 << 20;

/// The buckets that the tasks of one write share.
pub(super) struct Buckets {
    /// Each partition's bucket. They are given out in turn, which is more even than a hash.
    places: Mutex<HashMap<Key, usize>>,
    buckets: [Mutex<Bucket>; BUCKETS],
    spills: Arc<SpillManager>,
    context: Arc<TaskContext>,
}

#[derive(Default)]
struct Bucket {
    rows: u64,
    spilled: Option<(SpillPoolSink, SendableRecordBatchStream)>,
    spilled_bytes: u64,
    held: Vec<RecordBatch>,
}

/// What was in a bucket, in the order in which each task gave it.
pub(super) struct Contents {
    pub(super) batches: SendableRecordBatchStream,
    pub(super) rows: u64,
    /// The most partitions that the rows belong to.
    pub(super) partitions: usize,
}

impl Buckets {
    pub(super) fn new(schema: SchemaRef, context: &Arc<TaskContext>) -> Self {
        let metrics = SpillMetrics::new(&ExecutionPlanMetricsSet::new(), 0);
        let spills = SpillManager::new(context.runtime_env(), metrics, schema)
            .with_compression_type(context.session_config().spill_compression());
        Self {
            places: Mutex::default(),
            buckets: std::array::from_fn(|_| Mutex::default()),
            spills: Arc::new(spills),
            context: Arc::clone(context),
        }
    }

    /// Empties a bucket that has rows.
    pub(super) fn take_any(&self) -> Option<Contents> {
        (0..BUCKETS).find_map(|place| self.take(place))
    }

    /// Empties the largest bucket, if together they fill half of the room for temporary files.
    pub(super) fn take_if_crowded(&self) -> Option<Contents> {
        let sizes = self.buckets.each_ref().map(|bucket| bucket.lock().spilled_bytes);
        let room = self.context.runtime_env().disk_manager.max_temp_directory_size();
        let largest = (0..BUCKETS).max_by_key(|&place| sizes[place]);
        self.take(largest.filter(|_| sizes.iter().sum::<u64>() > room / 2)?)
    }

    fn take(&self, place: usize) -> Option<Contents> {
        let Bucket { rows, spilled, held, .. } = std::mem::take(&mut *self.buckets[place].lock());
        // Dropping the sink ends its stream.
        let spilled = stream::iter(spilled.map(|(_, batches)| batches)).flatten();
        let batches = spilled.chain(stream::iter(held).map(Ok));
        let batches = RecordBatchStreamAdapter::new(Arc::clone(self.spills.schema()), batches);
        let partitions = self.places.lock().len().saturating_sub(place).div_ceil(BUCKETS);
        (rows > 0).then(|| Contents { batches: Box::pin(batches), rows, partitions })
    }

    /// Adds `pieces` to a bucket, on disk or in memory.
    fn add(&self, place: usize, pieces: Vec<RecordBatch>, spills: bool) -> Result<()> {
        let rows: usize = pieces.iter().map(RecordBatch::num_rows).sum();
        let size = self.context.session_config().batch_size().min(rows);
        let mut joined = BatchCoalescer::new(Arc::clone(self.spills.schema()), size);
        pieces.into_iter().try_for_each(|piece| joined.push_batch(piece))?;
        joined.finish_buffered_batch()?;

        let bucket = &mut *self.buckets[place].lock();
        bucket.rows += rows as u64;
        while let Some(batch) = joined.next_completed_batch() {
            if !spills {
                bucket.held.push(batch);
                continue;
            }
            let open = || spsc_channel(usize::MAX, Arc::clone(&self.spills));
            bucket.spilled.get_or_insert_with(open).0.push_batch(&batch)?;
            bucket.spilled_bytes += get_record_batch_memory_size(&batch) as u64;
        }
        Ok(())
    }
}

/// Gathers one task's rows, so that a bucket gets many at a time.
pub(super) struct Dealer {
    buckets: Arc<Buckets>,
    /// For each bucket, slices of batches.
    pieces: [Vec<RecordBatch>; BUCKETS],
    memory: MemoryReservation,
    has_spilled: bool,
}

impl Dealer {
    pub(super) fn new(buckets: Arc<Buckets>, table: &str) -> Self {
        let consumer = MemoryConsumer::new(format!("rows that wait for {table}"));
        let memory = consumer.with_can_spill(true).register(buckets.context.memory_pool());
        Self { buckets, pieces: std::array::from_fn(|_| Vec::new()), memory, has_spilled: false }
    }

    /// Takes these groups of `batch`, and says whether that made it spill.
    pub(super) fn deal(&mut self, batch: &RecordBatch, groups: Vec<Group>) -> Result<bool> {
        if groups.is_empty() {
            return Ok(false);
        }
        let mut dealt: [Vec<u32>; BUCKETS] = std::array::from_fn(|_| Vec::new());
        let mut places = self.buckets.places.lock();
        for (key, rows) in groups {
            let next = places.len() % BUCKETS;
            dealt[*places.entry(key).or_insert(next)].extend(rows);
        }
        drop(places);
        let ordered = take_record_batch(batch, &UInt32Array::from(dealt.concat()))?;
        let mut start = 0;
        for (pieces, rows) in self.pieces.iter_mut().zip(dealt).filter(|(_, it)| !it.is_empty()) {
            pieces.push(ordered.slice(start, rows.len()));
            start += rows.len();
        }

        let reserved = self.memory.try_grow(get_record_batch_memory_size(&ordered));
        if !self.buckets.context.runtime_env().disk_manager.tmp_files_enabled() {
            return reserved.map(|()| false).map_err(Error::from);
        }
        let spills = reserved.is_err() || self.memory.size() > MAX_HELD_BYTES;
        if spills {
            self.has_spilled = true;
            self.hand_over()?;
        }
        Ok(spills)
    }

    /// Moves its rows to the buckets. Those of a small write never reach the disk.
    pub(super) fn hand_over(&mut self) -> Result<()> {
        for (place, pieces) in self.pieces.iter_mut().enumerate().filter(|(_, it)| !it.is_empty()) {
            self.buckets.add(place, std::mem::take(pieces), self.has_spilled)?;
        }
        self.memory.free();
        Ok(())
    }
}
