package linkerr_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/linkerr"
)

func TestANilOrZeroErrorHasNoCause(t *testing.T) {
	for _, none := range []*linkerr.Error{nil, {}} {
		assert.NotErrorIs(t, none, linkerr.Closed)
		assert.False(t, linkerr.IsRetriable(none))
		assert.NotEmpty(t, none.Error())
		assert.Equal(t, none, none.At("", ""))
	}
	assert.Equal(t, linkerr.Closed, linkerr.From((*linkerr.Error)(nil), linkerr.Closed).Cause)
}
