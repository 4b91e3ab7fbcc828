//! A snapshot's summary, under the keys of Iceberg's Java library.

use std::collections::{HashMap, HashSet};

use iceberg::spec::{DataContentType, DataFileFormat, Operation, Snapshot, Summary};

use crate::manifest::{ContentFile, Partition};

/// The counts that a summary also keeps a running total of.
const TOTALS: [&str; 6] =
    ["records", "files-size", "data-files", "delete-files", "position-deletes", "equality-deletes"];

/// What a snapshot adds, or what it removes.
#[derive(Debug, Default)]
pub(super) struct Tally {
    counts: HashMap<&'static str, i64>,
    partitions: HashSet<Partition>,
}

impl Tally {
    pub(super) fn count(&mut self, file: &ContentFile) {
        let (files, rows) = match file.content {
            DataContentType::Data => ("data-files", "records"),
            DataContentType::EqualityDeletes => ("equality-delete-files", "equality-deletes"),
            _ if file.format == DataFileFormat::Puffin => ("dvs", "position-deletes"),
            DataContentType::PositionDeletes => ("position-delete-files", "position-deletes"),
        };
        let size = file.content_size.unwrap_or(file.size);
        let is_delete = i64::from(!file.is_data());
        for (key, count) in
            [(files, 1), (rows, file.rows), ("files-size", size), ("delete-files", is_delete)]
        {
            *self.counts.entry(key).or_default() += count;
        }
        self.partitions.insert(file.partition.clone());
    }

    pub(super) fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    fn get(&self, key: &str) -> i64 {
        self.counts.get(key).copied().unwrap_or(0)
    }

    /// The summary of a snapshot that adds this. A total that the parent lacks stays unknown.
    pub(super) fn summary(
        &self,
        removed: &Self,
        parent: Option<&Snapshot>,
        is_compaction: bool,
    ) -> Summary {
        let mut numbers = vec![(
            "changed-partition-count".into(),
            self.partitions.union(&removed.partitions).count() as i64,
        )];
        numbers.extend(self.counts.iter().map(|(key, count)| (format!("added-{key}"), *count)));
        for (&key, &count) in &removed.counts {
            let verb = if matches!(key, "data-files" | "records") { "deleted" } else { "removed" };
            numbers.push((format!("{verb}-{key}"), count));
        }
        numbers.retain(|(_, count)| *count > 0);
        for key in TOTALS {
            let total = format!("total-{key}");
            let stored = |parent: &Snapshot| {
                parent.summary().additional_properties.get(&total)?.parse().ok()
            };
            let before: Option<i64> = parent.map_or(Some(0), stored);
            numbers.extend(before.map(|before| (total, before + self.get(key) - removed.get(key))));
        }
        let mut properties: HashMap<_, _> =
            numbers.into_iter().map(|(key, n)| (key, n.to_string())).collect();
        properties.insert("engine-name".into(), "lakeway".into());
        properties.insert("engine-version".into(), env!("CARGO_PKG_VERSION").into());
        let operation = match self.get("data-files") {
            _ if is_compaction => Operation::Replace,
            0 => Operation::Delete,
            _ if removed.is_empty() && self.get("delete-files") == 0 => Operation::Append,
            _ => Operation::Overwrite,
        };
        Summary { operation, additional_properties: properties }
    }
}
