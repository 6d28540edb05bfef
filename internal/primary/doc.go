// Package primary holds what Causeway knows of the node's primary CNI, be it
// flannel, Calico, Cilium or causeway-veth: the node's own address among its pods,
// the pods that are running, and the next hop to another node.
//
// The answers come from the kernel or, where that cannot tell, from the files in which
// the CNI describes what it runs. Nothing here changes the node.
package primary
