//! Exclusive table locks, taken as Iceberg's Java client takes them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use backon::{ConstantBuilder, Retryable};
use hive_metastore as hms;
use lakeway_core::{Error, ErrorKind, Result, ResultExt, TableName, io};
use tokio::task::AbortHandle;

use super::client::Client;
use crate::TableLock;
use crate::lock::wait_for_lock;

/// A request whose reply was lost may still be on its way through the server.
const SEARCH: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_millis(300)).with_max_times(3);

/// Many metastores never expire a lock. So Lakeway's say, after this in their agent's name, for how
/// many milliseconds they hold without a heartbeat, and a waiter removes one that is past that.
const LEASE: &str = " lease-ms=";

/// With the default heartbeat, this is Hive's own five minutes.
const HEARTBEATS_PER_LEASE: u32 = 10;

const WITHDRAWAL_PAUSE: Duration = Duration::from_secs(1);

/// A place in the server's queue for a table, and then the lock itself.
#[derive(Debug)]
pub(super) struct ThriftLock {
    client: Arc<Client>,
    table: TableName,
    id: i64,
    agent: String,
    heartbeats: AbortHandle,
    released: bool,
}

impl ThriftLock {
    /// `table` is in lower case, since the server compares locks' names exactly.
    pub(super) async fn acquire(client: Arc<Client>, table: TableName) -> Result<Self> {
        // If the caller stops waiting, the request still ends in a value whose drop withdraws it.
        let (lock, state) = io::run_to_end(Self::enqueue(client, table)).await?;
        if state == hms::LockState::ACQUIRED {
            return Ok(lock);
        }
        let (client, table, id) = (Arc::clone(&lock.client), lock.table.clone(), lock.id);
        let (timeout, mut last_sweep) = (client.settings.lock_timeout, Instant::now());
        let poll = move || {
            let (client, table) = (Arc::clone(&client), table.clone());
            let is_due = last_sweep.elapsed() >= client.settings.lock_heartbeat;
            if is_due {
                last_sweep = Instant::now();
            }
            async move {
                if is_due && let Err(error) = remove_abandoned(&client, &table, id).await {
                    tracing::warn!(%table, %error, "cannot look for abandoned locks");
                }
                is_acquired(client, id).await
            }
        };
        match wait_for_lock(timeout, poll).await {
            Ok(()) => Ok(lock),
            Err(error) => {
                Box::new(lock).release().await;
                Err(error)
            }
        }
    }

    async fn enqueue(client: Arc<Client>, table: TableName) -> Result<(Self, hms::LockState)> {
        let agent =
            format!("Lakeway-{}{LEASE}{}", uuid::Uuid::new_v4(), lease(&client).as_millis());
        let request = hms::LockRequest {
            component: vec![hms::LockComponent {
                r#type: hms::LockType::EXCLUSIVE,
                level: hms::LockLevel::TABLE,
                dbname: table.schema.clone().into(),
                tablename: Some(table.table.clone().into()),
                ..Default::default()
            }],
            txnid: None,
            user: client.settings.user.clone().into(),
            hostname: whoami::hostname().unwrap_or_else(|_| "unknown".into()).into(),
            agent_info: Some(agent.clone().into()),
        };
        let (id, state) = match client.lock(request).await {
            Ok(response) => (response.lockid, response.state),
            Err(error) if error.kind() == ErrorKind::Unreachable => {
                let search = || find(&client, &table, &agent);
                let Ok(found) = search.retry(SEARCH).await else {
                    tokio::spawn(withdraw(client, table, agent));
                    return Err(error);
                };
                found
            }
            Err(error) => return Err(error),
        };
        let heartbeats = tokio::spawn(keep_alive(Arc::clone(&client), id)).abort_handle();
        Ok((Self { client, table, id, agent, heartbeats, released: false }, state))
    }

    fn unlock(&mut self) -> impl Future<Output = ()> + use<> {
        self.released = true;
        self.heartbeats.abort();
        let (client, table, lockid) = (Arc::clone(&self.client), self.table.clone(), self.id);
        let agent = std::mem::take(&mut self.agent);
        async move {
            if let Err(error) = client.unlock(hms::UnlockRequest { lockid }).await.if_found() {
                tracing::warn!(%table, lockid, %error, "a lock is not released yet");
                tokio::spawn(withdraw(client, table, agent));
            }
        }
    }
}

#[async_trait]
impl TableLock for ThriftLock {
    async fn ensure_held(&self) -> Result<()> {
        let held = heartbeat(&self.client, self.id).await;
        held.context(|| format!("the lock on table `{}`", self.table))
    }

    async fn release(mut self: Box<Self>) {
        if let Ok(task) = io::spawn_to_end(self.unlock()) {
            task.await.ok();
        }
    }
}

impl Drop for ThriftLock {
    fn drop(&mut self) {
        if !self.released {
            io::spawn_to_end(self.unlock()).ok();
        }
    }
}

/// Removes the lock of `agent`, if it has one, once the server is back. It tries for as long as
/// the lease lasts, but does not keep the process from ending.
async fn withdraw(client: Arc<Client>, table: TableName, agent: String) {
    let remove = || async {
        let (lockid, _) = find(&client, &table, &agent).await?;
        client.unlock(hms::UnlockRequest { lockid }).await
    };
    let pauses = ConstantBuilder::new().with_delay(WITHDRAWAL_PAUSE).without_max_times();
    let attempts = remove.retry(pauses).when(|error| error.kind() == ErrorKind::Unreachable);
    drop(tokio::time::timeout(lease(&client), attempts).await);
}

fn lease(client: &Client) -> Duration {
    client.settings.lock_heartbeat * HEARTBEATS_PER_LEASE
}

/// The id and state of the lock that `agent` asked for.
async fn find(
    client: &Arc<Client>,
    table: &TableName,
    agent: &str,
) -> Result<(i64, hms::LockState)> {
    let mut locks = locks_on(client, table).await?.into_iter();
    let ours = locks.find(|lock| lock.agent_info.as_deref() == Some(agent));
    ours.map(|lock| (lock.lockid, lock.state)).ok_or_else(lost)
}

async fn locks_on(
    client: &Arc<Client>,
    table: &TableName,
) -> Result<Vec<hms::ShowLocksResponseElement>> {
    let request = hms::ShowLocksRequest {
        dbname: Some(table.schema.clone().into()),
        tablename: Some(table.table.clone().into()),
        ..Default::default()
    };
    Ok(client.show_locks(request).await?.locks.unwrap_or_default())
}

/// The last heartbeat of the lock `own` tells the time by the server's clock.
async fn remove_abandoned(client: &Arc<Client>, table: &TableName, own: i64) -> Result<()> {
    let locks = locks_on(client, table).await?;
    let now = locks.iter().find(|lock| lock.lockid == own).ok_or_else(lost)?.lastheartbeat;
    for lock in locks {
        let lease = lock.agent_info.as_deref().and_then(|agent| agent.split_once(LEASE));
        let lease = lease.and_then(|(_, millis)| millis.parse::<i64>().ok());
        if lease.is_some_and(|lease| lock.lastheartbeat > 0 && now - lock.lastheartbeat > lease) {
            tracing::warn!(%table, lockid = lock.lockid, "removing a lock whose holder has gone");
            client.unlock(hms::UnlockRequest { lockid: lock.lockid }).await.if_found()?;
        }
    }
    Ok(())
}

async fn is_acquired(client: Arc<Client>, lockid: i64) -> Result<bool> {
    let request = hms::CheckLockRequest { lockid, ..Default::default() };
    match client.check_lock(request).await.if_found()?.map(|response| response.state) {
        Some(hms::LockState::ACQUIRED) => Ok(true),
        Some(hms::LockState::WAITING) => Ok(false),
        _ => Err(lost()),
    }
}

async fn heartbeat(client: &Arc<Client>, id: i64) -> Result<()> {
    let request = hms::HeartbeatRequest { lockid: Some(id), txnid: Some(0) };
    client.heartbeat(request).await.if_found()?.ok_or_else(lost)
}

async fn keep_alive(client: Arc<Client>, id: i64) {
    loop {
        tokio::time::sleep(client.settings.lock_heartbeat).await;
        match heartbeat(&client, id).await {
            Ok(()) => {}
            Err(error) if error.kind() == ErrorKind::Conflict => return,
            Err(error) => tracing::warn!(lockid = id, %error, "a lock's heartbeat failed"),
        }
    }
}

fn lost() -> Error {
    Error::conflict("the metastore has expired or aborted it")
}
