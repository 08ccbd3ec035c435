<?xml version="1.0" encoding="UTF-8"?>
<!-- Names Keycloak's archive, which Maven only copies. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>lab</groupId>
  <artifactId>keycloak</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
        <configuration>
          <artifactItems>
            <artifactItem>
              <groupId>org.keycloak</groupId>
              <artifactId>keycloak-quarkus-dist</artifactId>
              <version>26.7.3</version>
              <type>tar.gz</type>
              <destFileName>keycloak.tar.gz</destFileName>
            </artifactItem>
          </artifactItems>
          <outputDirectory>${project.basedir}</outputDirectory>
          <overWriteReleases>true</overWriteReleases>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
