//go:build kube

package kube_test

import (
	"fmt"
	"strings"
)

func (s *testCluster) doctor() (string, error) {
	return s.Try("", "causeway", "doctor", "--cluster", "--peer-kubeconfig", s.other.Kubeconfig)
}

func (s *testCluster) awaitHealthy() {
	s.w.Helper()
	s.w.eventually(func() error {
		if report, err := s.doctor(); err != nil {
			return fmt.Errorf("%w%s", err, report)
		}
		return nil
	})
}

// The router stands for a security group that lacks the overlay's port.
func doctorNamesBlockedPort(w *world) {
	s := w.east
	s.awaitHealthy()
	s.other.awaitHealthy()

	w.fabric.Router.Run("nft", `table inet group { chain forward { type filter hook forward priority 0; udp dport 8472 drop; }; }`)
	w.Cleanup(func() {
		w.fabric.Router.Run("nft", "delete table inet group")
		w.awaitPeering()
		s.awaitHealthy()
	})
	w.eventually(func() error {
		report, err := s.doctor()
		for line := range strings.Lines(report) {
			if err != nil && strings.Contains(line, s.worker.Name) && strings.Contains(line, s.gateways[0].Name) &&
				strings.Contains(strings.ToLower(line), "udp") && strings.Contains(line, "8472") {
				w.Log("\n" + report)
				return nil
			}
		}
		return fmt.Errorf("doctor does not name the nodes and the port:\n%s", report)
	})
}
