package jvm

// A Program is a Java program that kctl can find or fetch.
type Program struct {
	Name    string // as in `kctl setup NAME`
	Version string // the one that Fetch gets

	minJava   int
	homeVar   string
	mainJar   string     // a pattern for the name of the program's own jar, which captures its version
	artifacts []artifact // what Fetch asks Maven for
	debian    []string   // the jars of Debian's package, the program's own first
	homebrew  []string   // the homes of Homebrew's package
}

type artifact struct {
	Group    string `xml:"groupId"`
	ID       string `xml:"artifactId"`
	Version  string `xml:"version"`
	Excluded []name `xml:"exclusions>exclusion"`
}

type name struct {
	Group string `xml:"groupId"`
	ID    string `xml:"artifactId"`
}

// ZooKeeper is Apache ZooKeeper's server. It logs through slf4j-simple when fetched.
func ZooKeeper() Program {
	const version = "3.9.6"
	return Program{
		Name: "zookeeper", Version: version,
		minJava: 11,
		homeVar: "ZOOKEEPER_HOME",
		mainJar: `^zookeeper-(\d.*)\.jar$`,
		// ZooKeeper's POM leaves metrics and snappy to its distribution, though the server needs them.
		artifacts: []artifact{
			{"org.apache.zookeeper", "zookeeper", version, []name{{"ch.qos.logback", "*"}}},
			{"io.dropwizard.metrics", "metrics-core", "4.1.12.1", nil},
			{"org.xerial.snappy", "snappy-java", "1.1.10.5", nil},
			{"org.slf4j", "slf4j-api", "2.0.17", nil},
			{"org.slf4j", "slf4j-simple", "2.0.17", nil},
		},
		debian: []string{
			"/usr/share/java/zookeeper.jar",
			"/usr/share/java/zookeeper-jute.jar",
			"/usr/share/java/slf4j-api.jar",
			"/usr/share/java/slf4j-simple.jar",
			"/usr/share/java/metrics-core.jar",
			"/usr/share/java/snappy-java.jar",
			"/usr/share/java/commons-io.jar",
		},
		homebrew: homebrewHomes("zookeeper"),
	}
}

// Kafka is Apache Kafka's server and tools. It logs through slf4j-simple when fetched.
func Kafka() Program {
	const version = "4.4.0"
	otherBindings := []name{{"org.apache.logging.log4j", "log4j-slf4j-impl"}, {"org.apache.logging.log4j", "log4j-slf4j2-impl"}}
	return Program{
		Name: "kafka", Version: version,
		minJava: 17,
		homeVar: "KAFKA_HOME",
		mainJar: `^kafka_2\.\d+-(\d.*)\.jar$`,
		artifacts: []artifact{
			{"org.apache.kafka", "kafka_2.13", version, otherBindings},
			{"org.apache.kafka", "kafka-tools", version, otherBindings},
			{"org.slf4j", "slf4j-api", "2.0.17", nil},
			{"org.slf4j", "slf4j-simple", "2.0.17", nil},
		},
		homebrew: homebrewHomes("kafka"),
	}
}

// KafkaZK is the last Apache Kafka that runs on ZooKeeper. It is only ever fetched, since its log lines are read.
func KafkaZK() Program {
	const version = "3.9.2"
	return Program{
		Name: "kafka", Version: version,
		minJava: 11,
		mainJar: Kafka().mainJar,
		artifacts: []artifact{
			{"org.apache.kafka", "kafka_2.13", version, nil},
			{"org.slf4j", "slf4j-simple", "1.7.36", nil},
		},
	}
}

func homebrewHomes(formula string) []string {
	var homes []string
	for _, prefix := range []string{"/opt/homebrew", "/usr/local", "/home/linuxbrew/.linuxbrew"} {
		homes = append(homes, prefix+"/opt/"+formula)
	}
	return homes
}
