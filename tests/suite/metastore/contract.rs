//! What both metastores must do alike.

use std::fs;
use std::time::Duration;

use futures::future::join_all;
use lakeway_core::ErrorKind::{AlreadyExists, Conflict, Invalid, NotFound};
use lakeway_core::TableName;
use lakeway_metastore::{
    Database, Disposal, FieldSchema, NULL_PARTITION, Parameters, Partition, SerDe, Skew,
    SortColumn, StorageDescriptor, Table, TableType, default_table_location, partition_name,
    partition_values,
};

use super::{Fixture, kind};

macro_rules! on_both {
    ($($case:ident),* $(,)?) => {
        mod embedded {$(
            #[tokio::test]
            async fn $case() {
                super::$case(super::Fixture::embedded().await).await;
            }
        )*}
        mod thrift {$(
            #[tokio::test]
            #[ignore = "needs servers: use tests/run"]
            async fn $case() {
                super::$case(super::Fixture::thrift().await).await;
            }
        )*}
    };
}

on_both! {
    databases_come_and_go,
    tables_come_and_go,
    what_is_missing_is_not_found,
    bad_names_are_refused,
    altering_keeps_every_other_field,
    altering_checks_the_expected_parameter,
    only_managed_tables_take_their_files_along,
    renaming_moves_only_a_managed_tables_folder,
    partitions_keep_odd_values,
    more_partitions_than_fit_a_batch,
    a_lock_excludes_others_until_released,
    a_dropped_lock_or_wait_holds_nothing,
    locked_updates_are_never_lost,
}

async fn databases_come_and_go(f: Fixture) {
    let name = format!("{}_b", f.database);
    let database = Database {
        name: name.to_uppercase(),
        description: Some("说明".into()),
        parameters: [("team".into(), "web".into())].into(),
        ..Database::default()
    };
    f.metastore.create_database(database.clone()).await.unwrap();
    assert_eq!(kind(f.metastore.create_database(database.clone()).await), AlreadyExists);

    let stored = f.metastore.get_database(&name.to_uppercase()).await.unwrap();
    assert!(stored.location.as_ref().unwrap().ends_with(&format!("/{name}.db")), "{stored:?}");
    let owner = Some(f.metastore.user().to_owned());
    assert_eq!(
        Database { location: None, ..stored },
        Database { name: name.clone(), owner, ..database }
    );
    let listed = f.metastore.list_databases().await.unwrap();
    assert!(listed.contains(&name) && listed.contains(&"default".into()) && listed.is_sorted());

    for parameters in [[("tier".into(), "1".into())].into(), Parameters::new()] {
        f.metastore.alter_database(&name, parameters.clone()).await.unwrap();
        let altered = f.metastore.get_database(&name).await.unwrap();
        assert_eq!((altered.parameters, altered.description), (parameters, Some("说明".into())));
    }

    f.metastore.drop_database(&name).await.unwrap();
    assert_eq!(kind(f.metastore.get_database(&name).await), NotFound);
    assert_eq!(kind(f.metastore.drop_database("default").await), Invalid);
    f.create(f.table("t")).await;
    assert_eq!(kind(f.metastore.drop_database(&f.database).await), Invalid);
}

async fn tables_come_and_go(f: Fixture) {
    let mut table = f.table("Orders");
    table.storage.columns = vec![FieldSchema::new("userId", "struct<Inner:int>")];
    let stored = f.create(table.clone()).await;
    assert_eq!(kind(f.metastore.create_table(table).await), AlreadyExists);
    assert_eq!(stored.name, "orders");
    assert_eq!(stored.storage.columns, [FieldSchema::new("userid", "struct<Inner:int>")]);
    assert_eq!(stored.owner.as_deref(), Some(f.metastore.user()));
    assert!(stored.create_time > 0);
    let usual = default_table_location(f.metastore.as_ref(), None, &f.name("Orders")).await;
    assert_eq!(stored.storage.location, Some(usual.unwrap()));

    let text = Some("SELECT 1".to_owned());
    let view =
        Table { table_type: TableType::View, view_original_text: text.clone(), ..f.table("a") };
    assert_eq!(f.create(view).await.view_original_text, text);
    assert_eq!(f.metastore.list_tables(&f.database).await.unwrap(), ["a", "orders"]);
    assert_eq!(f.metastore.list_views(&f.database).await.unwrap(), ["a"]);
    let mut names: Vec<String> = (0..400).map(|n| format!("absent{n}")).collect();
    names.push("ORDERS".into());
    assert_eq!(f.metastore.get_tables(&f.database, &names).await.unwrap(), [stored]);

    f.metastore.drop_table(&f.name("ORDERS"), false).await.unwrap();
    assert_eq!(f.metastore.list_tables(&f.database).await.unwrap(), ["a"]);
}

async fn what_is_missing_is_not_found(f: Fixture) {
    let (metastore, name) = (&f.metastore, f.name("absent"));
    let nowhere = format!("{}_absent", f.database);
    assert_eq!(kind(metastore.list_tables(&nowhere).await), NotFound);
    assert_eq!(kind(metastore.drop_database(&nowhere).await), NotFound);
    assert_eq!(kind(metastore.get_tables(&nowhere, &["t".into()]).await), NotFound);
    assert_eq!(kind(metastore.get_table(&TableName::new(&nowhere, "t")).await), NotFound);
    assert_eq!(kind(metastore.list_views(&nowhere).await), NotFound);
    assert_eq!(kind(metastore.alter_database(&nowhere, Parameters::new()).await), NotFound);
    assert_eq!(kind(metastore.rename_table(&name, f.table("t")).await), NotFound);
    assert_eq!(
        kind(metastore.drop_partitions(&name, &["k=1".into()], Disposal::Keep).await),
        NotFound
    );
    let homeless = Table { database: nowhere, ..f.table("t") };
    assert_eq!(kind(metastore.create_table(homeless).await), NotFound);
    assert_eq!(kind(metastore.get_table(&name).await), NotFound);
    assert_eq!(kind(metastore.alter_table(f.table("absent"), None).await), NotFound);
    assert_eq!(kind(metastore.drop_table(&name, true).await), NotFound);
    assert_eq!(kind(metastore.get_partitions(&name, &["k=1".into()]).await), NotFound);
    assert_eq!(kind(metastore.add_partitions(&name, vec![partition("1")]).await), NotFound);
}

async fn bad_names_are_refused(f: Fixture) {
    for name in ["", "..", "../up", "a b", "it's", "*"] {
        let database = Database { name: name.into(), ..Database::default() };
        assert_eq!(kind(f.metastore.create_database(database).await), Invalid, "{name}");
        assert_eq!(kind(f.metastore.create_table(f.table(name)).await), Invalid, "{name}");
        assert_eq!(kind(f.metastore.lock_table(&f.name(name)).await), Invalid, "{name}");
        assert_eq!(kind(f.metastore.get_table(&f.name(name)).await), NotFound, "{name}");
        assert_eq!(kind(f.metastore.list_tables(name).await), NotFound, "{name}");
    }
}

async fn altering_keeps_every_other_field(f: Fixture) {
    let mut table = Table {
        owner: Some("someone".into()),
        last_access_time: 7,
        retention: 3,
        partition_keys: vec![FieldSchema::new("day", "date")],
        ..f.table("t")
    };
    table.set_external();
    table.storage = StorageDescriptor {
        columns: vec![FieldSchema {
            comment: Some("编号".into()),
            ..FieldSchema::new("id", "int")
        }],
        location: Some(format!("file:{}/a b%2F", f.folder.path().display())),
        input_format: Some("In".into()),
        output_format: Some("Out".into()),
        serde: SerDe {
            name: Some("rows".into()),
            library: Some("Lib".into()),
            parameters: [("field.delim".into(), "\t".into())].into(),
        },
        compressed: true,
        bucket_count: 4,
        bucket_columns: vec!["id".into()],
        sort_columns: vec![SortColumn { name: "id".into(), ascending: false }],
        skew: Skew {
            columns: vec!["id".into()],
            values: vec![vec!["1".into()]],
            locations: vec![],
        },
        stored_as_subdirectories: true,
        parameters: [("k".into(), "v".into())].into(),
    };
    let mut changed = f.create(table.clone()).await;
    changed.parameters.insert("added".into(), "1".into());
    f.metastore.alter_table(changed.clone(), None).await.unwrap();

    let mut stored = f.metastore.get_table(&f.name("t")).await.unwrap();
    assert!(stored.parameters.remove("transient_lastDdlTime").is_some());
    table.parameters.insert("added".into(), "1".into());
    assert_eq!(stored, Table { create_time: changed.create_time, ..table });
}

async fn altering_checks_the_expected_parameter(f: Fixture) {
    let stored = f.create(f.table("t")).await;
    let at = |version: &str| Table {
        parameters: [("v".into(), version.into())].into(),
        ..stored.clone()
    };
    assert_eq!(kind(f.metastore.alter_table(at("1"), Some(("v", "0"))).await), Conflict);
    f.metastore.alter_table(at("1"), None).await.unwrap();
    f.metastore.alter_table(at("2"), Some(("v", "1"))).await.unwrap();
    assert_eq!(kind(f.metastore.alter_table(at("3"), Some(("v", "1"))).await), Conflict);
    assert_eq!(f.metastore.get_table(&f.name("t")).await.unwrap().parameter("v"), Some("2"));
}

async fn only_managed_tables_take_their_files_along(f: Fixture) {
    for (name, external, delete_data, stays) in
        [("a", false, true, false), ("b", false, false, true), ("c", true, true, true)]
    {
        let mut table = f.table(name);
        if external {
            table.set_external();
        }
        f.create(table).await;
        let folder = f.folder.path().join("db").join(name);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("data"), "x").unwrap();
        f.metastore.drop_table(&f.name(name), delete_data).await.unwrap();
        assert_eq!(folder.join("data").exists(), stays, "{name}");
    }
    f.metastore.drop_database(&f.database).await.unwrap();
    assert!(f.folder.path().join("db/c/data").exists());
}

fn partition(value: &str) -> Partition {
    Partition { values: vec![value.to_owned()], ..Partition::default() }
}

async fn partitioned(f: &Fixture) -> TableName {
    let partition_keys = vec![FieldSchema::new("k", "string")];
    f.create(Table { partition_keys, ..f.table("t") }).await.table_name()
}

async fn renaming_moves_only_a_managed_tables_folder(f: Fixture) {
    let (old, root) = (partitioned(&f).await, f.folder.path().join("db"));
    f.metastore.add_partitions(&old, vec![partition("1")]).await.unwrap();
    fs::create_dir_all(root.join("t/k=1")).unwrap();
    fs::write(root.join("t/k=1/data"), "x").unwrap();
    let rename = async |from: &str, to: &str| {
        let table = f.metastore.get_table(&f.name(from)).await.unwrap();
        f.metastore.rename_table(&f.name(from), Table { name: to.into(), ..table }).await
    };
    let folder_of = async |table: &str| {
        let found = f.metastore.get_partitions(&f.name(table), &["k=1".into()]).await.unwrap();
        found[0].storage.location.clone().unwrap()
    };

    f.create(f.table("taken")).await;
    assert_eq!(kind(rename("t", "taken").await), AlreadyExists);
    assert_eq!(kind(rename("t", "../up").await), Invalid);
    fs::create_dir_all(root.join("occupied")).unwrap();
    assert_eq!(kind(rename("t", "occupied").await), Invalid);

    rename("t", "Moved").await.unwrap();
    assert_eq!(kind(f.metastore.get_table(&old).await), NotFound);
    assert_eq!(folder_of("moved").await, format!("file:{}/moved/k=1", root.display()));
    assert!(root.join("moved/k=1/data").exists() && !root.join("t").exists());

    let mut table = f.metastore.get_table(&f.name("moved")).await.unwrap();
    table.set_external();
    f.metastore.alter_table(table, None).await.unwrap();
    rename("moved", "stayed").await.unwrap();
    assert_eq!(folder_of("stayed").await, format!("file:{}/moved/k=1", root.display()));
    assert!(root.join("moved/k=1/data").exists());
}

async fn partitions_keep_odd_values(f: Fixture) {
    let name = partitioned(&f).await;
    let values =
        [NULL_PARTITION, "a/b", "50%", "a b", "北京", "it's \"x\"", "k=v:#?*[]{}^\\", ".."];
    f.metastore.add_partitions(&name, values.map(partition).into()).await.unwrap();

    let mut expected = values.map(|value| partition_name([("k", value)]));
    expected.sort();
    let names = f.metastore.list_partition_names(&name).await.unwrap();
    assert_eq!(names, expected);
    for (part, value) in names.iter().map(|part| (part, partition_values(part).unwrap())) {
        let asked = [part.clone(), "k=absent".into()];
        let found = f.metastore.get_partitions(&name, &asked).await.unwrap();
        assert_eq!(found.iter().map(|p| &p.values).collect::<Vec<_>>(), [&value]);
        let folder = format!("file:{}/db/t/{part}", f.folder.path().display());
        assert_eq!(found[0].storage.location, Some(folder));
    }

    let part = ["k=a b".to_owned()];
    let mut changed = f.metastore.get_partitions(&name, &part).await.unwrap();
    changed[0].parameters.insert("note".into(), "kept".into());
    f.metastore.alter_partitions(&name, changed).await.unwrap();
    f.metastore.add_partitions(&name, vec![partition("a b"), partition("new")]).await.unwrap();
    assert_eq!(
        f.metastore.get_partitions(&name, &part).await.unwrap()[0].parameters["note"],
        "kept"
    );
    assert_eq!(f.metastore.list_partition_names(&name).await.unwrap().len(), values.len() + 1);
    assert!(f.metastore.alter_partitions(&name, vec![partition("absent")]).await.is_err());

    let kept = f.folder.path().join("db/t/k=a b/data");
    fs::create_dir_all(kept.parent().unwrap()).unwrap();
    fs::write(&kept, "x").unwrap();
    f.metastore
        .drop_partitions(&name, &[names, vec!["k=absent".into()]].concat(), Disposal::Keep)
        .await
        .unwrap();
    assert_eq!(f.metastore.list_partition_names(&name).await.unwrap(), ["k=new"]);
    assert!(kept.exists());
    f.metastore.add_partitions(&name, vec![partition("a b")]).await.unwrap();
    f.metastore.drop_partitions(&name, &part, Disposal::Trash).await.unwrap();
    assert!(!kept.exists());

    f.metastore.drop_table(&name, true).await.unwrap();
    assert!(f.metastore.list_partition_names(&partitioned(&f).await).await.unwrap().is_empty());
}

async fn more_partitions_than_fit_a_batch(f: Fixture) {
    let name = partitioned(&f).await;
    let partitions = (0..310).map(|n| partition(&n.to_string())).collect();
    f.metastore.add_partitions(&name, partitions).await.unwrap();
    let names = f.metastore.list_partition_names(&name).await.unwrap();
    assert_eq!(f.metastore.get_partitions(&name, &names).await.unwrap().len(), 310);
}

async fn a_lock_excludes_others_until_released(f: Fixture) {
    let impatient = f.client_with("metastore.lock-timeout-ms", "50");
    let lock = f.metastore.lock_table(&f.name("t")).await.unwrap();
    assert_eq!(kind(impatient.lock_table(&f.name("T")).await), Conflict);
    impatient.lock_table(&f.name("other")).await.unwrap().release().await;
    lock.ensure_held().await.unwrap();
    lock.release().await;
    impatient.lock_table(&f.name("t")).await.unwrap().release().await;
}

async fn a_dropped_lock_or_wait_holds_nothing(f: Fixture) {
    let name = f.name("t");
    let lock = f.metastore.lock_table(&name).await.unwrap();
    for patience in [0, 1, 200].map(Duration::from_millis) {
        assert!(tokio::time::timeout(patience, f.metastore.lock_table(&name)).await.is_err());
    }
    drop(lock);
    let next = f.client_with("metastore.lock-timeout-ms", "60000");
    next.lock_table(&name).await.unwrap().release().await;
}

async fn locked_updates_are_never_lost(f: Fixture) {
    let name = f.create(f.table("t")).await.table_name();
    let increment = |writer: usize| {
        let (metastore, name) = (f.client_with("metastore.user", &format!("w{writer}")), &name);
        async move {
            let lock = metastore.lock_table(name).await.unwrap();
            let mut table = metastore.get_table(name).await.unwrap();
            table.parameters.entry("tally".into()).or_default().push('|');
            metastore.alter_table(table, None).await.unwrap();
            lock.release().await;
        }
    };
    join_all((0..6).map(increment)).await;
    assert_eq!(f.metastore.get_table(&name).await.unwrap().parameter("tally"), Some("||||||"));
}
