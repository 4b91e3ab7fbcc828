//! Ballista's scheduler and executor, with what Lakeway's plans need.

mod executor;
mod leases;
mod scheduler;
mod worker;

pub use self::executor::Executor;
pub use self::scheduler::Scheduler;
pub(crate) use self::worker::Worker;

/// How often an executor says that it is alive, in seconds.
const HEARTBEAT: u64 = 2;
/// How long it may be silent before its tasks go to others. Ballista's default is three minutes.
const SILENCE: u64 = 20;
