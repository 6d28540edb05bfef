apiVersion: causeway.dev/v1alpha1
kind: NodeReport
metadata: {name: node-1}
status:
  version: v0.1.0
  mode: primary
  clusterCIDRs: [10.127.64.0/18]
  serviceCIDRs: [10.96.0.0/12]
  sourceAddresses: [192.0.2.1]
  overlayPort: 4789
  conflist: 00-causeway.conflist
  peers:
    - name: lab-t
      ready: "False"
      message: no answer
      activeGateway: node-1
      publicKey: ZXhhbXBsZSBrZXk6IHJlcGxhY2UgaXQgd2l0aCBvbmU=
      endpoints: [{address: 192.0.2.2, protocol: wireguard, port: 51822, state: down, reason: NoAnswer, message: no answer}]
  probedNodes: 2
  unreachable: [{node: node-2, address: 192.0.2.11, protocol: udp, port: 4789, hostAnswers: true, message: no answer}]
  egress: {port: 7946, hosted: [203.0.113.2], inUse: [203.0.113.2]}
  findings: [{code: Routes, message: no route}]
