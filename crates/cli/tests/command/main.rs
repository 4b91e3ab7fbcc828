//! The `lakeway` command, run as a user runs it.

// The types of nested futures go deeper than the default allows for.
#![recursion_limit = "512"]
#![cfg(test)]

#[cfg(feature = "ballista")]
mod cluster;
mod docs;
#[cfg(unix)]
mod faults;
mod files;
#[cfg(target_os = "linux")]
mod fixture;
mod gravitino;
#[cfg(target_os = "linux")]
mod limits;
mod policy;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

/// A query that outlasts any test.
const ENDLESS: &str = "SELECT * FROM range(1000000000000000)";

/// An empty folder to run the command in.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        let file = self.0.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }

    fn has(&self, name: &str) -> bool {
        self.0.path().join(name).exists()
    }

    fn command(&self, args: &[&str]) -> Command {
        self.prepare(Command::new(env!("CARGO_BIN_EXE_lakeway")), args)
    }

    /// Runs the command after the shell's `setup`, such as a `ulimit`.
    #[cfg(unix)]
    fn run_after(&self, setup: &str, args: &[&str]) -> Output {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!(r#"{setup}; exec "$0" "$@""#), env!("CARGO_BIN_EXE_lakeway")]);
        self.prepare(shell, args).output().unwrap()
    }

    fn prepare(&self, mut command: Command, args: &[&str]) -> Command {
        command.args(args).current_dir(&self.0);
        command.env("RUST_BACKTRACE", "1").env("PLACE", "from-env").env_remove("LAKEWAY_LOG");
        command.env("AWS_EC2_METADATA_DISABLED", "true");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn start(&self, args: &[&str]) -> Child {
        self.command(args).spawn().unwrap()
    }

    fn run(&self, args: &[&str]) -> Output {
        self.start(args).wait_with_output().unwrap()
    }

    /// Standard output, of a run that must succeed.
    fn output(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert!(output.status.success(), "{args:?}: {}", text(&output.stderr));
        text(&output.stdout)
    }

    fn csv(&self, args: &[&str], sql: &str) -> String {
        self.output(&[args, &["--format", "csv", "-c", sql]].concat())
    }

    #[track_caller]
    fn refuses(&self, args: &[&str], words: &str) {
        assert_refused(&self.run(args), words);
    }
}

/// Asserts that a run failed with one line, which has `words` and no secret.
#[track_caller]
fn assert_refused(output: &Output, words: &str) {
    let error = text(&output.stderr);
    assert_eq!((output.status.code(), error.lines().count()), (Some(1), 1), "{words}: {error}");
    assert!(error.starts_with("error: ") && error.contains(words), "{words}: {error}");
    assert!(!error.contains("External error") && !error.contains("hunter2"), "{error}");
}

/// The paths of the files under `folder`, in order.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let inside = |path: PathBuf| if path.is_dir() { files_in(&path) } else { vec![path] };
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.flat_map(|entry| inside(entry.path())).collect();
    files.sort();
    files
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8(bytes.to_vec()).unwrap()
}

/// An address on this machine at which nothing listens.
fn closed_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

fn conf(pairs: &[String]) -> Vec<&str> {
    pairs.iter().flat_map(|pair| ["--conf", pair]).collect()
}

#[test]
fn the_default_catalog_makes_files_only_when_used() {
    let folder = Folder::new();
    assert_eq!(folder.csv(&[], "SELECT * FROM range(1)"), "value\n0\n");
    assert!(!folder.has("warehouse"));

    folder.csv(&[], "CREATE TABLE t AS SELECT 7 AS id");
    assert!(folder.has("warehouse"));
    assert_eq!(folder.csv(&[], "SELECT * FROM spark_catalog.default.t"), "id\n7\n");
    folder.refuses(&["--warehouse", "other", "-c", "SELECT * FROM t"], "does not exist");
}

#[test]
fn each_format_prints_nulls_nested_values_and_empty_results() {
    let folder = Folder::new();
    let sql = "SELECT 'a,\"b' AS s, CAST(NULL AS int) AS n, [1, 2] AS l; SELECT 1 AS e WHERE false";
    let print = |format| folder.output(&["--format", format, "-c", sql]);
    assert_eq!(print("csv"), "s,n,l\n\"a,\"\"b\",,\"[1, 2]\"\ne\n");
    assert_eq!(print("ndjson"), "{\"s\":\"a,\\\"b\",\"n\":null,\"l\":[1,2]}\n");
    assert_eq!(print("json"), "[{\"s\":\"a,\\\"b\",\"n\":null,\"l\":[1,2]}]\n[]\n");
    let table = print("table");
    assert!(table.contains("| a,\"b | NULL | [1, 2] |") && table.contains("| e |"), "{table}");
}

#[test]
fn long_results_keep_every_row() {
    let folder = Folder::new();
    let print = |format| folder.output(&["--format", format, "-c", "SELECT * FROM range(20500)"]);
    let numbers: Vec<String> = (0..20_500).map(|number| number.to_string()).collect();
    assert_eq!(print("csv"), format!("value\n{}\n", numbers.join("\n")));
    assert_eq!(print("ndjson").lines().count(), numbers.len());
    let array: Vec<Value> = serde_json::from_str(&print("json")).unwrap();
    assert_eq!((array.len(), &array[20_499]), (numbers.len(), &json!({ "value": 20_499 })));
    let table = print("table");
    let cells = table.lines().map(|line| line.trim_matches(['|', ' ', '+', '-']));
    assert!(cells.filter(|cell| !["", "value"].contains(cell)).eq(&numbers));
}

#[test]
fn sources_run_in_order_until_the_first_failure() {
    let folder = Folder::new();
    folder.write(
        "a.sql",
        "\u{feff}-- one; two\r\nSELECT 2 AS b;\r\n\r\nSELECT * FROM absent;\r\nSELECT 3",
    );
    let args =
        ["--format", "csv", "-c", "-- first\nSELECT 1 AS a", "-f", "a.sql", "-c", "SELECT 4"];
    assert_eq!(text(&folder.run(&args).stdout), "a\n1\nb\n2\n");
    folder.refuses(&args, "error: a.sql:4: catalog `spark_catalog`: ");

    folder
        .refuses(&["-c", "CREATE TABLE t (id int)", "-f", "absent.sql"], "cannot read absent.sql");
    assert_eq!(folder.csv(&[], "SHOW TABLES"), "namespace,tableName,isTemporary\n");
}

#[test]
fn piped_input_is_a_script() {
    let folder = Folder::new();
    let mut child = folder.start(&["--format", "csv"]);
    child.stdin.take().unwrap().write_all(b"SELECT 1 AS a;\nSELEC 2;").unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &*text(&output.stdout)), (Some(1), "a\n1\n"));
    assert!(text(&output.stderr).starts_with("error: stdin:2: "));
}

#[test]
fn a_config_file_defines_catalogs_and_one_that_is_down_harms_no_other() {
    let folder = Folder::new();
    let down = closed_address();
    folder.write(
        "lake.toml",
        format!(
            "\u{feff}default-catalog = 'LAKE'\r\n\
             [catalogs.lake]\r\nprovider = 'Hybrid'\r\nwarehouse = '${{PLACE}}/'\r\n\
             [catalogs.down]\r\nprovider = 'hive'\r\nmetastore.uris = 'thrift://{down}'\r\n"
        ),
    );
    let config = ["--config", "lake.toml"];
    assert_eq!(folder.csv(&config, "CREATE TABLE t AS SELECT 1 AS id"), "count\n1\n");
    assert!(folder.has("from-env") && !folder.has("warehouse"));
    folder.refuses(
        &[&config[..], &["-c", "SELECT * FROM down.default.t"]].concat(),
        "catalog `down`",
    );

    let moved = ["--conf", "spark.sql.catalog.lake.warehouse=moved", "-c", "SELECT * FROM t"];
    folder.refuses(&[&config[..], &moved].concat(), "does not exist");

    let listed = folder.output(&["catalogs", "--config", "lake.toml", "--format", "json"]);
    let listed: Vec<Value> = serde_json::from_str(&listed).unwrap();
    assert_eq!([&listed[0]["catalog"], &listed[0]["usable"]], [&json!("down"), &json!(false)]);
    assert!(listed[0]["reason"].as_str().unwrap().contains(&down.to_string()));
    let lake = json!({ "catalog": "lake", "provider": "hybrid", "usable": true, "reason": "" });
    assert_eq!(listed[1..], [lake]);
}

#[test]
fn a_mistake_gets_one_clear_message() {
    let folder = Folder::new();
    folder.write("key.toml", "[catalogs.a]\nprovider = 'hive'\ns3-secret-acess-key = 'hunter2'");
    folder.write("two.toml", "[catalogs]\na.provider = 'hive'\nb.provider = 'hive'");
    folder.write("gravitino.toml", "[gravitino]\nuri = 'http://127.0.0.1:1'\nmetalak = 'm'");
    folder.write("utf16.sql", b"\xff\xfeS\0");
    let nobody = [
        format!("spark.sql.gravitino.uri=http://{}", closed_address()),
        "spark.sql.gravitino.metalake=m".into(),
    ];
    let cases: [(&[&str], &str); 17] = [
        (&["--config", "key.toml"], "did you mean `s3-secret-access-key`"),
        (&["--config", "gravitino.toml"], "did you mean `metalake`"),
        (&["--config", "two.toml", "-c", "CREATE TABLE t (id int)"], "no current catalog"),
        (&["--config", "absent.toml"], "cannot read absent.toml"),
        (&["-f", "utf16.sql"], "UTF-8"),
        (&["--conf", "hunter2"], "KEY=VALUE"),
        (&["--conf", "spark.sql.warehouse.di=w"], "did you mean `spark.sql.warehouse.dir`"),
        (&["--conf", "spark.sql.catalog.a.uri=x"], "set `spark.sql.catalog.a` too"),
        (&["--conf", "spark.sql.defaultCatalog=a"], "unknown catalog `a`"),
        (&["--conf", "spark.plugins=com.nvidia.spark.SQLPlugin"], "SQLPlugin` is not supported"),
        (&conf(&nobody), "Gravitino"),
        (&["-c", "SET spark.sql.gravitino.metalake=m"], "spark.sql.gravitino.uri"),
        (&["-c", "SELECT 1 +"], "Expected: an expression"),
        (&["-c", "SELECT 1 / value FROM range(1)"], "Divide by zero"),
        (&["-c", "SELECT 1", "lifecycle", "sweep"], "takes no -c or -f"),
        (&["executor", "--scheduler", "df://127.0.0.1:1"], "scheduler df://127.0.0.1:1: "),
        (&["--scheduler", "df://127.0.0.1:1"], "scheduler df://127.0.0.1:1: "),
    ];
    cases.iter().for_each(|(args, words)| folder.refuses(args, words));
}

#[test]
fn keys_without_effect_are_accepted_with_a_notice() {
    let args = ["--conf", "spark.executor.memory=4g", "--format", "csv", "-c", "SELECT 1 AS a"];
    let output = Folder::new().run(&args);
    assert_eq!((output.status.code(), &*text(&output.stdout)), (Some(0), "a\n1\n"));
    assert!(text(&output.stderr).contains("`spark.executor.memory` has no effect"));
}

#[test]
fn rows_stream_and_a_closed_pipe_is_quiet() {
    let folder = Folder::new();
    for (rest, status) in [("", 0), ("CREATE TABLE t (id int)", 141)] {
        let mut child = folder.start(&["--format", "ndjson", "-c", ENDLESS, "-c", rest]);
        let first = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        assert_eq!(first, r#"{"value":0}"#);
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &*text(&output.stderr)), (Some(status), ""));
    }
    assert!(!folder.has("warehouse"));
}

#[test]
fn a_script_is_split_in_the_sessions_dialect() {
    let sql = r"SELECT 'a\';b' AS s; SELECT 7 / 2 AS n";
    let printed = Folder::new().csv(&["--conf", "lakeway.dialect=spark"], sql);
    assert_eq!(printed, "s\na';b\nn\n3.5\n");
}
