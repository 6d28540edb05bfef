// Package wgoverlay reads the WireGuard network by which flannel or Calico carries pods'
// traffic between nodes. It is apart from package primary so that the plugins that do not
// need it do not link a WireGuard client.
package wgoverlay
