//! The deletes of many data files, as data.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;

use lakeway_core::{Error, Result};
use lakeway_formats::Deletes;
use lakeway_storage::Storage;
use serde::{Deserialize, Serialize};

use super::equality::KeyGroup;
use super::{FileDeletes, OwnDeletes};

/// What is deleted from some data files, in a form that another process of this version can apply.
/// Equality deletes stand once, so they are also read once.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct DeleteList {
    groups: Vec<Arc<KeyGroup>>,
    /// Each with the places of its groups.
    files: Vec<(OwnDeletes, Vec<usize>)>,
    #[serde(skip)]
    places: HashMap<usize, usize>,
}

impl DeleteList {
    /// Adds the deletes of one file, and returns their place.
    pub fn push(&mut self, deletes: &dyn Deletes) -> Result<usize> {
        let deletes = (deletes as &dyn Any).downcast_ref::<FileDeletes>();
        let deletes = (deletes.filter(|deletes| deletes.own.also.is_empty()))
            .ok_or_else(|| Error::unsupported("its deletes are not in Iceberg's files"))?;
        let place = |group: &Arc<KeyGroup>| {
            *self.places.entry(Arc::as_ptr(group).addr()).or_insert_with(|| {
                self.groups.push(Arc::clone(group));
                self.groups.len() - 1
            })
        };
        let groups = deletes.groups.iter().map(place).collect();
        self.files.push((deletes.own.clone(), groups));
        Ok(self.files.len() - 1)
    }

    /// The deletes at each place, to be read through `storage`.
    pub fn open(self, storage: &Arc<Storage>) -> Vec<Arc<dyn Deletes>> {
        let open = |(own, places): (OwnDeletes, Vec<usize>)| -> Arc<dyn Deletes> {
            let groups = places.iter().map(|&place| Arc::clone(&self.groups[place])).collect();
            Arc::new(FileDeletes { storage: Arc::clone(storage), own, groups })
        };
        self.files.into_iter().map(open).collect()
    }
}
