package topology

import (
	"fmt"
	"strings"
	"testing"
)

func TestRacksAreReadAsUsersWriteThem(t *testing.T) {
	const clean = "[{0 eu-1a} {12 eu-1b}]"
	for text, want := range map[string]string{
		"0 eu-1a\n12 eu-1b": clean,
		"\ufeffRacks of prod\r\n\r\nBroker,Rack,\r\n\"0\",\"eu-1a\",\r\n,,\r\n12,eu-1b,\r\n13,elsewhere,\r\n":        clean,
		"# ids\n12: eu-1b # new\n0=eu-1a\n0\teu-1a\n":                                                                clean,
		"| id | zone |\n|---|---|\n| 0 | eu-1a |\n| broker-12 | eu-1b |\n":                                           clean,
		"a:9092 (id: 0 rack: eu-1a) -> (\n\tProduce(0): 0 to 9\n)\nb:9092 (id: 12 rack: eu-1b isFenced: false) -> (": clean,

		"0 a":                         "no line starts with the id of broker 12",
		"a,0\nb,12":                   "no line starts with the id of broker 0",
		"0 a\n12 b\n0 c":              `line 3: broker 0 is in the racks "a" and "c"`,
		"0,host-a,a":                  "line 1: the id 0 is followed by 2 values",
		"a:9092 (id: 0 rack: null) -": "broker 0 has no rack",
		strings.Repeat("x", 1<<20):    "line 1: longer than the limit of 1 MiB",
	} {
		brokers := []Broker{{ID: 0}, {ID: 12}}
		err := ReadRacks(t.Context(), strings.NewReader(text), brokers)
		if got := fmt.Sprint(brokers); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q gives %v and %v, want %s", text, got, err, want)
		}
	}
}

func readTwoRacks(t *testing.T, text string) (string, error) {
	brokers := []Broker{{ID: 0}, {ID: 12}}
	err := ReadRacks(t.Context(), strings.NewReader(tabs(text)), brokers)
	return brokers[0].Rack + "/" + brokers[1].Rack, err
}

func TestRacksComeFromTheColumnThatIsHeadedSo(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"ID  HOST  PORT  RACK  STATE\n0   k0    9092  x     fenced\n12  k12   9092  y     unfenced\n", "x/y"},
		{"ID  HOST  RACK     STATE\n0         US East  up\n12  k12   y        up\n", "US East/y"},
		{"2 brokers\nZone,Broker,Broker ID\nx,k0,0\n\"y\",k12,12\n", "x/y"},
		{"Node ID→Host Name→Rack→Zone\n0→→x→a\n12→k12→y→a\n", "x/y"},
		{"ID HOST RACK\n0* k0 x\n12 k12 y\n\nPARTITION LEADER EPOCH\n0 12 7\n", "x/y"},
		{"id,K8s node,rack\n0.0,n1,x\n12.0,n2,y\n", "x/y"},
		{"id rack\n0 10.0.0.1\n12 kafka-12\n", "10.0.0.1/kafka-12"},
		{"Broker to rack map\n0 x\n12 y\n", "x/y"},
		{"id,place\n0,US East\n12,dc1.r2\n", "US East/dc1.r2"},
		{"0 \"US East\"\r12\u00a0-> \x1b[1my\x1b[m\r", "US East/y"},
	} {
		got, err := readTwoRacks(t, c.text)
		if err != nil || got != c.want {
			t.Errorf("%q gives %s and %v, want %s", c.text, got, err, c.want)
		}
	}
}

func TestWhatMayNotBeARackIsRefused(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"ID  HOST\n0   alpha\n12  beta\n", `line 1: none of the headings "ID, HOST" is Rack or Zone`},
		{"", "the file is empty"},
		{"0 k0:9092\n", `line 1: the id 0 is followed by "k0:9092", which looks like an address`},
		{"0,10.1.2.3\n", "looks like an address"},
		{"0=k0.prod.corp\n", "looks like an address"},
		{"0 kafka-0\n", "looks like an address"},
		{"0 alpha x\n", "line 1: the id 0 is followed by 2 values"},
		{"0: alpha x\n", "followed by 2 values"},
		{"ID  HOST  RACK  STATE\n0   k0          up\n", "line 2: broker 0 has no rack"},
		{"ID  HOST  RACK\n0   k0\n12  k12\n", "line 2: broker 0 has no rack"},
		{"ID,RACK\n0,-\n", "line 2: broker 0 has no rack"},
		{"ID HOST RACK STATE\n0 alpha.beta up\n", "line 2: the row has 3 cells, which do not line up"},
		{"ID,RACK\n0,alpha,x\n12,y\n", "line 2: the row has 3 cells, which do not line up"},
		{"ID RACK\n0 x\n", `line 1: no row below this header has 12 in the column "ID"`},
		{" 12 brokers:\n  broker 0 at k0:9092\n", "line 2: broker 0 has no rack"},
		{strings.Repeat(strings.Repeat("-", 1<<19)+"\n", 8), "larger than the limit of 4 MiB"},
	} {
		_, err := readTwoRacks(t, c.text)
		wantInputError(t, err, c.want)
	}
}

func TestBrokersWithoutARackAreDealtOverTheZones(t *testing.T) {
	for want, brokers := range map[string][]Broker{
		"[{0 a} {0 b} {0 c} {0 a}]": make([]Broker, 4),
		"[{0 y} {0 y} {0 x} {0 x}]": {{Rack: "y"}, {}, {Rack: "x"}, {}},
	} {
		if got := fmt.Sprint(Zoned(brokers)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
