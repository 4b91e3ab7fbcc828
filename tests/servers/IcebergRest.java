import java.net.InetSocketAddress;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.http.UriCompliance;
import org.eclipse.jetty.server.HttpConnectionFactory;
import org.eclipse.jetty.server.Server;

/** Arguments: host, port and a folder. System properties `hadoop.fs.*` configure storage. */
public class IcebergRest {
  public static void main(String[] arguments) throws Exception {
    Configuration hadoop = new Configuration();
    for (String key : System.getProperties().stringPropertyNames()) {
      if (key.startsWith("hadoop.fs.")) {
        hadoop.set(key.substring("hadoop.".length()), System.getProperty(key));
      }
    }
    JdbcCatalog catalog = new JdbcCatalog();
    catalog.setConf(hadoop);
    catalog.initialize(
        "rest",
        Map.of(
            "uri", "jdbc:sqlite:" + arguments[2] + "/catalog.db?synchronous=OFF",
            "warehouse", "file:" + arguments[2] + "/warehouse",
            "clients", "1",
            "jdbc.strict-mode", "true",
            "jdbc.schema-version", "V1"));

    Server server = new Server(new InetSocketAddress(arguments[0], Integer.parseInt(arguments[1])));
    // The levels of a namespace are joined by a control character, and a name may hold a slash.
    server.getConnectors()[0]
        .getConnectionFactory(HttpConnectionFactory.class)
        .getHttpConfiguration()
        .setUriCompliance(UriCompliance.UNSAFE);
    ServletContextHandler handler = new ServletContextHandler();
    handler.getServletHandler().setDecodeAmbiguousURIs(true);
    handler.addServlet(new RESTCatalogServlet(new RESTCatalogAdapter(catalog)), "/*");
    server.setHandler(handler);
    server.start();
    server.join();
  }
}
