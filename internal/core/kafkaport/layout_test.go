package kafkaport

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// fill sets every field of v, and gives each list two elements and each record a tagged field.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(0))
		fill(v.Index(1))
	case reflect.String:
		v.SetString("text")
	case reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		v.SetInt(0x55)
	case reflect.Struct:
		if tags, ok := v.Addr().Interface().(*kmsg.Tags); ok {
			tags.Set(99, []byte("tag"))
			return
		}
		for _, field := range v.Fields() {
			fill(field)
		}
	}
}

func TestEveryLayoutCoversJustWhatKmsgWrites(t *testing.T) {
	s, _ := newServer("a:1", Options{})
	for key, r := range s.routes {
		bare := kmsg.RequestForKey(key)
		full := kmsg.RequestForKey(key)
		fill(reflect.ValueOf(full).Elem())
		for version := range r.maxVersion + 1 {
			for _, req := range []kmsg.Request{bare, full} {
				req.SetVersion(version)
				scanned := scan{version: version, flexible: req.IsFlexible()}
				scanned.Src = req.AppendTo(nil)
				r.layout(&scanned)
				if !scanned.Ok() || len(scanned.Src) > 0 {
					t.Errorf("%s v%d: %d bytes are left, %v", kmsg.NameForKey(key), version, len(scanned.Src), scanned.Complete())
				}
			}
		}
	}
}

// requestsOfItems returns requests of about n items, each as small as an item can be.
func requestsOfItems(n int) map[string][]byte {
	tagged := make([]kmsg.MetadataRequestTopic, n/2+1)
	for i := range tagged {
		tagged[i].UnknownTags.Set(0, nil)
	}
	configs := []kmsg.DescribeConfigsRequestResource{{ConfigNames: make([]string, n-1)}}
	elections := []kmsg.ElectLeadersRequestTopic{{Partitions: make([]int32, n-1)}}
	return map[string][]byte{
		"names":      frameOf(&kmsg.MetadataRequest{Topics: make([]kmsg.MetadataRequestTopic, n)}, 1),
		"tags":       frameOf(&kmsg.MetadataRequest{Topics: tagged}, 9),
		"keys":       frameOf(&kmsg.FindCoordinatorRequest{CoordinatorKeys: make([]string, n)}, 4),
		"configs":    frameOf(&kmsg.DescribeConfigsRequest{Resources: configs}, 4),
		"partitions": frameOf(&kmsg.ElectLeadersRequest{Topics: elections}, 2),
	}
}

func TestARequestPastALimitIsRefusedBeforeItIsDecoded(t *testing.T) {
	s, _ := newServer("a:1", Options{})
	frames := requestsOfItems(maxRequestItems + 1)
	frames["long name"] = frameOf(&kmsg.DeleteTopicsRequest{TopicNames: []string{strings.Repeat("a", 1<<15)}}, 4)
	for name, frame := range frames {
		var err error
		n := allocatedBy(func() { err = s.exchange(t.Context(), &recorder{}, bytes.NewReader(frame)) })
		if !errors.Is(err, errPastLimit) || n > uint64(8*len(frame))+1<<20 {
			t.Errorf("%s: %d bytes were allocated for %d, and the error is %v", name, n, len(frame), err)
		}
	}

	atTheLimit := requestsOfItems(maxRequestItems)["names"]
	must(t, s.exchange(t.Context(), &recorder{}, bytes.NewReader(atTheLimit)))
}

func TestASmallRequestOfManyItemsWaitsItsTurn(t *testing.T) {
	// Every slot is taken, and the wait for one times out at once.
	s, _ := newServer("a:1", Options{IOTimeout: 1})
	for range largeSlots {
		s.largeSlots <- struct{}{}
	}
	for name, frame := range requestsOfItems(largeRequestItems + 1) {
		if err := s.exchange(t.Context(), &recorder{}, bytes.NewReader(frame)); !errors.Is(err, errPastLimit) {
			t.Errorf("%s: got %v", name, err)
		}
	}

	stillSmall := requestsOfItems(largeRequestItems)["names"]
	must(t, s.exchange(t.Context(), &recorder{}, bytes.NewReader(stillSmall)))
}
