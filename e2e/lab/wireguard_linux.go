package lab

import (
	"crypto/ecdh"
	"crypto/rand"
	"encoding/base64"
)

// WireGuardKey returns a new key pair, as wg genkey and wg pubkey print it.
func (l *Lab) WireGuardKey() (private, public string) {
	l.tb.Helper()
	key, err := ecdh.X25519().GenerateKey(rand.Reader)
	l.must(err, "make a WireGuard key")
	return base64.StdEncoding.EncodeToString(key.Bytes()), base64.StdEncoding.EncodeToString(key.PublicKey().Bytes())
}
