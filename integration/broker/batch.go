package broker

import (
	"encoding/binary"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// BatchOf encodes a batch of one record. kmsg leaves the lengths and the checksum to its caller.
func BatchOf(value []byte) []byte {
	const lengthAt, checksumAt, fieldSize = 8, 17, 4
	record := kmsg.Record{Value: value}
	record.Length = int32(len(record.AppendTo(nil)) - 1) // A length of zero takes one byte.
	now := time.Now().UnixMilli()
	batch := (&kmsg.RecordBatch{
		Magic: 2, FirstTimestamp: now, MaxTimestamp: now, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		NumRecords: 1, Records: record.AppendTo(nil),
	}).AppendTo(nil)
	binary.BigEndian.PutUint32(batch[lengthAt:], uint32(len(batch)-lengthAt-fieldSize))
	checksum := crc32.Checksum(batch[checksumAt+fieldSize:], crc32.MakeTable(crc32.Castagnoli))
	binary.BigEndian.PutUint32(batch[checksumAt:], checksum)
	return batch
}
