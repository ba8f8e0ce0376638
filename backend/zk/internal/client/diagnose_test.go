package client

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/backend/zk/internal/zktest"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/testing/need"
)

// awaitDiagnosis waits, since a server that is starting or starved is rightly said not to answer.
func awaitDiagnosis(t *testing.T, addr, want string) {
	t.Helper()
	c := connect(t, addr, host.Dial)
	testcluster.Eventually(t, func() error {
		diagnosis := c.Diagnose(t.Context())
		if !strings.Contains(diagnosis.Error(), want) {
			return diagnosis
		}
		return nil
	})
}

func TestServerWithoutAQuorumIsNamed(t *testing.T) {
	need.ZooKeeper(t)
	t.Parallel()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "myid"), []byte("1"), 0o600))
	port := zktest.FreePort(t)
	config := fmt.Sprintf("dataDir=%s\nclientPortAddress=127.0.0.1\nclientPort=%d\n", dir, port)
	config += "initLimit=5\nsyncLimit=2\ntickTime=2000\n"
	for id := 1; id <= 3; id++ {
		config += fmt.Sprintf("server.%d=%s:%d\n", id, testcluster.Addr(zktest.FreePort(t)), zktest.FreePort(t))
	}
	zktest.StartServer(t, config)

	addr := testcluster.Addr(port)
	awaitDiagnosis(t, addr, addr+": runs but has no quorum")
}

func TestServerThatIsNotZooKeeperIsNamed(t *testing.T) {
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()

	awaitDiagnosis(t, web.Listener.Addr().String(), "does not answer as ZooKeeper does")
}
