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

/// Each costs its dictionaries and compressors: some 20 MB for 16 columns of Parquet.
pub(super) const MAX_OPEN_FILES: usize = 8;

/// A partition's values in Arrow's row format.
pub(super) type Key = Box<[u8]>;

/// A partition, and the numbers of its rows in a batch.
pub(super) type Group = (Key, Vec<u32>);

pub(super) struct Fanout {
    job: Arc<Job>,
    /// The least recently written comes first.
    open: Vec<(Key, OpenFile)>,
    /// Partitions that were closed or turned away. Opening them later would make many small files.
    passed_on: HashSet<Key>,
    memory: MemoryReservation,
}

impl Fanout {
    pub(super) fn new(job: Arc<Job>, context: &TaskContext) -> Self {
        let consumer = MemoryConsumer::new(format!("write to {}", job.write.table));
        let memory = consumer.with_can_spill(true).register(context.memory_pool());
        Self { job, open: Vec::new(), passed_on: HashSet::new(), memory }
    }

    /// Writes the rows that earn one of its few files, and returns the others.
    pub(super) async fn write_some(&mut self, batch: &RecordBatch) -> Result<Vec<Group>> {
        let groups = self.group(batch)?;
        if self.job.is_sorted() {
            return Ok(groups);
        }
        // Few partitions in a batch suggest clustered input, which is done with the older ones.
        let present: Option<Vec<Key>> = (groups.len() <= MAX_OPEN_FILES)
            .then(|| groups.iter().map(|(key, _)| key.clone()).collect());
        let mut left = Vec::new();
        for (key, rows) in groups {
            if self.passed_on.contains(&key) {
                left.push((key, rows));
                continue;
            }
            let is_open = self.open.iter().any(|(open, _)| *open == key);
            if let Some(present) = present.as_ref().filter(|_| !is_open) {
                self.make_room(present).await?;
            }
            let is_worth_it = present.is_some() || rows.len() * MAX_OPEN_FILES >= batch.num_rows();
            if is_open || (is_worth_it && self.open.len() < MAX_OPEN_FILES) {
                self.append(key, &select(batch, rows)?).await?;
            } else {
                self.passed_on.insert(key.clone());
                left.push((key, rows));
            }
        }
        Ok(left)
    }

    /// If no more files may be open, closes one that is not of the partitions `in_use`.
    async fn make_room(&mut self, in_use: &[Key]) -> Result<()> {
        let idle = self.open.iter().position(|(open, _)| !in_use.contains(open));
        let Some(idle) = idle.filter(|_| self.open.len() == MAX_OPEN_FILES) else { return Ok(()) };
        let (key, file) = self.open.remove(idle);
        self.passed_on.insert(key);
        file.finish().await
    }

    /// Writes rows of partitions so few that all their files may be open.
    pub(super) async fn write_few(&mut self, batch: &RecordBatch) -> Result<()> {
        for (key, rows) in self.group(batch)? {
            self.append(key, &select(batch, rows)?).await?;
        }
        Ok(())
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
    fn group(&self, batch: &RecordBatch) -> Result<Vec<Group>> {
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
        let mut groups: Vec<Group> = Vec::new();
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
