package member

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	authentication "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/tools/clientcmd/api"
)

// A plugin that has failed is left alone for pluginPause, since a new cluster is asked three times a second.
const pluginTimeout, pluginPause = 20 * time.Second, 5 * time.Second

// ErrPlugin begins the refusal of a plugin.
var ErrPlugin = errors.New("holds a kubeconfig with an exec plugin")

// Plugin is a program that the controller's operator lets some namespaces' kubeconfigs get tokens from.
type Plugin struct {
	Namespaces []string
	Path       string
	// Args may hold {namespace} and {name}, which stand for those of the cluster's entry.
	Args []string
}

// ParsePlugin reads "NAMESPACE,...:PROGRAM ARGUMENT...", and finds the program.
func ParsePlugin(text string) (Plugin, error) {
	namespaces, command, _ := strings.Cut(text, ":")
	p := Plugin{Namespaces: strings.Split(namespaces, ",")}
	words := strings.Fields(command)
	if len(words) == 0 || slices.ContainsFunc(p.Namespaces, func(name string) bool { return len(validation.IsDNS1123Label(name)) > 0 }) {
		return p, errors.New("give the names of namespaces, a colon and a command, as in 'team-a,team-b:aws eks get-token --cluster-name {name}'")
	}
	if strings.ContainsAny(command, `"'`) {
		return p, errors.New("arguments are split at spaces, and take no quotes")
	}
	p.Args = words[1:]
	if strings.Contains(strings.Join(p.argsFor(types.NamespacedName{}), " "), "{") {
		return p, errors.New("only {namespace} and {name} can be filled in")
	}
	var err error
	p.Path, err = exec.LookPath(words[0])
	return p, err
}

// argsFor cannot be made to add an argument or a flag: a name has no space, and does not begin with a dash.
func (p Plugin) argsFor(entry types.NamespacedName) (args []string) {
	fill := strings.NewReplacer("{namespace}", entry.Namespace, "{name}", entry.Name)
	for _, arg := range p.Args {
		args = append(args, fill.Replace(arg))
	}
	return args
}

// pluginFor returns the operator's command that a kubeconfig asks for. Nothing that the kubeconfig states is run or passed on.
func pluginFor(asked *api.ExecConfig, entry types.NamespacedName, plugins []Plugin) (*tokenCommand, error) {
	refusal := fmt.Errorf("%w that --credential-plugin does not allow in this namespace", ErrPlugin)
	for _, p := range plugins {
		if filepath.Base(p.Path) != filepath.Base(asked.Command) || !slices.Contains(p.Namespaces, entry.Namespace) {
			continue
		}
		args := p.argsFor(entry)
		if len(asked.Env) == 0 && (len(asked.Args) == 0 || slices.Equal(asked.Args, args)) {
			return &tokenCommand{path: p.Path, args: args, beta: strings.HasSuffix(asked.APIVersion, "/v1beta1")}, nil
		}
		refusal = fmt.Errorf("%w whose args or env are other than those of --credential-plugin; leave both out", ErrPlugin)
	}
	return nil, refusal
}

// tokenCommand stands in for client-go's runner, which has no time limit and quotes a plugin's output in its errors.
type tokenCommand struct {
	path string
	args []string
	beta bool

	failure  error
	failedAt time.Time
}

// Token implements oauth2.TokenSource, for a cache that makes one call at a time.
func (t *tokenCommand) Token() (*oauth2.Token, error) {
	if time.Since(t.failedAt) < pluginPause {
		return nil, t.failure
	}
	token, err := t.run()
	if err != nil {
		t.failure, t.failedAt = err, time.Now()
	}
	return token, err
}

func (t *tokenCommand) run() (*oauth2.Token, error) {
	ctx, cancel := context.WithTimeout(context.Background(), pluginTimeout)
	defer cancel()
	version := authentication.SchemeGroupVersion.String()
	if t.beta {
		version += "beta1"
	}
	var out bytes.Buffer
	cmd := exec.CommandContext(ctx, t.path, t.args...)
	cmd.Env = append(os.Environ(), fmt.Sprintf(`KUBERNETES_EXEC_INFO={"apiVersion":%q,"kind":"ExecCredential","spec":{"interactive":false}}`, version))
	cmd.Stdout, cmd.Stderr = &out, os.Stderr
	cmd.WaitDelay = time.Second
	name := filepath.Base(t.path)
	if err := cmd.Run(); ctx.Err() != nil {
		return nil, fmt.Errorf("the credential plugin %s has not answered within %s", name, pluginTimeout)
	} else if err != nil {
		return nil, fmt.Errorf("the credential plugin %s failed with %w; the controller's log has its message", name, err)
	}
	var answer authentication.ExecCredential
	if json.Unmarshal(out.Bytes(), &answer) != nil || answer.Status == nil || answer.Status.Token == "" {
		return nil, fmt.Errorf("the credential plugin %s printed no ExecCredential with a token", name)
	}
	// One that does not say when it ends is asked for again when it is refused, or after an hour.
	token := &oauth2.Token{AccessToken: answer.Status.Token, Expiry: time.Now().Add(time.Hour)}
	if end := answer.Status.ExpirationTimestamp; end != nil {
		token.Expiry = end.Add(-time.Until(end.Time) / 10)
	}
	return token, nil
}
