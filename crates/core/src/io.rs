//! The private runtime that owns Lakeway's connections.
//!
//! A socket is driven by the runtime that opened it. DataFusion lists catalogs through blocking
//! calls, and those would hang on a socket that belongs to the very runtime they block. So every
//! client opens and uses its sockets through [`run`].

use std::num::NonZero;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use datafusion::common::runtime::SpawnedTask;
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::{Error, ErrorKind, Result};

const MAX_THREADS: usize = 8;

static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(cores().min(MAX_THREADS))
        .thread_name("lakeway-io")
        .enable_all()
        .build()
});

/// Only the part of a stack that is used takes memory.
static LARGE_STACKS: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.thread_stack_size(64 << 20).thread_name("lakeway-deep").enable_all().build()
});

/// Each task of [`spawn_to_end`] holds the receiver of one of these.
static UNFINISHED: Mutex<Vec<watch::Sender<()>>> = Mutex::new(Vec::new());

/// How many threads can compute at once.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// The private runtime, started on first use.
pub fn handle() -> Result<&'static Handle> {
    started(&RUNTIME)
}

/// Another runtime, started on first use, for plans that are too deep for a usual thread's stack.
pub fn large_stacks() -> Result<&'static Handle> {
    started(&LARGE_STACKS)
}

fn started(runtime: &std::io::Result<Runtime>) -> Result<&Handle> {
    let failed = |error| Error::failed(format!("cannot start threads: {error}"));
    runtime.as_ref().map(Runtime::handle).map_err(failed)
}

/// Runs `work` on the private runtime. Dropping the returned future stops it.
pub async fn run<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let task = {
        let _entered = handle()?.enter();
        SpawnedTask::spawn(work)
    };
    task.await.map_err(|error| Error::wrap(ErrorKind::Failed, error))?
}

/// Like [`run`], but `work` goes on to its end when the caller stops waiting. For a commit, which
/// must release its lock and learn its outcome.
pub async fn run_to_end<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    spawn_to_end(work)?.await.map_err(|error| Error::wrap(ErrorKind::Failed, error))?
}

/// Starts `work` that must not be cut short, such as the cleanup after a dropped write.
pub fn spawn_to_end<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> Result<JoinHandle<T>> {
    let (sender, unfinished) = watch::channel(());
    let mut all = UNFINISHED.lock();
    all.retain(|task| !task.is_closed());
    all.push(sender);
    drop(all);
    Ok(handle()?.spawn(async move {
        let _unfinished = unfinished;
        work.await
    }))
}

/// Waits for the commits and cleanups that outlive their statements. For a process about to exit.
pub async fn settle() {
    while UNFINISHED.lock().iter().any(|task| !task.is_closed()) {
        settle_started().await;
    }
}

/// Like [`settle`], but not for those that start later: other sessions may never stop writing.
pub async fn settle_started() {
    let started = UNFINISHED.lock().clone();
    for task in started {
        task.closed().await;
    }
}

/// Runs blocking or long `work` off the async threads.
pub async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    handle()?.spawn_blocking(work).await.map_err(|error| Error::wrap(ErrorKind::Failed, error))?
}

/// Blocks this thread until `work` ends on the private runtime, or `deadline` passes.
pub(crate) fn block_on<T: Send + 'static>(
    deadline: Duration,
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    let task = handle()?.spawn(async move { sender.send(work.await).is_ok() });
    receiver.recv_timeout(deadline).map_err(|_| {
        task.abort();
        Error::unreachable(format!("no answer within {deadline:?}"))
    })?
}
