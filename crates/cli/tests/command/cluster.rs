//! A scheduler and two executors, each a process of the command.

mod faults;
mod rows;
mod secrets;

use std::fs::{self, File};
use std::process::Child;
use std::time::Duration;

use lakeway::ballista::Cluster;
use lakeway_tests::Lake;

use crate::Folder;

/// Each executor works on this many partitions at once.
const CORES: usize = 2;

struct Nodes {
    folder: Folder,
    url: String,
    /// The scheduler, then the executors.
    processes: Vec<Child>,
}

impl Nodes {
    async fn start() -> Self {
        Self::logging("warn").await
    }

    async fn logging(level: &str) -> Self {
        let mut nodes = Self { folder: Folder::new(), url: String::new(), processes: Vec::new() };
        nodes.spawn(level, &["scheduler", "--listen", "127.0.0.1:0"]);
        let announced = async || {
            let log = nodes.logs();
            Some(log.split_once("scheduler at ")?.1.split_once('\n')?.0.to_owned())
        };
        let url = eventually("the scheduler's address", announced).await;
        for _ in 0..2 {
            let cores = CORES.to_string();
            nodes.spawn(
                level,
                &["executor", "--scheduler", &url, "--cores", &cores, "--work-dir=."],
            );
        }
        let both = async || Cluster::connect(&url).await.ok().filter(|it| it.cores() == 2 * CORES);
        eventually("two executors", both).await;
        nodes.url = url;
        nodes
    }

    fn spawn(&mut self, level: &str, args: &[&str]) {
        let log = self.folder.0.path().join(format!("{}.log", self.processes.len()));
        let mut command = self.folder.command(args);
        command.env("LAKEWAY_LOG", level).env("AWS_EC2_METADATA_DISABLED", "true");
        self.processes.push(command.stderr(File::create(log).unwrap()).spawn().unwrap());
    }

    fn logs(&self) -> String {
        let read = |at| fs::read_to_string(self.folder.0.path().join(format!("{at}.log"))).unwrap();
        (0..self.processes.len()).map(read).collect()
    }

    async fn join(&self, lake: &Lake) {
        Cluster::connect(&self.url).await.unwrap().install(&lake.ctx);
    }

    /// A second session on the catalog and schema of `lake`, which runs on the cluster.
    async fn beside(&self, lake: &Lake) -> Lake {
        let remote = Lake::open(lake.properties.clone()).await;
        remote.run(&[&format!("USE {}", lake.schema)]).await;
        self.join(&remote).await;
        remote
    }
}

impl Drop for Nodes {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.logs());
        }
        for process in &mut self.processes {
            process.kill().ok();
            process.wait().ok();
        }
    }
}

async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    for _ in 0..3000 {
        if let Some(found) = look().await {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("gave up waiting for {what}");
}

async fn plan(lake: &Lake, sql: &str) -> String {
    lake.rows(&format!("EXPLAIN {sql}")).await.concat()
}

/// Asserts that the cluster does all the reading for `sql`, and returns its rows.
async fn on_cluster(remote: &Lake, sql: &str) -> Vec<String> {
    let plan = plan(remote, sql).await;
    assert!(plan.contains("ClusterExec") && !plan.contains("LocalExec"), "{sql}\n{plan}");
    remote.rows(sql).await
}

#[tokio::test]
async fn the_command_takes_an_address_and_explains_where_it_runs() {
    let (nodes, folder) = (Nodes::start().await, Folder::new());
    let csv = |sql: &str| folder.csv(&["--scheduler", &nodes.url], sql);
    csv(
        "CREATE TABLE a AS SELECT value AS v FROM range(10); CREATE TABLE b USING iceberg AS SELECT * FROM a",
    );
    assert_eq!(csv("SELECT sum(v) AS s FROM b"), "s\n45\n");
    assert!(csv("EXPLAIN INSERT INTO b SELECT * FROM a").contains("ClusterExec"));
    assert!(csv("EXPLAIN ANALYZE SELECT sum(v) FROM b").contains("plan_bytes="));
    assert!(csv("EXPLAIN SELECT 1").contains("runs locally, since it reads no table's data"));

    folder.write("loose.csv", "v\n7\n");
    let loose = "CREATE EXTERNAL TABLE datafusion.public.c STORED AS CSV LOCATION 'loose.csv';";
    let join = "SELECT b.v FROM b JOIN datafusion.public.c USING (v)";
    assert!(csv(&format!("{loose} EXPLAIN {join}")).contains("runs locally, since a table"));
    assert_eq!(csv(&format!("{loose} {join}")), "v\n7\n");
    folder.refuses(&["--scheduler", &nodes.url, "-c", "SELECT 1 / v FROM b"], "Divide by zero");
}
