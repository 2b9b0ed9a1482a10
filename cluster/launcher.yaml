# An AWS cluster with up to eight spot GPU workers. Replace each YOUR-…, then:
#   ray up cluster/launcher.yaml
#   ray dashboard cluster/launcher.yaml      # forwards port 8265 to this machine
#   budgetsweep run sweep.yaml --set cluster.address=http://127.0.0.1:8265 --set cluster.max_workers=32 \
#     --set cluster.gpus_per_worker=0.25 --set training.precision=bfloat16
# The last two are needed because no GPU node is up at the start, so there is no card to ask.
cluster_name: budgetsweep
max_workers: 8
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
auth:
  ssh_user: ubuntu
docker:
  image: YOUR-REGISTRY/budgetsweep:latest
  container_name: budgetsweep

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}          # the driver and the analysis run here, but no fits
    node_config:
      InstanceType: m6i.xlarge
      ImageId: YOUR-GPU-AMI
      # With no IamInstanceProfile, Ray makes one that may start workers and use S3. One of your
      # own needs EC2 rights as well as the bucket's, or the cluster cannot grow.
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {}
    node_config:
      InstanceType: g5.2xlarge
      # Ubuntu with Docker, NVIDIA's container toolkit and a driver for torch's CUDA (580 or later
      # for CUDA 13). Ray's default image is Ubuntu 18.04, whose driver is too old.
      ImageId: YOUR-GPU-AMI
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}

head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
