apiVersion: causeway.dev/v1alpha1
kind: EgressPool
metadata: {name: outside}
spec:
  nodeSelector: {matchLabels: {role: edge}}
  topologyLabel: topology.kubernetes.io/zone
  cidrAssignments: [{cidr: 203.0.113.0/28, labelValue: east, reservedIPs: [203.0.113.1]}]
  destinations: [198.51.100.0/24]
status:
  accepted:
    topologyLabel: topology.kubernetes.io/zone
    cidrAssignments: [{cidr: 203.0.113.0/28, labelValue: east}]
  namespaces:
    - {name: shop, id: 1, addresses: [{address: 203.0.113.2, site: east, home: node-1, hostedBy: node-2}]}
    - {name: till, id: 2, problem: no address is free}
  allocated: 1
  hosted: 1
  problem: no address is free
  conditions:
    - {type: Allocated, status: "False", reason: Exhausted, message: no address is free, lastTransitionTime: "2026-01-01T00:00:00Z"}
