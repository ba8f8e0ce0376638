package reference

import (
	"reflect"
	"testing"

	"github.com/kctl/kctl/internal/input/config"
)

func TestAKeyWithoutADescriptionIsRefused(t *testing.T) {
	uncommented := config.Declaration{Struct: reflect.TypeFor[row](), Field: "valueType"}
	for _, key := range []config.Key{{Name: "own", Declaration: uncommented}, {Name: "etcd.new"}} {
		description, err := newCommentReader("../../..").describe(key)
		if err == nil {
			t.Errorf("%s has the description %q", key.Name, description)
		}
	}
}
