# Two servers of the model that the other manifests train. Each loads its newer checkpoints by itself.
# It needs the Dockerfile's image, the claim lockstep-work, and the two Secrets that
# docs/guides/serving.md shows.
apiVersion: v1
kind: Service
metadata:
  name: lockstep-serve
spec:
  selector:
    app: lockstep-serve
  ports:
    - {name: https, port: 8501}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lockstep-serve
spec:
  replicas: 2
  selector:
    matchLabels: {app: lockstep-serve}
  template:
    metadata:
      labels: {app: lockstep-serve}
    spec:
      terminationGracePeriodSeconds: 120 # the pause below, and then the drain
      securityContext: {runAsNonRoot: true}
      containers:
        - name: lockstep
          image: registry.example.com/lockstep:0.2.0
          args:
            - serve
            - /work/model
            - --host=0.0.0.0
            - --token-file=/secrets/token
            - --tls-cert=/secrets/tls.crt
            - --tls-key=/secrets/tls.key
            - --request-log=-
          ports:
            - {name: https, containerPort: 8501}
          startupProbe: # nothing is answered until the model is loaded
            httpGet: &live {path: /v2/health/live, port: https, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: *live
          readinessProbe:
            httpGet: {path: /v2/health/ready, port: https, scheme: HTTPS}
          lifecycle:
            preStop: # the Service goes on sending new connections for a moment
              exec: {command: [sleep, "5"]}
          resources:
            limits: {cpu: "2", memory: 2Gi} # the CPU limit sets the number of threads
          securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false}
          volumeMounts:
            - {name: work, mountPath: /work, readOnly: true}
            - {name: secrets, mountPath: /secrets, readOnly: true}
      volumes:
        - name: work
          persistentVolumeClaim: {claimName: lockstep-work, readOnly: true}
        - name: secrets
          projected:
            sources:
              - secret: {name: lockstep-serve-token}
              - secret: {name: lockstep-serve-tls}
