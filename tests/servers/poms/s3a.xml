<!-- s3a:// for the Hadoop in pyspark. Both versions must be those of that Hadoop release. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>lakeway.tests</groupId>
  <artifactId>s3a</artifactId>
  <version>0</version>

  <properties>
    <hadoop.version>3.4.2</hadoop.version>
    <aws.version>2.29.52</aws.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-aws</artifactId>
      <version>${hadoop.version}</version>
      <exclusions>
        <!-- Hundreds of megabytes, of which the modules below are all that is used. -->
        <exclusion>
          <groupId>software.amazon.awssdk</groupId>
          <artifactId>bundle</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>software.amazon.awssdk</groupId>
      <artifactId>s3-transfer-manager</artifactId>
      <version>${aws.version}</version>
      <exclusions>
        <!-- pyspark brings its own. -->
        <exclusion>
          <groupId>io.netty</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
