import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Arrays;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.FileMetadata;
import org.apache.iceberg.RowDelta;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.hive.HiveCatalog;

/**
 * Spark's SQL cannot write equality deletes. For each line "schema.table column..." of its input,
 * this takes a table's last insert back, commits the inserted files as equality deletes on those
 * columns, and prints "done". Its argument is the metastore's address.
 */
public class EqualityDeletes {
  public static void main(String[] arguments) throws Exception {
    HiveCatalog catalog = new HiveCatalog();
    catalog.setConf(new Configuration());
    catalog.initialize("test", Map.of("uri", arguments[0]));
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; System.out.println("done")) {
      String[] words = line.split(" ");
      Table table = catalog.loadTable(TableIdentifier.parse(words[0]));
      int[] ids =
          Arrays.stream(words).skip(1).mapToInt(c -> table.schema().findField(c).fieldId()).toArray();
      Snapshot insert = table.currentSnapshot();
      table.manageSnapshots().rollbackTo(insert.parentId()).commit();
      RowDelta delta = table.newRowDelta();
      for (DataFile file : insert.addedDataFiles(table.io())) {
        delta.addDeletes(
            FileMetadata.deleteFileBuilder(table.spec())
                .ofEqualityDeletes(ids)
                .withPath(file.location())
                .withFormat(file.format())
                .withPartition(file.partition())
                .withRecordCount(file.recordCount())
                .withFileSizeInBytes(file.fileSizeInBytes())
                .build());
      }
      delta.commit();
    }
    System.exit(0);
  }
}
