//! `lakeway lifecycle sweep`.

use std::sync::Arc;

use chrono::NaiveTime;
use lakeway::Error;
use lakeway::datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray, UInt64Array};
use lakeway::policy::{Expired, Fate, Sweep};

use crate::args::SweepArgs;
use crate::failure::Failure;
use crate::output::Printer;
use crate::session::Session;

const SECONDS_A_DAY: u64 = 24 * 3600;

pub(crate) async fn run(session: &Session, args: &SweepArgs) -> Result<(), Failure> {
    let mut sweep = Sweep::new(session.context());
    if let Some(day) = args.as_of {
        sweep = sweep.with_clock(move || day.and_time(NaiveTime::MIN).and_utc().into());
    }
    let mut expired = sweep.list().await?;
    if args.apply {
        expired = sweep.apply(expired).await?;
    }
    let batch = rows(&expired)?;
    let mut printer = Printer::new(session.format(), batch.schema());
    printer.print(&batch)?;
    printer.finish()?;
    match expired.iter().filter(|it| matches!(it.fate, Fate::Failed(_))).count() {
        0 => Ok(()),
        count => Err(Error::failed(format!("{count} could not be deleted; see `reason`")).into()),
    }
}

fn rows(expired: &[Expired]) -> Result<RecordBatch, Failure> {
    let text = |cell: fn(&Expired) -> String| -> ArrayRef {
        Arc::new(StringArray::from_iter_values(expired.iter().map(cell)))
    };
    let number = |cell: fn(&Expired) -> Option<u64>| -> ArrayRef {
        Arc::new(expired.iter().map(cell).collect::<UInt64Array>())
    };
    let partition = |it: &Expired| {
        let pairs = it.partition.iter().map(|(column, value)| format!("{column}={value}"));
        pairs.collect::<Vec<_>>().join("/")
    };
    let reason = |it: &Expired| match &it.fate {
        Fate::Kept(reason) | Fate::Failed(reason) => reason.clone(),
        Fate::Due | Fate::Deleted => String::new(),
    };
    Ok(RecordBatch::try_from_iter([
        ("table", text(|it| it.table.to_string())),
        ("partition", text(partition)),
        ("lifecycle_days", number(|it| Some(it.lifecycle?.0.get().into()))),
        ("age_days", number(|it| Some(it.age?.as_secs() / SECONDS_A_DAY))),
        ("bytes", number(|it| it.bytes)),
        ("status", text(|it| it.fate.to_string())),
        ("reason", text(reason)),
    ])?)
}
