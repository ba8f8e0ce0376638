package modes

import "context"

// EndWith returns a context that ends when ctx or other does, with the cause of the one that ended.
// The end of other reaches it through a goroutine, and so a moment late.
func EndWith(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
