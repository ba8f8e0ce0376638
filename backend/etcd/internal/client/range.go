package client

import (
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// A Range is the keys from Key up to End, or the one Key if there is no End.
// Its methods build the comparisons and operations of a txn.
type Range struct {
	Key, End []byte
}

// Key returns the Range of one key.
func Key(key string) Range { return Range{Key: []byte(key)} }

// KeyUnder is Key(prefix + name) with a single allocation.
func KeyUnder(prefix, name string) Range {
	key := make([]byte, 0, len(prefix)+len(name))
	key = append(key, prefix...)
	key = append(key, name...)
	return Range{Key: key}
}

// Prefix returns the Range of all keys that start with prefix.
func Prefix(prefix string) Range {
	return Range{Key: []byte(prefix), End: []byte(clientv3.GetPrefixRangeEnd(prefix))}
}

// Request returns a linearizable read of r.
func (r Range) Request() *pb.RangeRequest {
	return &pb.RangeRequest{Key: r.Key, RangeEnd: r.End}
}

// Get reads r. [Got] has the result.
func (r Range) Get() *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestRange{RequestRange: r.Request()}}
}

// Got returns the key that a txn's operation number i has read, or nil if that key does not exist.
func Got(reply *pb.TxnResponse, i int) *mvccpb.KeyValue {
	return first(reply.Responses[i].GetResponseRange().GetKvs())
}

func first(kvs []*mvccpb.KeyValue) *mvccpb.KeyValue {
	if len(kvs) == 0 {
		return nil
	}
	return kvs[0]
}

// Put sets the key, on no lease.
func (r Range) Put(value []byte) *pb.RequestOp {
	return r.PutWithLease(value, int64(clientv3.NoLease))
}

// PutWithLease sets the key, and attaches it to a lease.
func (r Range) PutWithLease(value []byte, lease int64) *pb.RequestOp {
	put := &pb.PutRequest{Key: r.Key, Value: value, Lease: lease}
	return &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: put}}
}

// Delete deletes every key of r.
func (r Range) Delete() *pb.RequestOp {
	deletion := &pb.DeleteRangeRequest{Key: r.Key, RangeEnd: r.End}
	return &pb.RequestOp{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: deletion}}
}

// IsAbsent tests that r has no key.
func (r Range) IsAbsent() *pb.Compare {
	return &pb.Compare{
		Key:         r.Key,
		RangeEnd:    r.End,
		Target:      pb.Compare_CREATE,
		Result:      pb.Compare_EQUAL,
		TargetUnion: &pb.Compare_CreateRevision{CreateRevision: 0},
	}
}

// Holds tests that the key has this value or, for nil, that it is absent.
func (r Range) Holds(value []byte) *pb.Compare {
	if value == nil {
		return r.IsAbsent()
	}
	return r.compareValue(pb.Compare_EQUAL, value)
}

// IsBelow tests that the key's value sorts before this one.
func (r Range) IsBelow(value []byte) *pb.Compare {
	return r.compareValue(pb.Compare_LESS, value)
}

func (r Range) compareValue(result pb.Compare_CompareResult, value []byte) *pb.Compare {
	return &pb.Compare{
		Key:         r.Key,
		Target:      pb.Compare_VALUE,
		Result:      result,
		TargetUnion: &pb.Compare_Value{Value: value},
	}
}

// UnchangedSince tests that the key is absent, or was last put at or before a revision.
func (r Range) UnchangedSince(revision int64) *pb.Compare {
	return &pb.Compare{
		Key:         r.Key,
		Target:      pb.Compare_MOD,
		Result:      pb.Compare_LESS,
		TargetUnion: &pb.Compare_ModRevision{ModRevision: revision + 1},
	}
}

// HasLease tests that the key is attached to a lease.
func (r Range) HasLease(lease int64) *pb.Compare {
	return &pb.Compare{
		Key:         r.Key,
		Target:      pb.Compare_LEASE,
		Result:      pb.Compare_EQUAL,
		TargetUnion: &pb.Compare_Lease{Lease: lease},
	}
}
