package server;

import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;

/**
 * Local files with no checksum layer. That layer holds back the end of a write-ahead log even after
 * a flush, so a killed region server would lose writes that it had acknowledged.
 */
public final class PlainFileSystem extends RawLocalFileSystem {
  @Override
  public String getScheme() {
    return "file";
  }

  /** Does nothing: without its native library, Hadoop would start a chmod process for each file. */
  @Override
  public void setPermission(Path path, FsPermission permission) {}
}
