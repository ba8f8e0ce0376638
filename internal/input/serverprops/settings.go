package serverprops

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// The keys that kctl also reads or sets itself.
const (
	ZooKeeperSession = "zookeeper.session.timeout.ms"

	BrokerSession   = "broker.session.timeout.ms"
	Heartbeat       = "broker.heartbeat.interval.ms"
	FetchTimeout    = "controller.quorum.fetch.timeout.ms"
	ElectionTimeout = "controller.quorum.election.timeout.ms"
	ElectionBackoff = "controller.quorum.election.backoff.max.ms"
	RequestTimeout  = "controller.quorum.request.timeout.ms"
	Linger          = "controller.quorum.append.linger.ms"

	MinISR = "min.insync.replicas"
)

// stock has Kafka's defaults, which are the same in 3.9 and 4.4.
var stock = map[string]int64{
	ZooKeeperSession: 18_000,
	BrokerSession:    9_000,
	Heartbeat:        2_000,
	FetchTimeout:     2_000,
	RequestTimeout:   2_000,
	MinISR:           1,
}

// Number returns the value that is in force for one of the keys that have a default here.
func Number(properties map[string]string, key string) int64 {
	if given, err := strconv.ParseInt(properties[key], 10, 64); err == nil {
		return given
	}
	return stock[key]
}

// Duration is Number for a key in milliseconds.
func Duration(properties map[string]string, key string) time.Duration {
	return time.Duration(Number(properties, key)) * time.Millisecond
}

// A setting applies on both sides, unless it names one.
type setting struct {
	kind kind
	only Side
}

// settings has those that are taken: timers, rules of replication, and the threads that do a recovery's work.
var settings = map[string]setting{
	ZooKeeperSession:                       {kind: timeout, only: ZooKeeper},
	"zookeeper.max.in.flight.requests":     {kind: positive, only: ZooKeeper},
	"controlled.shutdown.max.retries":      {kind: positive, only: ZooKeeper},
	"controlled.shutdown.retry.backoff.ms": {kind: delay, only: ZooKeeper},

	BrokerSession:                        {kind: timeout, only: KRaft},
	Heartbeat:                            {kind: positive, only: KRaft},
	FetchTimeout:                         {kind: timeout, only: KRaft},
	ElectionTimeout:                      {kind: positive, only: KRaft},
	ElectionBackoff:                      {kind: positive, only: KRaft},
	RequestTimeout:                       {kind: positive, only: KRaft},
	Linger:                               {kind: delay, only: KRaft},
	"controller.quorum.retry.backoff.ms": {kind: delay, only: KRaft},

	MinISR:                           {kind: few},
	"unclean.leader.election.enable": {kind: flag},
	"controller.socket.timeout.ms":   {kind: positive},
	"request.timeout.ms":             {kind: positive},
	"replica.lag.time.max.ms":        {kind: long},
	"replica.fetch.wait.max.ms":      {kind: delay},
	"replica.fetch.backoff.ms":       {kind: delay},
	"replica.socket.timeout.ms":      {kind: positive},
	"log.flush.interval.messages":    {kind: long},
	"log.flush.interval.ms":          {kind: long},

	"num.replica.fetchers":              {kind: few},
	"num.recovery.threads.per.data.dir": {kind: few},
	"num.network.threads":               {kind: few},
	"num.io.threads":                    {kind: few},
	"background.threads":                {kind: few},
}

// A kind is the values that a setting can have.
type kind struct {
	isFlag      bool
	least, most int64
}

var (
	flag     = kind{isFlag: true}
	few      = kind{least: 1, most: 1024}
	delay    = kind{least: 0, most: math.MaxInt32}
	positive = kind{least: 1, most: math.MaxInt32}
	long     = kind{least: 1, most: math.MaxInt64}
	// timeout has the range of kctl's own failure timeout.
	timeout = kind{least: 100, most: time.Hour.Milliseconds()}
)

// normal returns a value as Kafka spells it. Its errors repeat only a value that is a number.
func (k kind) normal(value string) (string, error) {
	value = strings.ToLower(strings.Trim(value, " \t\"'"))
	if k.isFlag {
		if value != "true" && value != "false" {
			return "", errors.New("must be true or false, with no comment beside it")
		}
		return value, nil
	}

	number, err := strconv.ParseInt(value, 10, 64)
	if err != nil {
		return "", errors.New("must be a whole number, with no unit, variable or comment")
	}
	if number < k.least || number > k.most {
		return "", fmt.Errorf("must be from %d to %d, not %d", k.least, k.most, number)
	}
	return strconv.FormatInt(number, 10), nil
}

// checkHeartbeat refuses timers under which KRaft would fence healthy brokers.
func checkHeartbeat(properties map[string]string) error {
	heartbeat := Number(properties, Heartbeat)
	session := Number(properties, BrokerSession)
	if heartbeat >= session {
		return fmt.Errorf("%s is %d, and must be less than %s, which is %d", Heartbeat, heartbeat, BrokerSession, session)
	}
	return nil
}
