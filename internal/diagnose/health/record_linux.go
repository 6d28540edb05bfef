package health

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/file/rundir"
)

// socketName is abstract, so it belongs to the node's network namespace, ends with the
// agent, and needs no disk.
const socketName = "@causeway-agent/health"

// Record is what the agent tells the commands on its node.
type Record struct {
	Node    string             `json:"node"`
	Network string             `json:"network"`
	Peers   map[string]Verdict `json:"peers"`
	// Findings are the agent's own about the node, as in its NodeReport.
	Findings []Finding `json:"findings,omitempty"`
	// Stopped is set if the agent does not answer. It is then every peer's verdict, and the only finding.
	Stopped *Verdict `json:"stopped,omitempty"`
	// ProbeNamespace is the path of the network namespace from which the agent probes
	// as a pod would. It is empty if there is none.
	ProbeNamespace string `json:"probeNamespace,omitempty"`
}

// Finding is something wrong with the node that is about no one peer.
type Finding struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func recordPath() (string, error) { return rundir.Path("agent", "health.json") }

// Write leaves the record in the run directory. By that the commands know, once the agent
// has stopped, that one is meant to run, and which peers it kept.
func (r Record) Write() error {
	path, err := recordPath()
	if err != nil {
		return err
	}
	data, _ := json.Marshal(r) // plain data
	return rundir.Write(path, data)
}

// Listen opens the socket on which Serve answers.
func Listen() (*net.UnixListener, error) {
	return net.ListenUnix("unix", &net.UnixAddr{Name: socketName})
}

// Serve gives root's commands the current record, until the listener is closed.
func Serve(listener *net.UnixListener, current func() Record) {
	for {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // such as a lack of descriptors, which passes
			time.Sleep(100 * time.Millisecond)
			continue
		}
		if converseWithRoot(conn) == nil {
			_ = json.NewEncoder(conn).Encode(current()) // the command notices a failure
		}
		conn.Close()
	}
}

// converseWithRoot fails unless root is at the other end, since an abstract socket has no
// permissions. It also sets the deadline.
func converseWithRoot(conn *net.UnixConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var other *unix.Ucred
	_ = raw.Control(func(fd uintptr) { other, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) }) // the connection is open
	if err != nil || other.Uid != 0 {
		return os.ErrPermission
	}
	return conn.SetDeadline(time.Now().Add(3 * time.Second))
}

// Read returns the record of a CNI network, or nil if no agent has kept that network
// since the node started. If the agent does not answer, every verdict is Unknown.
func Read(network string) (*Record, error) {
	r, err := askAgent()
	if err != nil {
		r, err = lastWritten()
	}
	if err != nil || r == nil || r.Network != network {
		return nil, err
	}
	return r, nil
}

func askAgent() (r *Record, err error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socketName})
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := converseWithRoot(conn); err != nil {
		return nil, err
	}
	err = json.NewDecoder(conn).Decode(&r)
	return r, err
}

func lastWritten() (*Record, error) {
	path, err := recordPath()
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var r Record
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	if err != nil {
		return nil, fmt.Errorf("read the agent's verdicts: %w", err)
	}
	verdict := Unknown.Because(ReasonNoAgent, "the agent of the node %s has stopped, so nothing probes, repairs or fails over there", r.Node).
		WithFix("kubectl describe pods --all-namespaces --selector app.kubernetes.io/name=causeway-agent --field-selector spec.nodeName=%s", r.Node)
	for name := range r.Peers {
		r.Peers[name] = verdict
	}
	r.Stopped = &verdict
	r.Findings, r.ProbeNamespace = []Finding{{ReasonNoAgent, verdict.String()}}, ""
	return &r, nil
}
