package hns

import "github.com/causeway-cni/causeway/internal/hnsapi"

// LocalService returns this machine's Host Networking Service, for NewNode.
func LocalService() Service { return hnsapi.Local{} }
