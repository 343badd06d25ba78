import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.io.ImmutableBytesWritable;
import org.apache.hadoop.hbase.mapreduce.TableInputFormat;
import org.apache.hadoop.hbase.mapreduce.TableMapReduceUtil;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.spark.api.java.JavaSparkContext;

/** The usual way to read HBase from Spark, at its best: one column, and never leaving the JVM. */
public final class SparkSum {
  private SparkSum() {}

  public static long points(JavaSparkContext spark, int zookeeperPort, String table)
      throws IOException {
    Scan scan =
        new Scan()
            .addColumn(Bytes.toBytes("d"), Bytes.toBytes("points"))
            .setCaching(10_000)
            .setCacheBlocks(false);
    Configuration settings = HBaseConfiguration.create();
    settings.set("hbase.zookeeper.quorum", "127.0.0.1:" + zookeeperPort);
    settings.set(TableInputFormat.INPUT_TABLE, table);
    settings.set(TableInputFormat.SCAN, TableMapReduceUtil.convertScanToString(scan));
    return spark
        .newAPIHadoopRDD(
            settings, TableInputFormat.class, ImmutableBytesWritable.class, Result.class)
        .map(row -> Bytes.toLong(row._2().value()))
        .fold(0L, Long::sum);
  }
}
