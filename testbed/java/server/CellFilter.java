package server;

import java.io.IOException;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.filter.FilterBase;

/** A filter that judges cells, on every release of HBase. */
abstract class CellFilter extends FilterBase {
  @Override
  public abstract ReturnCode filterCell(Cell cell) throws IOException;

  /** The name by which HBase 1.x calls {@link #filterCell}. */
  @Deprecated
  @Override
  public ReturnCode filterKeyValue(Cell cell) throws IOException {
    return filterCell(cell);
  }
}
