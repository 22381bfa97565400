package sandbox

import (
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const workDirPattern = "garboard-sandbox-*"

// workDir holds a cluster's files. It is locked for as long as its owner lives.
type workDir struct {
	path string
	lock *os.File
}

// newWorkDir does not use a test's TempDir, whose path can be too long for a Unix socket.
func newWorkDir() (*workDir, error) {
	sweepWorkDirs()
	path, err := os.MkdirTemp("", workDirPattern)
	if err != nil {
		return nil, err
	}
	lock, err := tryLock(path)
	if err != nil {
		_ = os.Remove(path)
		return nil, err
	}
	return &workDir{path: path, lock: lock}, nil
}

// remove leaves whatever it cannot delete to a later sweep.
func (d *workDir) remove() {
	_ = os.RemoveAll(d.path)
	_ = d.lock.Close()
}

// sweepWorkDirs removes what crashed tests left: etcd alone takes over 100 MB each time.
func sweepWorkDirs() {
	paths, _ := filepath.Glob(filepath.Join(os.TempDir(), workDirPattern))
	for _, path := range paths {
		// A young folder may be one that its owner is about to lock.
		info, err := os.Lstat(path)
		if err != nil || !info.IsDir() || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		if lock, err := tryLock(path); err == nil {
			(&workDir{path: path, lock: lock}).remove()
		}
	}
}

// tryLock locks a folder until the file is closed or this process ends. It fails
// with [syscall.EWOULDBLOCK] while someone else holds the lock.
func tryLock(dir string) (*os.File, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}
