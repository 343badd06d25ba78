package server;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Field;
import java.util.Arrays;
import java.util.Map;

/**
 * Runs an HBase main class, and tells tests the table of each open scanner in this JVM. HBase
 * publishes only a total, which tests that share a cluster cannot use.
 */
public final class Node {
  private Node() {}

  /** Takes the name of the port file, the main class, and that class's arguments. */
  public static void main(String[] args) throws ReflectiveOperationException {
    Thread census =
        new Thread(
            () -> {
              try {
                Listener.serve(args[0], Node::listScanners);
              } catch (IOException failure) {
                throw new UncheckedIOException(failure);
              }
            });
    census.setDaemon(true);
    census.start();
    Object rest = Arrays.copyOfRange(args, 2, args.length);
    Class.forName(args[1]).getMethod("main", String[].class).invoke(null, rest);
  }

  private static void listScanners(Call call) throws ReflectiveOperationException {
    boolean found = false;
    for (Thread thread : Thread.getAllStackTraces().keySet()) {
      Object server = regionServer(thread);
      if (server == null) {
        continue;
      }
      found = true;
      for (Object holder : ((Map<?, ?>) field(field(server, "rpcServices"), "scanners")).values()) {
        // A region prints as its name, which begins with the table's and a comma.
        call.reply(field(holder, "r").toString().split(",")[0]);
      }
    }
    if (!found) {
      throw new IllegalStateException("no region server runs in this JVM");
    }
  }

  private static Object regionServer(Thread thread) throws ReflectiveOperationException {
    switch (thread.getClass().getSimpleName()) {
      case "HRegionServer":
        return thread;
      case "RegionServerThread":
        return field(thread, "regionServer");
      default:
        return null;
    }
  }

  private static Object field(Object owner, String name) throws ReflectiveOperationException {
    for (Class<?> type = owner.getClass(); type != null; type = type.getSuperclass()) {
      for (Field field : type.getDeclaredFields()) {
        if (field.getName().equals(name)) {
          field.setAccessible(true);
          return field.get(owner);
        }
      }
    }
    throw new NoSuchFieldException(owner.getClass() + " has no " + name);
  }
}
