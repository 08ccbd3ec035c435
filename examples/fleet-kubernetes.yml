# Tests the servers of a ConfigMap in four pods. Afterwards: mcp-smoke report /results/shard-*.jsonl
#   kubectl create configmap mcp-servers --from-file servers.txt
apiVersion: batch/v1
kind: Job
metadata:
  name: mcp-smoke
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  # A failing server is a result: its shard is not tried again, and the others go on.
  backoffLimitPerIndex: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: mcp-smoke
          image: YOUR-IMAGE # with mcp-smoke, sh and CA certificates
          command: [sh, -c]
          args:
            # Kubernetes counts from 0, and shards from 1.
            - |
              shard=`expr $JOB_COMPLETION_INDEX + 1`
              exec mcp-smoke run --targets /list/servers.txt --shard $shard/4 --result-file /results/shard-$shard.jsonl
          resources:
            limits: { memory: 256Mi }
          volumeMounts:
            - { name: list, mountPath: /list }
            - { name: results, mountPath: /results }
      volumes:
        - { name: list, configMap: { name: mcp-servers } }
        - { name: results, persistentVolumeClaim: { claimName: mcp-smoke-results } } # ReadWriteMany
