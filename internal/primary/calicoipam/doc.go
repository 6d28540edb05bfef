// Package calicoipam has Calico's IPAM plugin reserve an address for a node that has none
// among its pods. Remap puts it on a device, as the source of probes and of the node's own
// traffic to peers.
package calicoipam
