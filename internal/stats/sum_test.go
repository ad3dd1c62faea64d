package stats

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/observe"
)

// filled returns counts in which every number is n, so that a field that is added to Stats later is checked too.
func filled(n int64) observe.Stats {
	var fill func(v reflect.Value)
	fill = func(v reflect.Value) {
		switch {
		case v.CanInt():
			v.SetInt(n)
		case v.CanUint():
			v.SetUint(uint64(n))
		case v.Kind() == reflect.Map:
			value := reflect.New(v.Type().Elem()).Elem()
			fill(value)
			v.Set(reflect.MakeMap(v.Type()))
			v.SetMapIndex(reflect.Zero(v.Type().Key()), value)
		case v.Kind() == reflect.Array:
			for i := range v.Len() {
				fill(v.Index(i))
			}
		case v.Kind() == reflect.Struct && !slices.Contains([]string{"Time", "Reloads"}, v.Type().Name()):
			for i := range v.NumField() {
				fill(v.Field(i))
			}
		}
	}
	var stats observe.Stats
	fill(reflect.ValueOf(&stats).Elem())
	return stats
}

func TestASumLeavesOutNoCount(t *testing.T) {
	sooner := observe.Certificate{Addr: "sooner", NotAfter: time.Unix(1, 0)}
	sum, more, want := filled(2), filled(3), filled(5)
	sum.BrokerCertificate.NotAfter, more.BrokerCertificate = time.Unix(2, 0), sooner
	want.LargestSent, want.LongestRenewal, want.BrokerCertificate = 3, 3, sooner
	add(&sum, more)
	add(&sum, filled(0))
	assert.Equal(t, want, sum)
}
