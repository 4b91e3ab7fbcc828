//! Delete files: which of them apply to a data file, and the rows that they remove.

mod equality;
mod file;
mod list;
mod positions;
mod vector;
mod write;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use async_trait::async_trait;
use iceberg::spec::{DataContentType, Schema};
use lakeway_core::Result;
use lakeway_formats::{DeletedRows, Deletes, Scan};
use lakeway_storage::Storage;
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use self::equality::KeyGroup;
pub(crate) use self::file::DeleteFile;
pub use self::list::DeleteList;
pub(crate) use self::positions::{deleted_positions, referenced_file};
pub(crate) use self::write::{DeletedPositions, write_deletes};
use crate::manifest::{LiveFile, Partition};
use crate::state::TableState;

/// The delete files of a snapshot, by what they can apply to.
#[derive(Debug, Default)]
pub(crate) struct DeleteIndex {
    by_path: HashMap<String, Vec<LiveFile>>,
    by_partition: HashMap<Partition, Vec<LiveFile>>,
    /// Those of an unpartitioned spec, under `None`, apply to every partition.
    equality: HashMap<Option<Partition>, Vec<Arc<KeyGroup>>>,
}

impl DeleteIndex {
    /// `schema` is the one that data will be read under.
    pub(crate) fn new(state: &TableState, schema: &Schema, files: Vec<LiveFile>) -> Result<Self> {
        let (mut index, mut groups) = (Self::default(), HashMap::<_, Vec<_>>::new());
        for file in files {
            let partition = file.partition()?;
            if file.content() == DataContentType::EqualityDeletes {
                let is_global = state.spec(partition.spec_id)?.is_unpartitioned();
                let mut ids = file.columns().numbers("equality_ids", file.row);
                ids.sort_unstable();
                groups.entry(((!is_global).then_some(partition), ids)).or_default().push(file);
            } else if let Some(path) = referenced_file(&file) {
                index.by_path.entry(path.to_owned()).or_default().push(file);
            } else {
                index.by_partition.entry(partition).or_default().push(file);
            }
        }
        for ((scope, ids), files) in groups {
            let group = KeyGroup::new(state, schema, &ids, files)?;
            index.equality.entry(scope).or_default().push(Arc::new(group));
        }
        Ok(index)
    }

    /// The deletion vector of `data`, or else its position delete files.
    pub(crate) fn position_files(&self, data: &LiveFile) -> Result<Vec<LiveFile>> {
        let applies = |deletes: &&LiveFile| deletes.sequence() >= data.sequence();
        let own = self.by_path.get(data.path()).into_iter().flatten().filter(applies);
        if let Some(vector) = own.clone().find(|deletes| deletes.is_deletion_vector()) {
            return Ok(vec![vector.clone()]);
        }
        let mut files: Vec<_> = own.cloned().collect();
        if !self.by_partition.is_empty() {
            let shared = self.by_partition.get(&data.partition()?).into_iter().flatten();
            files.extend(
                shared.filter(applies).filter(|d| positions::may_name(d, data.path())).cloned(),
            );
        }
        Ok(files)
    }

    /// How many equality delete files apply to `data`.
    pub(crate) fn equality_files(&self, data: &LiveFile) -> Result<usize> {
        Ok(self.key_groups(data)?.iter().map(|group| group.newer_than(data.sequence())).sum())
    }

    /// How many rows of `data` are left, where the manifests tell.
    pub(crate) fn exact_rows(&self, data: &LiveFile) -> Result<Option<u64>> {
        let deleted = match self.position_files(data)?.as_slice() {
            _ if self.equality_files(data)? > 0 => return Ok(None),
            [] => 0,
            [vector] if vector.is_deletion_vector() => vector.rows(),
            _ => return Ok(None),
        };
        // Some tools that import files record -1 for a count that they do not know.
        Ok(u64::try_from(data.rows() - deleted).ok())
    }

    /// What `scan` must leave out of `data`, with the positions in `also`. Columns that only
    /// equality deletes need are added to the scan.
    pub(crate) fn for_scan(
        &self,
        scan: &mut Scan,
        data: &LiveFile,
        also: Option<&RoaringTreemap>,
    ) -> Result<Option<Arc<dyn Deletes>>> {
        let (positions, groups) = (self.position_files(data)?, self.key_groups(data)?);
        if positions.is_empty() && groups.is_empty() && also.is_none() {
            return Ok(None);
        }
        Ok(Some(Arc::new(FileDeletes {
            storage: Arc::clone(&scan.storage),
            own: OwnDeletes {
                path: data.path().to_owned(),
                sequence: data.sequence(),
                positions: DeleteFile::all(&positions)?,
                also: also.cloned().unwrap_or_default(),
                columns: groups.iter().flat_map(|group| group.columns_in(scan)).collect(),
            },
            groups,
        })))
    }

    fn key_groups(&self, data: &LiveFile) -> Result<Vec<Arc<KeyGroup>>> {
        if self.equality.is_empty() {
            return Ok(Vec::new());
        }
        let scopes = [None, Some(data.partition()?)];
        let groups = scopes.iter().filter_map(|scope| self.equality.get(scope)).flatten();
        Ok(groups.filter(|group| group.newer_than(data.sequence()) > 0).cloned().collect())
    }
}

#[derive(Debug)]
struct FileDeletes {
    storage: Arc<Storage>,
    own: OwnDeletes,
    groups: Vec<Arc<KeyGroup>>,
}

/// What a data file does not share with others.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct OwnDeletes {
    path: String,
    sequence: i64,
    positions: Vec<DeleteFile>,
    /// Only a rewrite has these, and it reads its files itself.
    #[serde(skip)]
    also: RoaringTreemap,
    /// Those of each group in turn.
    columns: Vec<usize>,
}

#[async_trait]
impl Deletes for FileDeletes {
    fn columns(&self) -> Vec<usize> {
        self.own.columns.clone()
    }

    async fn load(&self) -> Result<Box<dyn DeletedRows>> {
        let stored = deleted_positions(&self.storage, &self.own.positions, &self.own.path).await?;
        let mut keys = Vec::new();
        for group in &self.groups {
            keys.push(group.load(&self.storage).await?);
        }
        let positions = (stored | &self.own.also).iter().map(u64::cast_signed).collect();
        Ok(Box::new(Loaded { positions, keys, sequence: self.own.sequence }))
    }
}

struct Loaded {
    positions: Vec<i64>,
    keys: Vec<Arc<equality::Keys>>,
    sequence: i64,
}

impl DeletedRows for Loaded {
    fn survivors(&self, positions: &[i64], mut columns: &[ArrayRef]) -> Result<BooleanBuffer> {
        let mut keep = positions::survivors(&self.positions, positions);
        for keys in &self.keys {
            let own;
            (own, columns) = columns.split_at(keys.width());
            keep = &keep & &keys.survivors(own, self.sequence)?;
        }
        Ok(keep)
    }
}
