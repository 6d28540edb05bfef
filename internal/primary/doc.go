// Package primary holds what Causeway knows of the node's primary CNI, be it
// flannel, Calico, Cilium or causeway-veth: the node's own address among its pods,
// the pods that are running, and the next hop to another node.
//
// The answers come from the kernel, not from that CNI's files or ours, and
// nothing here changes the node.
package primary
