package hbpage;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import java.util.regex.Pattern;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Compiles the {@code java} blocks of a page as one method, and runs it on orders in HBase. */
class ManualTest {
  private static final String PROGRAM =
      """
      import hbpage.*;
      import java.math.*;
      import java.nio.file.*;
      import java.time.*;
      import java.util.*;
      import java.util.stream.*;

      public class Example implements java.util.concurrent.Callable<Long> {
        public Long call() throws Exception {
          var out = new java.io.ByteArrayOutputStream();
          %s
          store.close();
          return page.total();
        }
      }
      """;

  @ParameterizedTest
  @ValueSource(strings = {"README.md", "docs/java.md"})
  void theExamplesRun(String page, @TempDir Path directory) throws Exception {
    try (ApacheTable apache = new ApacheTable()) {
      apache.call("Histories.orders", 2, 300);
      String layout = Files.readString(ApacheTable.CHECKOUT.resolve("layouts/orders.toml"));
      Files.writeString(directory.resolve("orders.toml"), layout.replace("order_his", apache.name));
      String manual = Files.readString(ApacheTable.CHECKOUT.resolve(page));
      var blocks = Pattern.compile("(?s)```java\n(.*?)```").matcher(manual).results();
      String code =
          String.join("", blocks.map(it -> it.group(1)).toList())
              .replace("hbase+zk://zk1:2181/hbase", ApacheTable.ADDRESS)
              .replace("Path.of(\"", "Path.of(\"" + directory + "/");
      Path source = Files.writeString(directory.resolve("Example.java"), PROGRAM.formatted(code));
      assertEquals(
          0, ToolProvider.getSystemJavaCompiler().run(null, null, null, source.toString()));
      try (var loader = new URLClassLoader(new URL[] {directory.toUri().toURL()})) {
        var example = (Callable<?>) loader.loadClass("Example").getConstructor().newInstance();
        assertTrue((Long) example.call() > 40);
      }
    }
  }
}
