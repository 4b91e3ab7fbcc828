//! Every type, read and written back.

use super::Fixture;

/// For each column: its type, a value in the database's SQL, and that value here.
async fn round_trip(server: &str, columns: &[(&str, &str, &str)]) {
    let list = |part: &dyn Fn(usize) -> String, between| {
        (0..columns.len()).map(part).collect::<Vec<_>>().join(between)
    };
    let definition = list(&|at| format!("c{at} {}", columns[at].0), ", ");
    let (values, nulls) = (list(&|at| columns[at].1.into(), ", "), list(&|_| "NULL".into(), ", "));
    let setup = format!(
        "CREATE TABLE t ({definition}); CREATE TABLE copied ({definition}); INSERT INTO t VALUES ({values}), ({nulls})"
    );
    let types = "CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE DOMAIN price AS numeric(5,2);";
    let setup = if server == "POSTGRES" { types.to_owned() + &setup } else { setup };
    let Fixture { lake, .. } = Fixture::new(server, "", &setup).await;
    lake.run(&["INSERT INTO copied SELECT * FROM t"]).await;
    for table in ["t", "copied"] {
        let mut expected = [list(&|at| columns[at].2.into(), "|"), list(&|_| "NULL".into(), "|")];
        expected.sort();
        assert_eq!(lake.rows(&format!("SELECT * FROM {table}")).await, expected, "{table}");
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn mysql() {
    let columns = [
        ("boolean", "2", "true"),
        ("bit(1)", "0", "false"),
        ("tinyint", "-128", "-128"),
        ("tinyint unsigned", "255", "255"),
        ("smallint unsigned", "65535", "65535"),
        ("mediumint(8) zerofill", "5", "5"),
        ("int unsigned", "4294967295", "4294967295"),
        ("bigint", "-9223372036854775808", "-9223372036854775808"),
        ("bigint unsigned", "18446744073709551615", "18446744073709551615"),
        (
            "decimal(38,10)",
            "-1234567890123456789012345678.05",
            "-1234567890123456789012345678.0500000000",
        ),
        ("decimal(65,30)", "1.5", "1.500000000000000000"),
        ("float", "1.2345678", "1.2345678"),
        ("double", "1.7976931348623157e308", "1.7976931348623157e308"),
        ("year", "2024", "2024"),
        ("date", "'1000-01-01'", "1000-01-01"),
        ("datetime(6)", "'9999-12-31 23:59:59.999999'", "9999-12-31 23:59:59.999999"),
        ("timestamp(3) NULL", "'2024-01-02 03:04:05.5+05:30'", "2024-01-01 21:34:05.5"),
        ("time(6)", "'23:59:59.000001'", "23:59:59.000001"),
        ("char(5)", "'a '", "a"),
        ("varchar(9) CHARACTER SET latin1", "'é'", "é"),
        ("text", r"'😀''\\ \0'", "😀'\\ \0"),
        ("enum('b', 'a')", "'a'", "a"),
        ("set('x', 'y')", "'y,x'", "x,y"),
        ("json", r#"'{"a": [1, "\\n"]}'"#, r#"{"a": [1, "\n"]}"#),
        ("varbinary(4)", "X'0027'", "\0'"),
        ("bit(16)", "X'0041'", "\0A"),
        ("blob", "''", ""),
    ];
    round_trip("MYSQL", &columns).await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn postgres() {
    let columns = [
        ("boolean", "true", "true"),
        ("smallint", "-32768", "-32768"),
        ("bigint", "9223372036854775807", "9223372036854775807"),
        ("numeric(38,2)", "-0.05", "-0.05"),
        ("numeric(3,-2)", "1200", "1200"),
        ("numeric", "2.0 / 3", "0.666666666666666667"),
        ("price", "1.5", "1.50"),
        ("real", "1.2345678", "1.2345678"),
        ("real", "'NaN'", "NaN"),
        ("float8", "'-Infinity'", "-Infinity"),
        ("date", "'0001-01-01'", "0001-01-01"),
        ("timestamp", "'9999-12-31 23:59:59.999999'", "9999-12-31 23:59:59.999999"),
        ("timestamptz", "'2024-01-02 03:04:05.5+05:30'", "2024-01-01 21:34:05.5"),
        ("time", "'23:59:59.000001'", "23:59:59.000001"),
        ("interval", "'1 mon 2 days'", "1 mon 2 days"),
        ("char(3)", "'a'", "a  "),
        ("text", r"'😀''\'", "😀'\\"),
        ("mood", "'ok'", "ok"),
        ("uuid", "'A0EEBC999C0B4EF8BB6D6BB9BD380A11'", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
        ("json", r#"'{"b":1, "a":2}'"#, r#"{"b":1, "a":2}"#),
        ("jsonb", r#"'{"b":1, "a":2}'"#, r#"{"a": 2, "b": 1}"#),
        ("bytea", r"'\x0027'", "\0'"),
        ("int[]", "'{1,NULL}'", "[1, null]"),
        ("text[]", r#"ARRAY['a"\,', 'NULL']"#, r#"[a"\,, NULL]"#),
        ("numeric(4,1)[]", "'{1}'", "[1.0]"),
        ("timestamptz[]", "'{2024-01-01 00:00:00+01}'", "[2023-12-31 23:00:00]"),
        ("boolean[]", "'{}'", "[]"),
    ];
    round_trip("POSTGRES", &columns).await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn what_cannot_be_read_fails_only_the_queries_that_use_it() {
    let odd = [
        ("MYSQL", "a time, b decimal(65,0), c date", "'838:00:00', 1e60, '2024-00-00'"),
        ("POSTGRES", "a numeric, b int[], c date", "'NaN', '{{1}}', '0044-03-15 BC'"),
    ];
    for (server, columns, values) in odd {
        let lenient = if server == "MYSQL" { "SET sql_mode = '';" } else { "" };
        let setup = format!(
            "{lenient} CREATE TABLE t (id int, place point, {columns}); INSERT INTO t VALUES (1, point(1, 2), {values})"
        );
        let Fixture { lake, .. } = Fixture::new(server, "", &setup).await;
        lake.run(&["INSERT INTO t (id) VALUES (2)"]).await;
        assert_eq!(lake.rows("SELECT id FROM t").await, ["1", "2"]);
        assert!(lake.rows("DESCRIBE t").await.iter().any(|row| row.starts_with("place|point")));
        for sql in [
            "SELECT * FROM t",
            "SELECT id FROM t WHERE place IS NULL",
            "INSERT INTO t (place) VALUES ('x')",
        ] {
            lake.refuses(sql, "column `place` has the type point").await;
        }
        for column in ["a", "b", "c"] {
            lake.refuses(&format!("SELECT {column} FROM t"), &format!("column `{column}`")).await;
        }
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn the_urls_options_decide_what_zero_dates_and_flags_are() {
    let setup = "SET sql_mode = ''; CREATE TABLE t (flag tinyint(1), d date NOT NULL, ts timestamp NOT NULL);
        INSERT INTO t VALUES (2, '0000-00-00', 0), (3, '2024-01-00', 0), (4, '2024-01-01', '2024-01-01')";
    let Fixture { lake, .. } = Fixture::new("MYSQL", "", setup).await;
    lake.refuses("SELECT count(*) FROM t WHERE d < '2025-01-01'", "zeroDateTimeBehavior").await;
    let options = "?zeroDateTimeBehavior=CONVERT_TO_NULL&tinyInt1isBit=false";
    let Fixture { lake, .. } = Fixture::new("MYSQL", options, setup).await;
    assert_eq!(lake.rows("SELECT * FROM t WHERE d IS NULL").await, ["2|NULL|NULL", "3|NULL|NULL"]);
    assert_eq!(
        lake.rows("SELECT flag FROM t WHERE d < '2025-01-01' OR ts < '2025-01-01'").await,
        ["4"]
    );
}
