//! A file that is written under a hidden name, and renamed when it is whole.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use hdfs_native::file::FileWriter;
use lakeway_core::{Error, Result, io};
use object_store::path::Path;
use object_store::{MultipartUpload, PutPayload, PutResult, UploadPart};
use tokio::sync::{mpsc, oneshot};

use super::cluster::{Cluster, raw, within_deadline};
use super::{absolute, store_error};

/// So that one deadline suits files of any size.
const WRITE_BYTES: usize = 8 << 20;

enum Step {
    /// The sender hears when the part is written.
    Write(PutPayload, oneshot::Sender<()>),
    Publish,
}

/// Dropping it removes what was written.
pub(super) struct Upload {
    steps: Option<mpsc::UnboundedSender<Step>>,
    writer: Shared<BoxFuture<'static, Result<(), Arc<Error>>>>,
}

impl Upload {
    pub(super) fn start(cluster: &Arc<Cluster>, file: &Path, overwrite: bool) -> Result<Self> {
        let (steps, queue) = mpsc::unbounded_channel();
        let task = io::spawn_to_end(upload(Arc::clone(cluster), file.clone(), overwrite, queue))?;
        let outcome = task.map(|joined| joined.map_err(Error::failed).flatten().map_err(Arc::new));
        Ok(Self { steps: Some(steps), writer: outcome.boxed().shared() })
    }

    fn send(&self, step: Step) {
        // If the writer has stopped, its outcome says why.
        self.steps.as_ref().and_then(|steps| steps.send(step).ok());
    }

    fn outcome(&self) -> impl Future<Output = object_store::Result<()>> + use<> {
        let copy = |error: Arc<Error>| store_error(Error::new(error.kind(), &error));
        self.writer.clone().map(move |outcome| outcome.map_err(copy))
    }
}

async fn upload(
    cluster: Arc<Cluster>,
    file: Path,
    overwrite: bool,
    queue: mpsc::UnboundedReceiver<Step>,
) -> Result<()> {
    let folder = file.parent().unwrap_or_default();
    let staged = absolute(&folder.join(format!(".staged-{:x}", rand::random::<u64>())));
    let (path, options) = (staged.clone(), cluster.settings.write_options().overwrite(true));
    let create = cluster.call("create", move |client| {
        let (path, options) = (path.clone(), options.clone());
        async move { client.create(&path, options).await.map_err(raw) }
    });
    let outcome = match fill(create.await?, queue).await {
        Ok(()) => cluster.rename(staged.clone(), absolute(&file), overwrite).await,
        failure => failure,
    };
    if outcome.is_err() {
        cluster.delete(staged, false).await.ok();
    }
    outcome
}

async fn fill(mut writer: FileWriter, mut queue: mpsc::UnboundedReceiver<Step>) -> Result<()> {
    loop {
        match queue.recv().await.ok_or_else(|| Error::failed("the write was cancelled"))? {
            Step::Write(part, written) => {
                for mut bytes in part {
                    while !bytes.is_empty() {
                        let piece = bytes.split_to(bytes.len().min(WRITE_BYTES));
                        within_deadline(writer.write_bytes(piece).map(|done| done.map_err(raw)))
                            .await?;
                    }
                }
                written.send(()).ok();
            }
            Step::Publish => {
                return within_deadline(writer.close().map(|done| done.map_err(raw))).await;
            }
        }
    }
}

#[async_trait]
impl MultipartUpload for Upload {
    fn put_part(&mut self, part: PutPayload) -> UploadPart {
        let (sender, written) = oneshot::channel();
        self.send(Step::Write(part, sender));
        let outcome = self.outcome();
        async move { if written.await.is_ok() { Ok(()) } else { outcome.await } }.boxed()
    }

    async fn complete(&mut self) -> object_store::Result<PutResult> {
        self.send(Step::Publish);
        self.outcome().await.map(|()| PutResult {
            e_tag: None,
            version: None,
            extensions: Default::default(),
        })
    }

    async fn abort(&mut self) -> object_store::Result<()> {
        self.steps = None;
        self.outcome().await.ok();
        Ok(())
    }
}

impl fmt::Debug for Upload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upload").finish_non_exhaustive()
    }
}
