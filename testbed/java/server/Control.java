package server;

import java.io.File;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;

/**
 * Runs fixtures for tests on one warm connection of Apache's client. A fixture is a method {@code
 * public static void name(Connection, Call)}. Each call says where its classes are, so an edited
 * fixture needs no restart.
 */
public final class Control {
  private static final Map<URL, ClassLoader> LOADERS = new ConcurrentHashMap<>();

  private Control() {}

  public static void main(String[] args) throws Exception {
    Connection connection = connectWhenReady();
    Listener.serve(args[0], call -> run(connection, call));
  }

  private static Connection connectWhenReady() throws InterruptedException {
    Configuration settings = HBaseConfiguration.create();
    // The client polls for the end of a procedure in multiples of the pause.
    settings.setInt("hbase.client.pause", 10);
    settings.setInt("hbase.client.retries.number", 60);
    settings.setInt("hbase.client.scanner.timeout.period", 60_000);
    settings.setInt("hbase.client.sync.wait.timeout.msec", 120_000);
    while (true) {
      try {
        Connection connection = ConnectionFactory.createConnection(settings);
        try (Admin admin = connection.getAdmin()) {
          admin.getNamespaceDescriptor("default");
          return connection;
        } catch (IOException | RuntimeException notReady) {
          connection.close();
          throw notReady;
        }
      } catch (IOException | RuntimeException notReady) {
        System.err.println("waiting for the cluster: " + notReady);
        Thread.sleep(500);
      }
    }
  }

  private static void run(Connection connection, Call call) throws Exception {
    ClassLoader loader =
        LOADERS.computeIfAbsent(
            new File(call.text()).toURI().toURL(), url -> new URLClassLoader(new URL[] {url}));
    // On finding a location stale, this client asks for a table's state in a way that 1.x lacks.
    connection.clearRegionLocationCache();
    String fixture = call.text();
    int dot = fixture.lastIndexOf('.');
    try {
      loader
          .loadClass("fixtures." + fixture.substring(0, dot))
          .getMethod(fixture.substring(dot + 1), Connection.class, Call.class)
          .invoke(null, connection, call);
    } catch (InvocationTargetException wrapper) {
      throw wrapper.getCause() instanceof Exception ? (Exception) wrapper.getCause() : wrapper;
    }
  }
}
