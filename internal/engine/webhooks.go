package engine

import (
	"context"
	"fmt"
	"strings"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/health"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
)

// webhookDown follows a failing webhook to its configuration, its Service and
// its pods. The server names only the entry, which is not what people look for.
func (p *pass) webhookDown(ctx context.Context, id object.ID, fault cluster.Fault) *hold {
	h := *p.cache.webhooks.get(fault.Subject, func() *hold {
		h := newHold(waiting, string(fault.Class), "needs webhook "+fault.Subject+", which is not serving", "Run the same command again once it is.")
		config, service := p.findWebhook(ctx, fault.Subject)
		if config.Name != "" {
			h.Message, h.blocker = "needs webhook "+config.Name+", which is not serving", config
		}
		if s := p.plan.Find(config); s != nil {
			h.by = s.Addon
		}
		if service.Name != "" {
			h.Detail = p.explainBackend(ctx, service)
		}
		if strings.Contains(h.Detail, health.NoNodes) {
			h.Hint = "Run the same command again once a node has joined."
		}
		return h
	})
	if h.Detail == "" {
		h.Detail = sentence(p.hider.message(id, fault))
	}
	return &h
}

func (p *pass) findWebhook(ctx context.Context, name string) (config, service object.ID) {
	for _, kind := range []object.Kind{object.ValidatingWebhooks, object.MutatingWebhooks} {
		configs, _ := p.list(ctx, kind, "", "") // The explanation is a courtesy.
		for _, live := range configs {
			for _, entry := range object.Maps(live.Content, "webhooks") {
				if object.String(entry, "name") == name {
					return kind.ID("", live.Name), plan.ServiceOf(object.Map(entry, "clientConfig", "service"))
				}
			}
		}
	}
	return config, service
}

// explainBackend says what is wrong behind a Service, or nothing if it cannot tell.
func (p *pass) explainBackend(ctx context.Context, id object.ID) string {
	service, err := p.get(ctx, id, cluster.Full)
	if err != nil {
		return ""
	} else if service == nil {
		return fmt.Sprintf("Its %s does not exist.", id)
	}
	for _, kind := range plan.Workloads() {
		workloads, _ := p.list(ctx, kind, id.Namespace, "")
		for _, live := range workloads {
			if !plan.Selects(service.Content, kind, live.Content) {
				continue
			}
			if verdict := p.verdict(ctx, live); verdict.State != health.Ready {
				verb := ": "
				if strings.Contains(verdict.Reason, " pods") && verdict.Reason[0] <= '9' {
					verb = " has "
				}
				return fmt.Sprintf("Its %s%s%s.", kind.ID(live.Namespace, live.Name), verb, verdict.Reason)
			}
			return ""
		}
	}
	return ""
}
