package compat

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/causeway-cni/causeway/conflist"
	"github.com/causeway-cni/causeway/internal/kube/api"
	"github.com/causeway-cni/causeway/pkg/peer"
	"github.com/causeway-cni/causeway/pkg/remap"
)

const v1 = "testdata/v1/"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// tree decodes JSON or YAML with no type that could drop a key.
func tree(data []byte) (v map[string]any) {
	return must(v, yaml.Unmarshal(data, &v))
}

func TestV1PeersFileOpensWhole(t *testing.T) {
	specs := must(peer.ReadFile(v1 + "peers.json"))
	if _, err := peer.Parse(nil, specs); err != nil {
		t.Error(err)
	}
	got := tree(must(json.Marshal(map[string][]peer.Spec{"peers": specs})))["peers"]
	if want := tree(must(os.ReadFile(v1 + "peers.json")))["peers"]; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}

func TestV1RemapConfigsOpenWhole(t *testing.T) {
	load := func(name string) *remap.Config {
		plugins := must(conflist.Load(v1 + name)).Plugins
		return must(remap.ParseConfig(plugins[len(plugins)-1].Config))
	}
	chained := load("linux.conflist")
	p := must(load("gateway.json").LoadPeers())[0]
	got := fmt.Sprintln(chained.Network, chained.LocalCIDRs, chained.PeersFile, p.Name, p.Networks, p.VNI, p.Endpoints[1].Address, p.Gateways, p.Expose)
	const want = "causeway [10.127.64.0/18 fd00:127::/56] /etc/causeway/peers.json " +
		"lab-t [{10.127.64.0/18 10.71.0.0/18}] 7001 192.0.2.3:4789 [192.0.2.1 192.0.2.11] [10.127.64.0/18]\n"
	if got != want {
		t.Errorf("got %swant %s", got, want)
	}
}

type schema struct {
	Properties           map[string]*schema
	AdditionalProperties *schema
	Items                *schema
	Required             []string
}

// check reports the keys that an API server would prune from v, or miss in it.
func (s *schema) check(t *testing.T, path string, v any) {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			s.Items.check(t, path, item)
		}
	case map[string]any:
		for _, key := range s.Required {
			if v[key] == nil {
				t.Errorf("the CRD requires %s.%s", path, key)
			}
		}
		for key, child := range v {
			if property := s.Properties[key]; property != nil {
				property.check(t, path+"."+key, child)
			} else if s.AdditionalProperties == nil {
				t.Errorf("the CRD lacks %s.%s", path, key)
			}
		}
	}
}

func TestV1ResourcesOpenWhole(t *testing.T) {
	for name, typ := range map[string]reflect.Type{
		"peer": reflect.TypeFor[api.Peer](), "nodereport": reflect.TypeFor[api.NodeReport](), "egresspool": reflect.TypeFor[api.EgressPool](),
	} {
		var crd struct {
			Spec struct {
				Group    string
				Versions []struct {
					Name   string
					Served bool
					Schema struct{ OpenAPIV3Schema *schema }
				}
			}
		}
		if err := yaml.Unmarshal(must(os.ReadFile(filepath.Join("../../deploy/helm/causeway/crds", "causeway.dev_"+name+"s.yaml"))), &crd); err != nil {
			t.Fatal(err)
		}
		served := map[any]*schema{}
		for _, version := range crd.Spec.Versions {
			if version.Served {
				served[crd.Spec.Group+"/"+version.Name] = version.Schema.OpenAPIV3Schema
			}
		}
		for document := range strings.SplitSeq(string(must(os.ReadFile(v1+name+".yaml"))), "\n---\n") {
			object, want := reflect.New(typ).Interface(), tree([]byte(document))
			if err := yaml.UnmarshalStrict([]byte(document), object); err != nil {
				t.Errorf("%s: %v", name, err)
			}
			if got := tree(must(json.Marshal(object))); !reflect.DeepEqual(got, want) {
				t.Errorf("got %v\nwant %v", got, want)
			}
			s := served[want["apiVersion"]]
			if s == nil {
				t.Fatalf("%s: %s is not served", name, want["apiVersion"])
			}
			delete(want, "metadata") // the server's own
			s.check(t, name, want)
		}
	}
}
