//! Whether a table, or some of its partitions, may be deleted.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use lakeway_core::{Holding, Lifecycle, Result, ResultExt, TableName};
use lakeway_sql::ObjectName;

use super::{Expired, Fate};
use crate::census::{Census, Claim, Keeper};
use crate::place::Place;

/// What of the table has expired at `now`: all of it, or else partitions, in order.
pub(super) async fn judge(
    keeper: &Keeper,
    name: &TableName,
    census: &Census,
    now: SystemTime,
) -> Result<Vec<Expired>> {
    let spec = keeper.inventory.describe_table(name).await.if_found()?;
    let spec = spec.filter(|spec| spec.view.is_none()).unwrap_or_default();
    let Some(lifecycle) = Lifecycle::of(&spec.properties)? else { return Ok(Vec::new()) };
    let Some(holdings) = keeper.inventory.holdings(name).await.if_found()? else {
        return Ok(Vec::new());
    };

    let (id, all) = (keeper.identify(name), Place::of_each(&holdings.table.places)?);
    let mut rivals: Vec<_> = census.others(Some(&id)).filter(|it| may_use(it, &all)).collect();
    rivals.sort_by_key(|claim| (claim.places.is_err(), &claim.label));

    let expired = |partition, holding: Holding| -> Result<Option<Expired>> {
        let written = UNIX_EPOCH + Duration::from_millis(holding.written.try_into().unwrap_or(0));
        let age = now.duration_since(written).unwrap_or_default();
        if age < lifecycle.duration() {
            return Ok(None);
        }
        let places = Place::of_each(&holding.places)?;
        let rival = rivals.iter().find(|claim| may_use(claim, &places));
        let reason = holding.reason_to_keep.or_else(|| rival.map(|claim| objection(claim)));
        Ok(Some(Expired {
            table: ObjectName::table(keeper.catalog.name(), name),
            partition,
            lifecycle: Some(lifecycle),
            age: Some(age),
            bytes: Some(holding.bytes),
            fate: reason.map_or(Fate::Due, Fate::Kept),
        }))
    };
    let mut found = Vec::from_iter(expired(Vec::new(), holdings.table)?);
    if found.iter().all(|whole| whole.fate != Fate::Due) {
        for (values, holding) in holdings.partitions {
            found.extend(expired(values, holding)?);
        }
    }
    found.sort_by(|a, b| a.partition.cmp(&b.partition));
    Ok(found)
}

fn may_use(claim: &Claim, places: &[Place]) -> bool {
    let Ok(claimed) = &claim.places else { return true };
    claimed.iter().any(|one| places.iter().any(|other| one.overlaps(other)))
}

fn objection(Claim { label, places, .. }: &Claim) -> String {
    match places {
        Ok(_) => format!("it shares files or a folder with `{label}`"),
        Err(error) => format!("`{label}` may use its files, but cannot be read: {error}"),
    }
}
