package connect

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/causeway-cni/causeway/internal/diagnose/cluster"
	"github.com/causeway-cni/causeway/internal/kube/api"
)

// Import applies another cluster's export. Unlike kubectl apply, it keeps the mapped CIDRs, the
// MTU and, unless the export has its own, what is exposed; and it pins each new mapped CIDR.
// Only with replace does it point a working Peer at nodes that are all new, as they may be another cluster's.
func Import(ctx context.Context, end End, export api.Peer, replace, dryRun bool) (Summary, error) {
	s, err := newSide(end, "--")
	if err != nil {
		return Summary{}, err
	}
	if s.Cluster, err = s.snapshot(ctx); err != nil {
		return Summary{}, err
	}
	if err := s.installed(); err != nil {
		return Summary{}, err
	}
	s.peerName, s.old = export.Name, s.peer(export.Name)
	if s.old != nil && isReady(s.old) && !replace && !shareEndpoint(s.old.Spec, export.Spec) {
		return Summary{}, fmt.Errorf("in %s, the Peer %s has a working link to other nodes than the export's: if it is another cluster's, "+
			"give this one a NAME of its own, and otherwise add --replace", s.Name, export.Name)
	}
	p := &api.Peer{TypeMeta: export.TypeMeta, ObjectMeta: metav1.ObjectMeta{Name: export.Name}, Spec: export.Spec}
	if err := s.adapt(p, nil); err != nil {
		return Summary{}, s.blame(err)
	}
	if err := s.writePeer(ctx, mode(dryRun), p); err != nil {
		return Summary{}, s.blame(err)
	}
	return Summary{Cluster: s.Name, Peer: p.Name, Spec: &p.Spec, Changes: append([]string{}, describePeer(s.old, p)...)}, nil
}

func shareEndpoint(a, b api.PeerSpec) bool {
	return slices.ContainsFunc(cluster.Endpoints(a), func(x api.WireGuardEndpoint) bool {
		return slices.ContainsFunc(cluster.Endpoints(b), func(y api.WireGuardEndpoint) bool {
			return x.Address != "" && x.Address == y.Address || x.PublicKey != "" && x.PublicKey == y.PublicKey
		})
	})
}
