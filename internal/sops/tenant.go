package sops

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/security/keyvault/azkeys"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/getsops/sops/v3/age"
	"github.com/getsops/sops/v3/azkv"
	"github.com/getsops/sops/v3/gcpkms"
	"github.com/getsops/sops/v3/hcvault"
	"github.com/getsops/sops/v3/keyservice"
	"github.com/getsops/sops/v3/kms"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/option"
	"sigs.k8s.io/yaml"
)

// The keys of a Secret that hold logins for key services. They have Flux's names and formats.
const (
	awsLogin   = "sops.aws-kms"
	gcpLogin   = "sops.gcp-kms"
	azureLogin = "sops.azure-kv"
	vaultLogin = "sops.vault-token"
)

// ForTenant returns the keys of an untrusted party: those in the data of a Secret, which read returns when one is needed.
// It runs no program, uses no identity of this process, and reaches key services only through transport.
func ForTenant(read func(context.Context) (map[string][]byte, error), transport http.RoundTripper) *Keys {
	return &Keys{unwrap: func(ctx context.Context, request *keyservice.DecryptRequest) ([]byte, error) {
		data, err := read(ctx)
		if err != nil {
			return nil, err
		}
		t := tenant{data: data, client: &http.Client{Transport: httpsOnly{transport}}, wrapped: string(request.GetCiphertext())}
		switch key := request.GetKey(); {
		case key.GetAgeKey() != nil:
			return t.age()
		case key.GetKmsKey() != nil:
			return t.aws(ctx, key.GetKmsKey())
		case key.GetGcpKmsKey() != nil:
			return t.gcp(ctx, key.GetGcpKmsKey())
		case key.GetAzureKeyvaultKey() != nil:
			return t.azure(ctx, key.GetAzureKeyvaultKey())
		case key.GetVaultKey() != nil:
			return t.vault(ctx, key.GetVaultKey())
		}
		return nil, errors.New("a set can use age, AWS KMS, Google Cloud KMS, Azure Key Vault and Vault")
	}}
}

type httpsOnly struct{ http.RoundTripper }

func (h httpsOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" {
		return nil, errors.New("a key service must be reached over HTTPS")
	}
	return h.RoundTripper.RoundTrip(request)
}

// tenant is one request for a data key.
type tenant struct {
	data    map[string][]byte
	client  *http.Client
	wrapped string
}

// ageKey does not match the identity of a plugin, which is a program.
var ageKey = regexp.MustCompile(`AGE-SECRET-KEY-[0-9A-Z-]+`)

func (t tenant) age() ([]byte, error) {
	for _, value := range t.data {
		for _, text := range ageKey.FindAllString(string(value), -1) {
			var identities age.ParsedIdentities
			if identities.Import(text) != nil {
				continue
			}
			key := &age.MasterKey{EncryptedKey: t.wrapped}
			identities.ApplyToMasterKey(key)
			if plain, err := key.Decrypt(); err == nil {
				return plain, nil
			}
		}
	}
	return nil, errNoKey
}

// lacks does not pass on a parser's error, which may quote the login.
func lacks(key, what string) error { return fmt.Errorf("the set has no %s with %s", key, what) }

// refused passes on only what is this side's to say. A tenant chooses the address, so an answer's body is not for its eyes.
func refused(service string, err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		if _, answered := errors.AsType[*oauth2.RetrieveError](err); !answered {
			return fmt.Errorf("%s cannot be reached: %w", service, failed.Err)
		}
	}
	if err != nil {
		return errors.New(service + " did not accept the login or the key")
	}
	return nil
}

func (t tenant) aws(ctx context.Context, stated *keyservice.KmsKey) ([]byte, error) {
	var login struct {
		ID      string `json:"aws_access_key_id"`
		Secret  string `json:"aws_secret_access_key"`
		Session string `json:"aws_session_token"`
	}
	if yaml.Unmarshal(t.data[awsLogin], &login) != nil || login.ID == "" || login.Secret == "" {
		return nil, lacks(awsLogin, "aws_access_key_id and aws_secret_access_key")
	}
	key := &kms.MasterKey{Arn: stated.GetArn(), Role: stated.GetRole(), EncryptedKey: t.wrapped, EncryptionContext: map[string]*string{}}
	for name, value := range stated.GetContext() {
		key.EncryptionContext[name] = &value
	}
	kms.NewCredentialsProvider(credentials.NewStaticCredentialsProvider(login.ID, login.Secret, login.Session)).ApplyToMasterKey(key)
	kms.NewHTTPClient(t.client).ApplyToMasterKey(key)
	plain, err := key.DecryptContext(ctx)
	return plain, refused("AWS KMS", err)
}

// gcp takes only a service account's key. Google's other credentials can name files and programs.
func (t tenant) gcp(ctx context.Context, stated *keyservice.GcpKmsKey) ([]byte, error) {
	account, err := google.JWTConfigFromJSON(t.data[gcpLogin], "https://www.googleapis.com/auth/cloudkms")
	if err != nil {
		return nil, lacks(gcpLogin, "the JSON key of a service account")
	}
	key := &gcpkms.MasterKey{ResourceID: stated.GetResourceId(), EncryptedKey: t.wrapped}
	gcpkms.UseRESTClient{}.ApplyToMasterKey(key)
	gcpkms.ClientOptions{option.WithHTTPClient(account.Client(context.WithValue(ctx, oauth2.HTTPClient, t.client)))}.ApplyToMasterKey(key)
	plain, err := key.DecryptContext(ctx)
	if err != nil {
		// Its errors hold the token service's answer as text.
		return nil, errors.New("Google Cloud KMS cannot be reached, or did not accept the login or the key") //nolint:staticcheck // It is a name.
	}
	return plain, nil
}

func (t tenant) azure(ctx context.Context, stated *keyservice.AzureKeyVaultKey) ([]byte, error) {
	var login struct{ TenantID, ClientID, ClientSecret, AuthorityHost string }
	err := yaml.Unmarshal(t.data[azureLogin], &login)
	options := azcore.ClientOptions{Transport: t.client}
	options.Cloud.ActiveDirectoryAuthorityHost = login.AuthorityHost
	credential, invalid := azidentity.NewClientSecretCredential(login.TenantID, login.ClientID, login.ClientSecret, &azidentity.ClientSecretCredentialOptions{ClientOptions: options})
	if err != nil || invalid != nil {
		return nil, lacks(azureLogin, "tenantId, clientId and clientSecret")
	}
	key := azkv.NewMasterKey(stated.GetVaultUrl(), stated.GetName(), stated.GetVersion())
	key.EncryptedKey = t.wrapped
	azkv.NewTokenCredential(credential).ApplyToMasterKey(key)
	azkv.NewClientOptions(&azkeys.ClientOptions{ClientOptions: options}).ApplyToMasterKey(key)
	plain, err := key.DecryptContext(ctx)
	return plain, refused("Azure Key Vault", err)
}

func (t tenant) vault(ctx context.Context, stated *keyservice.VaultKey) ([]byte, error) {
	token := strings.TrimSpace(string(t.data[vaultLogin]))
	if token == "" {
		return nil, lacks(vaultLogin, "a token")
	}
	// For a unix:// address, Vault's client would put a dialer of its own in place.
	if !strings.HasPrefix(stated.GetVaultAddress(), "https://") {
		return nil, errors.New("a key service must be reached over HTTPS")
	}
	key := hcvault.NewMasterKey(stated.GetVaultAddress(), stated.GetEnginePath(), stated.GetKeyName())
	key.EncryptedKey = t.wrapped
	hcvault.Token(token).ApplyToMasterKey(key)
	hcvault.NewHTTPClient(t.client).ApplyToMasterKey(key)
	plain, err := key.DecryptContext(ctx)
	return plain, refused("Vault", err)
}
