package selector

// dialsPerRun keeps a storm of new links from stalling the established ones: a connect's system calls take
// about a tenth of a millisecond.
const dialsPerRun = 16

// pacing is the links that wait for their turn to dial, first come, first served.
type pacing struct {
	line    []*link
	granted int // in this run
}

// mayDial reports whether it is the link's turn, and else puts it in line.
func (p *pacing) mayDial(l *link) bool {
	switch d := l.dialing; {
	case d.hasTurn || d.inLine:
	case p.granted < dialsPerRun:
		p.granted++
		d.hasTurn = true
	default:
		p.line, d.inLine = append(p.line, l), true
	}
	return l.dialing.hasTurn
}

// grantNext gives the next run's turns to the head of the line.
func (p *pacing) grantNext(into *scheduler) {
	p.granted = min(len(p.line), dialsPerRun)
	for i, l := range p.line[:p.granted] {
		l.dialing.hasTurn, p.line[i] = true, nil
		into.schedule(&l.task)
	}
	p.line = p.line[p.granted:]
}
