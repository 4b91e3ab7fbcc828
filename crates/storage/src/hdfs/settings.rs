//! A catalog's HDFS settings.

use hdfs_native::WriteOptions;
use lakeway_core::spark::FILE_SYSTEM_KEYS;
use lakeway_core::{Error, Properties, Result, ResultExt};

use crate::Location;

const DEFAULT_FS: &str = "fs.defaultFS";
const UMASK: &str = "fs.permissions.umask-mode";

#[derive(Debug, Clone)]
pub(crate) struct HdfsSettings {
    pub(super) properties: Properties,
    pub(super) trash_minutes: Option<f64>,
    umask: u32,
    replication: Option<u32>,
    block_size: Option<u64>,
}

impl HdfsSettings {
    pub(crate) fn new(properties: &Properties) -> Result<Self> {
        let read = |key, parse: fn(&str) -> Option<u64>| {
            let invalid = |text| Error::invalid(format!("property `{key}` cannot be `{text}`"));
            properties.get(key).map(|text| parse(text).ok_or_else(|| invalid(text))).transpose()
        };
        let umask = read(UMASK, |text| u64::from_str_radix(text, 8).ok().filter(|m| *m <= 0o777))?;
        Ok(Self {
            properties: properties.only(FILE_SYSTEM_KEYS),
            trash_minutes: properties.parse("fs.trash.interval")?,
            umask: umask.unwrap_or(0o022) as u32,
            replication: properties.parse("dfs.replication")?,
            block_size: read("dfs.blocksize", size)?.or(read("dfs.block.size", size)?),
        })
    }

    /// The root of the file system that a path without one is on.
    pub(crate) fn default_root(&self) -> Result<Option<Location>> {
        let named = self.properties.get(DEFAULT_FS).or(self.properties.get("fs.default.name"));
        named.map(Location::parse).transpose().context(|| format!("property `{DEFAULT_FS}`"))
    }

    pub(super) fn uses_kerberos(&self) -> bool {
        let method = self.properties.get("hadoop.security.authentication");
        method.is_some_and(|method| !method.eq_ignore_ascii_case("simple"))
    }

    pub(super) fn folder_permission(&self) -> u32 {
        0o777 & !self.umask
    }

    pub(super) fn write_options(&self) -> WriteOptions {
        WriteOptions {
            block_size: self.block_size,
            replication: self.replication,
            permission: 0o666 & !self.umask,
            ..WriteOptions::default()
        }
    }

    /// The id and address of each name node, if `service` is a name service.
    pub(super) fn name_nodes(&self, service: &str) -> Vec<(&str, &str)> {
        let ids = self.properties.get(&format!("dfs.ha.namenodes.{service}")).unwrap_or_default();
        let address = |id| self.properties.get(&format!("dfs.namenode.rpc-address.{service}.{id}"));
        ids.split(',').map(str::trim).filter_map(|id| Some((id, address(id)?))).collect()
    }
}

/// Bytes, as in `134217728` or `128m`.
fn size(text: &str) -> Option<u64> {
    let text = text.to_ascii_lowercase();
    match ['k', 'm', 'g', 't'].iter().zip(1..).find(|(unit, _)| text.ends_with(**unit)) {
        Some((unit, power)) => {
            text.strip_suffix(*unit)?.parse::<u64>().ok()?.checked_mul(1 << (10 * power))
        }
        None => text.parse().ok(),
    }
}
