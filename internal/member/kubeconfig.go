package member

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/transport"

	"garboard.dev/garboard/internal/fetch"
	"garboard.dev/garboard/internal/manifest"
)

// Config reads the kubeconfig in a Secret's data. Whoever wrote it must not be able to make
// us run a program other than the plugins, read a file, or lend our own identity. No error quotes it.
func Config(data map[string][]byte, entry types.NamespacedName, plugins []Plugin) (*rest.Config, error) {
	text := data["kubeconfig"]
	if len(text) == 0 {
		text = data["value"]
	}
	if len(text) == 0 {
		return nil, errors.New("has nothing under the keys kubeconfig and value")
	}
	decoded, problems := manifest.DecodeText("", text)
	if len(problems) > 0 {
		return nil, fmt.Errorf("does not hold a valid kubeconfig: on line %d, %s. Save it as UTF-8", problems[0].Pos.Line, problems[0].Message)
	}
	file, err := clientcmd.Load([]byte(decoded))
	if err != nil {
		return nil, errors.New("does not hold a valid kubeconfig")
	}
	if file.CurrentContext == "" && len(file.Contexts) == 1 {
		for name := range file.Contexts {
			file.CurrentContext = name
		}
	}
	// This leaves just the context in use, so that nothing unchecked remains.
	if api.MinifyConfig(file) != nil || len(file.Clusters) != 1 {
		return nil, errors.New("holds a kubeconfig whose current-context is missing, or names no cluster or user")
	}
	if err := refuse(file); err != nil {
		return nil, err
	}
	tokens, err := takePlugin(file, entry, plugins)
	if err != nil {
		return nil, err
	}
	// Unlike the usual loader, this one never falls back on the pod's own account.
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err == nil {
		_, err = rest.TLSConfigFor(config)
	}
	if err != nil {
		return nil, errors.New("holds a kubeconfig with a missing or damaged server, certificate or key")
	}
	if tokens != nil {
		if !strings.HasPrefix(config.Host, "https://") || config.Insecure {
			return nil, errors.New("holds a kubeconfig whose server is not verified by TLS, so no plugin's token is sent there")
		}
		config.BearerToken, config.Username, config.Password = "", "", ""
		config.Wrap(transport.ResettableTokenSourceWrapTransport(transport.NewCachedTokenSource(tokens)))
	}
	dialer := &net.Dialer{Timeout: 10 * time.Second, KeepAlive: 30 * time.Second}
	dialer.Control = func(_, resolved string, _ syscall.RawConn) error { return fetch.CheckAddress(resolved) }
	config.Dial = dialer.DialContext
	return config, nil
}

func refuse(file *api.Config) error {
	usesFile := false
	for _, cluster := range file.Clusters {
		usesFile = cluster.CertificateAuthority != ""
	}
	for _, user := range file.AuthInfos {
		if user.AuthProvider != nil {
			return errors.New("holds a kubeconfig with an auth-provider plugin, which is never run")
		}
		usesFile = usesFile || user.ClientCertificate != "" || user.ClientKey != "" || user.TokenFile != ""
	}
	if usesFile {
		return errors.New("holds a kubeconfig that names a file, which is never read")
	}
	return nil
}

// takePlugin takes the exec plugin out of a kubeconfig with one user, so that client-go never sees it. It returns nil if there is none.
func takePlugin(file *api.Config, entry types.NamespacedName, plugins []Plugin) (*tokenCommand, error) {
	for _, user := range file.AuthInfos {
		if asked := user.Exec; asked != nil {
			user.Exec = nil
			return pluginFor(asked, entry, plugins)
		}
	}
	return nil, nil
}
