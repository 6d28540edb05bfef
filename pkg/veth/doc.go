// Package veth is the causeway-veth plugin: it joins a pod to its node with a
// routed veth pair.
//
//	pod                         node
//	eth0 10.0.0.2/24 ---------- cwv...  10.0.0.1/32, route 10.0.0.2/32
//	all routes via 10.0.0.1     cwg...  10.0.0.1/32, one device for the network
//
// The host end's name follows from the network, the container and the interface,
// and its MAC address from the network. Both are set as it is created, so DEL
// and GC find it with no stored state, wherever an ADD was cut short. Its alias
// records the pod's addresses, from which [ApplyNode] restores the routes to the pod.
//
// The gateway device and the firewall rules belong to the network, not to a pod.
// The first ADD or [ApplyNode] makes them, and only [RemoveNode] removes them.
package veth
