package server;

import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.util.Threads;

/** Keeps every cell after a pause. Its serialized form is the milliseconds, as text. */
public final class SlowFilter extends CellFilter {
  private final long pause;

  private SlowFilter(long pause) {
    this.pause = pause;
  }

  public static SlowFilter parseFrom(byte[] serialized) {
    return new SlowFilter(Long.parseLong(Bytes.toString(serialized)));
  }

  @Override
  public ReturnCode filterCell(Cell cell) {
    Threads.sleep(pause);
    return ReturnCode.INCLUDE;
  }
}
