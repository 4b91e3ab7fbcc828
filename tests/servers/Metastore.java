import java.io.InputStream;
import java.net.InetAddress;
import java.nio.charset.StandardCharsets;
import java.sql.SQLException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.jdo.PersistenceManager;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.ObjectStore;
import org.apache.hadoop.hive.metastore.txn.TxnDbUtil;

/** Creates the whole schema unless the database has it, then runs Hive's metastore on it. */
public class Metastore {
  private static final String TABLE_EXISTS = "X0Y32";

  public static void main(String[] arguments) throws Throwable {
    listenOnLoopback();
    HiveConf conf = new HiveConf();
    try {
      TxnDbUtil.prepDb(conf);
    } catch (SQLException error) {
      if (!TABLE_EXISTS.equals(error.getSQLState())) {
        throw error;
      }
    }
    createModelTables(conf);
    HiveMetaStore.main(arguments);
  }

  /** Before Hive 4 the address is no setting, so make "any address" mean loopback in this JVM. */
  private static void listenOnLoopback() throws Exception {
    var resolver = InetAddress.class.getDeclaredField("impl");
    resolver.setAccessible(true);
    var any = resolver.get(null).getClass().getDeclaredField("anyLocalAddress");
    any.setAccessible(true);
    any.set(resolver.get(null), InetAddress.getLoopbackAddress());
  }

  /** Left alone, each table is made on first use, which deadlocks with concurrent clients. */
  private static void createModelTables(HiveConf conf) throws Exception {
    String mapping;
    try (InputStream in = ObjectStore.class.getResourceAsStream("/package.jdo")) {
      mapping = new String(in.readAllBytes(), StandardCharsets.UTF_8);
    }
    ObjectStore store = new ObjectStore();
    store.setConf(conf);
    PersistenceManager manager = store.getPersistenceManager();
    Matcher model = Pattern.compile("<class name=\"(\\w+)\"([^>]*)>").matcher(mapping);
    while (model.find()) {
      if (!model.group(2).contains("embedded-only")) {
        String name = "org.apache.hadoop.hive.metastore.model." + model.group(1);
        manager.getExtent(Class.forName(name)).closeAll();
      }
    }
    manager.close();
  }
}
