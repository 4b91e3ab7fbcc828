//! Asks the catalogs for a query's tables at once, since each answer is mostly waiting.

use std::collections::HashMap;

use futures::{StreamExt, stream};
use lakeway_core::Catalog;

use super::{Planner, Within};
use crate::names::Name;

const CONCURRENT_LOADS: usize = 8;

impl Planner<'_> {
    pub(super) async fn fetch_together(&mut self, names: Vec<Name>, within: &Within) {
        let mut loads = HashMap::new();
        for name in names.iter().filter(|name| self.in_session(name, within).is_none()) {
            let Ok((relation, _)) = within.scope.relation(self.ctx, name) else { continue };
            let key = (relation.table.catalog.name.clone(), relation.table.name.clone());
            let is_new = !self.loaded.contains_key(&key) && !self.fetched.contains_key(&key);
            if let Some(lake) = relation.table.catalog.lake().filter(|_| is_new) {
                loads.insert(key, lake.clone());
            }
        }
        let loads: Vec<_> = (loads.into_iter())
            .map(|(key, lake)| async move {
                let outcome = lake.load_table(&key.1).await;
                (key, outcome)
            })
            .collect();
        let fetched = stream::iter(loads).buffer_unordered(CONCURRENT_LOADS);
        self.fetched.extend(fetched.collect::<Vec<_>>().await);
    }
}
