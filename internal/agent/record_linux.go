package agent

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/causeway-cni/causeway/internal/agent/loop"
	"github.com/causeway-cni/causeway/internal/diagnose/health"
	"github.com/causeway-cni/causeway/internal/kube/api"
)

// recordLoop gives the agent's verdicts to status, doctor and trace on its node.
type recordLoop struct {
	judge   *judge
	applied *atomic.Pointer[appliedState]

	serving bool
	written []string // the network and the peers of the record on disk
}

func (l *recordLoop) loop() loop.Loop {
	return loop.Loop{Name: "record", Pass: l.pass, Resync: loop.Every(time.Second)}
}

func (l *recordLoop) pass(ctx context.Context) error {
	if l.applied.Load() == nil {
		return nil
	}
	if !l.serving {
		listener, err := health.Listen()
		if err != nil {
			err = fmt.Errorf("the commands on this node cannot ask the agent: %w", err)
		}
		if l.judge.health.note(api.FindingCommands, err); err != nil {
			return err
		}
		context.AfterFunc(ctx, func() { listener.Close() })
		go health.Serve(listener, l.current)
		l.serving = true
	}
	record := l.current()
	names := append(slices.Sorted(maps.Keys(record.Peers)), record.Network)
	if slices.Equal(names, l.written) {
		return nil
	}
	err := record.Write() // a full disk is a finding of its own
	if err == nil {
		l.written = names
	}
	return err
}

func (l *recordLoop) current() health.Record {
	applied, views, judge := l.applied.Load(), l.judge.monitor.Views(), l.judge.begin()
	record := health.Record{Node: l.judge.node, Network: applied.engine.Network, Peers: map[string]health.Verdict{}, ProbeNamespace: l.judge.probes.namespace()}
	for _, e := range applied.entries {
		name := e.Spec.Name
		record.Peers[name], _ = judge(e, views[name], applied.faults[name])
	}
	for _, f := range l.judge.health.findings() {
		if f.Code != api.FindingInstallWarning {
			record.Findings = append(record.Findings, health.Finding(f))
		}
	}
	return record
}
