"""The names of the Celery queues."""

QUEUES = CPU_QUEUE, GPU_QUEUE = "cpu", "gpu"
