package hbpage;

import java.time.Instant;
import java.util.Map;
import java.util.Optional;

/** What is known of a snapshot without reading its rows. */
public final class SnapshotInfo {
  private final Map<?, ?> facts;

  SnapshotInfo(Object facts) {
    this.facts = (Map<?, ?>) facts;
  }

  /** Its name. */
  public String name() {
    return (String) facts.get("name");
  }

  /** The table that it is of. */
  public String table() {
    return (String) facts.get("table");
  }

  /** When it was taken. */
  public Instant created() {
    return Instant.parse((String) facts.get("created"));
  }

  /** When HBase may delete it, if it has a TTL. */
  public Optional<Instant> expires() {
    return Optional.ofNullable((String) facts.get("expires")).map(Instant::parse);
  }

  @Override
  public String toString() {
    return "SnapshotInfo" + facts;
  }
}
