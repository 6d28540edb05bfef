// Package install tests what causeway install does to a node's running pods and network state.
package install
