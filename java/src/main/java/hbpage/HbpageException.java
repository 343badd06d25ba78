package hbpage;

/** A failure, whose message names the place and the remedy. Each kind has its own subclass. */
public class HbpageException extends RuntimeException {
  private static final long serialVersionUID = 1;

  HbpageException(String message, Throwable cause) {
    super(message, cause);
  }

  static RuntimeException of(String kind, String message) {
    switch (kind) {
      case "Layout":
        return new Layout(message);
      case "Request":
        return new Request(message);
      case "Cursor":
        return new Cursor(message);
      case "Record":
        return new Record(message);
      case "Config":
        return new Config(message);
      case "NotFound":
        return new NotFound(message);
      case "Denied":
        return new Denied(message);
      case "Unavailable":
        return new Unavailable(message);
      case "Budget":
        return new Budget(message);
      case "Ineffective":
        return new Ineffective(message);
      case "Store":
        return new Store(message);
      case "Io":
        return new Io(message);
      case "Closed":
        return new IllegalStateException("the store or stream is closed");
      case "Interrupted":
        return Handle.interrupted();
      default:
        return new HbpageException("a fault in hbpage itself: " + message, null);
    }
  }

  /** The layout file is wrong. */
  public static final class Layout extends HbpageException {
    private static final long serialVersionUID = 1;

    Layout(String message) {
      super(message, null);
    }
  }

  /** A field, value, condition, option or class of the request is wrong. */
  public static final class Request extends HbpageException {
    private static final long serialVersionUID = 1;

    Request(String message) {
      this(message, null);
    }

    Request(String message, Throwable cause) {
      super(message, cause);
    }
  }

  /** The cursor is damaged, or belongs to another query. */
  public static final class Cursor extends HbpageException {
    private static final long serialVersionUID = 1;

    Cursor(String message) {
      super(message, null);
    }
  }

  /**
   * A record cannot be written, or a row does not fit the layout or its class, or may belong to
   * another id.
   */
  public static final class Record extends HbpageException {
    private static final long serialVersionUID = 1;

    Record(String message) {
      this(message, null);
    }

    Record(String message, Throwable cause) {
      super(message, cause);
    }
  }

  /** The store's address or one of its settings is wrong. */
  public static final class Config extends HbpageException {
    private static final long serialVersionUID = 1;

    Config(String message) {
      super(message, null);
    }
  }

  /** The table, the snapshot, or the embedded store's file does not exist. */
  public static final class NotFound extends HbpageException {
    private static final long serialVersionUID = 1;

    NotFound(String message) {
      super(message, null);
    }
  }

  /** The cluster refused the user's identity or permissions. */
  public static final class Denied extends HbpageException {
    private static final long serialVersionUID = 1;

    Denied(String message) {
      super(message, null);
    }
  }

  /** The cluster could not be reached in time. */
  public static final class Unavailable extends HbpageException {
    private static final long serialVersionUID = 1;

    Unavailable(String message) {
      super(message, null);
    }
  }

  /** The budget ran out before an exact answer was found. */
  public static final class Budget extends HbpageException {
    private static final long serialVersionUID = 1;

    Budget(String message) {
      super(message, null);
    }
  }

  /** The store took every write, but some have no effect, as under a cell stamped in the future. */
  public static final class Ineffective extends HbpageException {
    private static final long serialVersionUID = 1;

    Ineffective(String message) {
      super(message, null);
    }
  }

  /** The store failed in some other way. */
  public static final class Store extends HbpageException {
    private static final long serialVersionUID = 1;

    Store(String message) {
      super(message, null);
    }
  }

  /** A local file or stream could not be read or written. */
  public static final class Io extends HbpageException {
    private static final long serialVersionUID = 1;

    Io(String message) {
      this(message, null);
    }

    Io(String message, Throwable cause) {
      super(message, cause);
    }
  }
}
