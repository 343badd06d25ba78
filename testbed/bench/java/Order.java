import java.math.BigDecimal;
import java.time.Instant;
import java.util.List;

/** An event in the types that a service would use. */
record Order(
    String user,
    Instant at,
    int id,
    BigDecimal amount,
    String kind,
    String note,
    long points,
    String status) {
  /** Keeps the compiler from leaving out the making of a record. */
  static Order last;

  static Order of(Event it) {
    return new Order(
        it.user(),
        Instant.ofEpochMilli(it.millis()),
        it.id(),
        new BigDecimal(it.amount()),
        it.kind(),
        it.note(),
        it.points(),
        it.status());
  }

  long use() {
    last = this;
    return points;
  }

  static long use(List<Order> orders) {
    long points = 0;
    for (Order order : orders) {
      points += order.use();
    }
    return points;
  }
}
