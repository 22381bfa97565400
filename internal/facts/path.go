package facts

import (
	"fmt"
	"strings"

	"garboard.dev/garboard/internal/diag"
)

// CheckPath refuses a file's name in which a reference has given a "..". A tenant could reach the file of another with it.
func CheckPath(stated, filled string) error {
	if strings.Count(filled, "..") <= strings.Count(stated, "..") {
		return nil
	}
	return &diag.Problem{Message: fmt.Sprintf(`a reference in the file name %q has a value with ".."`, stated), Hint: "Correct the value, or write that part of the path in the set."}
}
