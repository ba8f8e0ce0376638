package topology

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

var errStrayRow = errors.New("a partition stands outside any JSON document of kcat's or of a plan; " +
	"is the start cut off, or a bracket wrong? Of other clients, give the table and not JSON")

// A jsonReader reads one JSON object: kcat's listing, a plan, or noise such as a line of a log.
// It holds only one partition at a time, and takes keys in any order.
//
// In what it decodes, a number is a pointer, which tells a missing or null number from 0.
type jsonReader struct {
	object  *objectReader
	decoder *json.Decoder

	listed   *collection // takes the partitions of kcat's listing
	plan     *collection // takes those of a plan
	planKind planKind

	// These say what the object has turned out to be.
	isPlan          bool
	isFromKcat      bool
	hasPartitionKey bool
	hasReplicasKey  bool
	version         json.RawMessage

	// planEntries counts the entries of "partitions" so far.
	planEntries int
	// oddEntryError is about the first of those that is no object. It counts only if this turns out to be a plan.
	oddEntryError error

	replicas []int32 // used again for each partition
}

func newJSONReader(in *lineReader, listed, plan *collection, kind planKind) *jsonReader {
	object := &objectReader{in: in}
	decoder := json.NewDecoder(object)
	decoder.UseNumber()
	return &jsonReader{
		object:   object,
		decoder:  decoder,
		listed:   listed,
		plan:     plan,
		planKind: kind,
		version:  json.RawMessage("1"),
	}
}

func (j *jsonReader) line() int { return j.object.in.number }

func (j *jsonReader) read() error {
	startLine := j.line()
	if err := j.eachMember(j.readTopLevelMember); err != nil {
		return explainBrokenJSON(err, startLine)
	}
	if j.hasPartitionKey && j.hasReplicasKey {
		return errStrayRow
	}
	if !j.isPlan {
		return nil
	}

	if j.oddEntryError != nil {
		return j.oddEntryError
	}
	if string(j.version) != "1" {
		version := bytes.Join(bytes.Fields(j.version), nil)
		return inputErrorf(startLine, `the plan's "version" is %.20s, and must be the number 1`, version)
	}
	j.plan.planLines = append(j.plan.planLines, startLine)
	return nil
}

func (j *jsonReader) readTopLevelMember(key string) error {
	switch strings.ToLower(key) {
	case "version":
		return j.decoder.Decode(&j.version)
	case "partitions":
		return j.eachElement(j.readPlanEntry)
	case "originating_broker":
		j.isFromKcat = true
		return j.skipValue()
	case "query":
		return j.eachMember(j.readKcatQuery)
	case "brokers":
		return j.eachElement(j.readKcatBroker)
	case "topics":
		return j.eachElement(j.readKcatTopic)
	}

	// An object with both of these keys is one partition that has lost the document around it.
	switch key {
	case "partition":
		j.hasPartitionKey = true
	case "replicas":
		j.hasReplicasKey = true
	}
	return j.skipValue()
}

// explainBrokenJSON words the decoder's errors about syntax, and returns any other error as it is.
func explainBrokenJSON(err error, startLine int) error {
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("the JSON that starts on line %d is damaged or cut short: %w", startLine, err)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the JSON that starts on line %d is cut short", startLine)
	}
	return err
}

// eachMember reads an object, and calls readValue to read the value of each key. It skips a value that is no object.
func (j *jsonReader) eachMember(readValue func(key string) error) error {
	return j.eachItem('{', func() error {
		token, err := j.decoder.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string)
		return readValue(key)
	})
}

// eachElement reads an array, and calls readElement for each element. It skips a value that is no array.
func (j *jsonReader) eachElement(readElement func() error) error { return j.eachItem('[', readElement) }

// eachItem calls readItem for each item of the next value, if that opens with the wanted bracket.
// It skips any other value.
func (j *jsonReader) eachItem(wanted json.Delim, readItem func() error) error {
	token, err := j.decoder.Token()
	if err != nil {
		return err
	}
	bracket, hasItems := token.(json.Delim)
	if !hasItems {
		return nil
	}

	for j.decoder.More() {
		j.object.startValue()
		switch bracket {
		case wanted:
			err = readItem()
		case '{':
			err = j.skipMember()
		default:
			err = j.skipValue()
		}
		if err != nil {
			return err
		}
	}

	// This reads the closing bracket.
	_, err = j.decoder.Token()
	return err
}

func (j *jsonReader) skipValue() error { return j.decoder.Decode(new(json.RawMessage)) }

// skipMember skips a key and its value.
func (j *jsonReader) skipMember() error {
	if _, err := j.decoder.Token(); err != nil {
		return err
	}
	return j.skipValue()
}

// decodeValue reads the next value into v. An error calls the value by name.
func decodeValue[T any](j *jsonReader, name string, v *T) error {
	return explainWrongType(j.decoder.Decode(v), name)
}

// explainWrongType words an error about the type of a value without Go's names for things.
// It returns any other error as it is.
func explainWrongType(err error, name string) error {
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %.40s", cmp.Or(e.Field, name), e.Value)
	}
	return err
}
