# From the project's root: docker build -f cluster/Dockerfile -t budgetsweep .
# The same image serves the head and the workers. On x86-64, torch brings its own CUDA libraries.
FROM python:3.11-slim

# KubeRay's probes use wget, and Ray's cluster launcher uses rsync and ssh.
RUN apt-get update \
    && apt-get install -y --no-install-recommends openssh-client procps rsync wget \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /app
COPY pyproject.toml constraints.txt README.md LICENSE cluster.yaml ./
COPY budgetsweep budgetsweep
COPY experiments experiments
RUN pip install --no-cache-dir --constraint constraints.txt . boto3 psycopg2-binary

ENV RAY_USAGE_STATS_ENABLED=0 \
    MLFLOW_DISABLE_TELEMETRY=true \
    NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
