package proxy

import (
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/proxy/internal/wire"
)

func TestUsualIDsKeepTheirPortsWhoeverElseIsThere(t *testing.T) {
	ports := PortRange{From: 9100, To: 9199}
	for _, step := range []int32{1, 10, 100, 1000} {
		var ids []int32
		for i := range int32(97) {
			ids = append(ids, 1+i*step)
		}
		all, moved := ports.assign(ids)
		assert.Empty(t, moved)
		for _, id := range ids {
			alone, _ := ports.assign([]int32{id})
			assert.Equal(t, alone[id], all[id])
		}
	}
	small, _ := ports.assign([]int32{0, 1, 2})
	assert.Equal(t, map[int32]int{0: 9100, 1: 9101, 2: 9102}, small)
}

func TestAnySetOfIDsGetsDistinctPortsInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		ports := PortRange{From: 9000, To: 9000 + random.IntN(12)}
		var ids []int32
		for _, id := range random.Perm(50)[:random.IntN(15)] {
			ids = append(ids, int32(id))
		}
		assigned, _ := ports.assign(ids)
		require.Len(t, assigned, min(len(ids), ports.size()))
		seen := map[int]bool{}
		for _, port := range assigned {
			require.True(t, ports.From <= port && port <= ports.To && !seen[port])
			seen[port] = true
		}
		random.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
		again, _ := ports.assign(ids)
		require.Equal(t, assigned, again)
	}
}

func TestParsePortRange(t *testing.T) {
	got, err := ParsePortRange(" 9100 - 9199 ")
	require.NoError(t, err)
	assert.Equal(t, PortRange{9100, 9199}, got)
	for _, text := range []string{"", "9100", "9100-", "0-5", "9-8", "1-65536", "1-2-3", "a-b"} {
		_, err := ParsePortRange(text)
		assert.Error(t, err, text)
	}
}

func TestTheDirectoryIsBoundedAndForgetsAbsentBrokers(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	d := &directory{
		sni: &sniPattern{prefix: "b", port: 1}, listeners: &listeners{},
		log: log, faults: newFaultLog(log), nodes: map[int32]*node{},
	}
	named := func(count int32) (endpoints []wire.Endpoint) {
		for id := range count {
			endpoints = append(endpoints, wire.Endpoint{ID: id, Host: "real", Port: 9092})
		}
		return endpoints
	}
	now := time.Now()
	d.advertise(named(3), true, "", now)
	d.advertise(named(1), true, "", now.Add(forgetAfter-1))
	assert.Len(t, d.nodes, 3)
	d.advertise(named(1), false, "", now.Add(forgetAfter))
	assert.Len(t, d.nodes, 3, "only a whole list shows that a broker is absent")
	d.advertise(named(1), true, "", now.Add(forgetAfter))
	assert.Len(t, d.nodes, 1)

	tooMany := append(named(maxNodes+1), wire.Endpoint{ID: -2, Host: "real", Port: 9092})
	d.advertise(tooMany, true, "", now)
	assert.Len(t, d.nodes, maxNodes)
	assert.Equal(t, []wire.Endpoint{{ID: 4095, Host: "b4095", Port: 1}, {ID: 4096}, {ID: -2}}, tooMany[maxNodes-1:])
}

func FuzzSNI(f *testing.F) {
	f.Add("b{id}.kafka.example.com:443", "B12.kafka.example.com", int32(7))
	f.Add("{id}0-k", "-1-k", int32(0))
	f.Fuzz(func(t *testing.T, text, serverName string, id int32) {
		pattern, err := parseSNI(text)
		if err != nil || id < 0 {
			return
		}
		if asked, fits := pattern.nodeID(serverName); fits {
			require.GreaterOrEqual(t, asked, int32(0))
		}
		got, fits := pattern.nodeID(pattern.host(id))
		require.True(t, fits)
		require.Equal(t, id, got)
	})
}
