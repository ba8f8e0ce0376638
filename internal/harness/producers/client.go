package producers

import (
	"context"
	"math/rand/v2"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The defaults of Kafka's Java producer, by the names of its settings.
const (
	retryBackoff          = 100 * time.Millisecond // retry.backoff.ms
	retryBackoffMax       = time.Second            // retry.backoff.max.ms
	linger                = 5 * time.Millisecond   // linger.ms
	connectionSetupWithin = 10 * time.Second       // socket.connection.setup.timeout.ms
	metadataMaxAge        = 5 * time.Minute        // metadata.max.age.ms
)

// RequestTimeout is Java's request.timeout.ms, after which a producer gives up on a broker that has gone silent.
const RequestTimeout = 30 * time.Second

// options are those of every client of the cluster.
func (c Cluster) options() []kgo.Opt {
	dial := func(ctx context.Context, _, addr string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, connectionSetupWithin)
		defer cancel()
		return c.Dial(ctx, addr)
	}
	return []kgo.Opt{
		kgo.SeedBrokers(c.Brokers...),
		kgo.Dialer(dial),
		kgo.DisableClientMetrics(),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		// Java asks for metadata again after its retry back-off. franz-go's own 5 s would outweigh most outages.
		kgo.MetadataMinAge(retryBackoff),
		kgo.RetryBackoffFn(backoff),
	}
}

// likeJava has franz-go wait as Kafka's Java producer does.
//
// It sets no delivery timeout. A message that would have passed one is counted, and is still checked when it lands.
func likeJava() []kgo.Opt {
	const overhead = time.Second
	return []kgo.Opt{
		kgo.ProducerLinger(linger),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.MetadataMaxAge(metadataMaxAge),
		// franz-go waits for the sum of the two.
		kgo.ProduceRequestTimeout(RequestTimeout - overhead),
		kgo.RequestTimeoutOverhead(overhead),
		kgo.UnknownTopicRetries(-1),
		// This is about what Java's buffer.memory holds of our messages.
		kgo.MaxBufferedRecords(1 << 20),
	}
}

// backoff doubles with each failure, and varies by a fifth either way.
func backoff(failures int) time.Duration {
	const doublingsToMax = 4
	doubled := retryBackoff << min(max(failures-1, 0), doublingsToMax)
	jitter := 0.8 + 0.4*rand.Float64()
	return min(time.Duration(float64(doubled)*jitter), retryBackoffMax)
}

func acknowledgement(leaderOnly bool) []kgo.Opt {
	if leaderOnly {
		return []kgo.Opt{kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite()}
	}
	return []kgo.Opt{kgo.RequiredAcks(kgo.AllISRAcks())}
}
