{{- $v := .Values -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "causeway.namespacedMetadata" . | nindent 2 }}
data:
  # Each flag of causeway-agent may stand here. Lists are separated by commas.
  # The agent finds the CIDRs that are left empty.
  CAUSEWAY_CLUSTER_CIDR: {{ join "," $v.clusterCIDRs | quote }}
  CAUSEWAY_SERVICE_CIDR: {{ join "," $v.serviceCIDRs | quote }}
  CAUSEWAY_AUTO_RANGE: {{ join "," $v.autoRanges | quote }}
  {{- if not $v.renderNamespace }}
  CAUSEWAY_HELM_RELEASE: {{ quote .Release.Name }}
  {{- end }}
  CAUSEWAY_CHAIN: {{ $v.chain | quote }}
  {{- /* Values reused from a chart that had no such key come from an install that always took over. */}}
  CAUSEWAY_TAKEOVER: {{ or (not (hasKey $v "takeover")) $v.takeover | quote }}
  CAUSEWAY_EXCLUSIVE: {{ $v.exclusive | quote }}
  CAUSEWAY_MASQUERADE: {{ $v.masquerade | quote }}
  CAUSEWAY_MTU: {{ int $v.mtu | quote }}
  CAUSEWAY_OVERLAY: {{ $v.overlay.mode | quote }}
  CAUSEWAY_OVERLAY_PORT: {{ int $v.overlay.port | quote }}
  CAUSEWAY_OVERLAY_VNI: {{ int $v.overlay.vni | quote }}
  CAUSEWAY_GATEWAY_PORT: {{ int $v.ports.gateway | quote }}
  CAUSEWAY_EGRESS: {{ $v.egress.enabled | quote }}
  CAUSEWAY_EGRESS_PORT: {{ int $v.egress.port | quote }}
  {{- with $v.egress.markMask }}
  CAUSEWAY_EGRESS_MARK_MASK: {{ kindIs "string" . | ternary . (int64 .) | quote }}
  {{- end }}
  CAUSEWAY_UNINSTALL: {{ $v.uninstall | quote }}
  {{- with $v.paths.confDir }}
  CAUSEWAY_CONF_DIR: {{ quote . }}
  {{- end }}
  {{- with $v.paths.binDir }}
  CAUSEWAY_BIN_DIR: {{ quote . }}
  {{- end }}
  {{- with $v.paths.containerdConfig }}
  CAUSEWAY_CONTAINERD_CONFIG: {{ quote . }}
  {{- end }}
  {{- with $v.apiServer.host }}
  KUBERNETES_SERVICE_HOST: {{ quote . }}
  KUBERNETES_SERVICE_PORT: {{ int $v.apiServer.port | quote }}
  {{- end }}
