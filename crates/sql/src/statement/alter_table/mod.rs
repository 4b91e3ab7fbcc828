//! `ALTER TABLE` and `ALTER VIEW`, and what stands for them: `COMMENT ON` and `MSCK REPAIR`.

mod columns;
mod refs;
#[cfg(test)]
mod tests;

use datafusion::error::Result;
use datafusion::prelude::{DataFrame, SessionContext};
use lakeway_core::{Action, Catalog, ColumnChange, Error, Lifecycle, TableChange, TableName};

use super::store_view::StoreView;
use super::{Statement, lake_table};
use crate::intercept::{ObjectName, Run, StatementKind, route};
use crate::names::{CatalogRef, LakeTable, Scope};
use crate::output;
use crate::syntax::Syntax;
use crate::table_grammar::{sort_field, term};

const UNSUPPORTED_CLAUSES: [&str; 12] = [
    "ADD CONSTRAINT",
    "CLUSTER BY",
    "CLUSTERED BY",
    "DROP CONSTRAINT",
    "DROP IDENTIFIER FIELDS",
    "PARTITION",
    "REPLACE COLUMNS",
    "SET FILEFORMAT",
    "SET IDENTIFIER FIELDS",
    "SET LOCATION",
    "SET SERDE",
    "SET SERDEPROPERTIES",
];

pub(crate) struct AlterTable {
    table: LakeTable,
    is_view: bool,
    changes: Vec<TableChange>,
}

impl AlterTable {
    pub(super) fn parse(
        ctx: &SessionContext,
        syntax: &mut Syntax,
        sql: &str,
    ) -> Result<Option<Statement>> {
        if syntax.eat("COMMENT ON COLUMN") {
            let mut name = syntax.name()?;
            let column = name.split_off(name.len() - 1);
            if name.is_empty() {
                Err(Error::invalid("COMMENT ON COLUMN needs table.column"))?;
            }
            let Some(table) = super::named_lake_table(ctx, &name)? else { return Ok(None) };
            let change = ColumnChange::SetComment(syntax.comment()?.unwrap_or_default());
            let changes = vec![TableChange::Column(column, change)];
            return Ok(Some(Statement::AlterTable(Self { table, is_view: false, changes })));
        }
        let starts =
            ["ALTER TABLE", "ALTER VIEW", "COMMENT ON TABLE", "MSCK REPAIR TABLE", "REPAIR TABLE"];
        let Some(start) = starts.into_iter().find(|start| syntax.eat(start)) else {
            return Ok(None);
        };
        let Some(table) = lake_table(ctx, syntax)? else { return Ok(None) };
        let changes = match start {
            "ALTER TABLE" | "ALTER VIEW" if syntax.eat("RENAME TO") => {
                vec![TableChange::Rename(new_name(ctx, &table, syntax.name()?)?)]
            }
            "ALTER VIEW" if syntax.eat("AS") => {
                let view = StoreView::redefine(table, syntax, sql)?;
                return Ok(Some(Statement::StoreView(Box::new(view))));
            }
            "ALTER TABLE" => changes(syntax)?,
            "ALTER VIEW" => match properties(syntax)? {
                Some(change) => vec![change],
                None => {
                    syntax.expected("RENAME TO, SET TBLPROPERTIES, UNSET TBLPROPERTIES or AS")?
                }
            },
            "COMMENT ON TABLE" => vec![match syntax.comment()? {
                Some(text) => TableChange::SetProperties([("comment".into(), text)].into()),
                None => TableChange::RemoveProperties(vec!["comment".into()]),
            }],
            _ => vec![repair(syntax)],
        };
        Ok(Some(Statement::AlterTable(Self { table, is_view: start == "ALTER VIEW", changes })))
    }

    pub(super) async fn run(self, run: &Run<'_>) -> Result<DataFrame> {
        let ctx = run.ctx;
        run.set_kind(StatementKind::AlterTable);
        run.note(Action::Modify, self.table.full_name());
        for change in &self.changes {
            if let TableChange::Rename(to) = change {
                run.note(Action::Create, ObjectName::table(self.table.catalog.name(), to));
            }
        }
        let changes = run.admit_with(|it| it.changes = self.changes).await?.changes;
        if self.is_view {
            super::expect_kind(&self.table, true, "ALTER").await?;
        }
        self.table.catalog.alter_table(&self.table.name, changes).await?;
        output::nothing(ctx)
    }
}

/// As in Spark, a short name stays in the table's own schema and catalog.
fn new_name(ctx: &SessionContext, table: &LakeTable, parts: Vec<String>) -> Result<TableName> {
    match parts.as_slice() {
        [name] => return Ok(TableName::new(&table.name.schema, name)),
        [schema, name]
            if CatalogRef::find(ctx, schema)?.is_none() && route(ctx, schema).is_none() =>
        {
            return Ok(TableName::new(schema, name));
        }
        _ => {}
    }
    match Scope::current(ctx).table(ctx, &parts)?.in_lake() {
        Some(new) if new.catalog.name() == table.catalog.name() => Ok(new.name),
        _ => {
            Err(Error::invalid(format!("`{table}` cannot be renamed into another catalog")).into())
        }
    }
}

fn repair(syntax: &mut Syntax) -> TableChange {
    let modes = [("ADD", true, false), ("DROP", false, true), ("SYNC", true, true)];
    let given = modes.into_iter().find(|(mode, ..)| syntax.eat(&format!("{mode} PARTITIONS")));
    let (_, add, drop) = given.unwrap_or(modes[0]);
    TableChange::RepairPartitions { add, drop }
}

/// What follows `ALTER TABLE name`, but for `RENAME TO`.
fn changes(syntax: &mut Syntax) -> Result<Vec<TableChange>> {
    syntax.refuse(&UNSUPPORTED_CLAUSES, "ALTER TABLE")?;
    if syntax.eat("SET LIFECYCLE") {
        return Ok(vec![TableChange::SetProperties([syntax.lifecycle()?].into())]);
    }
    if let Some(change) = properties(syntax)? {
        return Ok(vec![change]);
    }
    for clause in [partition_fields, partitions, write_order, refs::changes, columns::changes] {
        if let Some(changes) = clause(syntax)? {
            return Ok(changes);
        }
    }
    syntax.expected(
        "ADD, ALTER, CREATE, DROP, RECOVER, RENAME, REPLACE, SET, UNSET or WRITE, and its object",
    )
}

fn properties(syntax: &mut Syntax) -> Result<Option<TableChange>> {
    Ok(if syntax.eat("SET TBLPROPERTIES") {
        let properties = syntax.properties()?;
        Lifecycle::of(&properties)?;
        Some(TableChange::SetProperties(properties))
    } else if syntax.eat_any(&["UNSET TBLPROPERTIES IF EXISTS", "UNSET TBLPROPERTIES"]) {
        Some(TableChange::RemoveProperties(syntax.list(Syntax::property_key)?))
    } else {
        None
    })
}

fn partition_fields(syntax: &mut Syntax) -> Result<Option<Vec<TableChange>>> {
    let add = |syntax: &mut Syntax| -> Result<TableChange> {
        let field = term(syntax)?;
        let name = syntax.eat("AS").then(|| syntax.identifier()).transpose()?;
        Ok(TableChange::AddPartitionField(field, name))
    };
    Ok(if syntax.eat("ADD PARTITION FIELD") {
        Some(vec![add(syntax)?])
    } else if syntax.eat("DROP PARTITION FIELD") {
        Some(vec![TableChange::DropPartitionField(term(syntax)?)])
    } else if syntax.eat("REPLACE PARTITION FIELD") {
        let old = TableChange::DropPartitionField(term(syntax)?);
        syntax.expect("WITH")?;
        Some(vec![old, add(syntax)?])
    } else {
        None
    })
}

fn partitions(syntax: &mut Syntax) -> Result<Option<Vec<TableChange>>> {
    if syntax.eat("RECOVER PARTITIONS") {
        return Ok(Some(vec![TableChange::RepairPartitions { add: true, drop: false }]));
    }
    let values = |syntax: &mut Syntax| match syntax.at("PARTITION") {
        true => syntax.partition_values(),
        false => syntax.expected("PARTITION"),
    };
    if syntax.at("ADD PARTITION") || syntax.at("ADD IF NOT EXISTS PARTITION") {
        syntax.expect("ADD")?;
        let if_not_exists = syntax.eat("IF NOT EXISTS");
        let mut changes = Vec::new();
        while !syntax.at_end() {
            let values = values(syntax)?;
            let location = syntax.eat("LOCATION").then(|| syntax.location()).transpose()?;
            changes.push(TableChange::AddPartition { values, location, if_not_exists });
        }
        return Ok(Some(changes));
    }
    if syntax.at("DROP PARTITION") || syntax.at("DROP IF EXISTS PARTITION") {
        syntax.expect("DROP")?;
        let if_exists = syntax.eat("IF EXISTS");
        let dropped = syntax.separated(",", values)?;
        let purge = syntax.eat("PURGE");
        let change = |values| TableChange::DropPartition { values, if_exists, purge };
        return Ok(Some(dropped.into_iter().map(change).collect()));
    }
    Ok(None)
}

/// As in Spark, the clause also says how a cluster spreads the rows among its writers.
fn write_order(syntax: &mut Syntax) -> Result<Option<Vec<TableChange>>> {
    if !syntax.eat("WRITE") {
        return Ok(None);
    }
    let mut by_partition = syntax.eat("DISTRIBUTED BY PARTITION");
    let (order, mode) = if syntax.eat("LOCALLY ORDERED BY") {
        (syntax.loose_list(sort_field)?, None)
    } else if syntax.eat("ORDERED BY") {
        (syntax.loose_list(sort_field)?, Some("range"))
    } else if syntax.eat("UNORDERED") || by_partition {
        (Vec::new(), Some("none"))
    } else {
        return syntax.expected("ORDERED BY, UNORDERED or DISTRIBUTED BY PARTITION");
    };
    by_partition = by_partition || syntax.eat("DISTRIBUTED BY PARTITION");
    let mode = if by_partition { Some("hash") } else { mode };
    let set = |mode: &str| {
        TableChange::SetProperties([("write.distribution-mode".into(), mode.into())].into())
    };
    Ok(Some([TableChange::SetWriteOrder(order)].into_iter().chain(mode.map(set)).collect()))
}
