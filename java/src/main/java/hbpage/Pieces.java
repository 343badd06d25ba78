package hbpage;

import java.io.IOException;
import java.io.OutputStream;
import java.util.Spliterator;
import java.util.Spliterators;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;

/** Takes a native stream a piece at a time, and closes it when it ends or fails. */
final class Pieces<T> extends Spliterators.AbstractSpliterator<T> {
  private final Handle handle;
  private final Class<T> type;
  private final Mapper mapper;
  private Answer piece;
  private boolean hasEnded;

  private Pieces(Handle handle, Class<T> type, Mapper mapper) {
    super(Long.MAX_VALUE, Spliterator.ORDERED | Spliterator.NONNULL);
    this.handle = handle;
    this.type = type;
    this.mapper = mapper;
  }

  static <T> Stream<T> rows(Handle handle, Class<T> type, Supplier<Mapper> mapper) {
    try {
      Pieces<T> pieces = new Pieces<>(handle, type, mapper.get());
      return StreamSupport.stream(pieces, false).onClose(handle::close);
    } catch (RuntimeException failure) {
      handle.close();
      throw failure;
    }
  }

  static Export copy(Handle handle, OutputStream out) {
    try {
      Answer piece = handle.ask("next");
      for (; piece.hasNext(); piece = handle.ask("next")) {
        out.write((byte[]) piece.next());
      }
      out.flush();
      return new Export(piece.map());
    } catch (IOException cause) {
      throw new HbpageException.Io("cannot write the export: " + cause, cause);
    } finally {
      handle.close();
    }
  }

  @Override
  public boolean tryAdvance(Consumer<? super T> action) {
    boolean goesOn = false;
    try {
      if (!hasEnded && (piece == null || !piece.hasNext())) {
        piece = handle.ask("next");
        hasEnded = !piece.hasNext();
      }
      if (!hasEnded) {
        action.accept(type.cast(mapper.next(piece)));
        goesOn = true;
      }
      return goesOn;
    } finally {
      // After a failure the next call finds the stream closed, and so cannot pass over a row.
      if (!goesOn) {
        piece = null;
        handle.close();
      }
    }
  }

  /** Splitting would gather ever more rows in memory. */
  @Override
  public Spliterator<T> trySplit() {
    return null;
  }
}
