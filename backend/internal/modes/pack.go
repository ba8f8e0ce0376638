package modes

import (
	"iter"

	"github.com/kctl/kctl/backend"
)

// A packedTxn is the ops of one Txn, and the numbers of the groups that they come from, counted from 1.
type packedTxn struct {
	ops                   []backend.Entry
	bytes                 int
	firstGroup, lastGroup int
}

// pack cuts groups into Txns. Neighbouring groups share a Txn where they fit and share no key,
// so that a small commit takes one round trip.
func pack(groups iter.Seq[iter.Seq[backend.Entry]], limits Limits) iter.Seq[packedTxn] {
	return func(yield func(packedTxn) bool) {
		var txn packedTxn
		earlierKeys := map[string]bool{} // those that txn has from earlier groups
		group := 0
		for entries := range groups {
			group++
			for _, op := range txn.ops[len(earlierKeys):] {
				earlierKeys[op.Key] = true
			}

			for entry := range entries {
				cost := limits.cost(entry)
				if limits.full(len(txn.ops), txn.bytes+cost) || earlierKeys[entry.Key] {
					if !yield(txn) {
						return
					}
					txn = packedTxn{ops: make([]backend.Entry, 0, len(txn.ops))}
					clear(earlierKeys)
				}

				if len(txn.ops) == 0 {
					txn.firstGroup = group
				}
				txn.lastGroup = group
				txn.ops = append(txn.ops, entry)
				txn.bytes += cost
			}
		}
		if len(txn.ops) > 0 {
			yield(txn)
		}
	}
}
