{{- $v := .Values -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "causeway.namespacedMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: causeway-agent
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      # Two agents on a node would fight over its ports and rules.
      maxSurge: 0
      {{- /* A node that has pods stays unready while it uninstalls, and must not hold up the others. */}}
      maxUnavailable: {{ if $v.uninstall }}100%{{ else }}{{ $v.maxUnavailable }}{{ end }}
  template:
    metadata:
      labels:
        {{- merge (dict "app.kubernetes.io/name" "causeway-agent" "app.kubernetes.io/part-of" "causeway") $v.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" (include (print .Template.BasePath "/config.yaml") . | sha256sum)) $v.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: causeway-agent
      priorityClassName: system-node-critical
      hostNetwork: true
      hostPID: true
      # Else a Service named causeway would set variables that the agent takes for flags.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      nodeSelector:
        {{- merge (dict "kubernetes.io/os" "linux") $v.nodeSelector | toYaml | nindent 8 }}
      tolerations:
        {{- toYaml $v.tolerations | nindent 8 }}
      {{- with $v.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: agent
          image: {{ printf "%s:%s" $v.image.repository (default .Chart.AppVersion $v.image.tag) | quote }}
          imagePullPolicy: {{ $v.image.pullPolicy }}
          args:
            - --host-root=/host
            - --health-address=127.0.0.1:{{ int $v.ports.health }}
            - --metrics-address={{ if $v.ports.metrics }}:{{ end }}{{ int $v.ports.metrics }}
            {{- range $v.extraArgs }}
            - {{ quote . }}
            {{- end }}
          envFrom:
            - configMapRef: {name: causeway-agent}
          env:
            # By this, "kubectl exec ... causeway" enters the node.
            - {name: CAUSEWAY_HOST_ROOT, value: /host}
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          {{- with $v.ports.metrics }}
          ports:
            - {name: metrics, containerPort: {{ int . }}}
          {{- end }}
          livenessProbe:
            httpGet: {host: 127.0.0.1, port: {{ int $v.ports.health }}, path: /healthz}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {host: 127.0.0.1, port: {{ int $v.ports.health }}, path: /readyz}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            {{- toYaml $v.resources | nindent 12 }}
          # The agent enters pods' namespaces, writes the runtime's directories, and runs the node's own iptables.
          securityContext:
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: host, mountPath: /host, mountPropagation: HostToContainer}
      volumes:
        - name: host
          hostPath: {path: /, type: Directory}
