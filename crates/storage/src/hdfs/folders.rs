//! Changes to HDFS's tree of names, and the trash.

use std::sync::Arc;

use lakeway_core::{ErrorKind, Result, ResultExt};
use object_store::path::Path;

use super::absolute;
use super::cluster::{Cluster, raw};
use crate::hadoop_user;

/// Only its owner may look in a trash.
const TRASH_PERMISSION: u32 = 0o700;

impl Cluster {
    pub(super) async fn create_folder(
        self: &Arc<Self>,
        path: String,
        permission: u32,
    ) -> Result<()> {
        self.call("mkdirs", move |client| {
            let path = path.clone();
            async move { client.mkdirs(&path, permission, true).await.map_err(raw) }
        })
        .await
    }

    /// The folder of `to` must exist.
    pub(super) async fn rename(
        self: &Arc<Self>,
        from: String,
        to: String,
        overwrite: bool,
    ) -> Result<()> {
        self.call("rename", move |client| {
            let (from, to) = (from.clone(), to.clone());
            async move { client.rename(&from, &to, overwrite).await.map_err(raw) }
        })
        .await
    }

    pub(super) async fn delete(self: &Arc<Self>, path: String, recursive: bool) -> Result<()> {
        self.call("delete", move |client| {
            let path = path.clone();
            async move { client.delete(&path, recursive).await.map(drop).map_err(raw) }
        })
        .await
    }

    /// The user's trash, if one is kept. The client cannot ask for the name node's own setting, so
    /// where the catalog has none, a trash that exists is taken to be in use.
    pub(super) async fn trash_folder(self: &Arc<Self>) -> Result<Option<String>> {
        // The client starts a relative path at the home of the ticket's owner.
        let trash = if self.settings.uses_kerberos() {
            ".Trash".to_owned()
        } else {
            let homes = self.settings.properties.get("dfs.user.home.dir.prefix").unwrap_or("/user");
            format!("{}/{}/.Trash", homes.trim_end_matches('/'), hadoop_user())
        };
        if let Some(minutes) = self.settings.trash_minutes {
            return Ok((minutes > 0.0).then_some(trash));
        }
        let find = self.call("getFileInfo", move |client| {
            let trash = trash.clone();
            async move { client.get_file_info(&trash).await.map(|_| trash).map_err(raw) }
        });
        match find.await {
            Err(error) if error.kind() == ErrorKind::Denied => Ok(None),
            found => found.if_found(),
        }
    }

    /// Puts `file` where Hadoop would: under its full path, with the time added if that is taken.
    pub(super) async fn move_to_trash(self: &Arc<Self>, trash: &str, file: &Path) -> Result<()> {
        let folder = format!("{trash}/Current/{}", file.parent().unwrap_or_default());
        let folder = folder.trim_end_matches('/').to_owned();
        self.create_folder(folder, TRASH_PERMISSION).await.context(|| "cannot use the trash")?;
        let target = format!("{trash}/Current/{file}");
        match self.rename(absolute(file), target.clone(), false).await {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                let now = chrono::Utc::now().timestamp_millis();
                self.rename(absolute(file), format!("{target}{now}"), false).await
            }
            outcome => outcome,
        }
        .if_found()
        .map(drop)
    }
}
