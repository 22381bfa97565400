//go:build !linux && !darwin

package fetch

import "os"

// lockFolder grants every shared lock and no exclusive one, so no tree is ever swept.
func lockFolder(_ string, exclusive bool) (*os.File, bool) { return nil, !exclusive }
