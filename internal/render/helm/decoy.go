package helm

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"reflect"
	"slices"
)

// decoyBits makes a key that looks like a real one, at a tenth of the cost. A chart with certificates needs more decoys than keys.
const decoyBits = 1024

// generate calls one of sprig's generators.
func (g *generators) generate(name string, args []reflect.Value) ([]reflect.Value, error) {
	withKey := slices.Contains([]string{"genCA", "genSelfSignedCert", "genSignedCert"}, name)
	keyAlone := name == "genPrivateKey" && (args[0].String() == "rsa" || args[0].String() == "")
	if !g.decoys || (!withKey && !keyAlone) {
		return reflect.ValueOf(g.sprig[name]).Call(args), nil
	}
	key, err := rsa.GenerateKey(rand.Reader, decoyBits)
	if err != nil {
		return nil, err
	}
	text := reflect.ValueOf(string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	if keyAlone {
		return []reflect.Value{text}, nil
	}
	return reflect.ValueOf(g.sprig[name+"WithKey"]).Call(append(slices.Clone(args), text)), nil
}
