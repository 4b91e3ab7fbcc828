//! One statement's way through the chain.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Instant, SystemTime};

use datafusion::error::{DataFusionError, Result as DataFusionResult};
use datafusion::prelude::{DataFrame, SessionContext};
use lakeway_core::{Action, Error, Result, io};
use parking_lot::Mutex;

use super::{Chain, Ending, ObjectName, Outcome, Request, StatementKind, watch};
use crate::deep::Depth;

/// Gathers what a statement touches. The statement must be [admitted](Self::admit) before it
/// changes anything or gives a row.
pub(crate) struct Run<'a> {
    pub(crate) ctx: &'a SessionContext,
    pub(crate) depth: Depth,
    report: Report,
    is_admitted: AtomicBool,
}

impl<'a> Run<'a> {
    pub(crate) fn start(ctx: &'a SessionContext) -> Self {
        let chain = Chain::of(ctx);
        let report = Report {
            request: Mutex::new(Request { user: chain.user.clone(), ..Request::default() }),
            is_sent: AtomicBool::new(chain.interceptors.is_empty()),
            chain,
            started: (SystemTime::now(), Instant::now()),
            rows: AtomicU64::new(0),
        };
        Self { ctx, depth: Depth::default(), report, is_admitted: AtomicBool::new(false) }
    }

    pub(crate) fn set_kind(&self, kind: StatementKind) {
        self.report.request.lock().kind = kind;
    }

    /// Notes an input, for [`Action::Select`], or else an output.
    pub(crate) fn note(&self, action: Action, name: ObjectName) {
        let mut request = self.report.request.lock();
        match action {
            Action::Select => push_new(&mut request.inputs, name),
            _ => push_new(&mut request.outputs, (action, name)),
        }
    }

    pub(crate) fn note_path(&self, path: &str) {
        push_new(&mut self.report.request.lock().paths, path.to_owned());
    }

    pub(crate) fn note_written(&self, rows: u64) {
        self.report.count(rows);
    }

    /// Asks the chain about what is known so far, since planning is about to read it.
    pub(crate) async fn preview(&self) -> Result<()> {
        let mut request = self.report.request.lock().clone();
        self.ask(&mut request).await
    }

    pub(crate) async fn admit(&self) -> Result<()> {
        self.admit_with(|_| {}).await.map(drop)
    }

    /// Has the chain judge the request that `complete` finishes, and returns it as amended.
    pub(crate) async fn admit_with(&self, complete: impl FnOnce(&mut Request)) -> Result<Request> {
        let mut request = self.report.request.lock().clone();
        complete(&mut request);
        let answer = self.ask(&mut request).await;
        self.report.request.lock().clone_from(&request);
        self.is_admitted.store(answer.is_ok(), Relaxed);
        answer.map(|()| request)
    }

    async fn ask(&self, request: &mut Request) -> Result<()> {
        for interceptor in &self.report.chain.interceptors {
            interceptor.before(request).await?;
        }
        Ok(())
    }

    /// Tells the chain of the outcome: now, or for a query, when its rows have been read.
    pub(crate) async fn finish(
        self,
        result: DataFusionResult<DataFrame>,
    ) -> DataFusionResult<DataFrame> {
        use StatementKind::{Describe, Explain, Query, Show};
        let Self { report, is_admitted, .. } = self;
        debug_assert!(
            result.is_err() || is_admitted.into_inner(),
            "a statement passed by the chain"
        );
        if report.chain.interceptors.is_empty() {
            return result;
        }
        let is_lazy = matches!(report.request.lock().kind, Query | Explain | Describe | Show);
        match result {
            Ok(frame) if is_lazy => Ok(watch::watched(frame, report)),
            Ok(frame) => {
                report.send(Ending::Done).await;
                Ok(frame)
            }
            Err(error) => Err(report.fail(error).await),
        }
    }
}

fn push_new<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

/// What the chain is owed for one statement. Dropping it unsent reports a cancellation.
#[derive(Debug)]
pub(super) struct Report {
    chain: Arc<Chain>,
    request: Mutex<Request>,
    started: (SystemTime, Instant),
    rows: AtomicU64,
    is_sent: AtomicBool,
}

impl Report {
    pub(super) fn count(&self, rows: u64) {
        self.rows.fetch_add(rows, Relaxed);
    }

    /// Only the first ending counts.
    pub(super) fn send(&self, ending: Ending) -> impl Future<Output = ()> + use<> {
        let message = (!self.is_sent.swap(true, Relaxed)).then(|| {
            let (started, clock) = self.started;
            let rows = self.rows.load(Relaxed);
            let request = std::mem::take(&mut *self.request.lock());
            (
                Arc::clone(&self.chain),
                request,
                Outcome { started, elapsed: clock.elapsed(), rows, ending },
            )
        });
        async move {
            let Some((chain, request, outcome)) = message else { return };
            for interceptor in &chain.interceptors {
                interceptor.after(&request, &outcome).await;
            }
        }
    }

    /// Sends `error`, and gives it back.
    pub(super) async fn fail(&self, error: DataFusionError) -> DataFusionError {
        let shared = Arc::new(error);
        let own = Error::from(DataFusionError::Shared(Arc::clone(&shared)));
        self.send(Ending::Failed(own)).await;
        Arc::try_unwrap(shared).unwrap_or_else(DataFusionError::Shared)
    }
}

impl Drop for Report {
    fn drop(&mut self) {
        if !*self.is_sent.get_mut()
            && let Err(error) = io::spawn_to_end(self.send(Ending::Cancelled))
        {
            tracing::error!("cannot report a cancelled statement: {error}");
        }
    }
}
