//! What must not have happened between a statement's reading and its commit.

use std::collections::HashSet;

use iceberg::spec::{ManifestContentType, ManifestFile, Operation, Snapshot};
use lakeway_core::{Error, Result};

use crate::deletes::DeleteIndex;
use crate::manifest::{Detail, LiveFile, OpenManifest, all_files, manifest_list};
use crate::scan::Pruner;
use crate::state::TableState;

#[derive(Debug, Default)]
pub(crate) struct Checks {
    /// Data files that must still be in the table.
    pub(crate) touched: Vec<LiveFile>,
    /// No position in them may have been deleted.
    pub(crate) position_deletes: bool,
    /// No equality delete may have come to apply to them.
    pub(crate) equality_deletes: bool,
    /// For serializable isolation: no file may have been added that one of these could match.
    pub(crate) new_rows: Vec<Pruner>,
}

fn conflict(what: impl std::fmt::Display) -> Error {
    Error::conflict(format!("another writer {what} in the meantime; run the statement again"))
}

impl Checks {
    pub(super) async fn run(
        &self,
        seen: &TableState,
        base: &TableState,
        branch: &str,
    ) -> Result<()> {
        let (start, head) = (seen.head(branch).map(Snapshot::snapshot_id), base.head(branch));
        if start == head.map(Snapshot::snapshot_id)
            || (self.touched.is_empty() && self.new_rows.is_empty())
        {
            return Ok(());
        }
        let since: Vec<_> =
            base.ancestors(head).take_while(|s| Some(s.snapshot_id()) != start).collect();
        if since.last().is_none_or(|first| first.parent_snapshot_id() != start) {
            return Err(conflict("replaced the table, rolled it back or expired its snapshots"));
        }
        self.check_still_there(base, &manifest_list(base, head).await?).await?;
        // A compaction adds and deletes no row.
        for snapshot in since.into_iter().filter(|s| s.summary().operation != Operation::Replace) {
            let list = manifest_list(base, Some(snapshot)).await?;
            let own = list
                .iter()
                .filter(|m| m.added_snapshot_id == snapshot.snapshot_id() && m.has_added_files());
            let (data, deletes): (Vec<_>, Vec<_>) =
                own.cloned().partition(|m| m.content == ManifestContentType::Data);
            self.check_new_rows(base, snapshot, &data).await?;
            self.check_deletes(base, snapshot, &deletes).await?;
        }
        Ok(())
    }

    async fn check_still_there(&self, base: &TableState, list: &[ManifestFile]) -> Result<()> {
        let listed: HashSet<&str> =
            list.iter().map(|listed| listed.manifest_path.as_str()).collect();
        let moved = self
            .touched
            .iter()
            .filter(|file| !listed.contains(&*file.manifest.listed.manifest_path));
        let mut missing: HashSet<&str> = moved.map(LiveFile::path).collect();
        if !missing.is_empty() {
            for file in all_files(base, list.iter().collect(), Detail::Scan).await? {
                missing.remove(file.path());
            }
        }
        missing.iter().next().map_or(Ok(()), |path| Err(conflict(format!("removed {path}"))))
    }

    async fn check_new_rows(
        &self,
        base: &TableState,
        snapshot: &Snapshot,
        manifests: &[ManifestFile],
    ) -> Result<()> {
        for pruner in &self.new_rows {
            for listed in pruner.manifests(base, manifests)? {
                let manifest = OpenManifest::open(base, listed, Detail::Scan).await?;
                let rows = pruner.files(base, &manifest)?;
                if rows
                    .into_iter()
                    .any(|row| manifest.file(row).snapshot_id() == snapshot.snapshot_id())
                {
                    return Err(conflict("added rows that the statement might match"));
                }
            }
        }
        Ok(())
    }

    async fn check_deletes(
        &self,
        base: &TableState,
        snapshot: &Snapshot,
        manifests: &[ManifestFile],
    ) -> Result<()> {
        let mut files = all_files(base, manifests.iter().collect(), Detail::Scan).await?;
        files.retain(|file| file.snapshot_id() == snapshot.snapshot_id());
        let index = DeleteIndex::new(base, base.metadata.current_schema(), files)?;
        for file in &self.touched {
            if (self.position_deletes && !index.position_files(file)?.is_empty())
                || (self.equality_deletes && index.equality_files(file)? > 0)
            {
                return Err(conflict(format!("deleted rows of {}", file.path())));
            }
        }
        Ok(())
    }
}
