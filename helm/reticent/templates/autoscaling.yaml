{{- $name := printf "%s-worker" (include "reticent.fullname" .) }}
{{- $metadata := include "reticent.metadata" (dict "role" "worker" "Values" .Values "Release" .Release "Chart" .Chart) }}
{{- with .Values.worker.autoscaling }}
{{- if eq .mode "hpa" }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- $metadata | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}}
  minReplicas: {{ int .minReplicas }}
  maxReplicas: {{ int .maxReplicas }}
  {{- pick . "metrics" "behavior" | toYaml | nindent 2 }}
{{- else if eq .mode "keda" }}
{{- $secret := $.Values.secrets.amqpManagement }}
{{- $service := (include "reticent.settings" $ | fromJson).service }}
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  {{- $metadata | nindent 2 }}
spec:
  secretTargetRef:
    - parameter: host
      name: {{ $secret.existingSecret | default $.Values.existingSecret | quote }}
      key: {{ quote $secret.key }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- $metadata | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ $name }}}
  minReplicaCount: {{ int .minReplicas }}
  maxReplicaCount: {{ int .maxReplicas }}
  {{- with .behavior }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        {{- toYaml . | nindent 8 }}
  {{- end }}
  triggers:
    {{- range list "jobs.worker" "events" }}
    - type: rabbitmq
      authenticationRef: {name: {{ $name }}}
      metadata:
        {{- /* A running job's message is unacknowledged, and only HTTP counts those. */}}
        protocol: http
        queueName: "{{ $service.namespace | default "reticent" }}.{{ . }}"
        mode: QueueLength
        {{- /* A worker's room is counted in passes, and a job runs several. */}}
        value: {{ div ($service.concurrency | default 16 | int) 4 | max 1 | quote }}
    {{- end }}
{{- end }}
{{- end }}
