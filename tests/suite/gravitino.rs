//! Gravitino: identity, access, secrets, DDL and live catalogs.

mod access;
mod authentication;
mod databases;
mod ddl;
mod live;
mod load;
mod observe;
mod secrets;

use lakeway::datafusion::prelude::SessionContext;
use lakeway::gravitino::Plugin;
use lakeway::{Error, ErrorKind, Gravitino, LakeCatalog, LakeSql, Result};
use lakeway_tests::gravitino::{ADMIN, Metalake};
use lakeway_tests::{cells, lines, unique};

/// One user's session. In its statements, `$s` stands for the test's own schema.
struct Session {
    ctx: SessionContext,
    plugin: Plugin,
    schema: String,
}

impl Session {
    async fn start(gravitino: Gravitino, schema: &str) -> Result<Self> {
        let ctx = SessionContext::new();
        Ok(Self { plugin: gravitino.register(&ctx).await?, ctx, schema: schema.to_owned() })
    }

    async fn of(metalake: &Metalake, user: &str, schema: &str) -> Self {
        let gravitino = Gravitino::new(&metalake.uri, &metalake.name).with_user(user);
        Self::start(gravitino, schema).await.unwrap()
    }

    /// The owner's session, once it has made the test's schema in `catalog`.
    async fn admin(metalake: &Metalake, catalog: &str) -> Self {
        let session = Self::of(metalake, ADMIN, &unique("s")).await;
        session.rows(&format!("CREATE SCHEMA {catalog}.$s")).await;
        session
    }

    fn expand(&self, text: &str) -> String {
        text.replace("$s", &self.schema)
    }

    fn catalog(&self, name: &str) -> LakeCatalog {
        self.ctx.catalog(name).unwrap().downcast_ref::<LakeCatalog>().unwrap().clone()
    }

    async fn try_rows(&self, sql: &str) -> Result<Vec<String>> {
        Ok(lines(cells(&self.ctx.lake_sql(&self.expand(sql)).await?.collect().await?)))
    }

    async fn rows(&self, sql: &str) -> Vec<String> {
        self.try_rows(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    async fn run(&self, statements: &[&str]) {
        for sql in statements {
            self.rows(sql).await;
        }
    }

    /// The names of the tables that the user sees in the test's schema.
    async fn tables(&self, catalog: &str) -> Vec<String> {
        let rows = self.rows(&format!("SHOW TABLES IN {catalog}.$s")).await;
        rows.iter().map(|row| row.split('|').nth(1).unwrap().to_owned()).collect()
    }

    async fn refuses(&self, sql: &str, words: &str) -> Error {
        match self.try_rows(sql).await {
            Err(error) if error.to_string().contains(words) => error,
            other => panic!("{sql}: expected an error with `{words}`, got {other:?}"),
        }
    }

    async fn is_denied(&self, statements: &[&str]) {
        let mut wrong = Vec::new();
        for sql in statements {
            let outcome = self.try_rows(sql).await;
            if !outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Denied) {
                wrong.push(format!("{sql}: {outcome:?}"));
            }
        }
        assert!(wrong.is_empty(), "not denied: {wrong:#?}");
    }
}

fn kind<T>(outcome: Result<T, impl Into<Error>>) -> Option<ErrorKind> {
    outcome.err().map(|error| error.into().kind())
}

/// For a `test` that needs a process to itself. If this is not that process, runs it in one.
async fn is_alone(test: &str) -> bool {
    const ALONE: &str = "LAKEWAY_TEST_ALONE";
    if std::env::var_os(ALONE).is_some() {
        return true;
    }
    let mut command = tokio::process::Command::new(std::env::current_exe().unwrap());
    let command = command.args(["--ignored", "--show-output", test]).env(ALONE, "1");
    let printed = String::from_utf8(command.output().await.unwrap().stdout).unwrap();
    println!("{printed}");
    assert!(printed.contains("ok. 1 passed"));
    false
}
