<!-- Iceberg for Spark. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>lakeway.tests</groupId>
  <artifactId>iceberg</artifactId>
  <version>0</version>

  <dependencies>
    <dependency>
      <groupId>org.apache.iceberg</groupId>
      <artifactId>iceberg-spark-runtime-4.1_2.13</artifactId>
      <version>1.12.0</version>
    </dependency>
  </dependencies>
</project>
