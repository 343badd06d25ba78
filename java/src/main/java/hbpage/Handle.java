package hbpage;

import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.logging.Logger;

/**
 * A native store or stream. One that is forgotten is closed some time after it is collected, when
 * another is opened.
 */
final class Handle {
  private static final ReferenceQueue<Handle> COLLECTED = new ReferenceQueue<>();
  private static final Set<Closer> OPEN = ConcurrentHashMap.newKeySet();
  private static final long REPEAT_NANOS = TimeUnit.MINUTES.toNanos(1);

  /** For calls that concern no open object. */
  static final Handle NONE = new Handle();

  private static String lastWarning;
  private static long lastWarned;

  final long id;
  private final Closer closer;

  /** What must stay open for as long as this does. */
  private final Object owner;

  private Handle() {
    id = 0;
    closer = null;
    owner = null;
  }

  Handle(Object id, Object owner) {
    this.id = (Long) id;
    this.owner = owner;
    closer = new Closer(this);
    OPEN.add(closer);
    for (Reference<?> it = COLLECTED.poll(); it != null; it = COLLECTED.poll()) {
      ((Closer) it).close();
    }
  }

  Answer ask(Object request) {
    if (isInterrupted()) {
      throw interrupted();
    }
    return new Answer(call(id, Json.bytes(request)));
  }

  void close() {
    closer.close();
  }

  static CancellationException interrupted() {
    return new CancellationException("the thread was interrupted");
  }

  /** Not static, so that this handle cannot be collected during a call. */
  private native byte[] call(long id, byte[] request);

  /** Native code calls this while it waits. */
  private boolean isInterrupted() {
    return Thread.currentThread().isInterrupted();
  }

  /** Native code calls this too. A busy service would otherwise log one line with each page. */
  void warn(String text) {
    synchronized (Handle.class) {
      if (text.equals(lastWarning) && System.nanoTime() - lastWarned < REPEAT_NANOS) {
        return;
      }
      lastWarning = text;
      lastWarned = System.nanoTime();
    }
    Logger.getLogger("hbpage").warning(text);
  }

  private static final class Closer extends PhantomReference<Handle> {
    private final long id;

    Closer(Handle handle) {
      super(handle, COLLECTED);
      id = handle.id;
    }

    void close() {
      if (OPEN.remove(this)) {
        new Answer(NONE.call(id, Json.bytes("close")));
      }
    }
  }
}
