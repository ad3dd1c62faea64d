package ssl

const (
	BacklogLimit = backlogLimit
	BufferSize   = bufferSize
)
