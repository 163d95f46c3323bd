# kubectl create secret generic clinfer --from-literal=api-keys=ward:A-LONG-RANDOM-KEY
# Set `image` to your registry's copy, then: kubectl apply -f deploy/kubernetes.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: clinfer
spec:
  selector:
    matchLabels: {app: clinfer}
  template:
    metadata:
      labels: {app: clinfer}
    spec:
      automountServiceAccountToken: false
      # Otherwise the Service below would set CLINFER_PORT to a tcp:// address.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 135
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: clinfer
          image: clinfer:0.1.0
          ports:
            - {name: http, containerPort: 8000}
          env:
            - {name: CLINFER_WORKERS, value: "2"}
            - {name: CLINFER_API_KEYS_FILE, value: /run/clinfer/api-keys}
          volumeMounts:
            - {name: keys, mountPath: /run/clinfer, readOnly: true}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {cpu: "2", memory: 10Gi}
          startupProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /health/live, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            preStop: # keep answering until the pod has left the Service's endpoints
              exec: {command: [sleep, "5"]}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - name: keys
          secret: {secretName: clinfer}
---
apiVersion: v1
kind: Service
metadata:
  name: clinfer
spec:
  selector: {app: clinfer}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: clinfer
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: clinfer}
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 80}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: clinfer-no-egress
spec:
  podSelector:
    matchLabels: {app: clinfer}
  policyTypes: [Egress]
