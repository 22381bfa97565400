//go:build unix

package e2e_test

import "syscall"

// pause freezes a run, so that things can happen unobserved.
func (r *run) pause() *run {
	_ = r.cmd.Process.Signal(syscall.SIGSTOP)
	return r
}

func (r *run) resume() *run {
	_ = r.cmd.Process.Signal(syscall.SIGCONT)
	return r
}
