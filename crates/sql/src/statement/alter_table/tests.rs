use datafusion::common::ScalarValue;
use lakeway_core::{Column, PartitionField, Position, RefKind, RefSpec, SortField, Transform};

use super::*;
use crate::language::Grammar;

fn parse(clause: &str) -> Result<Vec<TableChange>> {
    Grammar::of(&SessionContext::new())?.read(clause, changes)
}

fn path(dotted: &str) -> Vec<String> {
    dotted.split('.').map(String::from).collect()
}

#[test]
fn columns_change_at_any_depth() {
    use ColumnChange::*;
    let column = |dotted, change| TableChange::Column(path(dotted), change);
    let added = Column { comment: Some("why".into()), ..Column::new("z", "array<int>") };
    assert_eq!(
        parse("ADD COLUMNS (s.element.z array<int> COMMENT 'why' AFTER y)").unwrap(),
        [TableChange::AddColumn {
            parent: path("s.element"),
            column: added,
            position: Some(Position::After("y".into())),
        }]
    );
    assert_eq!(
        parse("ALTER COLUMN s.x TYPE bigint, b DROP NOT NULL").unwrap(),
        [column("s.x", SetType("bigint".into())), column("b", SetNullable(true))]
    );
    assert_eq!(
        parse("CHANGE a b int FIRST").unwrap(),
        [SetType("int".into()), Move(Position::First), Rename("b".into())].map(|c| column("a", c))
    );
    assert_eq!(
        parse("DROP COLUMNS IF EXISTS (a, s.x)").unwrap(),
        ["a", "s.x"].map(|name| column(name, Drop { if_exists: true }))
    );
}

#[test]
fn partitioning_and_order_take_transforms_of_nested_fields() {
    let day = PartitionField { column: "s.at".into(), transform: Transform::Day };
    assert_eq!(
        parse("REPLACE PARTITION FIELD old WITH days(s.at) AS day").unwrap(),
        [
            TableChange::DropPartitionField(PartitionField::identity("old")),
            TableChange::AddPartitionField(day.clone(), Some("day".into())),
        ]
    );
    assert_eq!(
        parse("WRITE LOCALLY ORDERED BY day(s.at) DESC, id").unwrap(),
        [TableChange::SetWriteOrder(vec![
            SortField { term: day, descending: true, nulls_first: false },
            SortField {
                term: PartitionField::identity("id"),
                descending: false,
                nulls_first: true
            },
        ])]
    );
}

#[test]
fn a_partitions_values_are_text() {
    let values = vec![
        ("n".into(), "-1".into()),
        ("d".into(), "2024-01-01".into()),
        ("s".into(), ScalarValue::Utf8(None)),
    ];
    assert_eq!(
        parse("DROP IF EXISTS PARTITION (n = -1, d = DATE '2024-01-01', s = NULL) PURGE").unwrap(),
        [TableChange::DropPartition { values, if_exists: true, purge: true }]
    );
}

#[test]
fn a_branch_keeps_its_case_and_retention() {
    let clause = "CREATE OR REPLACE BRANCH Audit AS OF VERSION 7 RETAIN 1 HOURS \
                  WITH SNAPSHOT RETENTION 3 SNAPSHOTS 2 MINUTES";
    let spec = RefSpec {
        kind: RefKind::Branch,
        name: "Audit".into(),
        create: true,
        replace: true,
        if_not_exists: false,
        snapshot_id: Some(7),
        max_ref_age_ms: Some(3_600_000),
        min_snapshots_to_keep: Some(3),
        max_snapshot_age_ms: Some(120_000),
    };
    assert_eq!(parse(clause).unwrap(), [TableChange::SetRef(spec)]);
}

#[test]
fn mistakes_are_named() {
    for (clause, words) in [
        ("SET LOCATION '/x'", "SET LOCATION in ALTER TABLE is not supported"),
        ("ADD COLUMN x int DEFAULT 1", "DEFAULT in ADD COLUMN"),
        ("ADD PARTITION (a)", "needs a value for `a`"),
        ("DROP PARTITION (a = 1, A = 2)", "names `a` twice"),
        ("DROP PARTITION (a = 1),", "Expected: PARTITION"),
        ("CREATE TAG t RETAIN 99999999999999999 DAYS", "too large"),
        ("CREATE TAG t WITH SNAPSHOT RETENTION 1 DAYS", "found: WITH"),
    ] {
        let error = parse(clause).unwrap_err().to_string();
        assert!(error.contains(words), "{clause}: {error}");
    }
}
