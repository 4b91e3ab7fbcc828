//! Which store a location is in, and its client.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use lakeway_core::spark::FILE_SYSTEM_KEYS;
use lakeway_core::{Error, Properties, Result, ResultExt};
use object_store::ObjectStore;
use parking_lot::Mutex;

use crate::hdfs::{Hdfs, HdfsSettings};
use crate::local::LocalStore;
use crate::s3::{self, S3Settings};
use crate::{Location, cloud, site};

const KEY_LISTS: [&[&str]; 4] =
    [s3::PROPERTY_KEYS, cloud::PROPERTY_KEYS, site::PROPERTY_KEYS, FILE_SYSTEM_KEYS];

/// The catalog properties that [`Storage`](crate::Storage) reads.
pub const PROPERTY_KEYS: &[&str] = &join_keys::<{ count_keys(&KEY_LISTS) }>(&KEY_LISTS);

/// How many keys `lists` have together.
pub const fn count_keys(lists: &[&[&str]]) -> usize {
    match lists {
        [] => 0,
        [first, rest @ ..] => first.len() + count_keys(rest),
    }
}

/// `lists` as one constant, where `N` is their [`count_keys`].
pub const fn join_keys<const N: usize>(mut lists: &[&[&'static str]]) -> [&'static str; N] {
    let (mut keys, mut filled) = ([""; N], 0);
    while let [first, rest @ ..] = lists {
        keys.split_at_mut(filled).1.split_at_mut(first.len()).0.copy_from_slice(first);
        (lists, filled) = (rest, filled + first.len());
    }
    keys
}

#[derive(Clone)]
pub(crate) enum Store {
    Hdfs(Arc<Hdfs>),
    Other(Arc<dyn ObjectStore>),
}

pub(crate) struct Stores {
    pub(crate) properties: Properties,
    s3: S3Settings,
    hdfs: HdfsSettings,
    open: Mutex<HashMap<(String, String), Store>>,
}

impl Stores {
    pub(crate) fn new(properties: &Properties) -> Result<Self> {
        let properties = site::with_site_files(properties)?.only(PROPERTY_KEYS);
        Ok(Self {
            s3: S3Settings::new(&properties)?,
            hdfs: HdfsSettings::new(&properties)?,
            properties,
            open: Mutex::default(),
        })
    }

    pub(crate) fn default_root(&self) -> Result<Option<Location>> {
        self.hdfs.default_root()
    }

    /// `location`, with the default cluster if it names none.
    pub(crate) fn qualify(&self, location: &Location) -> Result<Location> {
        let (scheme @ ("hdfs" | "viewfs"), "") = location.store() else {
            return Ok(location.clone());
        };
        match self
            .default_root()?
            .filter(|root| root.store().0 == scheme && !root.store().1.is_empty())
        {
            Some(root) => Ok(root.with_path(location.path().clone())),
            None => Err(Error::invalid(format!(
                "{location} names no cluster, and `fs.defaultFS` is not a `{scheme}` one"
            ))),
        }
    }

    pub(crate) fn get(&self, location: &Location) -> Result<Store> {
        static LOCAL: LazyLock<Arc<LocalStore>> = LazyLock::new(Arc::default);
        if location.store().0 == "file" {
            return Ok(Store::Other(LOCAL.clone()));
        }
        let qualified = self.qualify(location)?;
        let (scheme, authority) = qualified.store();
        let key = (scheme.to_owned(), authority.to_owned());
        let mut open = self.open.lock();
        if let Some(store) = open.get(&key) {
            return Ok(store.clone());
        }
        let store = self.client(scheme, authority).context(|| location)?;
        open.insert(key, store.clone());
        Ok(store)
    }

    fn client(&self, scheme: &str, authority: &str) -> Result<Store> {
        Ok(match scheme {
            "hdfs" | "viewfs" => {
                Store::Hdfs(Arc::new(Hdfs::new(self.hdfs.clone(), scheme, authority)))
            }
            "s3" => Store::Other(Arc::new(self.s3.client(authority)?)),
            "gs" => Store::Other(Arc::new(cloud::gcs(&self.properties, authority)?)),
            "abfs" | "wasb" => Store::Other(Arc::new(cloud::azure(&self.properties, authority)?)),
            _ => {
                return Err(Error::unsupported(format!(
                    "`{scheme}` storage is not supported; local files, HDFS, S3, GCS and Azure are"
                )));
            }
        })
    }

    pub(crate) fn close(&self) {
        self.open.lock().clear();
    }
}
