package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"time"

	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/e2e/lab"
)

// An answer is what a pod's web server says about a request.
type answer struct{ Server, Source string }

func serveHTTP(m attachedPod) {
	server := http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		source, _, _ := net.SplitHostPort(r.RemoteAddr)
		_ = json.NewEncoder(w).Encode(answer{m.String(), source}) // the client reports failures
	})}
	listener := m.Listen("tcp4", ":80")
	go func() { _ = server.Serve(listener) }() // until the pod ends
}

func get(from attachedPod, url string) (a answer, err error) {
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			return from.Conn(network, address)
		},
	}}
	response, err := client.Get(url)
	if err != nil {
		return a, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&a)
	return a, err
}

// show makes one request, prints what was observed of it, and compares that
// with what should have happened.
func (d demo) show(from, to attachedPod, dial, wantSource string) {
	wire := from.Node.Capture("eth0")
	url := "http://" + dial + "/"
	fmt.Printf("  %-14s%s (%s) GET %s\n", "dialled", from, from.Addr(), url)
	got, err := get(from, url)
	if err != nil {
		d.Fatalf("%v", err)
	}

	outer, inner := d.firstRequest(wire)
	fmt.Printf("  %-14s%s -> %s, in VXLAN %s -> %s\n", "on the wire", inner.Src, inner.Dst, outer.Src, outer.Dst)
	if inner.Src != from.Addr() || inner.Dst != to.Addr() {
		d.Fatalf("want %s -> %s on the wire", from.Addr(), to.Addr())
	}

	fmt.Printf("  %-14s%s (%s), which saw the source %s\n", "answered by", got.Server, to.Addr(), got.Source)
	if got != (answer{to.String(), wantSource}) {
		d.Fatalf("want an answer by %s to the source %s", to, wantSource)
	}
}

func (d demo) firstRequest(wire *lab.Capture) (outer, inner lab.Packet) {
	for _, outer := range wire.Packets() {
		if inner, ok := outer.VXLAN(); ok && inner.Outgoing && inner.Protocol == unix.IPPROTO_TCP && inner.DstPort == 80 {
			return outer, inner
		}
	}
	d.Fatalf("the request did not cross the wire in VXLAN")
	return outer, inner
}
