package hbpage;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.Reader;
import java.io.UncheckedIOException;
import java.net.URL;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Collectors;

/**
 * A cluster, a snapshot or an embedded store. Open it once, and share it among all threads.
 *
 * <pre>{@code
 * try (Store store = Store.open("hbase+zk://zk1:2181/hbase")) {
 *   Query march = store.table(Paths.get("orders.toml")).query().eq("user", "u1").from(first).to(last);
 *   Page<Order> page = march.offset(40).size(20).total().as(Order.class);
 * }
 * }</pre>
 */
public final class Store implements AutoCloseable {
  final Handle handle;

  private Store(Handle handle) {
    this.handle = handle;
  }

  /** Opens the store at an {@linkplain Builder#address address}. */
  public static Store open(String address) {
    return builder().address(address).open();
  }

  /** Opens the cluster of an {@code hbase-site.xml}, or an embedded store's {@code .db} file. */
  public static Store open(Path file) {
    return open(file.toFile().getPath());
  }

  /** Opens the cluster that these {@linkplain Builder#site settings} describe. */
  public static Store open(Map<String, String> settings) {
    return open(settings.entrySet());
  }

  /** Opens the cluster that a Hadoop {@code Configuration} describes. See {@link Builder#site}. */
  public static Store open(Iterable<Map.Entry<String, String>> settings) {
    return builder().site(settings).open();
  }

  /** Opens a store with more options. */
  public static Builder builder() {
    return new Builder(Json.EMPTY);
  }

  /** The table that a layout file describes. This does not contact the store. */
  public Table table(Path layout) {
    return new Table(this, act("load_layout", layout.toFile().getPath()));
  }

  /** The table that a layout in UTF-8 describes, such as one from {@link Class#getResource}. */
  public Table table(URL layout) {
    Objects.requireNonNull(layout, "there is no such resource");
    try (Reader in = new InputStreamReader(layout.openStream(), UTF_8.newDecoder())) {
      return tableFromText(new BufferedReader(in).lines().collect(Collectors.joining("\n")));
    } catch (IOException | UncheckedIOException cause) {
      throw new HbpageException.Layout("cannot read the layout " + layout + " as UTF-8: " + cause);
    }
  }

  /** The table that the text of a layout describes. */
  public Table tableFromText(String layout) {
    return new Table(this, act("parse_layout", layout));
  }

  /** A table with no layout, whose rows have the fields {@code _key} and {@code cells}. */
  public Table rawTable(String name) {
    return new Table(this, act("raw_layout", name));
  }

  /** The names of the store's tables. */
  public List<String> tables() {
    return Answer.texts(act("tables").data);
  }

  /** Returns if the store answers now, and otherwise throws. */
  public void ping() {
    act("ping");
  }

  /**
   * The snapshot that has this name now, as a store that can only be read. Its files are under
   * {@code hbase.rootdir}. Closing this store closes that one too.
   */
  public Store snapshot(String name) {
    return new Store(new Handle(act("snapshot", name).data, this));
  }

  /** The snapshot that this store reads, if it reads one. */
  public Optional<SnapshotInfo> snapshotInfo() {
    return Optional.ofNullable(act("snapshot_info").data).map(SnapshotInfo::new);
  }

  /** The snapshots of the cluster or the root directory, by name. */
  public List<SnapshotInfo> snapshots() {
    return act("snapshots").list().stream().map(SnapshotInfo::new).collect(Collectors.toList());
  }

  /**
   * Flushes a table and takes a snapshot of it. HBase deletes it after {@code ttl}, if not null.
   */
  public void takeSnapshot(String table, String name, Duration ttl) {
    act("take_snapshot", table, name, Spelling.of(ttl));
  }

  /** Deletes a snapshot. */
  public void dropSnapshot(String name) {
    act("drop_snapshot", name);
  }

  /**
   * Cancels the calls under way, and frees the store's connections, threads and memory. Its tables,
   * streams and snapshots can no longer be used. Closing it again does nothing.
   */
  @Override
  public void close() {
    handle.close();
  }

  Answer act(String action, Object... arguments) {
    Object request = arguments.length == 0 ? action : Json.of(action, arguments);
    return handle.ask(Json.of("store", request));
  }

  /** How to open a store. Each method gives a new builder. */
  public static final class Builder {
    private final Json options;

    private Builder(Json options) {
      this.options = options;
    }

    /**
     * {@code hbase+zk://zk1:2181/hbase}, {@code hbase+rpc://host:16020}, the path of an {@code
     * hbase-site.xml}, or a path ending in {@code .db} for an embedded store. For snapshots it may
     * be a root directory, such as {@code hdfs://nn:8020/hbase} or {@code s3://bucket/hbase}.
     */
    public Builder address(String address) {
      return new Builder(options.with("address", Objects.requireNonNull(address, "address")));
    }

    /**
     * All the settings that a service has for Apache's client, in place of an {@code
     * hbase-site.xml}. As in that file, the names that hbpage does not know are ignored.
     */
    public Builder site(Iterable<Map.Entry<String, String>> settings) {
      List<Object> pairs = new ArrayList<>();
      for (Map.Entry<?, ?> setting : settings) {
        if (setting.getValue() != null) {
          pairs.add(Arrays.asList(setting.getKey().toString(), setting.getValue().toString()));
        }
      }
      return new Builder(options.plus("site", pairs));
    }

    /** One setting by HBase's name, which overrides all others. An unknown name is refused. */
    public Builder setting(String name, String value) {
      return new Builder(options.plusPair("settings", name, value));
    }

    /** Dials {@code address} for a host that the cluster advertises as {@code name}. */
    public Builder resolve(String name, String address) {
      return new Builder(options.plusPair("resolve", name, address));
    }

    /** Keeps page maps in this directory too, where other processes find them. */
    public Builder cacheDir(Path directory) {
      return new Builder(options.with("cache_dir", directory.toFile().getPath()));
    }

    /** Reads the files of this snapshot in place of the live tables. */
    public Builder snapshot(String name) {
      return new Builder(options.with("snapshot", Objects.requireNonNull(name, "name")));
    }

    /** Lets a snapshot show cells that have an ACL of their own, which its files bypass. */
    public Builder ignoreCellAcls() {
      return new Builder(options.with("ignore_cell_acls", true));
    }

    /** Makes an embedded store's file if it is not there. */
    public Builder create() {
      return new Builder(options.with("create", true));
    }

    /** Checks the settings and opens the store. A cluster is first contacted when it is used. */
    public Store open() {
      NativeLibrary.load();
      return new Store(new Handle(Handle.NONE.ask(Json.of("open", options)).data, null));
    }
  }
}
