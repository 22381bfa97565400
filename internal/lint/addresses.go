package lint

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
)

func (l *linter) addresses(s *plan.Step) {
	path := []string{"spec", "clusterIP"}
	if !object.Has(s.Content(), path...) {
		path[1] = "clusterIPs"
	}
	for _, ip := range s.Addresses().IPs {
		if ranges := l.missedRanges(ip); len(ranges) > 0 {
			l.report(RuleAddress, Error, s, path, fmt.Sprintf("asks for %s, which is outside the Service range %s", ip, strings.Join(ranges, ", ")),
				"Choose an address in the range. For the cluster's DNS, write ${cluster.dnsIP}.")
		} else if holder, held := l.holder(ip); held && holder != s.ID {
			l.report(RuleAddress, Error, s, path, fmt.Sprintf("asks for %s, which %s holds", ip, holder),
				"Choose another address, or move that Service.")
		}
	}
}

// missedRanges lists the ranges of ip's family, unless one of them holds it.
func (l *linter) missedRanges(ip netip.Addr) []string {
	var missed []string
	for _, r := range l.cluster.ServiceCIDRs {
		if r.Contains(ip) {
			return nil
		} else if r.Addr().Is4() == ip.Is4() {
			missed = append(missed, r.String())
		}
	}
	return slices.Compact(missed)
}

// holder knows the API server's address unasked, because its Service may not exist yet.
func (l *linter) holder(ip netip.Addr) (object.ID, bool) {
	if ranges := l.cluster.ServiceCIDRs; len(ranges) > 0 && ip == ranges[0].Masked().Addr().Next() {
		return object.APIServerService(), true
	}
	if l.cluster.Holder == nil {
		return object.ID{}, false
	}
	return l.cluster.Holder(ip)
}
