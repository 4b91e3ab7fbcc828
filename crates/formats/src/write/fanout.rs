//! One task's open files, one for each partition.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, UInt32Array};
use datafusion::arrow::compute::{partition, take_record_batch};
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::ScalarValue;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use lakeway_core::Result;

use super::file::OpenFile;
use super::tasks::Job;

/// Unfinished row groups of one task are flushed, largest first, to stay under this.
const MAX_BUFFERED_BYTES: usize = 256 << 20;

/// A partition's values in Arrow's row format.
type Key = Box<[u8]>;

pub(super) struct Fanout {
    job: Arc<Job>,
    /// The least recently written comes first.
    open: Vec<(Key, OpenFile)>,
    /// Partitions that were closed to make room. Opening them again would make many small files.
    retired: HashSet<Key>,
    memory: MemoryReservation,
}

impl Fanout {
    pub(super) fn new(job: Arc<Job>, context: &TaskContext) -> Self {
        let consumer = MemoryConsumer::new(format!("write to {}", job.write.table));
        let memory = consumer.with_can_spill(true).register(context.memory_pool());
        Self { job, open: Vec::new(), retired: HashSet::new(), memory }
    }

    /// Writes the rows that fit in `max_open` files, and returns the others.
    pub(super) async fn write_some(
        &mut self,
        batch: &RecordBatch,
        max_open: usize,
    ) -> Result<Option<RecordBatch>> {
        if max_open == 0 {
            return Ok(Some(batch.clone()));
        }
        let groups = self.group(batch)?;
        // Few partitions in a batch suggest clustered input, which is done with the older ones.
        let may_retire = groups.len() <= max_open;
        let present: HashSet<Key> = groups.iter().map(|(key, _)| key.clone()).collect();
        let mut left = Vec::new();
        for (key, rows) in groups {
            let is_open = self.open.iter().any(|(open, _)| *open == key);
            let is_new = !is_open && !self.retired.contains(&key);
            let idle = self.open.iter().position(|(open, _)| !present.contains(open));
            if let Some(idle) = idle.filter(|_| is_new && may_retire && self.open.len() == max_open)
            {
                let (idle, file) = self.open.remove(idle);
                self.retired.insert(idle);
                file.finish().await?;
            }
            if is_open || (is_new && self.open.len() < max_open) {
                self.append(key, &select(batch, rows)?).await?;
            } else {
                left.extend(rows);
            }
        }
        if left.is_empty() { Ok(None) } else { select(batch, left).map(Some) }
    }

    /// Writes rows that arrive with each partition's together.
    pub(super) async fn write_clustered(&mut self, batch: &RecordBatch) -> Result<()> {
        let keys = &batch.columns()[self.job.keys.clone()];
        if keys.is_empty() && batch.num_rows() > 0 {
            return self.append(Key::default(), batch).await;
        } else if keys.is_empty() {
            return Ok(());
        }
        for range in partition(keys)?.ranges() {
            let rows = batch.slice(range.start, range.len());
            for (key, _) in self.group(&rows.slice(0, 1))? {
                if self.open.iter().any(|(open, _)| *open != key) {
                    self.finish().await?;
                }
                self.append(key, &rows).await?;
            }
        }
        Ok(())
    }

    /// Closes every open file.
    pub(super) async fn finish(&mut self) -> Result<()> {
        for (_, file) in std::mem::take(&mut self.open) {
            file.finish().await?;
        }
        self.memory.free();
        Ok(())
    }

    /// The row numbers of each partition in `batch`, in order of first appearance.
    fn group(&self, batch: &RecordBatch) -> Result<Vec<(Key, Vec<u32>)>> {
        let keys = &batch.columns()[self.job.keys.clone()];
        if batch.num_rows() == 0 {
            return Ok(Vec::new());
        }
        if keys.is_empty() {
            return Ok(vec![(Key::default(), (0..batch.num_rows() as u32).collect())]);
        }
        let fields = keys.iter().map(|key| SortField::new(key.data_type().clone())).collect();
        let encoded = RowConverter::new(fields)?.convert_columns(keys)?;
        let mut positions: HashMap<&[u8], usize> = HashMap::new();
        let mut groups: Vec<(Key, Vec<u32>)> = Vec::new();
        let mut current = 0;
        for (row, key) in encoded.iter().enumerate() {
            if groups.get(current).is_none_or(|(last, _)| **last != *key.data()) {
                current = *positions.entry(key.data()).or_insert_with(|| {
                    groups.push((key.data().into(), Vec::new()));
                    groups.len() - 1
                });
            }
            groups[current].1.push(row as u32);
        }
        Ok(groups)
    }

    /// Adds rows of one partition to its file.
    async fn append(&mut self, key: Key, rows: &RecordBatch) -> Result<()> {
        let (stored, keys) =
            (&rows.columns()[..self.job.keys.start], &rows.columns()[self.job.keys.clone()]);
        let mut file = match self.open.iter().position(|(open, _)| *open == key) {
            Some(position) => self.open.remove(position).1,
            None => {
                let values = keys.iter().map(|key| ScalarValue::try_from_array(key, 0));
                OpenFile::create(Arc::clone(&self.job), values.collect::<Result<_, _>>()?)?
            }
        };
        file.write(&RecordBatch::try_new(Arc::clone(&self.job.file_schema), stored.to_vec())?)
            .await?;
        if file.size() >= self.job.write.layout.target_file_size {
            file.finish().await?;
        } else {
            self.open.push((key, file));
        }
        self.fit_in_memory().await
    }

    async fn fit_in_memory(&mut self) -> Result<()> {
        loop {
            let buffered: usize = self.open.iter().map(|(_, file)| file.buffered()).sum();
            if buffered <= MAX_BUFFERED_BYTES && self.memory.try_resize(buffered).is_ok() {
                return Ok(());
            }
            match self.open.iter_mut().max_by_key(|(_, file)| file.buffered()) {
                Some((_, largest)) if buffered > 0 => largest.flush().await?,
                _ => return Ok(()),
            }
        }
    }
}

fn select(batch: &RecordBatch, rows: Vec<u32>) -> Result<RecordBatch> {
    if rows.len() == batch.num_rows() {
        return Ok(batch.clone());
    }
    Ok(take_record_batch(batch, &UInt32Array::from(rows))?)
}
