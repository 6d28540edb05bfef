package cluster

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// misspelling returns the candidate that differs from name only in case, or in
// dots, dashes and underscores. Tools swap those to fit their own rules for names.
func misspelling(name string, candidates []string) (string, bool) {
	fold := func(s string) string { return strings.ToLower(separators.Replace(s)) }
	folded := fold(name)
	i := slices.IndexFunc(candidates, func(c string) bool { return c != name && len(c) == len(name) && fold(c) == folded })
	if i < 0 {
		return "", false
	}
	return candidates[i], true
}

var separators = strings.NewReplacer(".", "-", "_", "-")

// misspeltLabel looks for a Linux node's label that the selector nearly asks for.
func (c *Cluster) misspeltLabel(selector *metav1.LabelSelector) (node, label string, found bool) {
	var wanted []string
	for key, value := range selector.MatchLabels {
		wanted = append(wanted, key+"="+value)
	}
	for _, e := range selector.MatchExpressions {
		for _, value := range e.Values {
			wanted = append(wanted, e.Key+"="+value)
		}
	}
	for _, n := range c.matching(labels.Everything()) {
		for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
			label := key + "=" + n.Labels[key]
			if _, near := misspelling(label, wanted); near {
				return n.Name, label, true
			}
		}
	}
	return "", "", false
}
