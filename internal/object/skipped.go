package object

// Skipped is an object of a source that is left out on purpose, and listed in the result.
type Skipped struct {
	*Object
	// Reason is a clause such as "it is a Helm test hook".
	Reason string
}
