<!-- Iceberg's REST handlers, whose servlet is in its tests jar, and a server for them. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>lakeway.tests</groupId>
  <artifactId>iceberg-rest</artifactId>
  <version>0</version>

  <dependencies>
    <dependency>
      <groupId>org.apache.iceberg</groupId>
      <artifactId>iceberg-core</artifactId>
      <version>1.12.0</version>
    </dependency>
    <dependency>
      <groupId>org.apache.iceberg</groupId>
      <artifactId>iceberg-core</artifactId>
      <version>1.12.0</version>
      <classifier>tests</classifier>
    </dependency>
    <dependency>
      <groupId>org.eclipse.jetty.ee10</groupId>
      <artifactId>jetty-ee10-servlet</artifactId>
      <version>12.0.25</version>
    </dependency>
  </dependencies>
</project>
