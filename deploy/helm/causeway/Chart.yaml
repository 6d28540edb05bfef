apiVersion: v2
name: causeway
description: Pod networking for clusters whose addresses collide
type: application
version: 0.1.0
appVersion: 0.1.0
# The CRDs' validation rules need this.
kubeVersion: ">=1.31.0-0"
keywords: [cni, networking, multi-cluster]
