# A chief, three workers and an evaluator, under Kubeflow's training operator, which sets TF_CONFIG.
# It needs the Dockerfile's image, the claim lockstep-work, and the Secret that docs/guides/clusters.md shows.
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: lockstep-train
spec:
  runPolicy:
    backoffLimit: 12 # counts every pod's restarts, and one fault restarts them all
    cleanPodPolicy: None # keeps every pod's log; the chief ends after the evaluator's last score
  tfReplicaSpecs:
    Chief:
      replicas: 1
      restartPolicy: OnFailure
      template: &pod
        spec:
          terminationGracePeriodSeconds: 120 # time to save after SIGTERM
          securityContext: {fsGroup: 10001} # lets the image's user write to the volume
          containers:
            - name: tensorflow # the operator looks for this name
              image: registry.example.com/lockstep:0.2.0
              command: [lockstep, train, /work/train.csv]
              args: [--label, income, --model-dir, /work/model, --eval, /work/test.csv]
              env:
                - name: LOCKSTEP_JOB_TOKEN
                  valueFrom:
                    secretKeyRef: {name: lockstep-job, key: token}
              ports:
                - {name: tfjob-port, containerPort: 2222}
              resources:
                limits: {cpu: "8", memory: 8Gi} # the CPU limit sets the number of threads
              volumeMounts:
                - {name: work, mountPath: /work}
          volumes:
            - name: work
              persistentVolumeClaim: {claimName: lockstep-work}
    Worker:
      replicas: 3
      restartPolicy: OnFailure
      template: *pod
    Evaluator:
      replicas: 1
      restartPolicy: OnFailure
      template: *pod
