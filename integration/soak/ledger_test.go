//go:build unix

package soak

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math/big"
	"math/bits"
	"math/rand/v2"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klink/klink/integration/broker"
)

const (
	partitions = broker.ClusterSize

	numberSize = 8
	// Most records are small. One in largeEvery spans several TLS records.
	maxSmallSize, largeSize, largeEvery = 512, 40 << 10, 128
)

// valueOf returns a record's bytes. They follow from its number, so that a reader can check every one.
func valueOf(number int) []byte {
	size := number % maxSmallSize
	if number%largeEvery == 0 {
		size = largeSize
	}
	var seed [32]byte
	binary.BigEndian.PutUint64(seed[:], uint64(number))
	value := append(seed[:numberSize:numberSize], make([]byte, size)...)
	_, _ = rand.NewChaCha8(seed).Read(value[numberSize:]) // It never fails.
	return value
}

// ledger records what became of each record of a topic. It uses two bits per record, so that the heap barely grows.
type ledger struct {
	mu                  sync.Mutex
	issued              int
	acknowledged, found big.Int
	// written is the offset after the last acknowledged record, and read that after the last one found.
	written, read [partitions]int64
}

// issue returns the number of a new record.
func (l *ledger) issue() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.issued++
	return l.issued - 1
}

func (l *ledger) acknowledge(number int, partition int32, offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.acknowledged.SetBit(&l.acknowledged, number, 1)
	l.written[partition] = max(l.written[partition], offset+1)
}

func (l *ledger) nextToRead(partition int32) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.read[partition]
}

// find notes a fetched record, which must be the next of its partition, intact, and new. No record may come
// twice: the client on rpc never retries one, and franz-go's producer is idempotent.
func (l *ledger) find(record *kgo.Record) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var number uint64
	_, err := binary.Decode(record.Value, binary.BigEndian, &number)
	switch want := l.read[record.Partition]; {
	case record.Offset != want:
		return fmt.Errorf("partition %d gave offset %d in place of %d", record.Partition, record.Offset, want)
	case err != nil || number >= uint64(l.issued) || !bytes.Equal(record.Value, valueOf(int(number))):
		return fmt.Errorf("offset %d of partition %d is not a record that was produced",
			record.Offset, record.Partition)
	case l.found.Bit(int(number)) == 1:
		return fmt.Errorf("record %d was written twice", number)
	}
	l.found.SetBit(&l.found, int(number), 1)
	l.read[record.Partition]++
	return nil
}

type audit struct{ issued, acknowledged, found int }

// audit waits until the consumer has passed all that is acknowledged by now, and counts how much of it was found.
func (l *ledger) audit(ctx context.Context) (audit, error) {
	l.mu.Lock()
	issued, acknowledged, written := l.issued, new(big.Int).Set(&l.acknowledged), l.written
	l.mu.Unlock()
	err := await(ctx, func() error {
		for partition, end := range written {
			if read := l.nextToRead(int32(partition)); read < end {
				return fmt.Errorf("partition %d has been read to offset %d of %d", partition, read, end)
			}
		}
		return nil
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	return audit{issued, countBits(acknowledged), countBits(new(big.Int).And(acknowledged, &l.found))}, err
}

func countBits(set *big.Int) (count int) {
	for _, word := range set.Bits() {
		count += bits.OnesCount(uint(word))
	}
	return count
}

// awaitFound returns once every record that is acknowledged by now has been found. It needs no offsets.
func (l *ledger) awaitFound(ctx context.Context) (records int, err error) {
	l.mu.Lock()
	acknowledged := new(big.Int).Set(&l.acknowledged)
	l.mu.Unlock()
	return countBits(acknowledged), await(ctx, func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		if lost := countBits(new(big.Int).AndNot(acknowledged, &l.found)); lost > 0 {
			return fmt.Errorf("%d records are missing", lost)
		}
		return nil
	})
}
