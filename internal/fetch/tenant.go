package fetch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
)

// Tenant is an untrusted party. A fetch for it uses no login but these, and no
// proxy. It never connects to a link-local or cloud metadata address, and finds
// in the cache only what was fetched for an equal Tenant.
type Tenant struct {
	Credentials Credentials
	// AllowedHosts are all that may be connected to: HOST or *.DOMAIN, on the ports
	// 443 and 22 unless :PORT follows, or * for any. An empty list allows none.
	AllowedHosts []string
	// Owner, if set, is the source that the credentials are for. Those that it names get them only on its host.
	Owner *v1alpha1.Source
}

// Credentials give access to one source. All are optional.
type Credentials struct {
	// Username and Password go to the source's own host, and to a registry's token service.
	Username, Password string
	// Token goes there in their place: as a bearer token, or for git or with a Username, as the password.
	Token string
	// SSHKey is a private key without a passphrase. KnownHosts must vouch for the server.
	SSHKey, KnownHosts string
	// DockerConfig is the content of a config.json. Its entry for a registry comes before the above.
	DockerConfig string
	// CABundle holds certificate authorities as PEM, to trust beside the system's.
	CABundle string
}

// Format keeps credentials out of logs.
func (Credentials) Format(f fmt.State, _ rune) { fmt.Fprint(f, "(credentials)") }

// scope differs between tenants that may not have the same access.
func (t *Tenant) scope() string {
	type fields Credentials // It lacks Format.
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q", fields(t.Credentials), slices.Sorted(slices.Values(t.AllowedHosts)))))
}

// Dial connects as a fetch for the tenant would.
func (t *Tenant) Dial(ctx context.Context, protocol, address string) (net.Conn, error) {
	return network{checkName: t.checkHost, checkAddress: CheckAddress}.dial(ctx, protocol, address)
}

type tenantAccess struct {
	*Tenant
	address string
}

const tenantCredentials = "the source's credentials"

func (t tenantAccess) network() (network, error) {
	// A proxy would resolve names itself, out of sight of CheckAddress.
	n := network{checkName: t.checkHost, checkAddress: CheckAddress, authorityAdvice: "add it to the CA bundle in " + tenantCredentials}
	if bundle := t.Credentials.CABundle; bundle != "" {
		var ok bool
		n.roots, ok = withAuthorities(nil, []byte(bundle))
		if !ok {
			return n, &diag.Problem{Message: "the CA bundle in " + tenantCredentials + " holds no certificate", Hint: "Give it as PEM."}
		}
	}
	return n, nil
}

func (t tenantAccess) webLogin(u *url.URL) login {
	// A token that was put into a Secret from a file often ends in a line feed.
	token := strings.TrimSpace(t.Credentials.Token)
	c := t.Credentials
	source, err := url.Parse(t.address)
	switch {
	case err != nil || hostOf(u) != hostOf(source):
		return login{advice: "The source points to another host, which gets no login. Name that host in the source."}
	case token != "" && c.Username == "":
		return login{token: token, from: tenantCredentials}
	case c.Username != "" || c.Password != "":
		return login{user: c.Username, password: cmp.Or(token, c.Password), from: tenantCredentials}
	}
	return login{advice: "Give the source credentials."}
}

// gitLogin sends a token as a password, which is how the large git hosts take one.
func (t tenantAccess) gitLogin(u *url.URL) login {
	l := t.webLogin(u)
	if l.token != "" {
		return login{user: cmp.Or(u.User.Username(), "x-access-token"), password: l.token, from: l.from}
	}
	return l
}

func (t tenantAccess) helmRepository(repo *url.URL) helmSettings {
	return helmSettings{login: t.webLogin(repo)}
}

func (tenantAccess) helmAliases() map[string]string { return nil }

func (t tenantAccess) registryLogin(ctx context.Context, host string, _ bool) (auth.Credential, login) {
	l := t.webLogin(&url.URL{Host: host})
	// Its errors can quote a password.
	store, err := credentials.NewMemoryStoreFromDockerConfig([]byte(cmp.Or(t.Credentials.DockerConfig, "{}")))
	if err != nil {
		l.advice = "Correct the Docker configuration in " + tenantCredentials + ", which cannot be read."
	} else {
		// Docker Hub's entry has the name of its index.
		name := strings.TrimSuffix(strings.TrimPrefix(credentials.ServerAddressFromRegistry(host), "https://"), "/v1/")
		for _, name := range []string{host, name} {
			if found, _ := store.Get(ctx, name); found != auth.EmptyCredential {
				return found, login{from: tenantCredentials}
			}
		}
	}
	return auth.Credential{Username: l.user, Password: l.password, AccessToken: l.token}, l
}

func (t tenantAccess) sshLogin(_ context.Context, save func(io.Reader) (download, error)) (sshLogin, error) {
	key, err := ssh.ParsePrivateKey([]byte(t.Credentials.SSHKey))
	if err != nil {
		return sshLogin{}, &diag.Problem{Message: tenantCredentials + " hold no usable SSH key", Hint: "Give a private key without a passphrase, or use an https:// address."}
	}
	hosts, err := save(strings.NewReader(t.Credentials.KnownHosts))
	return sshLogin{keys: []ssh.Signer{key}, knownHosts: []string{hosts.file}, hostsName: "the known_hosts of " + tenantCredentials, advice: "the key in " + tenantCredentials + "."}, err
}

func (t *Tenant) checkHost(address string) error {
	host, port, err := net.SplitHostPort(address)
	if err == nil && slices.ContainsFunc(t.AllowedHosts, func(pattern string) bool { return hostMatches(pattern, host, port) }) {
		return nil
	}
	return &diag.Problem{Message: fmt.Sprintf("the host %.300q is not allowed", address),
		Hint: "Use an allowed host, or have this one allowed. A redirect, a token service and a chart's address count too."}
}

func hostMatches(pattern, host, port string) bool {
	if pattern == "*" {
		return true
	}
	ports := []string{"443", "22"}
	if name, stated, err := net.SplitHostPort(pattern); err == nil {
		pattern = name
		ports = []string{stated}
	}
	canonical := func(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }
	pattern, host = canonical(strings.Trim(pattern, "[]")), canonical(host)
	domain, wild := strings.CutPrefix(pattern, "*.")
	// The zone of an IPv6 address is free text, and could end like a domain.
	below := wild && strings.HasSuffix(host, "."+domain) && !strings.Contains(host, ":")
	return slices.Contains(ports, port) && host != "" && (host == pattern || below)
}

// CheckAddress refuses an IP:PORT at which a node could give out its own credentials.
func CheckAddress(address string) error {
	parsed, err := netip.ParseAddrPort(address)
	if err == nil && !isNodeService(parsed.Addr()) {
		return nil
	}
	return &diag.Problem{Message: fmt.Sprintf("%.100q is a link-local or cloud metadata address, which is never allowed", address), Hint: "Serve the source from another address."}
}

func isNodeService(ip netip.Addr) bool {
	ip = ip.WithZone("").Unmap()
	within := func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(ip) }
	switch b := ip.As16(); {
	case within("64:ff9b::/96"), within("64:ff9b:1::/48"): // NAT64
		ip = netip.AddrFrom4([4]byte(b[12:]))
	case within("2002::/16"): // 6to4
		ip = netip.AddrFrom4([4]byte(b[2:6]))
	}
	return ip.IsLinkLocalUnicast() || ip.IsMulticast() || ip.IsUnspecified() || slices.ContainsFunc([]string{
		"100.100.100.200/32", // Alibaba Cloud
		"168.63.129.16/32",   // Azure
		"192.0.0.192/32",     // Oracle Cloud
		"fd00:ec2::/32",      // AWS
		"fd20:ce::254/128",   // Google Cloud
	}, within)
}
