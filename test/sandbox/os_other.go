//go:build !linux

package sandbox

import (
	"net"
	"net/netip"
	"syscall"
)

// dieWithParent has no equivalent here: servers outlive a parent that crashes.
func dieWithParent() *syscall.SysProcAttr { return nil }

// reservePort only finds a free port. BSD kernels let no server listen on a port
// that is held, but they hand ports out in sequence, so a clash is rare.
func reservePort() (port int, release func(), err error) {
	l, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return 0, nil, err
	}
	defer l.Close()
	addr, err := netip.ParseAddrPort(l.Addr().String())
	return int(addr.Port()), func() {}, err
}
