//! The Thrift calls in use, chosen to exist from Hive 2.3 to 4, and which of them may be repeated.

use std::sync::Arc;

use hive_metastore::*;
use lakeway_core::Result;
use pilota::FastStr;

use super::client::{Client, Delivery};
use super::errors::Exception;

/// Each entry becomes a method of [`Client`] with the call's name. The list that ends it names the
/// exceptions that the call declares.
macro_rules! calls {
    ($($delivery:ident $method:ident($($argument:ident: $type:ty),*) -> $output:ty =
        $arguments:ident, $result:ident[$($exception:ident),*];)*) => {
        impl Client {$(
            pub(super) async fn $method(
                self: &Arc<Self>,
                $($argument: $type),*
            ) -> Result<$output> {
                let arguments = $arguments { $($argument),* };
                match self.call(stringify!($method), Delivery::$delivery, arguments).await? {
                    $result::Ok(output) => Ok(output),
                    $($result::$exception(exception) => Err(exception.into_error()),)*
                }
            }
        )*}
    };
}

calls! {
    Repeatable get_all_databases() -> Vec<FastStr> =
        ThriftHiveMetastoreGetAllDatabasesArgsSend,
        ThriftHiveMetastoreGetAllDatabasesResultRecv[O1];
    Repeatable get_database(name: FastStr) -> Database =
        ThriftHiveMetastoreGetDatabaseArgsSend,
        ThriftHiveMetastoreGetDatabaseResultRecv[O1, O2];
    AtMostOnce create_database(database: Database) -> () =
        ThriftHiveMetastoreCreateDatabaseArgsSend,
        ThriftHiveMetastoreCreateDatabaseResultRecv[O1, O2, O3];
    AtMostOnce alter_database(dbname: FastStr, db: Database) -> () =
        ThriftHiveMetastoreAlterDatabaseArgsSend,
        ThriftHiveMetastoreAlterDatabaseResultRecv[O1, O2];
    AtMostOnce drop_database(name: FastStr, delete_data: bool, cascade: bool) -> () =
        ThriftHiveMetastoreDropDatabaseArgsSend,
        ThriftHiveMetastoreDropDatabaseResultRecv[O1, O2, O3];

    Repeatable get_all_tables(db_name: FastStr) -> Vec<FastStr> =
        ThriftHiveMetastoreGetAllTablesArgsSend,
        ThriftHiveMetastoreGetAllTablesResultRecv[O1];
    Repeatable get_tables_by_type(
        db_name: FastStr, pattern: FastStr, table_type: FastStr
    ) -> Vec<FastStr> =
        ThriftHiveMetastoreGetTablesByTypeArgsSend,
        ThriftHiveMetastoreGetTablesByTypeResultRecv[O1];
    Repeatable get_table_req(req: GetTableRequest) -> GetTableResult =
        ThriftHiveMetastoreGetTableReqArgsSend,
        ThriftHiveMetastoreGetTableReqResultRecv[O1, O2];
    Repeatable get_table_objects_by_name_req(req: GetTablesRequest) -> GetTablesResult =
        ThriftHiveMetastoreGetTableObjectsByNameReqArgsSend,
        ThriftHiveMetastoreGetTableObjectsByNameReqResultRecv[O1, O2, O3];
    AtMostOnce create_table(tbl: Table) -> () =
        ThriftHiveMetastoreCreateTableArgsSend,
        ThriftHiveMetastoreCreateTableResultRecv[O1, O2, O3, O4];
    AtMostOnce alter_table_with_environment_context(
        dbname: FastStr, tbl_name: FastStr, new_tbl: Table, environment_context: EnvironmentContext
    ) -> () =
        ThriftHiveMetastoreAlterTableWithEnvironmentContextArgsSend,
        ThriftHiveMetastoreAlterTableWithEnvironmentContextResultRecv[O1, O2];
    AtMostOnce drop_table(dbname: FastStr, name: FastStr, delete_data: bool) -> () =
        ThriftHiveMetastoreDropTableArgsSend,
        ThriftHiveMetastoreDropTableResultRecv[O1, O3];
    AtMostOnce drop_table_with_environment_context(
        dbname: FastStr, name: FastStr, delete_data: bool, environment_context: EnvironmentContext
    ) -> () =
        ThriftHiveMetastoreDropTableWithEnvironmentContextArgsSend,
        ThriftHiveMetastoreDropTableWithEnvironmentContextResultRecv[O1, O3];

    // For servers older than 2.3. Hive 4 has removed these two.
    Repeatable get_table(dbname: FastStr, tbl_name: FastStr) -> Table =
        ThriftHiveMetastoreGetTableArgsSend,
        ThriftHiveMetastoreGetTableResultRecv[O1, O2];
    Repeatable get_table_objects_by_name(dbname: FastStr, tbl_names: Vec<FastStr>) -> Vec<Table> =
        ThriftHiveMetastoreGetTableObjectsByNameArgsSend,
        ThriftHiveMetastoreGetTableObjectsByNameResultRecv[O1, O2, O3];

    Repeatable get_partition_names(
        db_name: FastStr, tbl_name: FastStr, max_parts: i16
    ) -> Vec<FastStr> =
        ThriftHiveMetastoreGetPartitionNamesArgsSend,
        ThriftHiveMetastoreGetPartitionNamesResultRecv[O2];
    Repeatable get_partitions_by_names(
        db_name: FastStr, tbl_name: FastStr, names: Vec<FastStr>
    ) -> Vec<Partition> =
        ThriftHiveMetastoreGetPartitionsByNamesArgsSend,
        ThriftHiveMetastoreGetPartitionsByNamesResultRecv[O1, O2];
    AtMostOnce add_partitions_req(request: AddPartitionsRequest) -> AddPartitionsResult =
        ThriftHiveMetastoreAddPartitionsReqArgsSend,
        ThriftHiveMetastoreAddPartitionsReqResultRecv[O1, O2, O3];
    AtMostOnce alter_partitions_with_environment_context(
        db_name: FastStr, tbl_name: FastStr, new_parts: Vec<Partition>,
        environment_context: EnvironmentContext
    ) -> () =
        ThriftHiveMetastoreAlterPartitionsWithEnvironmentContextArgsSend,
        ThriftHiveMetastoreAlterPartitionsWithEnvironmentContextResultRecv[O1, O2];
    AtMostOnce drop_partitions_req(req: DropPartitionsRequest) -> DropPartitionsResult =
        ThriftHiveMetastoreDropPartitionsReqArgsSend,
        ThriftHiveMetastoreDropPartitionsReqResultRecv[O1, O2];

    AtMostOnce lock(rqst: LockRequest) -> LockResponse =
        ThriftHiveMetastoreLockArgsSend,
        ThriftHiveMetastoreLockResultRecv[O1, O2];
    Repeatable check_lock(rqst: CheckLockRequest) -> LockResponse =
        ThriftHiveMetastoreCheckLockArgsSend,
        ThriftHiveMetastoreCheckLockResultRecv[O1, O2, O3];
    Repeatable show_locks(rqst: ShowLocksRequest) -> ShowLocksResponse =
        ThriftHiveMetastoreShowLocksArgsSend,
        ThriftHiveMetastoreShowLocksResultRecv[];
    Repeatable heartbeat(ids: HeartbeatRequest) -> () =
        ThriftHiveMetastoreHeartbeatArgsSend,
        ThriftHiveMetastoreHeartbeatResultRecv[O1, O2, O3];
    // A lock's id is never used again, so a second release is harmless.
    Repeatable unlock(rqst: UnlockRequest) -> () =
        ThriftHiveMetastoreUnlockArgsSend,
        ThriftHiveMetastoreUnlockResultRecv[O1, O2];
}
