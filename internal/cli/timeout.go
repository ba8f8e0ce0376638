package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kctl/kctl/internal/input/config"
)

// A timeoutValue is the value of the flag --timeout.
type timeoutValue struct {
	limit time.Duration
}

// timeoutFlag adds --timeout with a default. A default of 0 is not shown, and the command must replace it.
func timeoutFlag(cmd *cobra.Command, limit time.Duration) *timeoutValue {
	t := &timeoutValue{limit: limit}
	cmd.Flags().Var(t, "timeout", "how long to wait")
	return t
}

func (t *timeoutValue) Type() string { return "DURATION" }

func (t *timeoutValue) String() string {
	if t.limit == 0 {
		return ""
	}
	return t.limit.String()
}

func (t *timeoutValue) Set(text string) error {
	limit, err := config.ParseDuration(text)
	if err != nil {
		return err
	}
	if limit == 0 {
		return errors.New("must be more than 0")
	}
	t.limit = limit
	return nil
}

// bound returns a context that ends at the timeout, with a cause that names the flag.
func (t *timeoutValue) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, t.limit, fmt.Errorf("gave up after %v (--timeout)", t.limit))
}
