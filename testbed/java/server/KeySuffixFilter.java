package server;

import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.util.Bytes;

/** Keeps the rows whose key ends with some bytes, which are the filter's whole serialized form. */
public final class KeySuffixFilter extends CellFilter {
  private final byte[] suffix;

  private KeySuffixFilter(byte[] suffix) {
    this.suffix = suffix;
  }

  public static KeySuffixFilter parseFrom(byte[] serialized) {
    return new KeySuffixFilter(serialized);
  }

  @Override
  public ReturnCode filterCell(Cell cell) {
    int start = cell.getRowOffset() + cell.getRowLength() - suffix.length;
    boolean keep =
        cell.getRowLength() >= suffix.length
            && Bytes.equals(cell.getRowArray(), start, suffix.length, suffix, 0, suffix.length);
    return keep ? ReturnCode.INCLUDE : ReturnCode.NEXT_ROW;
  }
}
