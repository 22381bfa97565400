package revision

import (
	"context"
	"net/http"

	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/fetch"
	"garboard.dev/garboard/internal/sops"
)

// keys returns what a set decrypts with. A revision holds no key, so the set's Secret is read as it is now.
func (s Sources) keys(set *addonset.Set) *sops.Keys {
	tenant := &fetch.Tenant{AllowedHosts: s.AllowedHosts}
	return sops.ForTenant(func(ctx context.Context) (map[string][]byte, error) {
		if set.Spec.Decryption == nil {
			return map[string][]byte{}, nil
		}
		secret, err := s.secret(ctx, set, set.Spec.Decryption.SecretRef.Name)
		if err != nil {
			return nil, err
		}
		return secret.Data, nil
	}, &http.Transport{DialContext: tenant.Dial, DisableKeepAlives: true})
}
