// Package hostprograms tests Causeway beside real programs that share a node with it:
// firewalld, systemd-networkd, podman and Multus. Run it with make test-host-programs.
//
//	pod 10.127.66.x -- node 192.0.2.1 ==== VXLAN ==== 192.0.2.2 far -- db 10.127.72.2
//
// Each side sees the other's 10.127.64.0/18 as 10.71.0.0/18. The programs run inside
// the node's namespaces only, on a D-Bus of its own.
package hostprograms
