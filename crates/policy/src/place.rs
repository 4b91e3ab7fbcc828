//! Files and folders, in a form in which every spelling of one compares equal.

use std::path::{Path, PathBuf};

use lakeway_core::Result;
use lakeway_storage::Location;

/// What stands for every cluster and Azure account, since each has several addresses.
const ANY_CLUSTER: &str = "cluster";

/// Errs on the side of taking two places for one. It ends in `/`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Place(String);

impl Place {
    /// What `location` may stand for. A bare path is local, or on Hadoop's default file system.
    pub(crate) fn all(text: &str) -> Result<Vec<Self>> {
        let location = Location::parse_or_relative(text)?;
        let (path, full) = (location.path().as_ref(), location.to_string());
        let mut places = vec![match (location.local_path(), full.split_once("://")) {
            (Some(local), _) => Self::new("file", &without_links(&local).to_string_lossy()),
            (_, Some(("s3" | "s3a" | "s3n", rest))) => Self::new("s3", rest),
            (_, Some(("gs", rest))) => Self::new("gs", rest),
            _ => Self::new(ANY_CLUSTER, path),
        }];
        if text.starts_with('/') {
            places.push(Self::new(ANY_CLUSTER, path));
        }
        Ok(places)
    }

    pub(crate) fn of_each(locations: &[String]) -> Result<Vec<Self>> {
        Ok(locations.iter().map(|text| Self::all(text)).collect::<Result<Vec<_>>>()?.concat())
    }

    fn new(store: &str, path: &str) -> Self {
        let parts = [store].into_iter().chain(path.split('/').filter(|part| !part.is_empty()));
        Self(parts.map(|part| part.to_lowercase() + "/").collect())
    }

    /// The rest of its path, if it is `folder` or lies in it.
    pub(crate) fn within(&self, folder: &Self) -> Option<&str> {
        self.0.strip_prefix(&folder.0)
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.within(other).or(other.within(self)).is_some()
    }
}

/// Resolves the symbolic links in as much of `path` as exists.
fn without_links(path: &Path) -> PathBuf {
    let resolved = path.ancestors().find_map(|existing| {
        Some(existing.canonicalize().ok()?.join(path.strip_prefix(existing).ok()?))
    });
    resolved.unwrap_or_else(|| path.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_overlap_and_neighbours_do_not() {
        for (left, right, expected) in [
            ("s3a://b/t/", "s3://b//x/../t/p=1", true),
            ("s3a://b", "s3n://b/t", true),
            ("hdfs://one:8020/w/t", "hdfs://two/w", true),
            ("/w/t", "hdfs://one/w/t", true),
            ("file:/w/t", "/w/t/f", true),
            ("s3://b/t", "s3://b/t2", false),
            ("s3://b/t", "s3://c/t", false),
            ("file:/w/t", "hdfs://one/w/t", false),
        ] {
            let [ours, theirs] = [left, right].map(|text| Place::all(text).unwrap());
            let found = ours.iter().any(|one| theirs.iter().any(|other| one.overlaps(other)));
            assert_eq!(found, expected, "{left} {right}");
        }
    }
}
