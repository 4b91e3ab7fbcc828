//! The files of both kinds of table.

use std::sync::Arc;

use async_trait::async_trait;
use lakeway_core::{Error, Holdings, Inventory, Result, TableName};

use crate::HybridCatalog;

impl HybridCatalog {
    async fn keeper(&self, name: &TableName) -> Result<Arc<dyn Inventory>> {
        if self.iceberg.has_table(name).await? {
            return Ok(Arc::new(self.iceberg.clone()));
        }
        let unknown = || Error::unsupported(format!("the files of table `{name}` are not known"));
        self.delegate.inventory().await?.ok_or_else(unknown)
    }
}

#[async_trait]
impl Inventory for HybridCatalog {
    fn address(&self) -> Option<String> {
        self.iceberg.address()
    }

    async fn places(&self, name: &TableName) -> Result<Vec<String>> {
        self.keeper(name).await?.places(name).await
    }

    async fn holdings(&self, name: &TableName) -> Result<Holdings> {
        self.keeper(name).await?.holdings(name).await
    }
}
