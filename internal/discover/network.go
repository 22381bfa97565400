package discover

import (
	"context"
	"net/netip"
	"strings"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/object"
)

// dnsOffset is where kubeadm and OpenShift put the cluster's DNS in the Service
// range. The API server's own Service is at 1.
const dnsOffset = 10

// parseRanges reads ranges with commas between them, or returns nil.
func parseRanges(text string) []netip.Prefix {
	var ranges []netip.Prefix
	for part := range strings.SplitSeq(text, ",") {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(part))
		if err != nil {
			return nil
		}
		ranges = append(ranges, prefix.Masked())
	}
	return ranges
}

func ranges(sources ...source) []source {
	return checked(sources, "does not hold an address range", func(text string) bool { return parseRanges(text) != nil })
}

func joined(path ...string) picker {
	return func(content map[string]any) string { return strings.Join(object.Strings(content, path...), ",") }
}

// openShiftNetwork prefers what is in force, which a booting cluster has not stated yet.
func (r *Reader) openShiftNetwork(pick picker) source {
	return r.inObject("OpenShift's Network cluster", kindNetwork.ID("", "cluster"), func(network map[string]any) string {
		if value := pick(object.Map(network, "status")); value != "" {
			return value
		}
		return pick(object.Map(network, "spec"))
	})
}

func (r *Reader) statedServiceRanges() []source {
	return ranges(
		r.inObject("ServiceCIDR kubernetes", kindServiceCIDR.ID("", "kubernetes"), joined("spec", "cidrs")),
		r.kubeadm(field("networking", "serviceSubnet")),
		r.openShiftNetwork(joined("serviceNetwork")),
		r.clusterAPI("spec.clusterNetwork", joined("spec", "clusterNetwork", "services", "cidrBlocks")),
	)
}

func (r *Reader) podRanges() []source {
	return ranges(
		r.kubeadm(field("networking", "podSubnet")),
		r.openShiftNetwork(func(network map[string]any) string {
			var cidrs []string
			for _, entry := range object.Maps(network, "clusterNetwork") {
				cidrs = append(cidrs, object.String(entry, "cidr"))
			}
			return strings.Join(cidrs, ",")
		}),
		r.clusterAPI("spec.clusterNetwork", joined("spec", "clusterNetwork", "pods", "cidrBlocks")),
		r.embedded("kube-system", "kube-proxy", "config.conf", field("clusterCIDR")),
	)
}

// dnsIP sends no dry run: default/kubernetes tells as much, to an identity that may only read.
func (r *Reader) dnsIP(ctx context.Context) (string, error) {
	stated := r.overrides.Facts[factServiceCIDR]
	if stated == "" {
		var err error
		stated, err = r.first(ctx, factDNSIP, r.statedServiceRanges()...)
		if isAbsent(err) && r.client != nil {
			return r.dnsIPByAPIService(ctx)
		} else if err != nil {
			return "", err
		}
	}
	if all := parseRanges(stated); all != nil {
		if ip := advance(all[0].Addr(), dnsOffset); all[0].Contains(ip) {
			return ip.String(), nil
		}
	}
	return "", absent(factDNSIP, "The Service range "+stated+" has no tenth address.")
}

func (r *Reader) dnsIPByAPIService(ctx context.Context) (string, error) {
	api, err := r.apiServiceIP(ctx)
	if err != nil {
		return "", err
	}
	return advance(api, dnsOffset-1).String(), nil
}

func (r *Reader) apiServiceIP(ctx context.Context) (netip.Addr, error) {
	id := object.APIServerService()
	service, err := r.await(ctx, id)
	if err != nil {
		return netip.Addr{}, err
	}
	ip, err := netip.ParseAddr(object.String(service, "spec", "clusterIP"))
	if err != nil {
		return netip.Addr{}, unreadable(id.String(), "has no cluster IP")
	}
	return ip, nil
}

func advance(ip netip.Addr, steps int) netip.Addr {
	for range steps {
		ip = ip.Next()
	}
	return ip
}

// ServiceRanges returns every range in which a Service may have its address.
// That can be more than ${cluster.serviceCIDR}, because further ServiceCIDR
// objects extend it. It is empty if the ranges cannot be discovered.
func (r *Reader) ServiceRanges(ctx context.Context) ([]netip.Prefix, error) {
	stated, err := r.Fact(ctx, factServiceCIDR)
	if isAbsent(err) {
		return nil, nil
	}
	all := parseRanges(stated)
	if err != nil || r.client == nil {
		return all, err
	}
	resource, served, err := r.resource(kindServiceCIDR.GroupKind().WithVersion(""))
	if !served {
		return all, err
	}
	objects, err := r.every(ctx, cluster.Query{Resource: resource, View: cluster.Full})
	for _, live := range objects {
		if live.Name != "kubernetes" {
			all = append(all, parseRanges(joined("spec", "cidrs")(live.Content))...)
		}
	}
	return all, err
}
