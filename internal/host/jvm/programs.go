package jvm

// A Program is a Java program that kctl can find or fetch. It converts to and from a backend.JavaProgram,
// which explains the fields.
type Program struct {
	Name         string
	Version      string
	MinJava      int
	HomeOption   string
	HomeVariable string
	MainJar      string
	Artifacts    []string
	Excluded     []string
	Debian       []string
	Homebrew     []string
}

// ZooKeeper is Apache ZooKeeper's server. It logs through slf4j-simple when fetched.
func ZooKeeper() Program {
	const version = "3.9.6"
	return Program{
		Name:         "zookeeper",
		Version:      version,
		MinJava:      11,
		HomeVariable: "ZOOKEEPER_HOME",
		MainJar:      `^zookeeper-(\d.*)\.jar$`,
		// ZooKeeper's POM leaves metrics and snappy to its distribution, though the server needs them.
		Artifacts: []string{
			"org.apache.zookeeper:zookeeper:" + version,
			"io.dropwizard.metrics:metrics-core:4.1.12.1",
			"org.xerial.snappy:snappy-java:1.1.10.5",
			"org.slf4j:slf4j-api:2.0.17",
			"org.slf4j:slf4j-simple:2.0.17",
		},
		Excluded: []string{"ch.qos.logback:*"},
		Debian: []string{
			"/usr/share/java/zookeeper.jar",
			"/usr/share/java/zookeeper-jute.jar",
			"/usr/share/java/slf4j-api.jar",
			"/usr/share/java/slf4j-simple.jar",
			"/usr/share/java/metrics-core.jar",
			"/usr/share/java/snappy-java.jar",
			"/usr/share/java/commons-io.jar",
		},
		Homebrew: homebrewHomes("zookeeper"),
	}
}

// Kafka is Apache Kafka's server and tools. It logs through slf4j-simple when fetched.
func Kafka() Program {
	const version = "4.4.0"
	return Program{
		Name:         "kafka",
		Version:      version,
		MinJava:      17,
		HomeVariable: "KAFKA_HOME",
		MainJar:      `^kafka_2\.\d+-(\d.*)\.jar$`,
		Artifacts: []string{
			"org.apache.kafka:kafka_2.13:" + version,
			"org.apache.kafka:kafka-tools:" + version,
			"org.slf4j:slf4j-api:2.0.17",
			"org.slf4j:slf4j-simple:2.0.17",
		},
		Excluded: []string{"org.apache.logging.log4j:log4j-slf4j-impl", "org.apache.logging.log4j:log4j-slf4j2-impl"},
		Homebrew: homebrewHomes("kafka"),
	}
}

// KafkaZK is the last Apache Kafka that runs on ZooKeeper. No installed copy is looked for,
// since kctl reads this exact version's log lines.
func KafkaZK() Program {
	const version = "3.9.2"
	return Program{
		Name:      "kafka",
		Version:   version,
		MinJava:   11,
		MainJar:   Kafka().MainJar,
		Artifacts: []string{"org.apache.kafka:kafka_2.13:" + version, "org.slf4j:slf4j-simple:1.7.36"},
	}
}

func homebrewHomes(formula string) []string {
	var homes []string
	for _, prefix := range []string{"/opt/homebrew", "/usr/local", "/home/linuxbrew/.linuxbrew"} {
		homes = append(homes, prefix+"/opt/"+formula)
	}
	return homes
}
