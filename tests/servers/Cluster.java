import java.io.File;
import java.net.InetAddress;
import java.nio.file.Files;
import java.sql.Connection;
import java.sql.DriverManager;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.conf.MetastoreConf;
import org.apache.hadoop.hive.metastore.security.HadoopThriftAuthBridge;
import org.apache.hadoop.security.UserGroupInformation;

/**
 * Runs HDFS, if `hdfs-site.xml` names a service, and then a standalone Hive metastore.
 *
 * <p>Arguments: the schema's script, then one file of settings for each port to listen on.
 */
public class Cluster {
  public static void main(String[] arguments) throws Exception {
    Thread.setDefaultUncaughtExceptionHandler((thread, error) -> fail(error));
    listenOnLoopback();
    Configuration conf = new Configuration();
    conf.addResource("hdfs-site.xml");
    UserGroupInformation.setConfiguration(conf);
    if (conf.get("dfs.nameservices") != null) {
      startHdfs(conf);
    }
    createSchema(new File(arguments[0]));
    for (int index = 1; index < arguments.length; index++) {
      startMetastore(new Path(arguments[index]));
    }
  }

  /** Before Hive 4 the address is no setting, so make "any address" mean loopback in this JVM. */
  private static void listenOnLoopback() throws Exception {
    var resolver = InetAddress.class.getDeclaredField("impl");
    resolver.setAccessible(true);
    var any = resolver.get(null).getClass().getDeclaredField("anyLocalAddress");
    any.setAccessible(true);
    any.set(resolver.get(null), InetAddress.getLoopbackAddress());
  }

  /** The last name node is the active one, so that a client must get past a standby. */
  private static void startHdfs(Configuration conf) throws Exception {
    String service = conf.get("dfs.nameservices");
    String[] nodes = conf.getStrings("dfs.ha.namenodes." + service);
    var layout = new MiniDFSNNTopology.NSConf(service);
    for (String node : nodes) {
      var address = conf.getSocketAddr("dfs.namenode.rpc-address." + service + "." + node, "", 0);
      layout.addNN(new MiniDFSNNTopology.NNConf(node).setIpcPort(address.getPort()));
    }
    MiniDFSCluster cluster =
        new MiniDFSCluster.Builder(conf, new File("hdfs").getAbsoluteFile())
            .nnTopology(new MiniDFSNNTopology().addNameservice(layout))
            .build();
    cluster.transitionToActive(nodes.length - 1);
    var files = cluster.getFileSystem(nodes.length - 1);
    files.setPermission(new Path("/"), new FsPermission("777"));
    files.mkdirs(new Path("/private"), new FsPermission("700"));
  }

  private static void createSchema(File script) throws Exception {
    String url = MetastoreConf.newMetastoreConf().get("javax.jdo.option.ConnectionURL");
    try (Connection database = DriverManager.getConnection(url, "APP", "mine")) {
      for (String sql : Files.readString(script.toPath()).replaceAll("--.*", "").split(";")) {
        if (!sql.isBlank()) {
          database.createStatement().execute(sql);
        }
      }
    }
  }

  /** Returns once it listens: two that start together race to create the default catalog. */
  private static void startMetastore(Path settings) throws Exception {
    Configuration conf = MetastoreConf.newMetastoreConf();
    conf.addResource(settings);
    int port = conf.getInt("metastore.thrift.port", 0);
    new Thread(
            () -> {
              try {
                HiveMetaStore.startMetaStore(port, HadoopThriftAuthBridge.getBridge(), conf);
              } catch (Throwable error) {
                fail(error);
              }
            })
        .start();
    while (true) {
      try {
        new java.net.Socket(InetAddress.getLoopbackAddress(), port).close();
        return;
      } catch (java.net.ConnectException notYet) {
        Thread.sleep(200);
      }
    }
  }

  private static void fail(Throwable error) {
    error.printStackTrace();
    if (Thread.currentThread().getName().matches("main|Thread-\\d+")) {
      Runtime.getRuntime().halt(1);
    }
  }
}
