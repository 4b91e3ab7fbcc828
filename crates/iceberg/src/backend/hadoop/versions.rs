//! The numbered metadata files in a table's folder. The highest is the current one.

use futures::future::try_join_all;
use lakeway_core::{ErrorKind, Result};
use lakeway_storage::{Location, Storage, storage_error};
use object_store::ObjectStoreExt;

const HINT: &str = "version-hint.text";

/// The last is how old versions of Java named a compressed file.
const SUFFIXES: [&str; 3] = [".metadata.json", ".gz.metadata.json", ".metadata.json.gz"];

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Version {
    pub(super) number: u64,
    pub(super) file: Location,
}

impl Version {
    pub(super) fn of(file: Location) -> Option<Self> {
        let name = file.name().strip_prefix('v')?;
        let number: u32 = SUFFIXES.iter().find_map(|end| name.strip_suffix(end)?.parse().ok())?;
        Some(Self { number: number.into(), file })
    }
}

pub(super) struct Versions<'a> {
    storage: &'a Storage,
    folder: Location,
}

impl<'a> Versions<'a> {
    pub(super) fn new(storage: &'a Storage, table: &Location) -> Result<Self> {
        Ok(Self { storage, folder: table.join("metadata")? })
    }

    pub(super) fn file(&self, number: u64, suffix: &str) -> Result<Location> {
        self.folder.join(&format!("v{number}{suffix}"))
    }

    /// `None` if the folder is no table's. The hint may be behind, damaged or missing.
    pub(super) async fn current(&self) -> Result<Option<Version>> {
        let hint = match self.storage.read(&self.folder.join(HINT)?).await {
            Ok(text) => String::from_utf8_lossy(&text).trim().parse::<u32>().ok(),
            Err(error) if matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::Failed) => None,
            Err(error) => return Err(error),
        };
        let hinted = match hint {
            Some(number) => self.find(number.into()).await?,
            None => None,
        };
        let Some(mut current) = hinted else { return Ok(self.all().await?.pop()) };
        while let Some(next) = self.find(current.number + 1).await? {
            current = next;
        }
        Ok(Some(current))
    }

    /// Oldest first.
    pub(super) async fn all(&self) -> Result<Vec<Version>> {
        let files = self.storage.list(&self.folder).await?.into_iter().map(|file| file.location);
        let own = files.filter(|file| file.parent().as_ref() == Some(&self.folder));
        let mut versions: Vec<_> = own.filter_map(Version::of).collect();
        versions.sort_by_key(|version| version.number);
        Ok(versions)
    }

    pub(super) async fn find(&self, number: u64) -> Result<Option<Version>> {
        let look = |suffix| async move {
            let file = self.file(number, suffix)?;
            match self.storage.store(&file)?.head(file.path()).await {
                Ok(_) => Ok(Some(Version { number, file })),
                Err(object_store::Error::NotFound { .. }) => Ok(None),
                Err(error) => Err(storage_error(&file, error)),
            }
        };
        Ok(try_join_all(SUFFIXES.map(look)).await?.into_iter().flatten().next())
    }

    pub(super) async fn write_hint(&self, number: u64) -> Result<()> {
        if self.folder.local_path().is_some() {
            // Hadoop would check the new hint against the old one's checksum.
            self.storage.delete(vec![self.folder.join(&format!(".{HINT}.crc"))?]).await?;
        }
        self.storage.write(&self.folder.join(HINT)?, number.to_string()).await
    }
}
