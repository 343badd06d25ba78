<?xml version="1.0" encoding="UTF-8"?>
<!-- Builds nothing: it only names the jars that make up an HBase server. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>hbpage</groupId>
  <artifactId>testbed</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.hbase</groupId>
      <artifactId>hbase-server</artifactId>
      <version>${hbase.version}</version>
      <exclusions>
        <!-- Old releases ask for the tools.jar of JDK 8, which no server needs. -->
        <exclusion>
          <groupId>jdk.tools</groupId>
          <artifactId>jdk.tools</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>
  <profiles>
    <!-- This release asks for Hadoop 3.4.2, whose parent POM some mirrors lack. It supports 3.4.1 too. -->
    <profile>
      <id>hadoop-for-2.6.4</id>
      <activation>
        <property><name>hbase.version</name><value>2.6.4-hadoop3</value></property>
      </activation>
      <properties><hadoop.version>3.4.1</hadoop.version></properties>
      <!-- With these, the fixtures write files in the codecs that Hadoop has only as native code. -->
      <dependencies>
        <dependency><groupId>io.airlift</groupId><artifactId>aircompressor</artifactId><version>0.27</version></dependency>
        <dependency><groupId>org.lz4</groupId><artifactId>lz4-java</artifactId><version>1.8.0</version></dependency>
        <dependency><groupId>org.apache.hbase</groupId><artifactId>hbase-compression-zstd</artifactId><version>${hbase.version}</version></dependency>
      </dependencies>
      <dependencyManagement>
        <dependencies>
          <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-annotations</artifactId><version>${hadoop.version}</version></dependency>
          <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-auth</artifactId><version>${hadoop.version}</version></dependency>
          <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-client</artifactId><version>${hadoop.version}</version></dependency>
          <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-common</artifactId><version>${hadoop.version}</version></dependency>
          <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-distcp</artifactId><version>${hadoop.version}</version></dependency>
          <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-hdfs</artifactId><version>${hadoop.version}</version></dependency>
          <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-hdfs-client</artifactId><version>${hadoop.version}</version></dependency>
          <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-mapreduce-client-core</artifactId><version>${hadoop.version}</version></dependency>
        </dependencies>
      </dependencyManagement>
    </profile>
  </profiles>
</project>
