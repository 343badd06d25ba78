package hbpage;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import hbpage.ApacheTable.Typed;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.function.Executable;

/** Tests on a table of every type, in three regions, which Apache's client has written. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
@Timeout(300)
abstract class OnTypes {
  static final int ROWS = 3000;

  ApacheTable apache;
  List<Typed> written;
  Store store;
  Table table;

  record Id(int id) {}

  @BeforeAll
  void open() throws IOException {
    apache = new ApacheTable("u1", "u3");
    written = apache.write(ROWS);
    store = Store.open(ApacheTable.ADDRESS);
    table = apache.in(store);
  }

  @AfterAll
  void close() throws IOException {
    store.close();
    apache.close();
  }

  static List<Id> ids(List<Typed> rows) {
    return rows.stream().map(row -> new Id(row.id())).toList();
  }

  static void assertFails(Class<? extends RuntimeException> kind, String words, Executable work) {
    String message = assertThrows(kind, work).getMessage();
    assertTrue(message.contains(words), message);
  }
}
