package broker

// FreePorts returns the first of count consecutive loopback ports that are free, for a test's own server.
func FreePorts(count int) (first int, err error) {
	ports, err := freePorts(make([]Listener, count))
	return ports.first, err
}
