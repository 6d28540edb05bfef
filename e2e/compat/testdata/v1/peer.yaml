apiVersion: causeway.dev/v1alpha1
kind: Peer
metadata: {name: lab-t}
spec:
  networks: [{remote: 10.127.64.0/18, mapped: auto}]
  wireguard:
    privateKeySecret: lab-t-key
    listenPort: 51821
    persistentKeepalive: 25
    endpoints:
      - {publicKey: ZXhhbXBsZSBrZXk6IHJlcGxhY2UgaXQgd2l0aCBvbmU=, address: 192.0.2.2, port: 51822, subnets: [10.127.72.0/24], probe: 10.127.72.1}
  gatewaySelector: {matchLabels: {role: edge}}
  expose: []
  mtu: 1400
status:
  observedGeneration: 2
  networks: [{remote: 10.127.64.0/18, mapped: 10.71.0.0/18}]
  remote: 10.127.64.0/18
  mapped: 10.71.0.0/18
  activeGateway: node-1
  activeEndpoint: 192.0.2.2
  accepted:
    networks: [{remote: 10.127.64.0/18, mapped: 10.71.0.0/18}]
    vxlan: {vni: 7001, port: 4790, endpoints: [{address: 192.0.2.2}]}
  conditions:
    - {type: Ready, status: "False", reason: NoAnswer, message: no answer, lastTransitionTime: "2026-01-01T00:00:00Z"}
---
apiVersion: causeway.dev/v1alpha1
kind: Peer
metadata: {name: partner}
spec:
  networks: [{remote: 10.127.65.220/32, mapped: 10.73.0.1/32}]
  route: {dev: vpn0, via: 198.51.100.2, snat: 198.51.100.1, probe: 10.127.65.220}
  expose: [10.127.66.0/24]
