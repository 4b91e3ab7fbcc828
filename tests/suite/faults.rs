//! Each remote call of each kind of Iceberg write goes wrong in turn, or is the writer's last.
//!
//! By default every fault is tried at every call of an `INSERT`, and a seeded sample for the other
//! writes. `LAKEWAY_TEST_FAULTS=all` tries them all; a number is another seed.

use std::collections::BTreeMap;
use std::sync::Mutex;

use futures::future::join_all;
use lakeway_core::ResultExt;
use lakeway_tests::proxy::{FORBIDDEN, Fault, Proxy};
use lakeway_tests::{Lake, unique};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use crate::backends::process::Process;
use crate::backends::{Backend, beside, on_each};

/// Most of a trial is waiting.
const WORKERS: usize = 6;
const SAMPLE: usize = 4;

/// A dead writer's lock is removed after ten of these.
const HEARTBEAT: (&str, &str) = ("metastore.lock-heartbeat-ms", "500");

const OLD: &str = "1|10 2|20";
const ABSENT: &str = "absent";

/// A statement on the table `{t}`, and the rows that it leaves.
#[derive(Debug)]
struct Write {
    sql: &'static str,
    new: &'static str,
}

const WRITES: [Write; 12] = [
    Write { sql: "INSERT INTO {t} VALUES (3, 30)", new: "1|10 2|20 3|30" },
    Write { sql: "INSERT OVERWRITE {t} VALUES (3, 30)", new: "3|30" },
    Write { sql: "DELETE FROM {t} WHERE id = 1", new: "2|20" },
    Write { sql: "UPDATE {t} SET v = v + 1 WHERE id = 1", new: "1|11 2|20" },
    Write {
        sql: "MERGE INTO {t} t USING (VALUES (1), (3)) s(id) ON t.id = s.id \
              WHEN MATCHED THEN UPDATE SET v = v + 1 WHEN NOT MATCHED THEN INSERT VALUES (3, 30)",
        new: "1|11 2|20 3|30",
    },
    Write { sql: "CREATE TABLE {t} AS SELECT 3 AS id, 30 AS v", new: "3|30" },
    Write { sql: "CREATE OR REPLACE TABLE {t} AS SELECT 3 AS id", new: "3" },
    Write { sql: "ALTER TABLE {t} ADD COLUMN w INT", new: "1|10|NULL 2|20|NULL" },
    Write {
        sql: "CALL system.rewrite_data_files(table => '{t}', options => map('rewrite-all', 'true'))",
        new: OLD,
    },
    Write { sql: "CALL system.expire_snapshots('{t}', TIMESTAMP '2100-01-01 00:00:00')", new: OLD },
    Write { sql: "DROP TABLE {t} PURGE", new: ABSENT },
    Write { sql: "ALTER TABLE {t} RENAME TO {t}_renamed", new: ABSENT },
];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Mishap {
    Call(Fault),
    /// The server carries the call out, and the writer is killed before it hears.
    Kill,
}

type Trial = (&'static Write, Mishap, usize);

// The calls to storage are those of `s3`: the others keep their files on the local disk.
on_each!(survives: hive => Hive, postgres => Postgres, mysql => MySql, rest => Rest, s3 => S3);

async fn survives(backend: Backend) {
    use Fault::{Hang, Late, LoseReply, LoseRequest, Outage, Refuse};
    let choice = std::env::var("LAKEWAY_TEST_FAULTS").unwrap_or_else(|_| "1".into());
    let mut random = (choice != "all").then(|| StdRng::seed_from_u64(choice.parse().unwrap()));
    let faults = match backend {
        // Its client waits two minutes for an answer, and tries again after a lost one.
        Backend::S3 => vec![Refuse(FORBIDDEN), LoseReply, Late],
        _ => vec![LoseRequest, LoseReply, Hang, Late, Outage],
    };
    let mishaps: Vec<_> = faults.into_iter().map(Mishap::Call).chain([Mishap::Kill]).collect();

    let lake = backend.lake().await;
    // With other storage settings it shares no cache, so it finds any file that is missing.
    let judge = beside(&lake, &[("dfs.replication", "1"), HEARTBEAT]);
    let mut workers = join_all((0..WORKERS).map(|_| Worker::new(backend, &lake, &judge))).await;
    let mut trials: Vec<Trial> = Vec::new();
    let writes =
        WRITES.iter().filter(|write| !(backend.is_hadoop() && write.sql.contains("RENAME")));
    for (index, write) in writes.enumerate() {
        let calls = workers[0].attempt(write, None).await.unwrap();
        let all =
            (0..calls).flat_map(|call| mishaps.iter().map(move |mishap| (write, *mishap, call)));
        let all: Vec<Trial> = all.collect();
        match &mut random {
            Some(random) if index > 0 => trials.extend(all.sample(random, SAMPLE)),
            _ => trials.extend(all),
        }
    }

    let (planned, trials) = (trials.len(), &Mutex::new(trials));
    let counts = &Mutex::new(BTreeMap::<String, usize>::new());
    let next = || trials.lock().unwrap().pop();
    join_all(workers.into_iter().map(|mut worker| async move {
        while let Some((write, mishap, call)) = next() {
            if worker.attempt(write, Some((mishap, call))).await.is_some() {
                let name = format!("{mishap:?}").replace("Call(", "");
                let name = name.split(['(', ')']).next().unwrap().to_owned();
                *counts.lock().unwrap().entry(name).or_default() += 1;
            }
        }
    }))
    .await;
    let counts = counts.lock().unwrap();
    let tried: usize = counts.values().sum();
    println!("{backend:?}: {tried} faults tried: {counts:?}");
    assert!(tried * 10 >= planned * 8, "only {tried} of {planned} faults struck");
}

/// A writer in its own process, behind its own proxy.
struct Worker<'a> {
    lake: &'a Lake,
    judge: &'a Lake,
    proxied: Lake,
    proxy: Proxy,
    process: Option<Process>,
}

impl<'a> Worker<'a> {
    async fn new(backend: Backend, lake: &'a Lake, judge: &'a Lake) -> Self {
        let key = if backend == Backend::S3 { "s3-endpoint" } else { "uri" };
        let proxy = Proxy::to(lake.properties.get(key).unwrap()).await;
        let mut address = proxy.url.clone();
        let mut changes = Vec::new();
        match backend {
            Backend::Hive => changes.extend([("metastore.timeout-ms", "3000"), HEARTBEAT]),
            Backend::Postgres => address += "&socketTimeout=3&connectTimeout=3",
            Backend::MySql => address += "&useSSL=false&socketTimeout=3000&connectTimeout=3000",
            Backend::Rest => changes.push(("rest.client.socket-timeout-ms", "3000")),
            _ => {}
        }
        changes.push((key, &address));
        Self { lake, judge, proxied: beside(lake, &changes), proxy, process: None }
    }

    /// Runs `write` on a new table and checks what it leaves. Returns how many calls it made, unless
    /// it ended before the one that was to go wrong.
    async fn attempt(&mut self, write: &Write, plan: Option<(Mishap, usize)>) -> Option<usize> {
        let table = format!("{}.{}", self.lake.schema, unique("t"));
        let old = self.prepare(write, &table).await;
        let mut process = self.process.take().unwrap_or_else(|| Process::start(&self.proxied));
        self.recover(&mut process).await;

        let before = self.proxy.calls();
        match plan {
            Some((Mishap::Call(fault), call)) => self.proxy.inject(fault, call),
            Some((Mishap::Kill, call)) => self.proxy.inject(Fault::Hang, call),
            None => {}
        }
        let sql = write.sql.replace("{t}", &table);
        let outcome = tokio::select! {
            outcome = process.run(&sql) => Some(outcome),
            () = self.proxy.struck(), if matches!(plan, Some((Mishap::Kill, _))) => None,
        };
        match outcome {
            Some(_) => self.process = Some(process),
            None => process.kill().await,
        }
        let (calls, has_struck) = (self.proxy.calls() - before, self.proxy.heal().await);

        let trial = format!("{sql} with {plan:?} gave {outcome:?}");
        // These have no commit to look for, so a lost call is just `Unreachable`.
        let is_unchecked = write.new == ABSENT;
        let allowed = match &outcome {
            Some(Ok(())) => vec![write.new],
            Some(Err(error)) if !error.starts_with("CommitUnknown") && !is_unchecked => vec![old],
            _ => vec![old, write.new],
        };
        let rows = self.rows(&table, &trial).await;
        assert!(allowed.contains(&rows.as_str()), "{trial}, and left {rows}");
        if sql.contains("RENAME") && rows == ABSENT {
            assert_eq!(self.rows(&format!("{table}_renamed"), &trial).await, OLD, "{trial}");
        }
        self.check_history(&table, &rows, &trial).await;
        self.check_next_writer(&table, &rows, &trial).await;
        (plan.is_none() || has_struck).then_some(calls)
    }

    /// Returns the rows that `write` starts from.
    async fn prepare(&self, write: &Write, table: &str) -> &'static str {
        if write.sql.starts_with("CREATE TABLE") {
            return ABSENT;
        }
        let rows = "SELECT * FROM (VALUES (1, 10), (2, 20)) v(id, v)";
        let modes = "'write.delete.mode'='merge-on-read', 'write.merge.mode'='merge-on-read'";
        self.lake.run(&[&format!("CREATE TABLE {table} TBLPROPERTIES ({modes}) AS {rows}")]).await;
        if write.sql.contains("expire") {
            self.lake.run(&[&format!("INSERT OVERWRITE {table} {rows}")]).await;
        }
        OLD
    }

    /// The session works again by itself. Its deadlines are short, so a busy machine gets more tries.
    async fn recover(&self, process: &mut Process) {
        let describe = format!("DESCRIBE SCHEMA {}", self.lake.schema);
        for tries_left in (0..5).rev() {
            match process.run(&describe).await {
                Err(error) if error.starts_with("Unreachable") && tries_left > 0 => {}
                outcome => return outcome.unwrap(),
            }
        }
    }

    async fn rows(&self, source: &str, trial: &str) -> String {
        let rows = self.judge.try_rows(&format!("SELECT * FROM {source}")).await.if_found();
        let rows = rows.unwrap_or_else(|error| panic!("{trial}, and then {error}"));
        rows.map_or_else(|| ABSENT.to_owned(), |rows| rows.join(" "))
    }

    /// The files of earlier snapshots are there too, and no commit was made twice.
    async fn check_history(&self, table: &str, rows: &str, trial: &str) {
        if rows != ABSENT {
            let ids = format!("SELECT snapshot_id FROM {table}.snapshots");
            let ids = self.judge.rows(&ids).await;
            assert!(ids.len() <= 2, "{trial}, and left the snapshots {ids:?}");
            for id in ids {
                let earlier = self.rows(&format!("{table} VERSION AS OF {id}"), trial).await;
                assert!(
                    earlier == OLD || earlier == rows || trial.contains("ADD COLUMN"),
                    "{trial}: {earlier}"
                );
            }
        }
    }

    async fn check_next_writer(&self, table: &str, rows: &str, trial: &str) {
        let (sql, kept) = match rows {
            ABSENT => (format!("CREATE TABLE {table} AS SELECT 99 AS id"), ""),
            _ => (format!("INSERT INTO {table} (id) VALUES (99)"), rows),
        };
        self.judge.try_rows(&sql).await.unwrap_or_else(|error| panic!("{trial}, and then {error}"));
        let after = self.rows(table, trial).await;
        assert!(
            after.trim_start_matches(kept).trim().starts_with("99"),
            "{trial}, and then {after}"
        );
    }
}
