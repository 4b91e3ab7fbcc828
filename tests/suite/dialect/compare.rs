//! Runs the files of `cases` in Lakeway and in Spark, with ANSI mode and without.
//!
//! A line is one case. `ansi: ` in front says that it is an error in ANSI mode, and `legacy: ` that it
//! is one without.

use std::collections::BTreeMap;
use std::path::Path;

use lakeway_tests::{Lake, spark};

use super::in_spark_dialect;

/// How many cases Spark gets in one statement.
const BATCH: usize = 100;

fn read(file: &str) -> Vec<String> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("suite/dialect/cases").join(file);
    let text = std::fs::read_to_string(path).unwrap();
    text.lines()
        .filter(|line| !line.is_empty() && !line.starts_with("--"))
        .map(Into::into)
        .collect()
}

/// A statement whose rows are each the number of one of `cases` and some text.
type Combine = fn(&[(usize, &str)]) -> String;

fn expressions(cases: &[(usize, &str)]) -> String {
    let cell = |(at, case): &(usize, &str)| {
        format!("{at}, concat(typeof({case}), ' ', nvl(CAST({case} AS string), 'NULL'))")
    };
    format!("SELECT explode(map({}))", cases.iter().map(cell).collect::<Vec<_>>().join(", "))
}

fn queries(cases: &[(usize, &str)]) -> String {
    let rows = |(at, case): &(usize, &str)| {
        format!("SELECT {at}, CAST(struct(*) AS string) FROM ({case})")
    };
    cases.iter().map(rows).collect::<Vec<_>>().join(" UNION ALL ")
}

/// What each case gives in Spark. A batch that fails is halved until the cause is found.
async fn ask_spark(
    setup: &[&str],
    cases: &[(usize, &str)],
    combine: Combine,
) -> BTreeMap<usize, Result<Vec<String>, String>> {
    let (mut answers, mut batches) = (BTreeMap::new(), cases.chunks(BATCH).collect::<Vec<_>>());
    while let Some(batch) = batches.pop() {
        match (spark::try_run(&[setup, &[combine(batch).as_str()][..]].concat()).await, batch) {
            (Ok(rows), _) => answers.extend(batch.iter().map(|(at, _)| {
                (
                    *at,
                    Ok(rows
                        .iter()
                        .filter(|row| row.starts_with(&format!("{at}|")))
                        .cloned()
                        .collect()),
                )
            })),
            (Err(error), [(at, _)]) => drop(answers.insert(*at, Err(error))),
            (Err(_), _) => batches.extend(batch.chunks(batch.len().div_ceil(2))),
        }
    }
    answers
}

async fn compare(file: &str, combine: Combine, ansi: bool) {
    let (lines, mode) = (read(file), format!("SET spark.sql.ansi.enabled = {ansi}"));
    let (setup, lines): (Vec<&str>, Vec<&str>) = lines
        .iter()
        .map(String::as_str)
        .partition(|line| line.starts_with("SET ") || line.starts_with("CREATE "));
    let setup = [&[mode.as_str()][..], &setup[..]].concat();
    let lake = in_spark_dialect(Lake::embedded().await).await;
    lake.run(&setup).await;

    let (mut good, mut bad) = (Vec::new(), Vec::new());
    for (at, line) in lines.into_iter().enumerate() {
        match (line.strip_prefix("ansi: "), line.strip_prefix("legacy: ")) {
            (Some(case), _) => if ansi { &mut bad } else { &mut good }.push((at, case)),
            (_, Some(case)) => if ansi { &mut good } else { &mut bad }.push((at, case)),
            _ => good.push((at, line)),
        }
    }
    let mut expected = ask_spark(&setup, &good, combine).await;
    for case in &bad {
        expected.extend(ask_spark(&setup, &[*case], combine).await);
    }
    let mut differences = Vec::new();
    for case in good.iter().chain(&bad) {
        match (lake.try_rows(&combine(&[*case])).await, &expected[&case.0]) {
            (Ok(ours), Ok(theirs)) if ours == *theirs && good.contains(case) => {}
            (Err(_), Err(_)) if bad.contains(case) => {}
            (ours, theirs) => {
                let ours = ours.map_err(|error| error.to_string());
                let [ours, theirs] = [&ours, theirs].map(|answer| format!("{answer:?}"));
                differences
                    .push(format!("{}\n  Lakeway: {ours:.400}\n  Spark:   {theirs:.400}", case.1));
            }
        }
    }
    assert!(
        !good.is_empty() && differences.is_empty(),
        "{file}, {mode}:\n{}",
        differences.join("\n")
    );
}

macro_rules! cases {
    ($($name:ident: $file:literal, $combine:ident, $ansi:literal;)*) => {$(
        #[tokio::test]
        #[ignore = "needs servers: use tests/run"]
        async fn $name() {
            compare($file, $combine, $ansi).await;
        }
    )*};
}

cases! {
    operators_in_ansi_mode: "operators.txt", expressions, true;
    operators_without_ansi_mode: "operators.txt", expressions, false;
    functions_in_ansi_mode: "functions.txt", expressions, true;
    functions_without_ansi_mode: "functions.txt", expressions, false;
    times_in_a_zone_with_summer_time: "times.txt", expressions, true;
    times_without_ansi_mode: "times.txt", expressions, false;
    clauses: "clauses.txt", queries, true;
    aggregates_and_windows: "aggregates.txt", queries, true;
    subqueries: "subqueries.txt", queries, false;
}

#[test]
fn every_function_is_compared_and_documented() {
    let files = ["operators", "functions", "times", "clauses", "aggregates", "subqueries"];
    let cases = files.map(|file| read(&format!("{file}.txt")).join("\n")).join("\n");
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/dialect.md"))
            .unwrap();
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let is_called = |name: &str| {
        cases.match_indices(&format!("{name}(")).any(|(at, _)| !cases[..at].ends_with(is_word))
    };
    let names = lakeway_dialect::function_names().into_iter();
    let missing: Vec<_> =
        names.filter(|name| !is_called(name) || !manual.contains(&format!("`{name}`"))).collect();
    assert_eq!(missing, [""; 0]);
}
