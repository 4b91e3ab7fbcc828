//! Config files, scripts and site files, as people and their editors save them.

use lakeway_tests::server;

use crate::{Folder, closed_address, text};

const CONFIG: &str = "# The lake.
default-catalog = 'lake'

[catalogs.lake]  # embedded
provider = 'hybrid'
warehouse = 'data'

[policy]
require-lifecycle = true
";

const SCRIPT: &str = "-- It's a comment; with a semicolon.
SET spark.sql.session.timeZone = UTC;
CREATE TABLE t USING iceberg LIFECYCLE 7 /* days; not weeks */
AS SELECT '北京;' AS city;
SELECT * FROM t -- the end
";

const SITE: &str = "<?xml version='1.0'?>
<!-- Managed by hand. -->
<configuration>
<property>
<name>hive.metastore.uris</name>
<value>
thrift://ADDRESS/
</value>
</property>
</configuration>
";

fn as_saved(text: &str) -> [String; 6] {
    [
        text.into(),
        text.replace('\n', "\r\n"),
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
        text.replace('\n', " \t\n  "),
        format!("\n\n{}", text.replace('\n', "\n\n")),
        text.trim_end().into(),
    ]
}

#[test]
fn a_config_file_and_a_script_mean_the_same_however_they_are_saved() {
    let typed = CONFIG.replace("'hybrid'", "' HYBRID '").replace("'data'", "' ./data/ '");
    let configs = as_saved(CONFIG).into_iter().chain([typed]);
    for (config, script) in configs.zip(as_saved(SCRIPT).iter().cycle()) {
        let folder = Folder::new();
        folder.write("lake.toml", &config);
        folder.write("a.sql", script);
        let printed = folder.output(&["--config", "lake.toml", "--format", "csv", "-f", "a.sql"]);
        assert!(
            printed.ends_with("city\n北京;\n") && folder.has("data/t"),
            "{config:?}: {printed}"
        );
        folder.refuses(&["--config", "lake.toml", "-c", "CREATE TABLE u (n int)"], "LIFECYCLE");
    }
}

#[test]
fn a_site_file_leads_to_its_metastore_however_it_is_saved() {
    let (folder, address) = (Folder::new(), closed_address().to_string());
    for site in as_saved(&SITE.replace("ADDRESS", &address)) {
        folder.write("conf/hive-site.xml", &site);
        let output = folder.command(&["-c", "SHOW TABLES"]).env("HIVE_CONF_DIR", "conf/").output();
        let error = text(&output.unwrap().stderr);
        assert!(error.contains(&format!("thrift://{address}")), "{site:?}: {error}");
    }
}

#[test]
fn a_misspelt_name_in_any_section_is_told_its_nearest() {
    let folder = Folder::new();
    let grants = "grants = [{ user = 'a', on = '*', allow = ['select'] }]";
    let config = format!("{CONFIG}ctas = {{ prefix = 't', lifecycle-days = 1 }}\n{grants}");
    for (right, wrong) in [
        ("default-catalog", "default_catalog"),
        ("catalogs", "catalog"),
        ("provider", "Provider"),
        ("hybrid", "hybird"),
        ("warehouse", "warehose"),
        ("require-lifecycle", "require_lifecycle"),
        ("lifecycle-days", "lifecycle-day"),
        ("allow", "alow"),
        ("select", "selct"),
    ] {
        folder.write("lake.toml", config.replace(right, wrong));
        let words = format!("`{wrong}`; did you mean `{right}`");
        folder.refuses(&["--config", "lake.toml", "-c", "SHOW TABLES"], &words);
    }
}

#[test]
#[ignore = "needs servers: use tests/run"]
fn a_databases_password_is_in_no_output_or_trace() {
    for (name, provider) in [("MYSQL", "jdbc-mysql"), ("POSTGRES", "jdbc-postgresql")] {
        let [url, user, right] =
            ["", "_USER", "_PASSWORD"].map(|end| server(&format!("{name}{end}")));
        for (password, last_words) in
            [(right.as_str(), "does not exist"), ("hunter2", user.as_str())]
        {
            for login in [
                format!("jdbc-url = '{url}'\njdbc-user = '{user}'\njdbc-password = '{password}'"),
                format!("jdbc-url = '{url}?user={user}&password={password}'"),
            ] {
                let folder = Folder::new();
                folder.write("db.toml", format!("[catalogs.db]\nprovider = '{provider}'\n{login}"));
                let script =
                    "SET; SHOW ALL; SHOW CATALOGS; SHOW SCHEMAS; SELECT * FROM db.absent.t";
                let mut command = folder.command(&["--config", "db.toml", "-c", script]);
                let output = command.env("LAKEWAY_LOG", "trace").output().unwrap();
                let shown = text(&output.stdout) + &text(&output.stderr);
                let last =
                    shown.lines().rfind(|line| line.starts_with("error")).unwrap_or_default();
                assert!(last.contains(last_words), "{name}: {last}");
                assert_eq!(shown.lines().find(|line| line.contains(password)), None);
            }
        }
    }
}
