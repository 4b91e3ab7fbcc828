//! Random statements by both engines on one table, against a simple model.

use lakeway_tests::{Lake, lines};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{MODES, mode, value};

const STEPS: usize = 30;

#[derive(Clone, Copy)]
struct Row {
    id: i64,
    part: Option<i64>,
    n: Option<i64>,
}

struct Model {
    random: StdRng,
    rows: Vec<Row>,
    next_id: i64,
    /// The third column is renamed, and dropped and added again.
    column: String,
    is_bucketed: bool,
    has_one_spec: bool,
}

fn text(value: Option<i64>) -> String {
    value.map_or("NULL".into(), |value| value.to_string())
}

impl Model {
    fn maybe(&mut self, below: i64) -> Option<i64> {
        Some(self.random.random_range(-1..below)).filter(|value| *value >= 0)
    }

    fn new_rows(&mut self) -> Vec<Row> {
        let ids = self.next_id..self.next_id + self.random.random_range(4..16);
        self.next_id = ids.end;
        ids.map(|id| Row { id, part: self.maybe(3), n: self.maybe(5) }).collect()
    }

    fn select(rows: &[Row]) -> String {
        let row = |row: &Row| format!("({}, {}, {})", row.id, text(row.part), text(row.n));
        let values = rows.iter().map(row).collect::<Vec<_>>().join(", ");
        format!(
            "SELECT a, CAST(b AS int) AS b, CAST(c AS int) AS c FROM (VALUES {values}) AS v (a, b, c)"
        )
    }

    /// A condition, and the ids of the rows that meet it.
    fn condition(&mut self) -> (String, Vec<i64>) {
        let (n, k, low) = (
            &self.column,
            self.random.random_range(0..3),
            self.random.random_range(0..=self.next_id),
        );
        let rows = &self.rows;
        let (sql, holds): (_, &dyn Fn(&Row) -> bool) = match self.random.random_range(0..6) {
            0 => (format!("id % 4 = {k}"), &|row| row.id % 4 == k),
            1 => (format!("id BETWEEN {low} AND {}", low + 8), &|row| {
                (low..=low + 8).contains(&row.id)
            }),
            2 => (format!("part = {k}"), &|row| row.part == Some(k)),
            3 => (format!("{n} <> {k} AND part IS NULL"), &|row| {
                row.n.is_some_and(|n| n != k) && row.part.is_none()
            }),
            4 => (format!("NOT ({n} > {k})"), &|row| row.n.is_some_and(|n| n <= k)),
            _ => (format!("id IN (SELECT id + 1 FROM t WHERE part = {k})"), &|row| {
                rows.iter().any(|other| other.part == Some(k) && other.id + 1 == row.id)
            }),
        };
        (sql, rows.iter().filter(|row| holds(row)).map(|row| row.id).collect())
    }

    /// Makes a random change, and returns the statements that should make the same.
    fn step(&mut self, schema: &str) -> Vec<String> {
        let (new, (condition, ids), n) = (self.new_rows(), self.condition(), self.column.clone());
        let overwrite = |mode: &str, rest: String| {
            vec![
                format!("SET spark.sql.sources.partitionOverwriteMode={mode}"),
                format!("INSERT OVERWRITE t {rest}"),
            ]
        };
        let call = |procedure: &str, arguments: &str| {
            vec![format!("CALL ice.system.{procedure}(table => '{schema}.t', {arguments})")]
        };
        match if self.rows.len() < 8 { 0 } else { self.random.random_range(0..40) } {
            0..5 => {
                self.rows.extend(&new);
                vec![format!("INSERT INTO t {}", Self::select(&new))]
            }
            5..12 => {
                self.rows.retain(|row| !ids.contains(&row.id));
                vec![format!("DELETE FROM t WHERE {condition}")]
            }
            12..19 => {
                let part = self.maybe(3);
                for row in self.rows.iter_mut().filter(|row| ids.contains(&row.id)) {
                    (row.part, row.n) = (part, row.n.map(|n| n + 1));
                }
                vec![format!("UPDATE t SET part = {}, {n} = {n} + 1 WHERE {condition}", text(part))]
            }
            19..26 => {
                let source: Vec<Row> =
                    new.iter().map(|row| Row { id: row.id - 6, ..*row }).collect();
                for row in &source {
                    match self.rows.iter().position(|old| old.id == row.id) {
                        Some(at) if row.n.is_none() => drop(self.rows.remove(at)),
                        Some(at) => self.rows[at].n = row.n,
                        None => self.rows.push(*row),
                    }
                }
                vec![format!(
                    "MERGE INTO t USING ({}) s ON t.id = s.a WHEN MATCHED AND s.c IS NULL THEN DELETE WHEN MATCHED \
                     THEN UPDATE SET {n} = s.c WHEN NOT MATCHED THEN INSERT (id, part, {n}) VALUES (s.a, s.b, s.c)",
                    Self::select(&source)
                )]
            }
            26..28 => {
                self.rows.retain(|row| row.part != Some(1));
                self.rows.extend(new.iter().map(|row| Row { part: Some(1), ..*row }));
                overwrite(
                    "static",
                    format!("PARTITION (part = 1) SELECT a, c FROM ({}) s", Self::select(&new)),
                )
            }
            28..30 if self.has_one_spec => {
                self.rows.retain(|row| new[..2].iter().all(|new| new.part != row.part));
                self.rows.extend(&new[..2]);
                overwrite("dynamic", Self::select(&new[..2]))
            }
            30 => {
                self.rows.retain(|row| row.id % 2 == 0);
                overwrite("static", "SELECT * FROM t WHERE id % 2 = 0".into())
            }
            31 => {
                self.rows.clear();
                vec!["TRUNCATE TABLE t".into()]
            }
            32..34 => {
                (self.is_bucketed, self.has_one_spec) = (!self.is_bucketed, false);
                vec![format!(
                    "ALTER TABLE t {} PARTITION FIELD bucket(2, id)",
                    if self.is_bucketed { "ADD" } else { "DROP" }
                )]
            }
            34 => {
                self.column = format!("n{}", self.next_id);
                vec![format!("ALTER TABLE t RENAME COLUMN {n} TO {}", self.column)]
            }
            35 => {
                self.rows.iter_mut().for_each(|row| row.n = None);
                vec![
                    format!("ALTER TABLE t DROP COLUMN {n}"),
                    format!("ALTER TABLE t ADD COLUMN {n} int"),
                ]
            }
            36 => vec![
                format!("ALTER TABLE t ALTER COLUMN {n} TYPE bigint"),
                "ALTER TABLE t WRITE ORDERED BY id DESC".into(),
            ],
            37 => call("expire_snapshots", "older_than => TIMESTAMP '2100-01-01 00:00:00'"),
            _ => call("rewrite_data_files", "options => map('min-input-files', '2')"),
        }
    }
}

/// `LAKEWAY_TEST_SEED` picks other sequences.
async fn run(number: usize) {
    let (lake, (version, write_mode)) = (Lake::shared().await, MODES[number]);
    let seed = std::env::var("LAKEWAY_TEST_SEED").map_or(0, |seed| seed.parse().unwrap()) * 4
        + number as u64;
    let random = StdRng::seed_from_u64(seed);
    let mut model = Model {
        random,
        rows: Vec::new(),
        next_id: 10,
        column: "n".into(),
        is_bucketed: false,
        has_one_spec: true,
    };
    let properties =
        mode(version, write_mode).replace(')', ", 'commit.manifest.min-count-to-merge'='6')");
    lake.run(&[&format!("CREATE TABLE t (id bigint, part int, n int) USING iceberg PARTITIONED BY (part) {properties}")]).await;
    for _ in 0..STEPS {
        let (statements, by_spark) = (model.step(&lake.schema), model.random.random_bool(0.4));
        println!("{}: {statements:?}", if by_spark { "Spark" } else { "Lakeway" });
        if by_spark {
            lake.spark(&statements.iter().map(String::as_str).collect::<Vec<_>>()).await;
        } else {
            for statement in statements {
                lake.run(&[&statement.replace("CALL ice.", "CALL spark_catalog.")]).await;
            }
        }
        let expected = lines(
            model
                .rows
                .iter()
                .map(|row| vec![row.id.to_string(), text(row.part), text(row.n)])
                .collect(),
        );
        assert_eq!(lake.agree("SELECT * FROM t").await, expected, "seed {seed}");
        assert_eq!(value(&lake, "SELECT count(*) FROM t").await, expected.len().to_string());
    }
}

macro_rules! modes {
    ($($name:ident = $number:literal),*) => {$(
        #[tokio::test]
        #[ignore = "needs servers: use tests/run"]
        async fn $name() {
            run($number).await;
        }
    )*};
}

modes!(
    version_2_copy_on_write = 0,
    version_2_merge_on_read = 1,
    version_3_copy_on_write = 2,
    version_3_merge_on_read = 3
);
