//! `lakeway catalogs`.

use std::sync::Arc;

use futures::future::join_all;
use lakeway::Catalog;
use lakeway::datafusion::arrow::array::{ArrayRef, BooleanArray, RecordBatch, StringArray};

use crate::failure::Failure;
use crate::output::Printer;
use crate::session::Session;

/// Asks every catalog for its schemas, all at once, and prints which answered.
pub(crate) async fn list(session: &Session) -> Result<(), Failure> {
    let catalogs = session.catalogs();
    let answers = join_all(catalogs.iter().map(Catalog::list_schemas)).await;
    let asked = catalogs.iter().zip(answers).map(|(catalog, answer)| {
        ((catalog.name(), catalog.provider()), answer.err().map(|error| error.to_string()))
    });
    let skipped = session.skipped();
    let skipped = skipped.iter().map(|it| ((&*it.name, &*it.provider), Some(it.reason.clone())));
    let mut rows: Vec<_> = asked.chain(skipped).collect();
    rows.sort();

    let names: StringArray = rows.iter().map(|((name, _), _)| Some(*name)).collect();
    let providers: StringArray = rows.iter().map(|((_, provider), _)| Some(*provider)).collect();
    let usable: BooleanArray = rows.iter().map(|(_, reason)| Some(reason.is_none())).collect();
    let reasons: StringArray =
        rows.iter().map(|(_, reason)| Some(reason.as_deref().unwrap_or_default())).collect();
    let batch = RecordBatch::try_from_iter([
        ("catalog", Arc::new(names) as ArrayRef),
        ("provider", Arc::new(providers)),
        ("usable", Arc::new(usable)),
        ("reason", Arc::new(reasons)),
    ])?;
    let mut printer = Printer::new(session.format(), batch.schema());
    printer.print(&batch)?;
    printer.finish().map(drop)
}
