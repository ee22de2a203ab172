# Four workers, with no operator. The Service gives pod 0 the name that the others dial.
# It needs the Dockerfile's image, the claim lockstep-work, and the Secret that docs/guides/clusters.md shows.
apiVersion: v1
kind: Service
metadata:
  name: lockstep-train
spec:
  clusterIP: None # tasks must reach each other directly
  publishNotReadyAddresses: true
  selector:
    job-name: lockstep-train
---
apiVersion: batch/v1
kind: Job
metadata:
  name: lockstep-train
spec:
  completionMode: Indexed
  completions: 4 # these two and WORLD_SIZE must agree
  parallelism: 4
  backoffLimit: 12 # counts every pod's failures, and one fault fails them all
  template:
    spec:
      subdomain: lockstep-train
      restartPolicy: Never
      terminationGracePeriodSeconds: 120 # time to save after SIGTERM
      securityContext: {fsGroup: 10001} # lets the image's user write to the volume
      containers:
        - name: lockstep
          image: registry.example.com/lockstep:0.2.0
          command: [lockstep, train, /work/train.csv]
          args: [--label, income, --model-dir, /work/model]
          env:
            - name: RANK
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - {name: WORLD_SIZE, value: "4"}
            - {name: MASTER_ADDR, value: lockstep-train-0.lockstep-train}
            - {name: MASTER_PORT, value: "2222"}
            - name: LOCKSTEP_JOB_TOKEN
              valueFrom:
                secretKeyRef: {name: lockstep-job, key: token}
          resources:
            limits: {cpu: "8", memory: 8Gi} # the CPU limit sets the number of threads
          volumeMounts:
            - {name: work, mountPath: /work}
      volumes:
        - name: work
          persistentVolumeClaim: {claimName: lockstep-work}
