package main

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/causeway-cni/causeway/internal/diagnose/trace"
)

func TestTraceTakesAnAddressAPortAndAPod(t *testing.T) {
	addr := netip.MustParseAddr
	flags := traceFlags{from: "shop/web-0", fromAddress: "10.244.1.7", wait: time.Second}
	for target, want := range map[string]trace.Request{
		"10.71.8.225":            {To: addr("10.71.8.225")},
		"10.71.8.225:443":        {To: addr("10.71.8.225"), Port: 443},
		"fd71::8:443":            {To: addr("fd71::8:443")},
		"[fd71::8]:443":          {To: addr("fd71::8"), Port: 443},
		"[::ffff:10.71.0.1]:443": {To: addr("10.71.0.1"), Port: 443},
	} {
		want.Pod, want.PodAddress, want.Wait = "shop/web-0", addr("10.244.1.7"), time.Second
		if got, err := flags.request(target); err != nil || got != want {
			t.Errorf("%s: got %+v, %v, want %+v", target, got, err, want)
		}
	}
}

func TestTraceRefusesWhatItCannotFollow(t *testing.T) {
	for _, c := range []struct{ target, from, fromAddress, want string }{
		{target: "10.71.8.225:0", want: "1 to 65535"},
		{target: "10.71.8.225:70000", want: "1 to 65535"},
		{target: "web:80", want: `"web:80"`},
		{target: "[fe80::1%eth0]:80", want: "[fd71::8]:443"},
		{target: "10.71.8.225", from: "web-0", want: "NAMESPACE/POD"},
		{target: "10.71.8.225", from: "shop/../web", want: "NAMESPACE/POD"},
		{target: "10.71.8.225", fromAddress: "10.244.1.7", want: "needs --from"},
		{target: "10.71.8.225", from: "shop/web-0", fromAddress: "10.244", want: `--from-address: "10.244"`},
	} {
		flags := traceFlags{from: c.from, fromAddress: c.fromAddress, wait: time.Second}
		if _, err := flags.request(c.target); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
