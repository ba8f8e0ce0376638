package jvm

// A Program is a Java program that kctl can find or fetch.
type Program struct {
	Name    string // as in `kctl setup NAME`
	Version string // the version that Fetch gets

	minJava   int
	homeVar   string     // the environment variable that may name the program's home
	mainJar   string     // a pattern for the name of the program's own jar, which captures its version
	artifacts []artifact // what Fetch asks Maven for
	debian    []string   // the jars of Debian's package, the program's own first
	homebrew  []string   // the homes of Homebrew's package
}

// An artifact is a dependency in a pom.xml.
type artifact struct {
	Group    string      `xml:"groupId"`
	ID       string      `xml:"artifactId"`
	Version  string      `xml:"version"`
	Excluded []exclusion `xml:"exclusions>exclusion"`
}

// An exclusion leaves out one of the dependencies of an artifact.
type exclusion struct {
	Group string `xml:"groupId"`
	ID    string `xml:"artifactId"`
}

// ZooKeeper is Apache ZooKeeper's server. It logs through slf4j-simple when fetched.
func ZooKeeper() Program {
	const version = "3.9.6"
	logback := []exclusion{{Group: "ch.qos.logback", ID: "*"}}
	return Program{
		Name:    "zookeeper",
		Version: version,
		minJava: 11,
		homeVar: "ZOOKEEPER_HOME",
		mainJar: `^zookeeper-(\d.*)\.jar$`,
		// ZooKeeper's POM leaves metrics and snappy to its distribution, though the server needs them.
		artifacts: []artifact{
			{Group: "org.apache.zookeeper", ID: "zookeeper", Version: version, Excluded: logback},
			{Group: "io.dropwizard.metrics", ID: "metrics-core", Version: "4.1.12.1"},
			{Group: "org.xerial.snappy", ID: "snappy-java", Version: "1.1.10.5"},
			{Group: "org.slf4j", ID: "slf4j-api", Version: "2.0.17"},
			{Group: "org.slf4j", ID: "slf4j-simple", Version: "2.0.17"},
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
	otherBindings := []exclusion{
		{Group: "org.apache.logging.log4j", ID: "log4j-slf4j-impl"},
		{Group: "org.apache.logging.log4j", ID: "log4j-slf4j2-impl"},
	}
	return Program{
		Name:    "kafka",
		Version: version,
		minJava: 17,
		homeVar: "KAFKA_HOME",
		mainJar: `^kafka_2\.\d+-(\d.*)\.jar$`,
		artifacts: []artifact{
			{Group: "org.apache.kafka", ID: "kafka_2.13", Version: version, Excluded: otherBindings},
			{Group: "org.apache.kafka", ID: "kafka-tools", Version: version, Excluded: otherBindings},
			{Group: "org.slf4j", ID: "slf4j-api", Version: "2.0.17"},
			{Group: "org.slf4j", ID: "slf4j-simple", Version: "2.0.17"},
		},
		homebrew: homebrewHomes("kafka"),
	}
}

// KafkaZK is the last Apache Kafka that runs on ZooKeeper. No installed copy is looked for,
// since kctl reads this exact version's log lines.
func KafkaZK() Program {
	const version = "3.9.2"
	return Program{
		Name:    "kafka",
		Version: version,
		minJava: 11,
		mainJar: Kafka().mainJar,
		artifacts: []artifact{
			{Group: "org.apache.kafka", ID: "kafka_2.13", Version: version},
			{Group: "org.slf4j", ID: "slf4j-simple", Version: "1.7.36"},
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
