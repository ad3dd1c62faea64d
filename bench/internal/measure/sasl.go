//go:build linux

package measure

import (
	"fmt"

	"github.com/klink/klink/bench/internal/client"
	"github.com/klink/klink/bench/internal/report"
)

const saslTarget = 1.02

// SASL compares klink's CPU per frame over SASL_SSL, after the login, with its CPU over SSL. If the session never
// expires, the SASL layer has nothing to do. If the session must be renewed, the layer tracks every frame boundary.
func (p Plan) SASL() (rows []report.Row, err error) {
	for _, w := range p.Workloads {
		// The difference is far smaller than the noise of one round, so run more rounds.
		samples, err := p.race(2*p.Rounds, entrantsOf(w, client.Klink, client.KlinkSASL, client.KlinkRenewing)...)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", w.Name, err)
		}
		for _, loggedIn := range samples[1:] {
			rows = append(rows, cost(w.Name, loggedIn, samples[0], report.NanosPerFrame, saslTarget))
		}
	}
	return rows, nil
}
