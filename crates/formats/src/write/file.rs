//! One data file, uploaded as it is written.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Float32Type, Float64Type};
use datafusion::common::ScalarValue;
use lakeway_core::{Error, ErrorKind, Result, io};
use lakeway_storage::{Location, storage_error};
use object_store::buffered::BufWriter;
use tokio::io::AsyncWriteExt;
use uuid::Uuid;

use super::WrittenFile;
use super::encode::Encoder;
use super::tasks::Job;

pub(super) struct OpenFile {
    job: Arc<Job>,
    location: Location,
    partition: Vec<ScalarValue>,
    encoder: Box<dyn Encoder>,
    sent: u64,
    rows: u64,
    upload: Upload,
    nan_counts: Vec<u64>,
}

impl OpenFile {
    pub(super) fn create(job: Arc<Job>, partition: Vec<ScalarValue>) -> Result<Self> {
        let layout = &job.write.layout;
        let name = format!("part-{}.{}", Uuid::new_v4(), layout.encoding.extension());
        let location = layout.partitioner.folder(&partition)?.join(&name)?;
        let store = job.write.storage.store(&location)?;
        let upload = Upload(Some(BufWriter::new(store, location.path().clone())));
        let encoder = layout.encoding.encoder(&job.file_schema)?;
        job.uncommitted.add(location.clone());
        Ok(Self {
            job,
            location,
            partition,
            encoder,
            sent: 0,
            rows: 0,
            upload,
            nan_counts: Vec::new(),
        })
    }

    /// About how long the file would be if it were finished now.
    pub(super) fn size(&self) -> u64 {
        self.sent + self.encoder.pending_size() as u64
    }

    /// The memory that [`flush`](Self::flush) would free.
    pub(super) fn buffered(&self) -> usize {
        self.encoder.buffered()
    }

    pub(super) async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.encoder.write(batch)?;
        self.rows += batch.num_rows() as u64;
        let mut counts = Vec::with_capacity(self.nan_counts.len());
        batch.columns().iter().for_each(|column| count_nans(column, &mut counts));
        self.nan_counts.resize(counts.len(), 0);
        self.nan_counts.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        self.send().await
    }

    /// Ends the row group or stripe.
    pub(super) async fn flush(&mut self) -> Result<()> {
        self.encoder.flush()?;
        self.send().await
    }

    pub(super) async fn finish(mut self) -> Result<()> {
        let footer = self.encoder.finish()?;
        self.send().await?;
        if let Some(mut upload) = self.upload.0.take() {
            let done = upload.shutdown().await;
            done.map_err(|error| match error.downcast::<object_store::Error>() {
                Ok(error) => storage_error(&self.location, error),
                Err(error) => Error::wrap(ErrorKind::Failed, error).context(&self.location),
            })?;
        }
        self.job.written.lock().push(WrittenFile {
            location: self.location,
            size: self.sent,
            rows: self.rows,
            partition: self.partition,
            footer,
            nan_counts: self.nan_counts,
        });
        Ok(())
    }

    async fn send(&mut self) -> Result<()> {
        let encoded = std::mem::take(self.encoder.output());
        self.sent += encoded.len() as u64;
        match &mut self.upload.0 {
            Some(upload) if !encoded.is_empty() => upload
                .put(encoded.into())
                .await
                .map_err(|error| storage_error(&self.location, error)),
            _ => Ok(()),
        }
    }
}

/// S3 keeps, and bills for, the parts of an upload that is neither finished nor aborted.
struct Upload(Option<BufWriter>);

impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(mut upload) = self.0.take() {
            drop(io::spawn_to_end(async move { upload.abort().await }));
        }
    }
}

/// Appends a count for each leaf of `values`, in Parquet's column order.
fn count_nans(values: &ArrayRef, counts: &mut Vec<u64>) {
    let span = |offsets: &[i32]| {
        let (first, last) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
        (first, last - first)
    };
    match values.data_type() {
        DataType::Float32 => {
            let floats = values.as_primitive::<Float32Type>().iter().flatten();
            counts.push(floats.filter(|value| value.is_nan()).count() as u64);
        }
        DataType::Float64 => {
            let floats = values.as_primitive::<Float64Type>().iter().flatten();
            counts.push(floats.filter(|value| value.is_nan()).count() as u64);
        }
        DataType::Struct(_) => {
            values.as_struct().columns().iter().for_each(|child| count_nans(child, counts));
        }
        DataType::List(_) => {
            let list = values.as_list::<i32>();
            let (first, length) = span(list.value_offsets());
            count_nans(&list.values().slice(first, length), counts);
        }
        DataType::Map(..) => {
            let map = values.as_map();
            let (first, length) = span(map.value_offsets());
            count_nans(&(Arc::new(map.entries().slice(first, length)) as ArrayRef), counts);
        }
        _ => counts.push(0),
    }
}
