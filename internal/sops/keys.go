package sops

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	library "github.com/getsops/sops/v3"
	"github.com/getsops/sops/v3/keyservice"
	"github.com/getsops/sops/v3/logging"
	"golang.org/x/sync/singleflight"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/phrase"
)

// keyTimeout is for one file's key services together. It leaves time to type a passphrase.
const keyTimeout = 45 * time.Second

// Keys opens files with the keys of one party. It asks once for each file's data key, and is safe for concurrent use.
type Keys struct {
	unwrap func(context.Context, *keyservice.DecryptRequest) ([]byte, error)

	asking   singleflight.Group
	dataKeys sync.Map
}

// The library's warnings quote comments.
var silence = sync.OnceFunc(func() {
	for _, logger := range logging.Loggers {
		logger.SetOutput(io.Discard)
	}
})

// Local returns the user's keys, found as the sops program finds them.
func Local() *Keys {
	return &Keys{unwrap: func(ctx context.Context, request *keyservice.DecryptRequest) ([]byte, error) {
		// A file says where its Vault is, and the user's token would go there.
		vault := request.GetKey().GetVaultKey()
		if vault != nil && strings.TrimSuffix(vault.GetVaultAddress(), "/") != strings.TrimSuffix(os.Getenv("VAULT_ADDR"), "/") {
			return nil, errors.New("it is not the Vault that VAULT_ADDR names")
		}
		response, err := keyservice.Server{}.Decrypt(ctx, request)
		if err != nil && request.GetKey().GetAgeKey() != nil {
			return nil, unreadableKeys(err)
		}
		return response.GetPlaintext(), err
	}}
}

// anyAgeKey is for errors, which quote SOPS_AGE_KEY_FILE. People set that to the key itself.
var anyAgeKey = regexp.MustCompile(`(?i)AGE-(SECRET-KEY|PLUGIN)-\S*`)

// unreadableKeys keeps the part of an error that tells of a missing or malformed file of keys. The rest lists where the library looked.
func unreadableKeys(err error) error {
	_, cause, found := strings.Cut(err.Error(), "Errors while loading age identities: ")
	if !found {
		return errNoKey
	}
	cause, _, _ = strings.Cut(cause, ". Did not find keys")
	return errors.New(anyAgeKey.ReplaceAllString(cause, "(hidden)"))
}

// errNoKey needs no further words.
var errNoKey = errors.New("there is no such key")

// service adapts Keys to the library for one file, and notes why each key failed.
type service struct {
	keyservice.Server
	ctx    context.Context
	keys   *Keys
	causes []string
}

func (s *service) Decrypt(_ context.Context, request *keyservice.DecryptRequest) (*keyservice.DecryptResponse, error) {
	const longestCause = 300
	plain, err := s.keys.unwrap(s.ctx, request)
	if err != nil && !errors.Is(err, errNoKey) {
		s.causes = append(s.causes, phrase.Shorten(strings.Join(strings.Fields(err.Error()), " "), longestCause))
	}
	return &keyservice.DecryptResponse{Plaintext: plain}, err
}

func (k *Keys) dataKey(ctx context.Context, metadata library.Metadata) ([]byte, *diag.Problem) {
	silence()
	var names []string
	wrapped := fmt.Append(nil, metadata.ShamirThreshold)
	for _, group := range metadata.KeyGroups {
		wrapped = append(wrapped, ';')
		for _, key := range group {
			names = append(names, phrase.Shorten(key.ToString(), 120))
			wrapped = fmt.Appendf(wrapped, "%q%q", key.ToString(), key.EncryptedDataKey())
		}
	}
	id := string(wrapped)
	if known, ok := k.dataKeys.Load(id); ok {
		return known.([]byte), nil //nolint:forcetypeassert // Nothing else is stored.
	}
	ctx, cancel := context.WithTimeout(ctx, keyTimeout)
	defer cancel()
	// The library cannot be interrupted, so this may outlive the call.
	answers := k.asking.DoChan(id, func() (any, error) { return k.ask(ctx, metadata) })
	var answer singleflight.Result
	select {
	case answer = <-answers:
	case <-ctx.Done():
		answer.Err = errors.New("no answer came in time")
	}
	if key, ok := answer.Val.([]byte); ok && answer.Err == nil {
		k.dataKeys.Store(id, key)
		return key, nil
	}
	message := "this is encrypted with SOPS, and none of its keys is at hand: " + phrase.Some(names, 3)
	if !errors.Is(answer.Err, errNoKey) {
		message += ": " + answer.Err.Error()
	}
	return nil, &diag.Problem{Code: diag.KeyMissing, Message: message, Remedy: diag.Remedy{Kind: diag.ProvideKey}}
}

func (k *Keys) ask(ctx context.Context, metadata library.Metadata) (key []byte, err error) {
	// A panic would otherwise end the process from singleflight's goroutine.
	defer func() {
		if recover() != nil {
			err = errors.New("the file's keys are malformed")
		}
	}()
	s := &service{ctx: ctx, keys: k}
	key, err = metadata.GetDataKeyWithKeyServices([]keyservice.KeyServiceClient{keyservice.NewCustomLocalClient(s)}, library.DefaultDecryptionOrder)
	switch {
	case err == nil:
		return key, nil
	case len(s.causes) == 0:
		return nil, errNoKey
	}
	return nil, errors.New(phrase.Some(s.causes, 1))
}
