//! Whether a commit that reported a failure has landed all the same.

use std::time::Duration;

use lakeway_core::{ErrorKind, Result, ResultExt, TableName};

use super::Backend;
use crate::state::TableState;
use crate::view::ViewState;

/// How long to wait before each look.
const STATUS_CHECKS: [Duration; 4] =
    [Duration::ZERO, Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(3)];

/// The outcome of a commit, from the answer to it and from looks at the table. A commit that got no
/// answer and cannot be seen may still be on its way, so it is `CommitUnknown`.
pub(super) async fn confirm<F: Future<Output = Result<bool>>>(
    answer: Result<()>,
    has_landed: impl Fn() -> F,
) -> Result<()> {
    let Err(error) = answer else { return Ok(()) };
    // A server or a gateway that repeats a call can refuse what it has already done.
    let is_refusal =
        !matches!(error.kind(), ErrorKind::Unreachable | ErrorKind::Failed | ErrorKind::Corrupt);
    for wait in STATUS_CHECKS {
        tokio::time::sleep(wait).await;
        match has_landed().await {
            Ok(true) => return Ok(()),
            Ok(false) if is_refusal => return Err(error),
            Ok(false) | Err(_) => {}
        }
    }
    Err(error
        .with_kind(ErrorKind::CommitUnknown)
        .context("the commit may or may not have happened; look at the table before writing again"))
}

/// Whether the table has been in the state `next`, whose metadata file has a name of its own.
pub(super) async fn table_reached(
    backend: &dyn Backend,
    name: &TableName,
    base: &TableState,
    next: &TableState,
) -> Result<bool> {
    let Some(current) = backend.load(name).await.if_found()? else { return Ok(false) };
    let earlier = current.metadata.metadata_log().iter().map(|log| &log.metadata_file);
    let mut files = earlier.chain(&current.metadata_file);
    // The log may be too short to reach back to it.
    Ok(files.any(|file| Some(file) == next.metadata_file.as_ref())
        || has_new_snapshot(&current, base, next))
}

/// Whether `current` has a snapshot that `next` adds to `base`.
pub(super) fn has_new_snapshot(current: &TableState, base: &TableState, next: &TableState) -> bool {
    let mut ids = next.metadata.snapshots().map(|snapshot| snapshot.snapshot_id());
    ids.any(|id| base.snapshot(id).is_none() && current.snapshot(id).is_some())
}

/// Whether the view is in the state `next`.
pub(super) async fn view_reached(
    backend: &dyn Backend,
    name: &TableName,
    next: &ViewState,
) -> Result<bool> {
    let current = backend.load_view(name).await.if_found()?;
    Ok(current.is_some_and(|current| current.metadata_file == next.metadata_file))
}
