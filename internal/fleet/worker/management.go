package worker

import (
	"context"

	"garboard.dev/garboard/internal/member"
)

// followManagement gives a cluster its reader of the management cluster, and returns the edition of what has been read.
// A member with no UID is one that has gone.
func (p *Pool) followManagement(ctx context.Context, c *Cluster, m member.Member) (edition int) {
	if c.management != nil && c.managementOf != m.UID {
		c.management.Close()
		c.management = nil
	}
	if m.UID == "" {
		return 0
	}
	if c.management == nil {
		c.management = p.hub.Management.NewReader(m, func() { p.wake(m.NamespacedName) })
		c.managementOf = m.UID
	}
	return c.management.Edition(ctx)
}
