//! Taking files out of a snapshot's manifests.

use std::collections::HashSet;
use std::sync::Arc;

use iceberg::spec::{DataContentType, ManifestContentType, ManifestFile, ManifestStatus};
use lakeway_core::{Error, Result};

use super::summary::Tally;
use crate::deletes::referenced_file;
use crate::manifest::{
    ContentFile, Detail, LiveFile, ManifestWriter, OpenManifest, Partition, concurrently,
    has_live_files,
};
use crate::scan::Condition;
use crate::state::TableState;

/// Which data files a snapshot removes. Delete files go when nothing is left for them to apply to.
#[derive(Debug, Default)]
pub(crate) enum Removal {
    #[default]
    Nothing,
    Partitions(HashSet<Partition>),
    /// The rows that meet a condition, which must be whole files.
    Rows(Box<Condition>),
    /// These data files, and these delete files that new ones replace.
    Files(Vec<LiveFile>),
}

/// One Puffin file holds many deletion vectors.
fn identity(file: &LiveFile) -> (&str, Option<i64>) {
    (file.path(), file.number("content_offset"))
}

type Choose<'a> = dyn Fn(&Arc<OpenManifest>) -> Result<Vec<usize>> + Sync + 'a;

impl Removal {
    /// The manifests that follow `inherited`, and what is no longer in them.
    pub(super) async fn apply(
        &self,
        writer: ManifestWriter<'_>,
        inherited: &[ManifestFile],
        added: &[ManifestFile],
    ) -> Result<(Vec<ManifestFile>, Tally)> {
        let live = inherited.iter().filter(|listed| has_live_files(listed)).cloned();
        let (mut data, mut deletes): (Vec<_>, Vec<_>) =
            live.partition(|m| m.content == ManifestContentType::Data);
        let mut tally = Tally::default();
        if !matches!(self, Self::Nothing) {
            let named: HashSet<_> = self.files().iter().map(identity).collect();
            let suspects = self.suspects(writer.state, &data)?;
            let choose = |manifest: &_| self.choose(writer.state, manifest, &named);
            let gone = filter(writer, &mut data, &suspects, &choose).await?;

            let paths: HashSet<&str> = gone.iter().map(|file| file.path.as_str()).collect();
            // A sequence number below 0 is still to be assigned, and will be the highest.
            let kept = data
                .iter()
                .chain(added)
                .filter(|m| m.content == ManifestContentType::Data && has_live_files(m));
            let oldest = kept.map(|m| m.min_sequence_number).filter(|&number| number >= 0).min();
            let is_spent = |file: &LiveFile| {
                oldest.is_none_or(|oldest| file.sequence() < oldest)
                    || named.contains(&identity(file))
                    || (file.content() == DataContentType::PositionDeletes
                        && referenced_file(file).is_some_and(|path| paths.contains(path)))
            };
            let choose = |manifest: &Arc<OpenManifest>| {
                Ok(manifest.files().filter(|file| is_spent(file)).map(|file| file.row).collect())
            };
            let all = deletes.iter().map(|listed| listed.manifest_path.clone()).collect();
            let spent = filter(writer, &mut deletes, &all, &choose).await?;
            gone.iter().chain(&spent).for_each(|file| tally.count(file));
        }
        Ok(([data, deletes].concat(), tally))
    }

    fn files(&self) -> &[LiveFile] {
        if let Self::Files(files) = self { files } else { &[] }
    }

    /// The paths of the manifests that may have a file to remove.
    fn suspects(&self, state: &TableState, manifests: &[ManifestFile]) -> Result<HashSet<String>> {
        let path = |listed: &ManifestFile| listed.manifest_path.clone();
        let all: HashSet<_> = manifests.iter().map(path).collect();
        let data = self.files().iter().filter(|file| file.content() == DataContentType::Data);
        let origins: HashSet<_> = data.map(|file| path(&file.manifest.listed)).collect();
        Ok(match self {
            Self::Rows(condition) => {
                condition.may_hold.manifests(state, manifests)?.into_iter().map(path).collect()
            }
            // Otherwise another writer has moved some of them to new manifests.
            Self::Files(_) if origins.is_subset(&all) => origins,
            _ => all,
        })
    }

    fn choose(
        &self,
        state: &TableState,
        manifest: &Arc<OpenManifest>,
        named: &HashSet<(&str, Option<i64>)>,
    ) -> Result<Vec<usize>> {
        if let Self::Rows(condition) = self {
            let (whole, partial) = condition.split(state, manifest)?;
            let Some(&row) = partial.first() else { return Ok(whole) };
            return Err(Error::invalid(format!(
                "{} may hold rows both in and outside the partition; delete them with DELETE, or \
                 rewrite the table's files first",
                manifest.file(row).path()
            )));
        }
        let mut rows = Vec::new();
        for file in manifest.files() {
            let goes = match self {
                Self::Partitions(partitions) => partitions.contains(&file.partition()?),
                _ => named.contains(&identity(&file)),
            };
            rows.extend(goes.then_some(file.row));
        }
        Ok(rows)
    }
}

/// Writes those of `manifests` anew that lose a file, and returns those files.
async fn filter(
    writer: ManifestWriter<'_>,
    manifests: &mut [ManifestFile],
    suspects: &HashSet<String>,
    choose: &Choose<'_>,
) -> Result<Vec<ContentFile>> {
    let suspects = manifests.iter_mut().filter(|listed| suspects.contains(&listed.manifest_path));
    let rewrites = suspects.map(|listed| filter_one(writer, listed, choose)).collect();
    Ok(concurrently(rewrites).await?.into_iter().flatten().collect())
}

async fn filter_one(
    writer: ManifestWriter<'_>,
    listed: &mut ManifestFile,
    choose: &Choose<'_>,
) -> Result<Vec<ContentFile>> {
    let rows = choose(&OpenManifest::open(writer.state, listed, Detail::Scan).await?)?;
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let manifest = OpenManifest::open(writer.state, listed, Detail::Full).await?;
    let mut entries = manifest.files().map(|file| file.entry()).collect::<Result<Vec<_>>>()?;
    let mut gone = Vec::new();
    for row in rows {
        let entry = &mut entries[row];
        (entry.status, entry.snapshot_id) = (ManifestStatus::Deleted, writer.snapshot_id);
        gone.push(entry.file.clone());
    }
    *listed = writer.write(entries).await?;
    Ok(gone)
}
