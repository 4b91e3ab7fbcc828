//! What an interceptor is told of a statement.

use std::fmt::{self, Display};

use lakeway_core::{
    Action, Procedure, SchemaChange, SchemaSpec, TableChange, TableName, TableSpec,
};

/// A statement, with its names resolved. Its fields can be amended, and the statement then does
/// what they say. Each is filled only by statements on Lakeway's catalogs.
#[derive(Debug, Clone, Default)]
pub struct Request {
    /// The table or view that it creates or replaces.
    pub definition: Option<TableSpec>,
    /// What it alters in a table or a view.
    pub changes: Vec<TableChange>,
    /// The schema that it creates.
    pub schema: Option<SchemaSpec>,
    /// What it alters in a schema.
    pub schema_change: Option<SchemaChange>,
    /// The procedure that it calls.
    pub procedure: Option<Procedure>,
    pub(super) kind: StatementKind,
    pub(super) user: Option<String>,
    pub(super) inputs: Vec<ObjectName>,
    pub(super) outputs: Vec<(Action, ObjectName)>,
    pub(super) paths: Vec<String>,
    pub(crate) setting: Option<String>,
}

impl Request {
    /// What sort of statement it is.
    pub fn kind(&self) -> StatementKind {
        self.kind
    }

    /// The session's [user](crate::set_user).
    pub fn user(&self) -> Option<&str> {
        self.user.as_deref()
    }

    /// What it reads or describes, each once: stored views, and the tables behind any view,
    /// subquery or CTE. A branch, a metadata table or an earlier version counts as its table.
    pub fn inputs(&self) -> &[ObjectName] {
        &self.inputs
    }

    /// What it creates, modifies or drops.
    pub fn outputs(&self) -> &[(Action, ObjectName)] {
        &self.outputs
    }

    /// The first of its outputs, which is the one that the statement is about.
    pub fn target(&self) -> Option<&ObjectName> {
        self.outputs.first().map(|(_, name)| name)
    }

    /// The paths that it reads or writes outside of any lake table. A table function that the
    /// application has added may take one, and is listed as `name()`.
    pub fn paths(&self) -> &[String] {
        &self.paths
    }

    /// The key that it sets or resets.
    pub fn setting(&self) -> Option<&str> {
        self.setting.as_deref()
    }
}

/// The full name of a table, a view or a schema.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectName {
    /// The catalog, by its own name.
    pub catalog: String,
    /// The schema, in the case that the statement gave it.
    pub schema: String,
    /// Likewise the table or view; `None` for the schema itself.
    pub table: Option<String>,
}

impl ObjectName {
    /// The name of a schema.
    pub fn schema(catalog: &str, schema: &str) -> Self {
        Self { catalog: catalog.to_owned(), schema: schema.to_owned(), table: None }
    }

    /// The name of a table or a view.
    pub fn table(catalog: &str, name: &TableName) -> Self {
        Self { table: Some(name.table.clone()), ..Self::schema(catalog, &name.schema) }
    }
}

impl Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.catalog, self.schema)?;
        self.table.iter().try_for_each(|table| write!(f, ".{table}"))
    }
}

macro_rules! kinds {
    ($($(#[$attribute:meta])* $kind:ident => $name:literal,)*) => {
        /// The sorts of statement.
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum StatementKind {
            $($(#[$attribute])* $kind,)*
        }

        impl StatementKind {
            /// Its name in a log, such as `create_table`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => $name,)*
                }
            }
        }
    };
}

kinds! {
    /// One that could not be parsed.
    #[default]
    Unknown => "unknown",
    /// A query, or `EXECUTE`.
    Query => "query",
    /// `EXPLAIN`, but for `EXPLAIN ANALYZE` of a write, which is that write.
    Explain => "explain",
    /// `DESCRIBE`.
    Describe => "describe",
    /// `SHOW`, or `SET` with no value.
    Show => "show",
    /// `INSERT INTO`.
    Insert => "insert",
    /// `INSERT OVERWRITE`.
    Overwrite => "overwrite",
    /// `DELETE`.
    Delete => "delete",
    /// `UPDATE`.
    Update => "update",
    /// `MERGE`.
    Merge => "merge",
    /// `TRUNCATE`.
    Truncate => "truncate",
    /// `COPY`.
    Copy => "copy",
    /// `CREATE SCHEMA`.
    CreateSchema => "create_schema",
    /// `CREATE TABLE` or `REPLACE TABLE`.
    CreateTable => "create_table",
    /// The same, from a query into a lake catalog.
    CreateTableAs => "create_table_as",
    /// `CREATE VIEW`, temporary or not, and `ALTER VIEW ... AS`.
    CreateView => "create_view",
    /// `ALTER SCHEMA`.
    AlterSchema => "alter_schema",
    /// `ALTER TABLE`, `ALTER VIEW`, `COMMENT ON` and `MSCK REPAIR`.
    AlterTable => "alter_table",
    /// `DROP SCHEMA`.
    DropSchema => "drop_schema",
    /// `DROP TABLE`.
    DropTable => "drop_table",
    /// `DROP VIEW`.
    DropView => "drop_view",
    /// `ANALYZE TABLE`.
    Analyze => "analyze",
    /// `CALL`.
    Call => "call",
    /// `USE`.
    Use => "use",
    /// `SET` or `RESET` of a key that bears only on how statements run.
    Set => "set",
    /// Any other `SET` or `RESET`, and what defines a catalog or a function.
    Configure => "configure",
    /// Another of DataFusion's statements, such as `PREPARE`.
    Other => "other",
}
