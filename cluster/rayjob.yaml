# A sweep on Kubernetes, with KubeRay 1.5.1 or later. Replace the image and the bucket, then:
#   kubectl create secret generic budgetsweep-s3 --from-literal=AWS_ACCESS_KEY_ID=… \
#     --from-literal=AWS_SECRET_ACCESS_KEY=… --from-literal=AWS_REGION=…
#   kubectl apply -f cluster/rayjob.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: budgetsweep
spec:
  entrypoint: >-
    budgetsweep run /app/experiments/paper.yaml
    --set output=s3://YOUR-BUCKET/paper
    --set cluster.address=auto
    --set cluster.gpus_per_worker=0.25
    --set cluster.max_workers=32
    --set training.precision=bfloat16
  shutdownAfterJobFinishes: true
  backoffLimit: 3                # a retry resumes from the bucket
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}   # Ray does not start without a token, and this makes one
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          containers:
            - name: head
              image: YOUR-REGISTRY/budgetsweep:latest
              envFrom:
                - secretRef: {name: budgetsweep-s3}
              resources:
                limits: {cpu: "4", memory: 16Gi}
    workerGroupSpecs:
      - groupName: gpu
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: YOUR-REGISTRY/budgetsweep:latest
                resources:
                  limits: {cpu: "6", memory: 24Gi, nvidia.com/gpu: "1"}
