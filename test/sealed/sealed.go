// Package sealed encrypts files for tests, as the sops program does.
package sealed

import (
	"path/filepath"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/getsops/sops/v3"
	"github.com/getsops/sops/v3/aes"
	sopsage "github.com/getsops/sops/v3/age"
	"github.com/getsops/sops/v3/config"
	"github.com/getsops/sops/v3/keys"
	"github.com/getsops/sops/v3/stores/dotenv"
	"github.com/getsops/sops/v3/stores/ini"
	"github.com/getsops/sops/v3/stores/json"
	"github.com/getsops/sops/v3/stores/yaml"
)

// DataKey is that of every file, so that a stand-in for a key service can answer with it.
const DataKey = "0123456789abcdef0123456789abcdef"

// SecretData is the usual pattern for the keys of a manifest to encrypt.
const SecretData = "^(data|stringData)$"

// Key is a master key that holds DataKey.
type Key struct {
	keys.MasterKey
	// Identity is the private key, for age.
	Identity string
}

// NewAge makes a key pair.
func NewAge(t testing.TB) Key {
	t.Helper()
	identity, err := age.GenerateX25519Identity()
	must(t, err)
	key, err := sopsage.MasterKeyFromRecipient(identity.Recipient().String())
	must(t, err)
	must(t, key.Encrypt([]byte(DataKey)))
	return Key{key, identity.String()}
}

// Encrypt encrypts the values under the keys that match pattern, or all if it is empty. The name gives the format.
func (k Key) Encrypt(t testing.TB, name, pattern, text string) string {
	t.Helper()
	stores := config.NewStoresConfig()
	var store sops.Store
	switch filepath.Ext(name) {
	case ".yaml":
		store = yaml.NewStore(&stores.YAML)
	case ".json":
		store = json.NewStore(&stores.JSON)
	case ".env":
		store = dotenv.NewStore(&stores.Dotenv)
	case ".ini":
		store = ini.NewStore(&stores.INI)
	default:
		store = json.NewBinaryStore(&stores.JSONBinary)
	}
	branches, err := store.LoadPlainFile([]byte(text))
	must(t, err)
	tree := sops.Tree{Branches: branches, Metadata: sops.Metadata{
		KeyGroups: []sops.KeyGroup{{k.MasterKey}}, EncryptedRegex: pattern, Version: "3.13.3", LastModified: time.Now().UTC(),
	}}
	mac, err := tree.Encrypt([]byte(DataKey), aes.NewCipher())
	must(t, err)
	tree.Metadata.MessageAuthenticationCode, err = aes.NewCipher().Encrypt(mac, []byte(DataKey), tree.Metadata.LastModified.Format(time.RFC3339))
	must(t, err)
	data, err := store.EmitEncryptedFile(tree)
	must(t, err)
	return string(data)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
