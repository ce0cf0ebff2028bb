package harness

// What the lab and the two phases of a power-loss test tell each other.
const (
	// EnvLastingDir names a directory that both phases see.
	EnvLastingDir = "INGLE_TEST_LASTING_DIR"
	// Acknowledged starts a line with which the first phase reports a durable
	// write. One word follows.
	Acknowledged = "acknowledged "
	// EnvAcknowledged gives the second phase those words, with spaces between.
	EnvAcknowledged = "INGLE_TEST_ACKNOWLEDGED"
)
