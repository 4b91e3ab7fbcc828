//! Lakeway in a process of its own: this test program, started again to serve statements.

use std::collections::BTreeMap;
use std::process::Stdio;

use lakeway_tests::Lake;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use super::{Backend, session};

const HOST_TEST: &str = "backends::process::another_process_shares_a_catalog";
const SETTINGS: &str = "LAKEWAY_TEST_WRITER";
const ANSWER: &str = "answer: ";

/// Dropping it kills the process.
pub(crate) struct Process {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Process {
    /// In the catalog and schema of `lake`.
    pub(crate) fn start(lake: &Lake) -> Self {
        let settings = (&lake.schema, lake.properties.iter().collect::<BTreeMap<_, _>>());
        let mut child = Command::new(this_program())
            .args(["--exact", HOST_TEST, "--nocapture"])
            .env(SETTINGS, serde_json::to_string(&settings).unwrap())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    /// An error is its kind, a colon and its message.
    pub(crate) async fn run(&mut self, sql: &str) -> Result<(), String> {
        let line = format!("{}\n", sql.replace('\n', " "));
        self.child.stdin.as_mut().unwrap().write_all(line.as_bytes()).await.unwrap();
        loop {
            let line = self.output.next_line().await.unwrap().expect("the process has ended");
            if let Some((_, answer)) = line.split_once(ANSWER) {
                return serde_json::from_str(answer).unwrap();
            }
        }
    }

    pub(crate) async fn kill(mut self) {
        self.child.kill().await.unwrap();
    }
}

/// On Linux, the running one even if a build has replaced its file.
fn this_program() -> std::path::PathBuf {
    if cfg!(target_os = "linux") {
        "/proc/self/exe".into()
    } else {
        std::env::current_exe().unwrap()
    }
}

async fn serve(settings: &str) {
    let (schema, properties): (String, BTreeMap<String, String>) =
        serde_json::from_str(settings).unwrap();
    let lake = session(properties.into_iter().collect(), &schema);
    // A killed process would leave it behind.
    std::fs::remove_dir(&lake.folder).unwrap();
    for sql in std::io::stdin().lines() {
        let outcome = lake.try_rows(&sql.unwrap()).await.map(drop);
        lakeway_core::io::settle().await;
        let outcome = outcome.map_err(|error| format!("{:?}: {error}", error.kind()));
        println!("{ANSWER}{}", serde_json::to_string(&outcome).unwrap());
    }
}

#[tokio::test]
async fn another_process_shares_a_catalog() {
    if let Ok(settings) = std::env::var(SETTINGS) {
        return serve(&settings).await;
    }
    let lake = Backend::Sqlite.lake().await;
    let mut process = Process::start(&lake);
    process.run("CREATE TABLE t AS SELECT 1 AS id").await.unwrap();
    assert!(process.run("CREATE TABLE t (id INT)").await.unwrap_err().starts_with("AlreadyExists"));
    assert_eq!(lake.rows("SELECT * FROM t").await, ["1"]);
}
