package sandbox

import (
	"fmt"
	"os"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Files in a cluster's folder, which is the servers' working directory.
const (
	kubeconfigFile       = "kubeconfig"
	systemKubeconfigFile = "system.kubeconfig"
	caFile               = "ca.crt"
	servingCertFile      = "serving.crt"
	servingKeyFile       = "serving.key"
	accountKeyFile       = "service-accounts.key"
	tokenFile            = "tokens.csv"
	egressFile           = "egress.yaml"
	egressSocket         = "egress.sock"
	auditPolicyFile      = "audit-policy.yaml"
	auditLogFile         = "kube-apiserver.out"
)

// AdminUser is the user of [Cluster.Kubeconfig] and [Cluster.Config].
const AdminUser = "admin"

// systemUser is the controllers and the sandbox itself.
const systemUser = "system:sandbox"

// "cluster" is calls to Services and nodes; "controlplane" is webhooks named by URL.
const egressConfig = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: ` + egressSocket + `}}}
- name: controlplane
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: ` + egressSocket + `}}}
`

// Only a delete has its body logged, because that is where it asks for a dry run.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
rules:
- level: None
  users: ["system:apiserver", "system:aggregator", "system:kube-aggregator", "` + systemUser + `"]
- level: Request
  verbs: [delete, deletecollection]
- level: Metadata
`

func (c *Cluster) writeServerFiles() error {
	tokens := fmt.Sprintf("%s,%s,1,system:masters\n%s,%s,2,system:masters\n",
		c.creds.adminToken, AdminUser, c.creds.systemToken, systemUser)
	for name, content := range map[string][]byte{
		caFile:          c.creds.ca.certPEM,
		servingCertFile: c.creds.serving.certPEM,
		servingKeyFile:  c.creds.serving.keyPEM,
		accountKeyFile:  c.creds.accounts.keyPEM,
		tokenFile:       []byte(tokens),
		egressFile:      []byte(egressConfig),
		auditPolicyFile: []byte(auditPolicy),
		auditLogFile:    nil,
	} {
		if err := os.WriteFile(c.path(name), content, 0o600); err != nil {
			return err
		}
	}
	if err := c.writeKubeconfig(c.path(systemKubeconfigFile), c.URL(), &clientcmdapi.AuthInfo{Token: c.creds.systemToken}); err != nil {
		return err
	}
	return c.writeKubeconfig(c.Kubeconfig(), c.URL(), &clientcmdapi.AuthInfo{Token: c.creds.adminToken})
}
