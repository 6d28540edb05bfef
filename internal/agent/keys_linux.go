package agent

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/causeway-cni/causeway/internal/file/atomicfile"
	"github.com/causeway-cni/causeway/internal/file/regularfile"
	"github.com/causeway-cni/causeway/internal/file/textfile"
	"github.com/causeway-cni/causeway/internal/kube/api"
)

// syncKeys keeps on disk the WireGuard keys of the links that this node holds,
// and no others. It reports whether any has changed.
func (l *peersLoop) syncKeys(ctx context.Context) (changed bool) {
	wanted, problems := map[string]bool{}, map[string]error{}
	for _, e := range l.Entries {
		if e.Spec.WireGuard == nil || !holdsLink(l.options.NodeName, e) {
			continue
		}
		secret, file := e.Accepted.WireGuard.PrivateKeySecret, e.Spec.WireGuard.PrivateKeyFile
		key, err := l.readKey(ctx, secret)
		if ctx.Err() != nil { // the agent is stopping, so the key on disk must stay
			return false
		}
		if old, _ := regularfile.Read(file); err == nil && !bytes.Equal(old, key) {
			changed, err = true, atomicfile.Write(file, key, 0o600)
		}
		wanted[file], problems[secret] = err == nil, err
	}
	files, _ := filepath.Glob(filepath.Join(l.options.keyDir(), "*.key"))
	for _, file := range files {
		if !wanted[file] && os.Remove(file) == nil {
			changed = true
		}
	}
	l.keyErrors = problems
	return changed
}

// readKey returns this node's key from a Secret. Its errors never quote the Secret's data.
func (l *peersLoop) readKey(ctx context.Context, name string) ([]byte, error) {
	var secret corev1.Secret
	if err := l.cache.Get(ctx, client.ObjectKey{Namespace: l.options.Namespace, Name: name}, &secret); err != nil {
		return nil, fmt.Errorf("spec.wireguard.privateKeySecret: %w: create it in the namespace %s, with the type Opaque", err, l.options.Namespace)
	}
	for _, entry := range []string{l.options.NodeName, api.DefaultKeyEntry} {
		if data, ok := secret.Data[entry]; ok {
			text, _ := textfile.Decode(data) // what it cannot decode is no key either
			key, err := wgtypes.ParseKey(strings.TrimSpace(string(text)))
			if err != nil {
				return nil, fmt.Errorf("the entry %q of the Secret %s/%s is not a WireGuard key: put the output of `wg genkey` there", entry, l.options.Namespace, name)
			}
			return []byte(key.String() + "\n"), nil
		}
	}
	return nil, fmt.Errorf("the Secret %s/%s has neither the entry %q nor %q: add one, with the output of `wg genkey`", l.options.Namespace, name, l.options.NodeName, api.DefaultKeyEntry)
}

// publicKey returns "" if file holds no key.
func publicKey(file string) string {
	data, _ := regularfile.Read(file)
	key, err := wgtypes.ParseKey(strings.TrimSpace(string(data)))
	if err != nil {
		return ""
	}
	return key.PublicKey().String()
}
