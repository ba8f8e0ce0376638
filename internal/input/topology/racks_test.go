package topology

import (
	"strings"
	"testing"
)

// readTwoRacks reads the racks of the brokers 0 and 12, and returns them as "first/second".
func readTwoRacks(t *testing.T, text string) (string, error) {
	brokers := []Broker{{ID: 0}, {ID: 12}}
	err := ReadRacks(t.Context(), strings.NewReader(tabs(text)), brokers)
	return brokers[0].Rack + "/" + brokers[1].Rack, err
}

func wantRacks(t *testing.T, text, want string) {
	t.Helper()
	got, err := readTwoRacks(t, text)
	if err != nil || got != want {
		t.Errorf("%q gives %s and %v, want %s", text, got, err, want)
	}
}

func wantRacksRefused(t *testing.T, refusals []refusal) {
	t.Helper()
	for _, r := range refusals {
		_, err := readTwoRacks(t, r.text)
		wantInputError(t, err, r.want)
	}
}

func TestRacksAreReadAsUsersWriteThem(t *testing.T) {
	texts := map[string]string{
		"pairs": "0 eu-1a\n12 eu-1b",
		"a spreadsheet": "\ufeffRacks of prod\r\n\r\n" +
			"Broker,Rack,\r\n" +
			"\"0\",\"eu-1a\",\r\n" +
			",,\r\n" +
			"12,eu-1b,\r\n" +
			"13,elsewhere,\r\n",
		"notes": textOf(
			"# ids",
			"12: eu-1b # new",
			"0=eu-1a",
			"0→eu-1a",
		),
		"Markdown": textOf(
			"| id | zone |",
			"|---|---|",
			"| 0 | eu-1a |",
			"| broker-12 | eu-1b |",
		),
		"kafka-broker-api-versions.sh": "a:9092 (id: 0 rack: eu-1a) -> (\n" +
			"→Produce(0): 0 to 9\n" +
			")\n" +
			"b:9092 (id: 12 rack: eu-1b isFenced: false) -> (",
	}
	for name, text := range texts {
		t.Run(name, func(t *testing.T) { wantRacks(t, text, "eu-1a/eu-1b") })
	}
}

func TestRacksComeFromTheColumnThatIsHeadedSo(t *testing.T) {
	tests := []struct{ text, want string }{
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
	}
	for _, test := range tests {
		wantRacks(t, test.text, test.want)
	}
}

func TestWhatMayNotBeARackIsRefused(t *testing.T) {
	wantRacksRefused(t, []refusal{
		{"ID  HOST\n0   alpha\n12  beta\n", `line 1: none of the headings "ID, HOST" is Rack or Zone`},

		{"0 k0:9092\n", `line 1: the id 0 is followed by "k0:9092", which looks like an address`},
		{"0,10.1.2.3\n", "looks like an address"},
		{"0=k0.prod.corp\n", "looks like an address"},
		{"0 kafka-0\n", "looks like an address"},

		{"0 alpha x\n", "line 1: the id 0 is followed by 2 values"},
		{"0: alpha x\n", "followed by 2 values"},
		{"0,host-a,a", "line 1: the id 0 is followed by 2 values"},

		{"ID HOST RACK STATE\n0 alpha.beta up\n", "line 2: the row has 3 cells, which do not line up"},
		{"ID,RACK\n0,alpha,x\n12,y\n", "line 2: the row has 3 cells, which do not line up"},
	})
}

func TestEveryBrokerNeedsExactlyOneRack(t *testing.T) {
	wantRacksRefused(t, []refusal{
		{"", "the file is empty"},
		{"0 a", "no line starts with the id of broker 12"},
		{"a,0\nb,12", "no line starts with the id of broker 0"},
		{"ID RACK\n0 x\n", `line 1: no row below this header has 12 in the column "ID"`},

		{"ID  HOST  RACK  STATE\n0   k0          up\n", "line 2: broker 0 has no rack"},
		{"ID  HOST  RACK\n0   k0\n12  k12\n", "line 2: broker 0 has no rack"},
		{"ID,RACK\n0,-\n", "line 2: broker 0 has no rack"},
		{" 12 brokers:\n  broker 0 at k0:9092\n", "line 2: broker 0 has no rack"},
		{"a:9092 (id: 0 rack: null) -", "broker 0 has no rack"},

		{"0 a\n12 b\n0 c", `line 3: broker 0 is in the racks "a" and "c"`},
	})
}

func TestAFileOfRacksPastALimitIsRefused(t *testing.T) {
	halfMiBLine := strings.Repeat("-", 1<<19) + "\n"
	wantRacksRefused(t, []refusal{
		{strings.Repeat("x", 1<<20), "line 1: longer than the limit of 1 MiB"},
		{strings.Repeat(halfMiBLine, 8), "larger than the limit of 4 MiB"},
	})
}
