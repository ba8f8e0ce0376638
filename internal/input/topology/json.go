package topology

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

var errStrayRow = errors.New("a partition stands outside any JSON document of kcat's or of a plan; " +
	"is the start cut off, or a bracket wrong? Of other clients, give the table and not JSON")

// A document reads one JSON object: kcat's listing, a reassignment plan, or noise such as a log line.
// It holds one partition at a time, and takes keys in any order.
type document struct {
	frame        *frame
	dec          *json.Decoder
	listed, plan *collection
	isPlan       bool
	fromKcat     bool
	election     bool // so that a plan needs no replicas
	replicas     []int32
	entries      int   // of its "partitions", so far
	oddEntry     error // about the first of those that is no object, which only a plan may not have
}

func newDocument(in *lines, listed, plan *collection, election bool) *document {
	f := &frame{in: in}
	d := &document{frame: f, dec: json.NewDecoder(f), listed: listed, plan: plan, election: election}
	d.dec.UseNumber()
	return d
}

func (d *document) line() int { return d.frame.in.number }

func (d *document) read() error {
	start := d.line()
	version := json.RawMessage("1")
	var hasPartition, hasReplicas bool
	err := d.object(func(key string) error {
		switch strings.ToLower(key) {
		case "version":
			return d.dec.Decode(&version)
		case "partitions":
			return d.array(d.planRow)
		case "originating_broker":
			d.fromKcat = true
		case "query":
			return d.object(d.kcatQuery)
		case "brokers":
			return d.array(d.kcatBroker)
		case "topics":
			return d.array(d.kcatTopic)
		}
		hasPartition, hasReplicas = hasPartition || key == "partition", hasReplicas || key == "replicas"
		return d.skip()
	})
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("the JSON that starts on line %d is damaged or cut short: %w", start, err)
	}
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the JSON that starts on line %d is cut short", start)
	case err != nil:
		return err
	case hasPartition && hasReplicas:
		return errStrayRow
	case d.isPlan && d.oddEntry != nil:
		return d.oddEntry
	case d.isPlan && string(version) != "1":
		return inputErrorf(start, `the plan's "version" is %.20s, and must be the number 1`,
			bytes.Join(bytes.Fields(version), nil))
	case d.isPlan:
		d.plan.documents = append(d.plan.documents, start)
	}
	return nil
}

// object calls member to read the value of each key. It skips a value that is no object.
func (d *document) object(member func(key string) error) error {
	return d.container('{', func() error {
		token, err := d.dec.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string)
		return member(key)
	})
}

// array calls element to read each one. It skips a value that is no array.
func (d *document) array(element func() error) error { return d.container('[', element) }

func (d *document) container(open json.Delim, item func() error) error {
	token, err := d.dec.Token()
	delim, isContainer := token.(json.Delim)
	if err != nil || !isContainer {
		return err
	}
	for d.dec.More() {
		d.frame.parsed()
		switch delim {
		case open:
			err = item()
		case '{':
			if _, err = d.dec.Token(); err == nil {
				err = d.skip()
			}
		default:
			err = d.skip()
		}
		if err != nil {
			return err
		}
	}
	_, err = d.dec.Token()
	return err
}

func (d *document) skip() error { return d.dec.Decode(new(json.RawMessage)) }

// decode reads the next value, which errors call name.
func decode[T any](d *document, name string, v *T) error {
	return explainMismatch(d.dec.Decode(v), name)
}

// explainMismatch words an error about the type of a value without Go's names for things.
func explainMismatch(err error, name string) error {
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %.40s", cmp.Or(e.Field, name), e.Value)
	}
	return err
}

// The pointers below tell a missing or null number from 0.

func (d *document) planRow() error {
	var p struct {
		Topic     *string  `json:"topic"`
		Partition *int32   `json:"partition"`
		Replicas  []*int32 `json:"replicas"`
		LogDirs   []string `json:"log_dirs"`
	}
	d.entries++
	err := d.dec.Decode(&p)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field == "" {
		// A log line may list partitions by name or by number.
		if d.oddEntry == nil {
			d.oddEntry = inputErrorf(d.line(), "entry %d of the plan cannot be a JSON %.40s", d.entries, mismatch.Value)
		}
		return nil
	}
	if err != nil {
		return fmt.Errorf(`entry %d of "partitions": %w`, d.entries, explainMismatch(err, "it"))
	}
	switch {
	case p.Topic == nil && p.Partition != nil && len(p.Replicas) > 0 && !d.isPlan:
		return errors.New(`this JSON is not kcat's, nor a plan, whose entries have a "topic"; of other clients, give the table`)
	case p.Topic == nil || p.Partition == nil:
		return fmt.Errorf(`entry %d of the plan needs a "topic" and a "partition"`, d.entries)
	case slices.Contains(p.Replicas, nil) || len(p.Replicas) == 0 && !d.election:
		return fmt.Errorf(`entry %d of the plan needs the ids of its "replicas"`, d.entries)
	}
	d.isPlan = true
	t, err := d.plan.topic(d.line(), *p.Topic)
	if err != nil {
		return err
	}
	d.replicas = d.replicas[:0]
	for _, id := range p.Replicas {
		d.replicas = append(d.replicas, *id)
	}
	if err := d.plan.add(FormatPlan, d.line(), t, entry{partition: *p.Partition, replicas: d.replicas}); err != nil {
		return fmt.Errorf("topic %s: %w", t.name, err)
	}
	if err := checkLogDirs(p.LogDirs, len(p.Replicas)); err != nil && d.plan.refusal == nil {
		d.plan.refusal = inputErrorf(d.line(), "%s/%d %w", t.name, *p.Partition, err)
	}
	return nil
}

// kcatQuery reads a member of what kcat was asked for, which is "*" for every topic.
func (d *document) kcatQuery(key string) error {
	var value json.RawMessage
	err := d.dec.Decode(&value)
	if err == nil && key == "topic" && string(value) != `"*"` && d.fromKcat {
		d.listed.warnOfFilter(d.line(), "kcat -t "+string(value))
	}
	return err
}

func (d *document) kcatBroker() error {
	var id *int32
	var rack string
	err := d.object(func(key string) error {
		switch key {
		case "id":
			return decode(d, "a broker's id", &id)
		case "rack":
			return decode(d, "a broker's rack", &rack)
		}
		return d.skip()
	})
	if err != nil || id == nil { // a log line may list brokers' addresses
		return err
	}
	return d.listed.addBroker(*id, rack)
}

func (d *document) kcatTopic() error {
	line := d.line()
	var name, problem string
	var unnamed topicRows // the name may come after the partitions
	namedOtherwise := false
	listed := false // a list of topics to move has names alone
	err := d.object(func(key string) error {
		switch key {
		case "topic":
			return decode(d, "a topic's name", &name)
		case "name":
			namedOtherwise = true
		case "error":
			listed = true
			return decode(d, "a topic's error", &problem)
		case "partitions":
			listed = true
			return d.array(func() error { return d.kcatRow(&unnamed) })
		}
		return d.skip()
	})
	if listed && name == "" && (err == nil || namedOtherwise) {
		return errors.New(`an entry of "topics" has no "topic", so this JSON is not kcat's; of other clients, give the table`)
	}
	if err != nil && name != "" {
		return fmt.Errorf("topic %.300s: %w", name, err)
	}
	if err != nil || !listed {
		return err
	}
	t, err := d.listed.topic(line, name)
	if err != nil {
		return err
	}
	t.rows, t.bare = append(t.rows, unnamed.rows...), append(t.bare, unnamed.bare...)
	d.listed.warnOfTopicError(line, name, problem)
	return nil
}

func (d *document) kcatRow(t *topicRows) error {
	var p struct {
		Partition *int32 `json:"partition"`
		Leader    *int32 `json:"leader"`
		Replicas  []struct {
			ID *int32 `json:"id"`
		} `json:"replicas"`
		ISRs []struct{} `json:"isrs"`
	}
	if err := decode(d, "a partition", &p); err != nil {
		return err
	}
	if p.Partition == nil {
		return errors.New(`a partition has no "partition" number`)
	}
	d.replicas = d.replicas[:0]
	for _, r := range p.Replicas {
		if r.ID == nil {
			return fmt.Errorf(`a replica of partition %d has no "id"`, *p.Partition)
		}
		d.replicas = append(d.replicas, *r.ID)
	}
	return d.listed.add(FormatKcatJSON, d.line(), t, entry{
		partition: *p.Partition, replicas: d.replicas,
		leaderless: p.Leader != nil && *p.Leader < 0, underReplicated: p.ISRs != nil && len(p.ISRs) < len(p.Replicas),
	})
}
