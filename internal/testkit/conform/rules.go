package conform

// These rules are checked on every link, in every check.
var (
	noPanic = Rule{"no-panic", "return an error for what cannot be handled, and check a length before slicing by it"}

	// NeverBlocks is the [Suite.Blocked] of layers.
	NeverBlocks = Rule{"never-blocks",
		"when the layer below would block, return and let Status say what to wait for; " +
			"do slow work on a goroutine that calls Link.Wake"}
	oneGoroutine = Rule{"one-goroutine",
		"call the layer below only from your own methods: " +
			"a goroutine leaves its result for Prepare and calls Link.Wake"}
	bytesOrError = Rule{"bytes-or-error",
		"return 1 to len(p) bytes and nil, or 0 and an error: ErrWouldBlock if nothing can move. " +
			"Keep an error for the next call, and pass no empty p down"}
	// BorrowsP is also the rule to blame when data is damaged only with [Conditions.WipeBuffers].
	BorrowsP = Rule{"borrows-p",
		"p is the caller's: copy what you need after the call, and transform a copy of what you write"}
	prepareWaits = Rule{"prepare-waits",
		"Prepare says that it waits with false and nil: any error from it ends the link"}
	staysReady = Rule{"stays-ready",
		"once Prepare has reported ready, it must always report ready; " +
			"to pause traffic, return ErrWouldBlock from Read and Write"}
	namesStage  = Rule{"stage", "return a name for the layer's set-up, or leave Stage to the layer below"}
	closesBelow = Rule{"close",
		"end Close, on every path and also before any Prepare, with one call of Close on the layer below"}

	statusBelow = Rule{"status-below",
		"start from the Status of the layer below, and only add to it; " +
			"to wait for less, take that out of want before you ask"}
	statusInput = Rule{"status-input",
		"set Status.Input while Read is wanted and the layer holds bytes or an error for it"}
	statusWaits = Rule{"status-waits",
		"add Read or Write to want while the layer's own work needs it; " +
			"call Link.Wake after work on a goroutine; " +
			"set Deadline for work that waits on the clock"}
	noBusyLoop = Rule{"no-busy-loop",
		"ask only for what the next visit will use: take what is held back out of want, " +
			"set Input only if Read is wanted, and clear a Deadline that has passed"}
)
