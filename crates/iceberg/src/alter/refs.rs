//! Creating, moving and dropping branches and tags.

use iceberg::TableUpdate;
use iceberg::spec::{MAIN_BRANCH, SnapshotReference, SnapshotRetention};
use lakeway_core::{Error, RefKind, RefSpec, Result};

use crate::state::TableState;

fn word(kind: RefKind) -> &'static str {
    if kind == RefKind::Branch { "branch" } else { "tag" }
}

/// The branch or tag called `name`, which must be of this kind if there is one.
fn existing<'a>(
    state: &'a TableState,
    kind: RefKind,
    name: &str,
) -> Result<Option<&'a SnapshotReference>> {
    let found = state.refs.get(name);
    if found.map_or(name == MAIN_BRANCH && kind == RefKind::Tag, |r| {
        r.is_branch() != (kind == RefKind::Branch)
    }) {
        return Err(Error::invalid(format!("`{name}` is not a {}", word(kind))));
    }
    Ok(found)
}

pub(super) fn set(state: &TableState, spec: &RefSpec) -> Result<Vec<TableUpdate>> {
    let (kind, name) = (word(spec.kind), &spec.name);
    let old = match existing(state, spec.kind, name)? {
        Some(_) if spec.if_not_exists => return Ok(Vec::new()),
        Some(_) if !spec.replace => {
            return Err(Error::invalid(format!("{kind} `{name}` already exists")));
        }
        None if !spec.create => return Err(Error::invalid(format!("it has no {kind} `{name}`"))),
        old => old.map(|reference| &reference.retention),
    };
    let snapshot_id = spec.snapshot_id.or(state.metadata.current_snapshot_id());
    let snapshot_id = snapshot_id
        .ok_or_else(|| Error::invalid(format!("it has no snapshot for a {kind} to name")))?;
    let (count, age, own_age) = match old {
        Some(&SnapshotRetention::Branch {
            min_snapshots_to_keep,
            max_snapshot_age_ms,
            max_ref_age_ms,
        }) => (min_snapshots_to_keep, max_snapshot_age_ms, max_ref_age_ms),
        Some(&SnapshotRetention::Tag { max_ref_age_ms }) => (None, None, max_ref_age_ms),
        None => (None, None, None),
    };
    let limits =
        [spec.min_snapshots_to_keep.map(i64::from), spec.max_snapshot_age_ms, spec.max_ref_age_ms];
    if limits.iter().flatten().any(|&limit| limit <= 0) {
        return Err(Error::invalid("a retention must be above 0"));
    }
    let max_ref_age_ms = spec.max_ref_age_ms.or(own_age);
    let retention = match spec.kind {
        RefKind::Tag => SnapshotRetention::Tag { max_ref_age_ms },
        RefKind::Branch => SnapshotRetention::branch(
            spec.min_snapshots_to_keep.or(count),
            spec.max_snapshot_age_ms.or(age),
            max_ref_age_ms,
        ),
    };
    Ok(vec![TableUpdate::SetSnapshotRef {
        ref_name: name.clone(),
        reference: SnapshotReference::new(snapshot_id, retention),
    }])
}

pub(super) fn drop(
    state: &TableState,
    kind: RefKind,
    name: &str,
    if_exists: bool,
) -> Result<Vec<TableUpdate>> {
    match existing(state, kind, name)? {
        _ if name == MAIN_BRANCH => Err(Error::invalid("the main branch cannot be dropped")),
        Some(_) => Ok(vec![TableUpdate::RemoveSnapshotRef { ref_name: name.to_owned() }]),
        None if if_exists => Ok(Vec::new()),
        None => Err(Error::invalid(format!("it has no {} `{name}`", word(kind)))),
    }
}
