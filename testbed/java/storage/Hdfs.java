package storage;

import java.io.File;
import java.nio.file.Files;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;

/**
 * Runs a NameNode and a DataNode in one process. It copies a local directory to /hbase, and then
 * makes a file to say that it is ready. /private is a directory that only the superuser may read.
 */
public final class Hdfs {
  private Hdfs() {}

  public static void main(String[] args) {
    try {
      serve(new File(args[0]));
      Files.createFile(new File(args[1]).toPath());
    } catch (Exception failure) {
      failure.printStackTrace();
      System.exit(1);
    }
  }

  private static void serve(File root) throws Exception {
    Configuration settings = new HdfsConfiguration();
    DefaultMetricsSystem.setMiniClusterMode(true);
    NameNode.format(settings);
    NameNode nameNode = NameNode.createNameNode(new String[0], settings);
    DataNode.createDataNode(new String[0], settings);
    while (nameNode.getNamesystem().getNumLiveDataNodes() == 0) {
      Thread.sleep(50);
    }
    FileSystem hdfs = FileSystem.get(settings);
    FileUtil.copy(root, hdfs, new Path("/hbase"), false, settings);
    hdfs.mkdirs(new Path("/private"), new FsPermission("700"));
  }
}
