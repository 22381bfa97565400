package sops_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/getsops/sops/v3/azkv"
	"github.com/getsops/sops/v3/gcpkms"
	"github.com/getsops/sops/v3/hcvault"
	"github.com/getsops/sops/v3/keys"
	"github.com/getsops/sops/v3/kms"
	"github.com/getsops/sops/v3/pgp"

	"garboard.dev/garboard/internal/sops"
	"garboard.dev/garboard/test/sealed"
)

// inProcess answers requests without a socket.
type inProcess struct{ http.Handler }

func (p inProcess) RoundTrip(request *http.Request) (*http.Response, error) {
	if p.Handler == nil {
		return nil, io.EOF
	}
	recorder := httptest.NewRecorder()
	p.ServeHTTP(recorder, request)
	response := recorder.Result()
	response.Request = request
	return response, nil
}

func reaching(data map[string]string, services http.Handler) *sops.Keys {
	return sops.ForTenant(func(context.Context) (map[string][]byte, error) {
		all := map[string][]byte{}
		for key, text := range data {
			all[key] = []byte(text)
		}
		return all, nil
	}, inProcess{services})
}

// keyServices stands in for all four. It gives the data key to the login "right".
type keyServices struct{ unwrapped atomic.Int32 }

func (k *keyServices) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const authority = "https://login.microsoftonline.com/tenant/"
	key, login := []byte(sealed.DataKey), r.Header.Get("Authorization")+r.Header.Get("X-Vault-Token")
	w.Header().Set("Content-Type", "application/json")
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/openid-configuration") || strings.HasSuffix(path, "/instance"):
		fmt.Fprintf(w, `{"tenant_discovery_endpoint": "%[1]sv2.0/.well-known/openid-configuration", "token_endpoint": "%[1]stoken", "authorization_endpoint": "%[1]sauthorize", "issuer": "%[1]sv2.0"}`, authority)
	case strings.HasSuffix(path, "/token"):
		fmt.Fprint(w, `{"access_token": "right", "token_type": "Bearer", "expires_in": 3600}`)
	case login == "":
		w.Header().Set("WWW-Authenticate", `Bearer authorization="`+strings.TrimSuffix(authority, "/")+`", resource="https://vault.azure.net"`)
		w.WriteHeader(http.StatusUnauthorized)
	case !strings.Contains(login, "right"):
		http.Error(w, `{"errors": ["the server's own words"]}`, http.StatusForbidden)
	default:
		k.unwrapped.Add(1)
		fmt.Fprintf(w, `{"Plaintext": %[1]q, "plaintext": %[1]q, "data": {"plaintext": %[1]q}, "value": %[2]q}`,
			base64.StdEncoding.EncodeToString(key), base64.RawURLEncoding.EncodeToString(key))
	}
}

const wrapped = "d3JhcHBlZCBr"

func awsKey() keys.MasterKey {
	return &kms.MasterKey{Arn: "arn:aws:kms:eu-west-1:1:key/k", EncryptedKey: wrapped}
}

func vaultKey(address string) keys.MasterKey {
	return &hcvault.MasterKey{VaultAddress: address, EnginePath: "transit", KeyName: "k", EncryptedKey: wrapped}
}

// isolate gives the process an identity of its own, which a loopback server answers for, and keeps the SDKs from looking for another.
func isolate(t *testing.T) (address string, services *keyServices) {
	services = &keyServices{}
	server := httptest.NewServer(services)
	t.Cleanup(server.Close)
	for name, value := range map[string]string{
		"HOME": t.TempDir(), "XDG_CONFIG_HOME": t.TempDir(), "AWS_EC2_METADATA_DISABLED": "true", "GCE_METADATA_HOST": server.Listener.Addr().String(), "AWS_CA_BUNDLE": "",
		"AWS_ACCESS_KEY_ID": "right", "AWS_SECRET_ACCESS_KEY": "x", "VAULT_TOKEN": "right", "VAULT_ADDR": server.URL,
	} {
		t.Setenv(name, value)
	}
	return server.URL, services
}

func TestUsersOwnKeys(t *testing.T) {
	address, services := isolate(t)
	t.Setenv("AWS_ENDPOINT_URL", address)
	mine, other := sealed.NewAge(t), sealed.NewAge(t)
	t.Setenv("SOPS_AGE_KEY", mine.Identity)
	t.Setenv("SOPS_AGE_KEY_FILE", other.Identity)
	local := sops.Local()
	for _, c := range []struct {
		key  keys.MasterKey
		want string
	}{
		{mine.MasterKey, "a: B\n"},
		{other.MasterKey, "none of its keys is at hand: " + other.ToString() + ": failed to open SOPS_AGE_KEY_FILE file: open (hidden)"},
		{awsKey(), "a: B\n"},
		{awsKey(), "a: B\n"},
		{vaultKey(address), "a: B\n"},
		{vaultKey(address + "/elsewhere"), "it is not the Vault that VAULT_ADDR names"},
	} {
		got := decrypted(t, local, "a.yaml", sealed.Key{MasterKey: c.key}.Encrypt(t, "a.yaml", "", "a: b"))
		if !strings.Contains(got, c.want) || strings.Contains(got, other.Identity) {
			t.Errorf("%s gave %q, want %q", c.key.ToString(), got, c.want)
		}
	}
	if n := services.unwrapped.Load(); n != 2 {
		t.Errorf("the services were asked %d times for two data keys", n)
	}
}

func TestTenantHasOnlyTheKeysInItsSecret(t *testing.T) {
	_, own := isolate(t)
	mine := sealed.NewAge(t)
	t.Setenv("SOPS_AGE_KEY", mine.Identity)
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	account := fmt.Sprintf(`{"type": "service_account", "client_email": "a@example.com", "token_uri": "https://example.com/token", "private_key": %q}`,
		pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(private)}))
	google := &gcpkms.MasterKey{ResourceID: "projects/p/locations/l/keyRings/r/cryptoKeys/k", EncryptedKey: wrapped}
	azure := &azkv.MasterKey{VaultURL: "https://v.vault.azure.net", Name: "k", Version: "1", EncryptedKey: wrapped}
	vault := vaultKey("https://vault.example.com")
	for _, c := range []struct {
		key                keys.MasterKey
		entry, login, want string
	}{
		{awsKey(), "sops.aws-kms", "aws_access_key_id: right\naws_secret_access_key: x", "a: B\n"},
		{google, "sops.gcp-kms", account, "a: B\n"},
		{azure, "sops.azure-kv", "{tenantId: tenant, clientId: c, clientSecret: s}", "a: B\n"},
		{vault, "sops.vault-token", "right\n", "a: B\n"},
		{vault, "sops.vault-token", "wrong", "Vault did not accept the login or the key"},
		{vaultKey("http://vault.example.com"), "sops.vault-token", "right", "must be reached over HTTPS"},
		{google, "sops.gcp-kms", `{"type": "external_account"}`, "the JSON key of a service account"},
		{mine.MasterKey, "key", "AGE-PLUGIN-X-1", "none of its keys is at hand"},
		{awsKey(), "", "", "the set has no sops.aws-kms"},
		{azure, "", "", "the set has no sops.azure-kv"},
		{vault, "", "", "the set has no sops.vault-token"},
		{&pgp.MasterKey{Fingerprint: "AB", EncryptedKey: wrapped}, "", "", "a set can use age"},
	} {
		got := decrypted(t, reaching(map[string]string{c.entry: c.login}, &keyServices{}), "a.yaml", sealed.Key{MasterKey: c.key}.Encrypt(t, "a.yaml", "", "a: b"))
		if !strings.Contains(got, c.want) || strings.Contains(got, "own words") {
			t.Errorf("%s with %s gave %q, want %q", c.key.ToString(), c.entry, got, c.want)
		}
	}
	if own.unwrapped.Load() > 0 {
		t.Error("the process's own key service was asked")
	}
}
