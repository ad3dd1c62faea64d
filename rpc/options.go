package rpc

import (
	"time"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

// Option changes a default of [NewClient]. A nil Option changes nothing.
type Option func(*settings)

// WithRequestTimeout sets how long a broker may take to answer one request. The default is 30 s, and the maximum is 24
// hours. When the timeout passes, the link ends with [linkerr.Timeout].
//
// The time starts when the earlier requests on the link have been answered. Any wait that the request asks for, such as
// the MaxWaitMillis of a Fetch, is added to it.
func WithRequestTimeout(timeout time.Duration) Option {
	return func(s *settings) { s.requestTimeout = timeout }
}

// WithMaxInFlight sets how many requests may await a reply on one link. Further calls wait, in
// order. The default is 64.
func WithMaxInFlight(requests int) Option {
	return func(s *settings) { s.maxInFlight = requests }
}

// WithMaxReplySize sets the largest reply that is decoded, not counting the records that a fetch asks for. A larger
// one fails its call with [linkerr.FrameTooLarge]. The default is 32 MiB. MaxFrameSize applies too.
func WithMaxReplySize(bytes int) Option {
	return func(s *settings) { s.maxReplySize = bytes }
}

type settings struct {
	requestTimeout            time.Duration
	maxInFlight, maxReplySize int
	// selector has the selector's options as the caller gave them, with the defaults filled in.
	selector selector.Options
}

func newSettings(links selector.Options, options []Option) (s settings, err error) {
	// Kafka's clients allow 30 s. 32 MiB is the metadata of about 700,000 partitions.
	s = settings{requestTimeout: 30 * time.Second, maxInFlight: 64, maxReplySize: 32 << 20}
	for _, apply := range options {
		if apply != nil {
			apply(&s)
		}
	}
	switch {
	case s.requestTimeout <= 0 || s.requestTimeout > 24*time.Hour:
		return s, badOption("WithRequestTimeout takes a positive time of up to 24 hours, not %v", s.requestTimeout)
	case s.maxInFlight <= 0:
		return s, badOption("WithMaxInFlight takes a positive number, not %d", s.maxInFlight)
	case s.maxReplySize <= 0:
		return s, badOption("WithMaxReplySize takes a positive number, not %d", s.maxReplySize)
	}
	s.selector, err = selector.CheckOptions(links)
	return s, err
}

func badOption[T int | time.Duration](format string, value T) error {
	return linkerr.Errorf(linkerr.Config, format, value).At("", linkerr.StageConfig)
}
