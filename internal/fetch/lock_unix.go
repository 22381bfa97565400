//go:build linux || darwin

package fetch

import (
	"errors"
	"os"
	"syscall"
)

// lockFolder takes a lock that lasts until the file is closed, or the process ends. It does not wait.
// Where the file system has no locks, a shared one is granted and an exclusive one is not.
func lockFolder(path string, exclusive bool) (*os.File, bool) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, false
	}
	how := syscall.LOCK_SH
	if exclusive {
		how = syscall.LOCK_EX
	}
	err = syscall.Flock(int(dir.Fd()), how|syscall.LOCK_NB)
	granted := err == nil || (!exclusive && !errors.Is(err, syscall.EWOULDBLOCK))
	// The folder may have been swept, and placed anew, since it was opened.
	opened, _ := dir.Stat()
	if now, _ := os.Stat(path); !granted || !os.SameFile(opened, now) {
		_ = dir.Close()
		return nil, false
	}
	return dir, true
}
