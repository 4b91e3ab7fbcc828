//! A delete file, apart from the manifest that lists it.

use lakeway_core::{Error, Result};
use lakeway_formats::{FileFormat, ScanFile};
use lakeway_storage::FileInfo;
use serde::{Deserialize, Serialize};

use super::referenced_file;
use crate::manifest::LiveFile;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct DeleteFile {
    pub(super) file: FileInfo,
    pub(super) sequence: i64,
    pub(super) content: Content,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Content {
    Rows(FileFormat),
    Vector(Vector),
}

/// Where a deletion vector is in its Puffin file, and what its manifest says of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Vector {
    pub(super) data_file: String,
    pub(super) offset: u64,
    pub(super) length: u64,
    pub(super) rows: u64,
}

impl DeleteFile {
    pub(crate) fn all(files: &[LiveFile]) -> Result<Vec<Self>> {
        files.iter().map(Self::new).collect()
    }

    fn new(listed: &LiveFile) -> Result<Self> {
        let sequence = listed.sequence();
        if !listed.is_deletion_vector() {
            let ScanFile { file, format, .. } = listed.scan_file()?;
            return Ok(Self { file, sequence, content: Content::Rows(format) });
        }
        let number = |field| u64::try_from(listed.number(field)?).ok();
        let (Some(path), Some(offset), Some(length)) =
            (referenced_file(listed), number("content_offset"), number("content_size_in_bytes"))
        else {
            let error = Error::corrupt("the manifest does not say where its deletion vector is");
            return Err(error.context(listed.path()));
        };
        let rows = listed.rows().unsigned_abs();
        let vector = Vector { data_file: path.to_owned(), offset, length, rows };
        Ok(Self { file: listed.info()?, sequence, content: Content::Vector(vector) })
    }

    pub(super) fn scan_file(&self) -> Result<ScanFile> {
        match &self.content {
            Content::Rows(format) => Ok(ScanFile::new(self.file.clone(), format.clone())),
            Content::Vector(_) => {
                Err(Error::corrupt("a Puffin file has no rows").context(&self.file.location))
            }
        }
    }
}
